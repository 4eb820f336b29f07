// What the steps of a workflow imported from n8n call, as `library("n8n_v1")`. Each function makes
// a step's `main`. A node's parameters are as in n8n, with a function for each expression.
const { runNode } = library("n8n_v1/running");
const { resolve } = library("n8n_v1/expressions");

const FILES = {
  fields: "set renameKeys noOp stopAndError crypto",
  conditions: "if filter switch",
  merge: "merge",
  compare: "compareDatasets",
  lists: "splitOut aggregate sort limit removeDuplicates itemLists",
  summarize: "summarize",
  dates: "dateTime scheduleTrigger",
  markup: "html htmlExtract markdown xml",
  files: "convertToFile extractFromFile moveBinaryData spreadsheetFile compression",
};

exports.node = (parameters) => (args) => {
  const { type } = args.node;
  const file = Object.keys(FILES).find((name) => FILES[name].split(" ").includes(type));
  if (!file) throw new Error(`there is no node of the type ${type}; correct \`with.node.type\``);
  return runNode(args, parameters, library(`n8n_v1/nodes/${file}`)[type]);
};

// A Code or Function node.
exports.code = (body) => (args) =>
  runNode(args, {}, (node) => library("n8n_v1/nodes/code").run(node, body));

// Gives each item the `values` that a later step needs, and only JavaScript can compute.
exports.values = (parameters) => (args) =>
  runNode(args, parameters, (node) =>
    node.items.map((item, index) => ({
      ...item,
      values: node.at(index, () => resolve(parameters)),
    })),
  );
