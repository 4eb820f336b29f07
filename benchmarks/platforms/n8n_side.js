// Evaluates expressions with the npm package n8n-workflow, for `n8n_expressions.py`.
// They are strangers' code, so that script starts this one with Node's permission model on.
const [folder, now] = process.argv.slice(2);
const { Workflow } = require(`${folder}/node_modules/n8n-workflow`);
const RealDate = Date;
globalThis.Date = new Proxy(RealDate, {
  construct: (_, given) => new RealDate(...(given.length ? given : [Number(now)])),
});
RealDate.now = () => Number(now);

const type = { description: { name: "any", properties: [], inputs: ["main"], outputs: ["main"] } };
const nodeTypes = {
  getByName: () => type,
  getByNameAndVersion: () => type,
  getKnownTypes: () => ({}),
};

const evaluate = ({ written, earlier, json }) => {
  const names = [...earlier, "the one before", "here"];
  const nodes = names.map((name) => ({ name, type: "any", typeVersion: 1, parameters: {} }));
  const items = () => [{ json: structuredClone(json), pairedItem: { item: 0 } }];
  const [connections, runData] = [{}, {}];
  names.slice(0, -1).forEach((name, n) => {
    connections[name] = { main: [[{ node: names[n + 1], type: "main", index: 0 }]] };
    runData[name] = [
      { source: n ? [{ previousNode: names[n - 1] }] : [], data: { main: [items()] } },
    ];
  });
  const workflow = new Workflow({
    id: "1",
    name: "w",
    nodes,
    connections,
    active: true,
    nodeTypes,
  });
  const source = { main: [{ previousNode: names.at(-2) }] };
  const run = { node: nodes.at(-1), data: { main: [items()] }, source };
  try {
    const where = [{ resultData: { runData } }, 0, 0, "here", items(), "trigger", {}, run];
    return {
      value: JSON.parse(
        JSON.stringify([workflow.expression.getParameterValue(written, ...where)]),
      )[0],
    };
  } catch (error) {
    return { error: String(error.message) };
  }
};

const jobs = JSON.parse(require("fs").readFileSync(0, "utf8"));
process.stdout.write(JSON.stringify(jobs.map(evaluate)));
