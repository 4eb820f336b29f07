// The nodes that make and read files. A file is `{data, mimeType, fileName}`, its data in base64.
const { NodeError, DOTTED, clone, isObject, namesIn } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");

const TYPES = {
  txt: "text/plain",
  csv: "text/csv",
  html: "text/html",
  json: "application/json",
  xml: "application/xml",
  pdf: "application/pdf",
  zip: "application/zip",
  gz: "application/gzip",
  png: "image/png",
  jpg: "image/jpeg",
  mp3: "audio/mpeg",
};

const fileOf = (bytes, fileName, given) => {
  const ending = /\.(\w+)$/.exec(fileName ?? "")?.[1].toLowerCase();
  const mimeType = given || TYPES[ending] || "application/octet-stream";
  const fileExtension = ending ?? Object.keys(TYPES).find((one) => TYPES[one] === mimeType);
  return { data: Buffer.from(bytes).toString("base64"), mimeType, fileName, fileExtension };
};

// A download that an http step made has its `text` in place of `data`.
const bytesOf = (item, name) => {
  const file = item.binary?.[name];
  if (!file) throw new NodeError(`the item has no file named '${name}'`);
  return "text" in file ? Buffer.from(file.text) : Buffer.from(file.data, "base64");
};

const textOf = (item, name, { encoding, stripBOM = true }) =>
  bytesOf(item, name)
    .toString(encoding)
    .replace(stripBOM ? /^\ufeff/ : /$^/, "");
const encoded = (text, { encoding, addBOM }) =>
  Buffer.from((addBOM ? "\ufeff" : "") + text, encoding);

const flattened = (json, prefix = "") =>
  Object.entries(json).flatMap(([key, value]) =>
    typeof value === "object" && value
      ? flattened(value, `${prefix}${key}.`)
      : [[prefix + key, value]],
  );

