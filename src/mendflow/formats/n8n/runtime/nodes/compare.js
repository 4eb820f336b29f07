// Compare Datasets. Its outputs are: only in the first, the same, different, only in the second.
const { DOTTED, clone, fieldsBy, namesIn, same } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");
const { alike, match } = library("n8n_v1/nodes/matching");

const report = (node, [one, other], { names, skipped, equal, options }) => {
  const [a, b] = node.version >= 2 ? ["inputA", "inputB"] : ["input1", "input2"];
  const sides = (left, right) =>
    node.version >= 2
      ? { [a]: left ?? null, [b]: right ?? null }
      : { [a]: left || null, [b]: right || null };
  const json = {
    keys: Object.fromEntries(names.map(({ field1 }) => [field1, one.json[field1]])),
    same: {},
    different: {},
  };
  const comparesMissing = options.fuzzyCompare && node.version >= 2.1;
  for (const key of new Set([...Object.keys(one.json), ...Object.keys(other.json)])) {
    const [left, right] = [clone(one.json[key]), clone(other.json[key])];
    if ((comparesMissing || (key in one.json && key in other.json)) && equal(left, right))
      json.same[key] = left;
    else if (skipped.includes(key)) (json.skipped ??= {})[key] = sides(left, right);
    else {
      json.different[key] = sides(left, right);
      for (const path of node.version >= 2.1
        ? skipped.filter((name) => name.startsWith(`${key}.`))
        : [])
        for (const [side, value] of [
          [a, left],
          [b, right],
        ]) {
          const inner = path.slice(key.length + 1);
          DOTTED.set(
            (((json.skipped ??= {})[key] ??= {})[side] ??= {}),
            inner,
            DOTTED.get(value, inner),
          );
          DOTTED.unset(value, inner);
        }
    }
  }
  return made(json, [one, other]);
};

const mixed = (node, pair, options) => {
  const [kept, other] = node.get("preferWhenMix", "input1") === "input1" ? pair : pair.toReversed();
  const taken = namesIn(node.get("exceptWhenMix")).map((name) => [
    name,
    fieldsBy(options).get(other.json, name) || null,
  ]);
  return { ...kept, json: { ...kept.json, ...Object.fromEntries(taken) } };
};

exports.compareDatasets = (node) => {
  const options = { multipleMatches: "first", ...node.get("options", {}) };
  if (node.version >= 2) options.fuzzyCompare = node.get("fuzzyCompare", false);
  const equal = options.fuzzyCompare ? (a, b) => alike(a, b, node.version >= 2) : same;
  const [names, skipped] = [node.get("mergeByFields.values", []), namesIn(options.skipFields)];
  const resolution = node.get("resolve", node.version <= 2 ? "preferInput2" : "includeBoth");
  const inputs = node.inputs.map((items) => items.filter((item) => Object.keys(item.json).length));
  const { pairs, onlyFirst, onlySecond } = match(inputs, names, options, equal);
  const compared = (item) => skipped.reduce(fieldsBy(options).unset, clone(item.json));
  const agree = (a, b) =>
    options.fuzzyCompare ? Object.keys(a).every((key) => equal(a[key], b[key])) : same(a, b);
  const [equals, different] = [[], []];
  for (const [item, partners] of pairs) {
    const { true: twins = [], false: others = [] } = Object.groupBy(partners, (partner) =>
      agree(compared(item), compared(partner)),
    );
    if (twins.length)
      equals.push(options.fuzzyCompare && resolution === "preferInput2" ? twins[0] : item);
    for (const other of others) {
      const chosen = { preferInput1: item, preferInput2: other }[resolution];
      different.push(
        chosen ??
          (resolution === "mix"
            ? mixed(node, [item, other], options)
            : report(node, [item, other], { names, skipped, equal, options })),
      );
    }
  }
  return [onlyFirst, equals, different, onlySecond];
};
