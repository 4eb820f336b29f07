// The Summarize node: a pivot table over the items.
const { NodeError, fieldsBy, isBlank, namesIn } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");

const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
const numbers = (values) => values.filter((value) => typeof value === "number");
const sum = (values) => numbers(values).reduce((a, b) => a + b, 0);
const best = (isBetter) => (values) =>
  values
    .filter((value) => !isBlank(value))
    .reduce((a, b) => (a === null || isBetter(b, a) ? b : a), null);
const plain = (name) => name.replace(/[[\]"]/g, "").replace(/[ .]/g, "_");

// Each has the prefix of the field that it makes.
const AGGREGATIONS = {
  append: ["appended", (values) => values],
  average: ["average", (values) => sum(values) / numbers(values).length],
  concatenate: [
    "concatenated",
    (values, { separateBy = ",", customSeparator = "" }) =>
      values.map(asText).join(separateBy === "other" ? customSeparator : separateBy),
  ],
  count: ["count", (values) => values.length],
  countUnique: ["unique_count", (values) => new Set(values).size],
  max: ["max", best((a, b) => a > b)],
  min: ["min", best((a, b) => a < b)],
  sum: ["sum", sum],
};

exports.summarize = (node) => {
  const options = node.get("options", {});
  const { get } = fieldsBy(options);
  const rows = node.get("fieldsToSummarize.values", []).filter((row) => row.field);
  if (!rows.length) throw new NodeError("add at least one field to 'Fields to Summarize'");
  const isList = node.args.node.type === "itemLists";
  if (node.version < (isList ? 2.1 : 1.1) && !options.continueIfFieldNotFound)
    for (const { field } of rows)
      if (node.items.every((item) => get(item.json, field) === undefined))
        throw new NodeError(`The field '${field}' does not exist in any items`);

  const figures = (items) =>
    Object.fromEntries(
      rows.map((row) => {
        const [prefix, compute] = AGGREGATIONS[row.aggregation ?? "count"];
        const values = items
          .map((item) => get(item.json, row.field))
          .filter((value) => row.includeEmpty || !isBlank(value));
        return [plain(`${prefix}_${row.field}`), compute(values, row)];
      }),
    );
  const groups = (items, name) => {
    const keyOf = (item) => {
      const value = get(item.json, name);
      return isList || node.version < 1.1 || (value && typeof value === "object")
        ? asText(value)
        : value;
    };
    const kept = items.filter(
      (item) => !options.skipEmptySplitFields || get(item.json, name) || get(item.json, name) === 0,
    );
    return isList ? Object.entries(Object.groupBy(kept, keyOf)) : [...Map.groupBy(kept, keyOf)];
  };
  const nested = (items, [name, ...rest]) =>
    name
      ? Object.fromEntries(groups(items, name).map(([key, some]) => [key, nested(some, rest)]))
      : figures(items);
  const flat = (items, [name, ...rest], keys) =>
    name
      ? groups(items, name).flatMap(([key, some]) =>
          flat(some, rest, { ...keys, [plain(name)]: key }),
        )
      : [made({ ...figures(items), ...keys }, items)];

  const splits = namesIn(node.get("fieldsToSplitBy"));
  return options.outputFormat === "singleItem"
    ? [made(nested(node.items, splits), node.items)]
    : flat(node.items, splits, {});
};
