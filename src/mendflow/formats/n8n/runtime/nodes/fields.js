// The nodes that set or rename an item's fields.
const { NodeError, CONVERSIONS, DOTTED, clone, fieldsBy, isObject, namesIn } =
  library("n8n_v1/data");
const { made, withSecrets } = library("n8n_v1/running");

exports.noOp = (node) => node.items;

exports.stopAndError = (node) => {
  if (node.get("errorType", "errorMessage") === "errorMessage")
    throw new NodeError(node.get("errorMessage", ""));
  const error = CONVERSIONS.object(node.get("errorObject")) ?? {};
  throw new NodeError(error.message ?? JSON.stringify(error));
};

const oldSet = (node, item) => {
  const fields = fieldsBy(node.get("options", {}));
  const keepsRest = !node.get("keepOnlySet", false);
  const json = keepsRest ? clone(item.json) : {};
  const isFigure = (value) =>
    node.version >= 2 && typeof value === "string" && !Number.isNaN(Number(value));
  const kinds = {
    boolean: [false, Boolean],
    number: [0, (value) => (isFigure(value) ? Number(value) : value)],
    string: ["", (value) => value],
  };
  for (const [kind, [usual, convert]] of Object.entries(kinds))
    for (const row of node.get(`values.${kind}`, []))
      fields.set(json, row.name ?? "propertyName", convert("value" in row ? row.value : usual));
  return made(json, item, keepsRest && item.binary);
};

const typed = (node, { name, type, value }, options) => {
  const isMissing = value === undefined || value === null;
  if (isMissing && (node.version >= 3.2 || type !== "string")) return null;
  const converted = isMissing && node.version > 3 ? undefined : (CONVERSIONS[type] ?? clone)(value);
  if (converted !== undefined || options.ignoreConversionErrors) return converted ?? value ?? null;
  throw new NodeError(
    `'${name}' expects a ${type} but we got ${isObject(value) ? "object" : Array.isArray(value) ? "array" : `'${value}'`}`,
  );
};

const USUAL = {
  stringValue: "",
  numberValue: "",
  booleanValue: "true",
  arrayValue: "",
  objectValue: "{}",
};

const assignments = (node, index) => {
  if (node.get("mode", "manual") === "raw") {
    // Only here are objects inside text written as JSON.
    const json = CONVERSIONS.object(node.get("jsonOutput", "{}", index, JSON.stringify));
    if (!json) throw new NodeError("the 'JSON Output' is not a valid JSON object");
    return Object.entries(json).map(([name, value]) => ({ name, value }));
  }
  if (node.version >= 3.3) return node.get("assignments.assignments", []);
  return node.get("fields.values", []).map((row, n) => {
    const { name = "", type = "stringValue" } = row;
    const value =
      type === "objectValue"
        ? node.get(`fields.values[${n}].${type}`, "{}", index, JSON.stringify)
        : row[type];
    return { name, type: type.replace("Value", ""), value: type in row ? value : USUAL[type] };
  });
};

exports.set = (node) =>
  node.each((item, index) => {
    if (node.version < 3) return oldSet(node, item);
    const options = node.get("options", {});
    const fields = fieldsBy(options);
    const include =
      node.version < 3.3 || node.get("includeOtherFields") ? node.get("include", "all") : "none";
    const json = include === "all" || include === "except" ? clone(item.json) : {};
    for (const name of include === "except" ? namesIn(node.get("excludeFields")) : [])
      fields.unset(json, name);
    for (const name of include === "selected" ? namesIn(node.get("includeFields")) : [])
      fields.set(
        json,
        fields === DOTTED ? name.split(".").at(-1) : name,
        fields.get(item.json, name),
      );
    for (const row of assignments(node, index))
      fields.set(json, row.name, typed(node, row, options));
    const keepsFiles =
      node.version >= 3.4 ? include !== "none" && !options.stripBinary : options.includeBinary;
    return made(json, item, keepsFiles && item.binary);
  });

const renamedInside = (value, pattern, replacement, depth) => {
  if (typeof value !== "object" || value === null) return value;
  const inner = (one) => (depth === 0 ? one : renamedInside(one, pattern, replacement, depth - 1));
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(
    Object.entries(value).map(([key, one]) => [key.replace(pattern, replacement), inner(one)]),
  );
};

exports.renameKeys = (node) =>
  node.each((item) => {
    let json = clone(item.json);
    for (const { currentKey, newKey } of node.get("keys.key", [])) {
      const value =
        currentKey && newKey && currentKey !== newKey
          ? DOTTED.get(item.json, currentKey)
          : undefined;
      if (value !== undefined) DOTTED.unset(DOTTED.set(json, newKey, value), currentKey);
    }
    for (const { searchRegex = "", replaceRegex = "", options = {} } of node.get(
      "additionalOptions.regexReplacement.replacements",
      [],
    ))
      json = renamedInside(
        json,
        new RegExp(searchRegex, options.caseInsensitive ? "i" : ""),
        replaceRegex,
        options.depth ?? -1,
      );
    return { ...item, json };
  });

const generated = (node) => {
  const [kind, length] = [node.get("encodingType", "uuid"), node.get("stringLength", 32)];
  const { randomUUID, randomBytes } = require("crypto");
  if (kind === "uuid") return randomUUID();
  const bytes = randomBytes(2 * length);
  const text =
    kind === "ascii"
      ? String.fromCharCode(...bytes.map((code) => code % 128))
      : bytes.toString(kind).replace(/\W/g, "");
  return text.slice(0, length);
};

exports.crypto = (node) =>
  node.each((item) => {
    const [action, type] = [node.get("action", "hash"), node.get("type", "MD5")];
    const isFile = node.get("binaryData", false);
    let value = action === "generate" && generated(node);
    if (!value) {
      const { createHash, createHmac } = require("crypto");
      const hash =
        action === "hmac"
          ? createHmac(type, withSecrets(node.get("secret", ""), node.args.secrets ?? {}))
          : createHash(type);
      const data = isFile
        ? library("n8n_v1/nodes/files").bytesOf(item, node.get("binaryPropertyName", "data"))
        : node.get("value", "");
      value = hash.update(data).digest(node.get("encoding", "hex"));
    }
    return made(
      DOTTED.set(clone(item.json), node.get("dataPropertyName", "data"), value),
      item,
      !isFile && item.binary,
    );
  });
