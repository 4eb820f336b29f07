// The variables of expressions and code, such as `$json` and `$('Name')`.
const { NodeError, DOTTED, isBlank, isObject } = library("n8n_v1/data");
const { compile, define, resolve } = library("n8n_v1/expressions");

// The node that runs, and the item that it is at.
const here = { node: null, index: 0 };
const args = () => here.node.args;
const current = () => here.node.visible[here.index];

const shown = ({ json, binary }, item) => ({
  json,
  ...(binary && { binary }),
  pairedItem: { item },
});

const itemsOf = (name, output, run = -1) => {
  const items =
    (output === undefined ? undefined : args().branches?.[name]?.[output]) ?? args().nodes?.[name];
  if (!items?.length && !args().branches?.[name]?.some((some) => some.length))
    throw new NodeError(`the node '${name}' has not run, so there is no data from it`);
  if (run >= 0) {
    const some = [...Map.groupBy(items, (item) => item.run).values()][run];
    if (!some) throw new NodeError(`the node '${name}' has no run ${run}`);
    return some;
  }
  // A node that ran several times is read at the run that this item came by, or else its last.
  const own = items.filter((item) => item.run === here.node.items[0]?.run);
  return own.length ? own : items.filter((item) => item.run === items.at(-1).run);
};

const cached = (...which) => (here.node.seen[which.join("\n")] ??= itemsOf(...which).map(shown));

const matching = (name, index) => {
  const link = here.node.items[index]?.paired?.[name];
  if (isObject(link)) return shown(link, index);
  const all = itemsOf(name);
  if (link === null) throw new NodeError(`several items of '${name}' match this one; use .first()`);
  if (link === undefined && all.length > 1)
    throw new NodeError(`no item of '${name}' is linked to this one; use .first() or .all()`);
  return shown(link === undefined ? all[0] : args().nodes[name][link], index);
};

const byPosition = (name, index) => {
  const items = cached(name);
  if (index < items.length) return items[index];
  throw new NodeError(`'${name}' has ${items.length} item(s), and item ${index} was asked for`);
};

const parametersOf = (name) => {
  const compiled = JSON.parse(JSON.stringify(args().parameters?.[name] ?? {}), (_, value) =>
    typeof value === "string" && value.startsWith("=") ? compile(value.slice(1)) : value,
  );
  return resolve(compiled);
};

const byName = (name) => ({
  all: (output, run) => cached(name, output, run),
  first: (output, run) => cached(name, output, run)[0],
  last: (output, run) => cached(name, output, run).at(-1),
  itemMatching: (index) => matching(name, index),
  pairedItem: (index = here.index) => matching(name, index),
  get item() {
    return matching(name, here.index);
  },
  get isExecuted() {
    return Boolean(args().nodes?.[name]?.length);
  },
  get params() {
    return parametersOf(name);
  },
  context: args().contexts?.[name] ?? {},
});

// The older form, which pairs items by their position.
const nodesAt = (index) =>
  new Proxy(
    {},
    {
      get: (_, name) => ({
        get json() {
          return byPosition(name, index).json;
        },
        get data() {
          return this.json;
        },
        get binary() {
          return byPosition(name, index).binary ?? {};
        },
        get parameter() {
          return parametersOf(name);
        },
        context: args().contexts?.[name] ?? {},
        runIndex: args().round ?? 0,
      }),
    },
  );

const dates = () => library("n8n_v1/dates/datetime");
const isEmpty = (value) =>
  isBlank(value) || (typeof value === "object" && !Object.keys(value).length);
const staticData = {};

const VARIABLES = {
  $json: () => current()?.json,
  $data: () => current()?.json,
  $binary: () => current()?.binary ?? {},
  $input: () => ({
    item: current(),
    all: () => here.node.visible,
    first: () => here.node.visible[0],
    last: () => here.node.visible.at(-1),
    context: args().contexts?.[args().previous] ?? {},
  }),
  $node: () => nodesAt(here.index),
  $itemIndex: () => here.index,
  $position: () => here.index,
  $runIndex: () => args().round ?? here.node.runIndex,
  $prevNode: () => ({ name: args().previous, outputIndex: 0, runIndex: args().round ?? 0 }),
  $parameter: () => parametersOf(args().node.name),
  $nodeVersion: () => args().node.version,
  $workflow: () => args().workflow,
  $execution: () => ({
    id: "0",
    mode: "production",
    customData: { set() {}, setAll() {}, get() {}, getAll: () => ({}) },
  }),
  $executionId: () => "0",
  $mode: () => "trigger",
  $env: () => args().env ?? {},
  $vars: () => args().env ?? {},
  $now: () => dates().DateTime.now(),
  $today: () => dates().DateTime.now().startOf("day"),
  DateTime: () => dates().DateTime,
  Duration: () => library("n8n_v1/dates/duration").Duration,
  Interval: () => dates().Interval,
  Intl: () => library("n8n_v1/locale").Intl,
};
for (const name of ["Buffer", "URL", "URLSearchParams", "TextEncoder", "TextDecoder", "require"])
  VARIABLES[name] = () => library("n8n_v1/web")[name];
for (const [name, get] of Object.entries(VARIABLES))
  Object.defineProperty(globalThis, name, {
    get,
    set: (value) => define(name, value),
    configurable: true,
  });

const search = (data, query) => {
  if (typeof data !== "object" || typeof query !== "string")
    throw new NodeError("$jmespath takes an object and a query");
  return host.ask("jmespath", query, data);
};
const FUNCTIONS = {
  $: byName,
  $items: (name, ...which) => (name === undefined ? here.node.visible : cached(name, ...which)),
  $item: (index) => ({ $node: nodesAt(index), $json: here.node.visible[index]?.json }),
  $jmespath: search,
  $jmesPath: search,
  $if: (test, yes, no = false) => (test ? yes : no),
  $ifEmpty: (value, otherwise) => (isEmpty(value) ? otherwise : value),
  $min: Math.min,
  $max: Math.max,
  $not: (value) => !value,
  $average: (...numbers) => numbers.reduce((a, b) => a + b, 0) / (numbers.length || 1),
  $evaluateExpression: (written, index = here.index) =>
    here.node.at(index, () => resolve(compile(written))),
  $getWorkflowStaticData: (kind) => (staticData[kind] ??= {}),
  $fromAI: (name, _, __, otherwise) =>
    DOTTED.get(current()?.json ?? {}, `query.${name}`) ?? otherwise,
};
for (const [name, value] of Object.entries(FUNCTIONS)) define(name, value);

// QuickJS's own ignore the locale and the options.
for (const [type, name] of [
  [Number, ""],
  [Date, ""],
  [Date, "Date"],
  [Date, "Time"],
])
  type.prototype[`toLocale${name}String`] = function (locale, options) {
    return library("n8n_v1/locale").localeText(this, name, locale, options);
  };

Object.assign(exports, { here, shown, isEmpty });
