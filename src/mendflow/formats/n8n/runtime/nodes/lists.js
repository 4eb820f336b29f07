// The nodes that work on the list of items, and the older Item Lists, which did all of this.
const { NodeError, DOTTED, clone, fieldsBy, namesIn, same, uniqueBy } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");

const isOlderThan = (node, version) =>
  node.args.node.type === "itemLists" && node.version < version;
const absent = (name) => new NodeError(`Couldn't find the field '${name}' in the input data`);

const elementsOf = (node, item, name, fields) => {
  if (name === "$binary") return Object.entries(item.binary ?? {});
  const value = fields.get(item.json, name);
  if (value === undefined && isOlderThan(node, 2.1)) throw absent(name);
  if (typeof value === "object" && value !== null) return Object.values(value);
  if (value !== undefined && isOlderThan(node, 2.2))
    throw new NodeError(`The field '${name}' is not an array or object`);
  return value === undefined ? [] : [value];
};

exports.splitOut = (node) =>
  node.each(
    (item) => {
      const [options, include] = [node.get("options", {}), node.get("include", "noOtherFields")];
      const fields = fieldsBy(options);
      const names = namesIn(node.get("fieldToSplitOut")).map((name) =>
        name.replace(/^\$json\./, ""),
      );
      const targets = namesIn(options.destinationFieldName);
      if (targets.length && targets.length !== names.length)
        throw new NodeError("give as many destination fields as fields to split out");
      let rest = include === "allOtherFields" ? names.reduce(fields.unset, clone(item.json)) : {};
      if (include === "selectedOtherFields")
        rest = Object.fromEntries(
          namesIn(node.get("fieldsToInclude")).map((name) => [name, fields.get(item.json, name)]),
        );
      const spreads = include === "noOtherFields" && !targets.length && names.length === 1;
      const rows = [];
      for (const [column, name] of names.entries())
        for (const [row, element] of elementsOf(node, item, name, fields).entries()) {
          const own = (rows[row] ??= { json: { ...rest } });
          if (name === "$binary") own.binary = Object.fromEntries([element]);
          else if (spreads && typeof element === "object" && element !== null)
            own.json = { ...element };
          else own.json[targets[column] ?? name] = element;
        }
      return rows.map(({ json, binary }) =>
        made(json, item, binary ?? (options.includeBinary && item.binary)),
      );
    },
    { failsWhole: true },
  );

const columns = (node, options) => {
  const fields = fieldsBy(options);
  const rows = node.get("fieldsToAggregate.fieldToAggregate", []);
  if (!rows.length) throw new NodeError("No fields specified; add a field to aggregate");
  const json = {};
  for (const { fieldToAggregate: name, renameField, outputFieldName } of rows.filter(
    (row) => row.fieldToAggregate,
  )) {
    let values = node.items.map((item) => fields.get(item.json, name));
    if (
      isOlderThan(node, 2.1) &&
      !options.keepMissing &&
      values.every((value) => value === undefined)
    )
      throw absent(name);
    if (!options.keepMissing)
      values = values
        .filter((value) => value !== undefined && value !== null)
        .map((value) => (Array.isArray(value) ? value.filter((one) => one !== null) : value));
    const target =
      (renameField && outputFieldName) || (fields === DOTTED ? name.split(".").at(-1) : name);
    fields.set(json, target, options.mergeLists ? values.flat() : values);
  }
  return json;
};

const wholeItems = (node) => {
  const include = node.get("include", "allFields");
  const listed = namesIn(
    node.get(include === "specifiedFields" ? "fieldsToInclude" : "fieldsToExclude"),
  );
  let rows = node.items.map((item) => item.json);
  if (include !== "allFields" && listed.length) {
    const keeps = ([key]) => listed.includes(key) === (include === "specifiedFields");
    rows = rows
      .map((json) => Object.entries(json).filter(keeps))
      .filter((entries) => entries.length)
      .map(Object.fromEntries);
  }
  return { [node.get("destinationFieldName", "data")]: rows };
};