const toCsv = (node, options) => {
  const { delimiter = ",", headerRow = true, fileName = "File.csv" } = options;
  const rows = node.items.map((item) => Object.fromEntries(flattened(item.json)));
  const names = [...new Set(rows.flatMap(Object.keys))];
  const cell = (value) => {
    const text = typeof value === "boolean" ? String(value).toUpperCase() : String(value ?? "");
    return text.includes(delimiter) || /["\n]/.test(text)
      ? `"${text.replaceAll('"', '""')}"`
      : text;
  };
  const lines = [
    ...(headerRow ? [names] : []),
    ...rows.map((row) => names.map((name) => row[name])),
  ];
  const text = lines.map((line) => line.map(cell).join(delimiter)).join("\n");
  return [
    made({}, node.items, {
      [node.get("binaryPropertyName", "data")]: fileOf(
        encoded(text, { addBOM: true }),
        fileName,
        TYPES.csv,
      ),
    }),
  ];
};

const fromCsv = (node, item, options) => {
  const { delimiter = ",", headerRow = true, fromLine = 0, maxRowCount = -1 } = options;
  const rows = host
    .ask("csv", textOf(item, node.get("binaryPropertyName", "data"), options), delimiter)
    .slice(Math.max(fromLine - 1, 0))
    .filter((row) => row.length);
  const names = headerRow ? rows.shift() : null;
  return rows.slice(0, maxRowCount < 0 ? undefined : maxRowCount).map((row) => {
    const cells = row
      .map((value, n) => [names?.[n] ?? n, value])
      .filter(([, value]) => value !== "" || options.includeEmptyCells);
    return made(names ? Object.fromEntries(cells) : { row: Object.fromEntries(cells) }, item);
  });
};

exports.spreadsheetFile = (node) =>
  node.get("operation") === "toFile"
    ? toCsv(node, node.get("options", {}))
    : node.each((item) => fromCsv(node, item, node.get("options", {})));

exports.convertToFile = (node) => {
  const operation = node.get("operation", "csv");
  const holding = (sources, bytes, name, type) =>
    made({}, sources, {
      [node.get("binaryPropertyName", "data")]: fileOf(
        bytes,
        node.get("options.fileName") || name,
        type,
      ),
    });
  const asJson = (sources, value) => {
    const options = node.get("options", {});
    return holding(
      sources,
      encoded(JSON.stringify(value, null, options.format ? 2 : 0), options),
      "file.json",
      TYPES.json,
    );
  };
  if (operation === "csv") return toCsv(node, node.get("options", {}));
  if (operation === "toJson" && node.get("mode", "once") === "once")
    return [
      asJson(
        node.items,
        node.items.map((item) => item.json),
      ),
    ];
  return node.each((item) => {
    if (operation === "toJson") return asJson(item, item.json);
    const [name, options] = [node.get("sourceProperty", ""), node.get("options", {})];
    const value = DOTTED.get(item.json, name);
    if (value === undefined) throw new NodeError(`The value in "${name}" is not set`);
    const text = typeof value === "object" ? JSON.stringify(value) : String(value);
    if (operation === "toText") return holding(item, encoded(text, options), "file.txt", TYPES.txt);
    return holding(
      item,
      options.dataIsBase64 === false ? encoded(text, options) : Buffer.from(text, "base64"),
      undefined,
      options.mimeType,
    );
  });
};

exports.extractFromFile = (node) =>
  node.each((item) => {
    const [operation, name, options] = [
      node.get("operation", "csv"),
      node.get("binaryPropertyName", "data"),
      node.get("options", {}),
    ];
    if (operation === "csv") return fromCsv(node, item, options);
    if (!item.binary?.[name]) return [];
    const text =
      operation === "binaryToPropery"
        ? bytesOf(item, name).toString("base64")
        : textOf(item, name, options);
    const { keepSource } = options;
    const json = DOTTED.set(
      keepSource && keepSource !== "binary" ? clone(item.json) : {},
      node.get("destinationKey", "data"),
      operation === "fromJson" ? JSON.parse(text || "{}") : text,
    );
    return made(
      json,
      item,
      keepSource === "binary" || keepSource === "both"
        ? item.binary
        : { ...item.binary, [name]: undefined },
    );
  });

const fileToJson = (node, item, source, options) => {
  if (!item.binary?.[source]) return [];
  const text = options.keepAsBase64
    ? bytesOf(item, source).toString("base64")
    : textOf(item, source, options);
  const json = node.get("setAllData", true)
    ? JSON.parse(text)
    : DOTTED.set(
        clone(item.json),
        node.get("destinationKey", "data"),
        options.jsonParse ? JSON.parse(text) : text,
      );
  return made(
    json,
    item,
    options.keepSource ? item.binary : DOTTED.unset({ ...item.binary }, source),
  );
};

exports.moveBinaryData = (node) =>
  node.each((item) => {
    const [source, options] = [node.get("sourceKey", "data"), node.get("options", {})];
    if (node.get("mode", "binaryToJson") === "binaryToJson")
      return fileToJson(node, item, source, options);
    const takesAll = node.get("convertAllData", true);
    const value = takesAll ? item.json : DOTTED.get(item.json, source);
    if (value === undefined) return [];
    const bytes = options.dataIsBase64
      ? Buffer.from(value, "base64")
      : encoded(options.useRawData && !isObject(value) ? value : JSON.stringify(value), options);
    const json = options.keepSource
      ? item.json
      : takesAll
        ? {}
        : DOTTED.unset(clone(item.json), source);
    return made(json, item, {
      ...item.binary,
      [node.get("destinationKey", "data")]: fileOf(
        bytes,
        options.fileName,
        options.mimeType ?? TYPES.json,
      ),
    });
  });

exports.compression = (node) =>
  node.each((item) => {
    const files = namesIn(node.get("binaryPropertyName", "data")).map((name) => [
      item.binary?.[name]?.fileName ?? name,
      bytesOf(item, name).toString("base64"),
    ]);
    const numbered = (prefix, some) =>
      Object.fromEntries(
        some.map(([name, data], n) => [prefix(n), fileOf(Buffer.from(data, "base64"), name)]),
      );
    if (node.get("operation", "decompress") === "decompress")
      return made(
        item.json,
        item,
        numbered(
          (n) => node.get("outputPrefix", "file_") + n,
          files.flatMap((file) => host.ask("unpack", ...file)),
        ),
      );
    const isZip = node.get("outputFormat", "zip") === "zip";
    const packed = isZip
      ? [[node.get("fileName", "data.zip"), host.ask("zip", files)]]
      : files.map(([name, data]) => [`${name}.gz`, host.ask("gzip", data)]);
    return made(
      item.json,
      item,
      numbered((n) => node.get("binaryPropertyOutput", "data") + (n || ""), packed),
    );
  });

Object.assign(exports, { fileOf, bytesOf });
