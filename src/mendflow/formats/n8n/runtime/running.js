// One node's work: its runs, its errors, and the links from its items to those they were made of.
//
// An item is `{json, binary, paired, run}`. For each earlier node that a later one reads with
// `.item`, `paired` has the position of the item that this one came from, or that item itself, or
// null if there are several. `run` tells a node's runs apart, where it had several.
const { NodeError, DOTTED, clone, same } = library("n8n_v1/data");
const { resolve } = library("n8n_v1/expressions");
const { here, shown } = library("n8n_v1/scope");

class Node {
  seen = {};
  failed = [];

  constructor(args, parameters, inputs, runIndex) {
    Object.assign(this, { args, parameters, inputs, runIndex, version: args.node.version });
    this.items = args.node.executeOnce ? inputs[0].slice(0, 1) : inputs[0];
    // Code may change what it sees, and an error output has the item as it came.
    this.visible = (args.node.onError ? clone(this.items) : this.items).map(shown);
  }

  at(index, compute) {
    const before = here.index;
    Object.assign(here, { node: this, index });
    try {
      return compute();
    } finally {
      here.index = before;
    }
  }

  // A parameter that was left at its default is not in the file.
  get(path, otherwise, index = here.index, show = String) {
    const written = DOTTED.get(this.parameters, path);
    return written === undefined ? otherwise : this.at(index, () => resolve(written, show));
  }

  // What `make` gives for each item: an item, several, or none. Some nodes fail only as a whole.
  each(make, { failsWhole } = {}) {
    return this.items.flatMap((item, index) => {
      try {
        return this.at(index, () => make(item, index)) ?? [];
      } catch (error) {
        if (failsWhole) throw error;
        return this.absorb(error, item, index);
      }
    });
  }

  absorb(error, item, index) {
    if (!this.args.node.onError || error instanceof InternalError) {
      if (error instanceof NodeError && this.items.length > 1 && index !== undefined)
        error.message += ` [item ${index}]`;
      throw error;
    }
    const message = error?.message ?? String(error);
    if (this.args.node.onError !== "continueErrorOutput") return [made({ error: message }, item)];
    this.failed.push(made({ ...item?.json, error: message }, item));
    return [];
  }
}

// An item with the links that those it was made of have in common.
const made = (json, sources, binary) => {
  const paired = {};
  for (const source of [sources ?? []].flat())
    for (const [name, link] of Object.entries(source.paired ?? {}))
      paired[name] = name in paired && !same(paired[name], link) ? null : link;
  const hasBinary = binary && Object.keys(binary).length;
  return { json, ...(hasBinary && { binary }), ...(Object.keys(paired).length && { paired }) };
};

// A node runs once for each link into it that has items, and once for each run before it.
const runsOf = ({ input, links, inputs }) => {
  if (inputs) return inputs.some((items) => items.length) ? [[undefined, inputs]] : [];
  const filled = (links ?? [input]).filter((items) => items.length);
  return filled.flatMap((items, link) =>
    [...Map.groupBy(items, (item) => item.run)].map(([run, some]) => [
      filled.length > 1 ? `${run ?? ""}/${link}` : run,
      [some],
    ]),
  );
};

const SECRET = /__SECRET_([A-Za-z0-9]+(?:_[A-Za-z0-9]+)*)__/g;
const withSecrets = (value, secrets) =>
  typeof value === "string"
    ? value.replace(SECRET, (marker, name) => secrets[name] ?? marker)
    : value;

// `work` gives a list of items, or a list of such lists if the node has several outputs.
const runNode = async (args, parameters, work) => {
  const { name, outputs: names, linked, onError, alwaysOutputData } = args.node;
  const outputs = (names ?? [""]).map(() => []);
  for (const [runIndex, [run, inputs]] of runsOf(args).entries()) {
    const node = new Node(args, parameters, inputs, runIndex);
    Object.assign(here, { node, index: 0 });
    let given;
    try {
      given = await work(node);
    } catch (error) {
      if (!onError) throw error;
      // Outside any one item, a failure lets the input through.
      given = node.items;
    }
    const lists = Array.isArray(given[0]) ? given : [given];
    if (onError === "continueErrorOutput") lists[outputs.length - 1] = node.failed;
    if (alwaysOutputData && !lists[0].length) lists[0] = [made({}, node.items)];
    outputs.forEach((all, output) => {
      for (const item of lists[output] ?? []) {
        const link = linked === "inline" ? { json: item.json, binary: item.binary } : all.length;
        all.push({ ...item, run, ...(linked && { paired: { ...item.paired, [name]: link } }) });
      }
    });
  }
  const value = names ? Object.fromEntries(names.map((one, n) => [one, outputs[n]])) : outputs[0];
  // As n8n stores it: a date becomes text, and NaN null.
  return JSON.parse(
    JSON.stringify(value, args.secrets && ((_, one) => withSecrets(one, args.secrets))),
  );
};

Object.assign(exports, { runNode, made, withSecrets });
