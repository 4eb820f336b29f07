// If, Filter and Switch.
const { NodeError, CONVERSIONS, isBlank, isObject } = library("n8n_v1/data");

const matches = (text, pattern) => {
  const [, source = pattern, flags] = /^\/(.*)\/([gimsuy]*)$/s.exec(pattern) ?? [];
  return new RegExp(source, flags).test(text);
};
const ORDERS = {
  gt: (a, b) => a > b,
  lt: (a, b) => a < b,
  gte: (a, b) => a >= b,
  lte: (a, b) => a <= b,
  equals: (a, b) => a === b,
};
const TEXTS = {
  contains: (a, b) => a.includes(b),
  startsWith: (a, b) => a.startsWith(b),
  endsWith: (a, b) => a.endsWith(b),
  regex: matches,
};
const OTHER_NAMES = {
  after: "gt",
  before: "lt",
  afterOrEquals: "gte",
  beforeOrEquals: "lte",
  larger: "gt",
  smaller: "lt",
  largerEqual: "gte",
  smallerEqual: "lte",
  equal: "equals",
  isEmpty: "empty",
};

// `notContains` and `lengthNotEquals` are `contains` and `lengthEquals`, turned round.
const parse = (operation) => {
  const name = operation.replace(/^not(.)/, (_, first) => first.toLowerCase()).replace("Not", "");
  return [OTHER_NAMES[name] ?? name, name !== operation];
};

const hasType = (value, type) =>
  ({ array: Array.isArray(value), object: isObject(value), dateTime: true })[type] ??
  typeof value === type;

const operand = (value, type, isStrict, version) => {
  if (
    type === "any" ||
    value === null ||
    value === undefined ||
    (type === "number" && Number.isNaN(value))
  )
    return value;
  if (type === "boolean" && !isStrict)
    return (version >= 2 ? CONVERSIONS.boolean(value) : undefined) ?? Boolean(value);
  const converted = isStrict && !hasType(value, type) ? undefined : CONVERSIONS[type](value);
  if (converted !== undefined) return converted;
  throw new NodeError(`Wrong type: '${value}' is a ${typeof value} but was expecting a ${type}`);
};

const holds = ({ leftValue, rightValue, operator }, { isStrict, ignoresCase, version }) => {
  const { type, rightType = type, singleValue } = operator;
  const [name, isNegated] = parse(operator.operation);
  const folded = (value) =>
    ignoresCase && typeof value === "string" ? value.toLowerCase() : value;
  const left = operand(leftValue, type, isStrict, version);
  const right =
    singleValue || ["exists", "empty", "true", "false"].includes(name)
      ? undefined
      : operand(rightValue, rightType, isStrict, version);
  const exists = left !== undefined && left !== null && !Number.isNaN(left);
  if (type === "dateTime" && name in ORDERS && !(left && right)) return false;
  const test = () => {
    if (name === "exists") return exists;
    if (name === "empty")
      return !exists || (["string", "array", "object"].includes(type) && !Object.keys(left).length);
    if (name === "true" || name === "false") return Boolean(left) === (name === "true");
    if (type === "string")
      return (TEXTS[name] ?? ORDERS[name])(
        folded(left ?? ""),
        name === "regex" ? (right ?? "") : folded(right ?? ""),
      );
    if (type === "dateTime") return ORDERS[name](Number(left), Number(right));
    if (type !== "array") return ORDERS[name](left, right);
    if (name === "contains") return (left ?? []).map(folded).includes(folded(right));
    return ORDERS[name.replace("length", "").toLowerCase()]((left ?? []).length, right);
  };
  return test() !== isNegated;
};

// The editor copies the node's switches into the conditions, and only that copy counts.
const passes = (node, path) => {
  const { conditions = [], combinator = "and", options: saved = {} } = node.get(path, {});
  const settings = {
    isStrict: saved.typeValidation === "strict",
    ignoresCase: !saved.caseSensitive,
    version: saved.version ?? 1,
  };
  return conditions[combinator === "or" ? "some" : "every"]((condition) =>
    holds(condition, settings),
  );
};

const OLD_USUAL = {
  boolean: ["equal", false],
  dateTime: ["after", ""],
  number: ["smaller", 0],
  string: ["equal", ""],
};

const oldHolds = (type, row) => {
  const [usualOperation, usual] = OLD_USUAL[type];
  const [name, isNegated] = parse(row.operation ?? usualOperation);
  const [left, right] = ["value1", "value2"].map((key) => {
    const value = key in row ? row[key] : usual;
    if (type !== "dateTime") return value;
    const ms = Number(new Date(typeof value === "object" ? Number(value ?? NaN) : value));
    if (Number.isNaN(ms)) throw new NodeError(`The value "${value}" is not a valid DateTime.`);
    return ms;
  });
  const test = () => {
    if (name === "empty")
      return (
        isBlank(left) ||
        Number.isNaN(left) ||
        (left instanceof Date ? isNaN(left) : typeof left === "object" && !Object.keys(left).length)
      );
    if (name in TEXTS) return TEXTS[name](String(left || ""), String(right || ""));
    return name === "equals" ? left === right : ORDERS[name](left || 0, right || 0);
  };
  return test() !== isNegated;
};

const isTrue = (node) => {
  if (node.version >= 2) return passes(node, "conditions");
  const rows = Object.keys(OLD_USUAL).flatMap((type) =>
    node.get(`conditions.${type}`, []).map((row) => [type, row]),
  );
  const needsOne = node.get("combineOperation") === "any" || node.get("combineConditions") === "OR";
  return rows[needsOne ? "some" : "every"](([type, row]) => oldHolds(type, row));
};

// `choose` gives the outputs that an item goes to. One that fails and is let through goes to `last`.
const routed = (node, count, choose, last = 0) => {
  const outputs = Array.from({ length: count }, () => []);
  const failed = node.each((item) => {
    for (const output of choose()) {
      if (!outputs[output])
        throw new NodeError(`there is no output ${output}; it must be from 0 to ${count - 1}`);
      outputs[output].push(item);
    }
  });
  outputs[last].push(...failed);
  return outputs;
};

exports.if = (node) => routed(node, 2, () => [isTrue(node) ? 0 : 1], 1);
exports.filter = exports.if;

const oldChoice = (node) => {
  const type = node.get("dataType", "number");
  const value1 = node.get("value1", OLD_USUAL[type][1]);
  const rules = node.get("rules.rules", []);
  const found = rules.findIndex((rule) => oldHolds(type, { ...rule, value1 }));
  const output =
    found < 0
      ? node.get("fallbackOutput", -1)
      : node.version < 2
        ? (rules[found].output ?? 0)
        : found;
  return output < 0 ? [] : [output];
};

const choice = (node) => {
  const { allMatchingOutputs, fallbackOutput = "none" } = node.get("options", {});
  const rules = node.parameters.rules?.values ?? [];
  const matching = rules.keys().filter((n) => passes(node, `rules.values[${n}].conditions`));
  const chosen = [...matching.take(allMatchingOutputs ? rules.length : 1)];
  return chosen.length || fallbackOutput === "none"
    ? chosen
    : [fallbackOutput === "extra" ? rules.length : fallbackOutput];
};

exports.switch = (node) =>
  routed(node, node.args.node.outputs?.length ?? 1, () => {
    if (node.get("mode", "rules") === "expression") return [node.get("output", 0)];
    return node.version < 3 ? oldChoice(node) : choice(node);
  });
