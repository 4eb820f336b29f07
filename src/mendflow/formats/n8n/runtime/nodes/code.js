// The Code node, and the older Function and Function Item.
const { NodeError, isObject } = library("n8n_v1/data");
const { define } = library("n8n_v1/expressions");
const { made } = library("n8n_v1/running");
const { here } = library("n8n_v1/scope");

const ITEM_KEYS = ["json", "binary", "pairedItem", "error", "index"];

const helpersOf = (node) => ({
  getBinaryDataBuffer: async (index, name) =>
    Buffer.from(node.items[index].binary[name].data, "base64"),
  prepareBinaryData: async (bytes, name, type) =>
    library("n8n_v1/nodes/files").fileOf(bytes, name, type),
  returnJsonArray: (values) => [values].flat().map((json) => ({ json })),
  httpRequest() {
    throw new Error("code steps have no network; make this request in an http step");
  },
});

const asItems = (results) => {
  const has = (key) => (one) => isObject(one) && key in one;
  if (!results.some(has("json")) && !results.some(has("binary")))
    return results.map((json) => ({ json }));
  if (results.some(has("json")) && !results.every(has("json")))
    throw new NodeError("Inconsistent item format");
  return results.map((one) =>
    has("json")(one) ? one : { binary: one.binary, json: { ...one, binary: undefined } },
  );
};

const checked = (item, index) => {
  if (!isObject(item.json))
    throw new NodeError(`A 'json' property isn't an object [item ${index}]`);
  const stray = Object.keys(item).find((key) => !ITEM_KEYS.includes(key));
  if (stray) throw new NodeError(`Unknown top-level item key: ${stray} [item ${index}]`);
  return item;
};

// Where the code does not say which item a result came from, n8n goes by the counts.
const sourcesOf = (node, item, index, count) => {
  const said = [item.pairedItem ?? []]
    .flat()
    .map((link) => node.items[link?.item ?? link])
    .filter(Boolean);
  if (said.length) return said;
  return count === node.items.length
    ? node.items[index]
    : node.items.length === 1 || count === 1
      ? node.items[0]
      : [];
};

const once = async (node, call) => {
  define("items", node.visible);
  const returned = await call();
  if (typeof returned !== "object")
    throw new NodeError("Code doesn't return items properly; return a list of objects");
  const items = asItems([returned ?? []].flat()).map(checked);
  return items.map((item, n) =>
    made(item.json, sourcesOf(node, item, n, items.length), item.binary),
  );
};

const forItem = async (node, call, index) => {
  const isOld = node.args.node.type === "functionItem";
  const [source, visible] = [node.items[index], node.visible[index]];
  here.index = index;
  define("item", isOld ? visible.json : visible);
  define("getBinaryData", () => visible.binary);
  define("setBinaryData", (binary) => void (visible.binary = binary));
  const returned = await call();
  if (returned === null) return [];
  if (!isObject(returned))
    throw new NodeError(`Code doesn't return a single object [item ${index}]`);
  const item = isOld
    ? { json: returned, binary: visible.binary }
    : checked(asItems([returned])[0], index);
  return [made(item.json, source, item.binary)];
};

// n8n names the line, counted from the first of the author's.
const located = (error, index) => {
  const line = error instanceof Error && !(error instanceof NodeError) && host.lineOf(error);
  return line
    ? new Error(
        `${error.message} [line ${line - 1}${index === undefined ? "" : `, for item ${index}`}]`,
      )
    : error;
};

exports.run = async (node, body) => {
  const helpers = helpersOf(node);
  define("helpers", helpers);
  define("getWorkflowStaticData", $getWorkflowStaticData);
  const call = () => body.call({ helpers, getWorkflowStaticData });
  const absorbed = (error, item, index) =>
    node.absorb(node.args.node.onError ? located(error, index) : error, item);
  if (!node.args.node.each)
    return once(node, call).catch((error) =>
      absorbed(error, node.items.length === 1 ? node.items[0] : undefined),
    );
  const items = [];
  for (const [index, item] of node.items.entries())
    items.push(
      ...(await forItem(node, call, index).catch((error) => absorbed(error, item, index))),
    );
  return items;
};