exports.aggregate = (node) => {
  const options = node.get("options", {});
  const json =
    node.get("aggregate") === "aggregateAllItemData" ? wholeItems(node) : columns(node, options);
  const files = options.includeBinaries
    ? node.items.flatMap((item) => Object.entries(item.binary ?? {}))
    : [];
  const binary = {};
  for (const [name, file] of options.keepOnlyUnique
    ? uniqueBy(files, ([, one]) => one.data)
    : files) {
    let free = name;
    for (let n = 1; free in binary; n++) free = `${name}_${n}`;
    binary[free] = file;
  }
  return [made(json, node.items, binary)];
};

exports.limit = (node) => {
  const most = Number(node.get("maxItems", 1));
  return node.get("keep", "firstItems") === "firstItems"
    ? node.items.slice(0, most)
    : node.items.slice(Math.max(node.items.length - most, 0));
};

exports.sort = (node) => {
  const type = node.get("type", "simple");
  if (type === "random")
    return node.items
      .map((item) => [Math.random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  if (type === "code") return node.items.toSorted(new Function("a", "b", node.get("code", "")));
  const fields = fieldsBy(node.get("options", {}));
  const keys = node.get("sortFieldsUi.sortField", []);
  if (!keys.length) throw new NodeError("No sorting specified; add a field to sort by");
  for (const { fieldName } of keys)
    if (node.items.every((item) => fields.get(item.json, fieldName) === undefined))
      throw absent(fieldName);
  return node.items.toSorted((...pair) => {
    for (const { fieldName, order = "ascending" } of keys) {
      const [a, b] = pair
        .map((item) => fields.get(item.json, fieldName))
        .map((value) => (typeof value === "string" ? value.toLowerCase() : value));
      if (!same(a, b)) return a < b === (order === "ascending") ? -1 : 1;
    }
    return 0;
  });
};

const leafPaths = (value, prefix) =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, inner]) =>
        leafPaths(inner, prefix ? `${prefix}.${key}` : key),
      )
    : [prefix];

exports.removeDuplicates = (node) => {
  const operation = node.args.node.type === "removeDuplicates" && node.get("operation");
  if (operation === "clearDeduplicationHistory") return node.items;
  if (operation === "removeItemsSeenInPreviousExecutions") {
    const indexes = new Set(uniqueBy([...node.items.keys()], (n) => node.get("dedupeValue", n, n)));
    return [true, false].map((isNew) => node.items.filter((_, n) => indexes.has(n) === isNew));
  }
  const [options, compare] = [node.get("options", {}), node.get("compare", "allFields")];
  const fields = fieldsBy(options);
  const excluded = compare === "allFieldsExcept" ? namesIn(node.get("fieldsToExclude")) : [];
  const everyField = node.items.flatMap((item) =>
    fields === DOTTED ? leafPaths(item.json) : Object.keys(item.json),
  );
  const names =
    compare === "selectedFields"
      ? namesIn(node.get("fieldsToCompare"))
      : [...new Set(everyField)].filter((name) => !excluded.includes(name));
  for (const name of names)
    if (node.items.some((item) => fields.get(item.json, name) === undefined))
      throw new NodeError(`'${name}' field is missing from some input items`);
  const kept = uniqueBy(node.items, (item) => names.map((name) => fields.get(item.json, name)));
  if (!options.removeOtherFields) return kept;
  return kept.map((item) =>
    made(
      names.reduce((json, name) => fields.set(json, name, fields.get(item.json, name)), {}),
      item,
    ),
  );
};

exports.itemLists = (node) => {
  const operation = node.get("operation", "splitOutItems");
  if (operation === "summarize") return library("n8n_v1/nodes/summarize").summarize(node);
  return exports[
    { splitOutItems: "splitOut", aggregateItems: "aggregate", concatenateItems: "aggregate" }[
      operation
    ] ?? operation
  ](node);
};
