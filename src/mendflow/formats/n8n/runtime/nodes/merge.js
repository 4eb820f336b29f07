// The Merge node, in its three versions.
const { NodeError, DOTTED, clone, fieldsBy, isBlank, namesIn, same } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");
const { alike, match } = library("n8n_v1/nodes/matching");

const isNested = (value) => typeof value === "object" && value !== null;

const overlaid = (base, over, clash) => {
  const result = Array.isArray(base) ? [...base] : { ...base };
  for (const [key, value] of Object.entries(over)) {
    if (clash.overrideEmpty && isBlank(value) && key in base) continue;
    const goesDeeper =
      clash.mergeMode !== "shallowMerge" &&
      isNested(value) &&
      isNested(base[key]) &&
      Array.isArray(value) === Array.isArray(base[key]);
    result[key] = goesDeeper ? overlaid(base[key], value, clash) : value;
  }
  return result;
};

const suffixed = (item, input) => ({
  ...item,
  json: Object.fromEntries(
    Object.entries(item.json).map(([key, value]) => [`${key}_${input + 1}`, value]),
  ),
});

// One item from one of each input, some of which may be missing. By default the last one wins.
const combined = (items, clash, usual = "preferLast") => {
  const rule = clash.resolveClash || usual;
  const parts = items.map((item, input) =>
    item && rule === "addSuffix" ? suffixed(item, input) : item,
  );
  const ordered = [...parts, parts[rule.replace("preferInput", "") - 1]].filter(Boolean);
  const json = ordered.reduce((sum, item) => overlaid(sum, item.json, clash), {});
  return made(json, ordered, Object.assign({}, ...ordered.map((item) => item.binary)));
};

const byPosition = (inputs, count, clash) =>
  Array.from({ length: count }, (_, n) =>
    combined(
      inputs.map((items) => items[n]),
      clash,
    ),
  );
const everyPair = ([first, second], clash) =>
  clash.resolveClash === "preferInput1"
    ? second.flatMap((other) => first.map((one) => combined([one, other], clash)))
    : first.flatMap((one) => second.map((other) => combined([one, other], clash)));

const byFields = (node, options, clash) => {
  const [first, second] = node.inputs;
  const [mode, from] = [node.get("joinMode", "keepMatches"), node.get("outputDataFrom", "both")];
  const names =
    node.version >= 3 && !node.get("advanced")
      ? namesIn(node.get("fieldsToMatchString")).map((name) => ({ field1: name, field2: name }))
      : node.get("mergeByFields.values", []);
  for (const [input, items] of node.version < 2.1 ? node.inputs.entries() : [])
    for (const name of names.map((pair) => pair[`field${input + 1}`]))
      if (items.every((item) => fieldsBy(options).get(item.json, name) === undefined))
        throw new NodeError(
          `Field '${name}' is not present in any of items in 'Input ${input + 1}'`,
        );
  const { pairs, onlyFirst, onlySecond, matchedSecond } = match(
    node.inputs,
    names,
    options,
    options.fuzzyCompare ? alike : same,
  );
  const isLopsided = !first.length || !second.length;
  if (mode === "keepNonMatches") {
    const marked = (items, _source) =>
      items.map((item) => (isLopsided ? item : { ...item, json: { ...item.json, _source } }));
    return (
      { input1: onlyFirst, input2: onlySecond }[from] ?? [
        ...marked(onlyFirst, "input1"),
        ...marked(onlySecond, "input2"),
      ]
    );
  }
  if (mode === "keepMatches" && from !== "both")
    return from === "input1" ? pairs.map(([item]) => item) : matchedSecond;
  const usual = mode === "enrichInput2" ? "preferInput1" : "preferInput2";
  const alone = (items, input) =>
    items.map((item) =>
      clash.resolveClash === "addSuffix" && !isLopsided ? suffixed(item, input) : item,
    );
  return [
    ...pairs.flatMap(([item, partners]) =>
      partners.map((partner) => combined([item, partner], clash, usual)),
    ),
    ...(mode === "keepEverything" || mode === "enrichInput1" ? alone(onlyFirst, 0) : []),
    ...(mode === "keepEverything" || mode === "enrichInput2" ? alone(onlySecond, 1) : []),
  ];
};

const firstVersion = (node, mode) => {
  const [first, second] = node.inputs;
  const flat = { mergeMode: "shallowMerge" };
  if (mode === "multiplex") return everyPair(node.inputs, flat);
  if (mode === "passThrough") return node.get("output", "input1") === "input1" ? first : second;
  if (mode === "wait") return [made({}, node.inputs.flat())];
  if (mode === "mergeByIndex") {
    const lengths = [first.length, second.length];
    return byPosition(
      node.inputs,
      { inner: Math.min(...lengths), outer: Math.max(...lengths) }[node.get("join", "left")] ??
        first.length,
      flat,
    );
  }
  const keyOf = (item, side) => DOTTED.get(item.json, node.get(`propertyName${side}`, ""));
  const partners = new Map(
    second
      .filter((item) => keyOf(item, 2) !== undefined)
      .map((item) => [String(keyOf(item, 2)), item]),
  );
  const partnerOf = (item) =>
    keyOf(item, 1) === undefined ? undefined : partners.get(String(keyOf(item, 1)));
  if (mode !== "mergeByKey")
    return first.filter((item) => Boolean(partnerOf(item)) === (mode === "keepKeyMatches"));
  const mayReplace = {
    always: () => true,
    blank: isBlank,
    undefined: (value) => value === undefined,
  }[node.get("overwrite", "always")];
  return first.map((item) => {
    const partner = partnerOf(item);
    const added = Object.entries(partner?.json ?? {}).filter(([key]) => mayReplace(item.json[key]));
    return made(
      { ...clone(item.json), ...Object.fromEntries(added) },
      [item, partner ?? item],
      item.binary,
    );
  });
};

exports.merge = (node) => {
  const { inputs } = node;
  const [mode, options] = [node.get("mode", "append"), node.get("options", {})];
  if (mode === "append") return inputs.flat();
  if (node.version < 2) return firstVersion(node, mode);
  if (mode === "chooseBranch") {
    // It waits for both inputs, so with one of them empty it never runs.
    if (inputs.slice(0, 2).some((items) => !items.length) && node.args.node.waitsForBoth) return [];
    const output = node.get("output", node.version < 3 ? "input1" : "specifiedInput");
    if (output === "empty") return [made({}, inputs.flat())];
    return inputs[
      (output === "specifiedInput" ? node.get("useDataOfInput", 1) : output.at(-1)) - 1
    ];
  }
  const clash = options.clashHandling?.values ?? {};
  const how = node.get(node.version < 3 ? "combinationMode" : "combineBy", "ByFields");
  if (how.endsWith("ByFields")) return byFields(node, options, clash);
  if (!how.endsWith("ByPosition")) return everyPair(inputs, clash);
  const lengths = inputs.map((items) => items.length);
  if (node.version < 3 && lengths.includes(0)) return inputs.flat();
  return byPosition(inputs, (options.includeUnpaired ? Math.max : Math.min)(...lengths), clash);
};
