// Pairs the items of two inputs by their fields, for Merge and Compare Datasets.
const { NodeError, fieldsBy, fingerprint, isBlank, same } = library("n8n_v1/data");

const isVoid = (value) => isBlank(value) || (Array.isArray(value) && !value.length);

// Across types: 3 is "3", true is "true" and 1, an object is its JSON, and all that is empty is alike.
const alike = (a, b, takesNullForZero) => {
  if (a !== null && b !== null && typeof a === typeof b) return same(a, b);
  if (isVoid(a) && isVoid(b)) return true;
  const isSpelledBy = (value, other) => {
    if (value === null) return takesNullForZero && String(other) === "0";
    if (typeof value === "boolean")
      return [String(value), String(Number(value))].includes(String(other).toLowerCase());
    if (typeof other !== "string") return false;
    try {
      return typeof value === "number" ? String(value) === other : same(value, JSON.parse(other));
    } catch {
      return false;
    }
  };
  return isSpelledBy(a, b) || isSpelledBy(b, a);
};

// `pairs` has each item of the first input that has partners, with them.
const match = ([first, second], names, options, equal) => {
  if (!names.length || names.some(({ field1, field2 }) => !field1 || !field2))
    throw new NodeError("both fields of each pair in 'Fields to Match' must be given");
  const keyOf = (side) => (item) =>
    names.map((pair) => fieldsBy(options).get(item.json, pair[side]));
  const index =
    equal === same &&
    Map.groupBy(second, (item) => fingerprint(keyOf("field2")(item).map((value) => ({ value }))));
  const partnersOf = (key) => {
    if (key.includes(undefined)) return [];
    if (index) return index.get(fingerprint(key.map((value) => ({ value })))) ?? [];
    return second.filter((item) => keyOf("field2")(item).every((value, n) => equal(key[n], value)));
  };
  const all = first.map((item) => [
    item,
    partnersOf(keyOf("field1")(item)).slice(0, options.multipleMatches === "first" ? 1 : undefined),
  ]);
  const taken = new Set(all.flatMap(([, partners]) => partners));
  return {
    pairs: all.filter(([, partners]) => partners.length),
    onlyFirst: all.filter(([, partners]) => !partners.length).map(([item]) => item),
    onlySecond: second.filter((item) => !taken.has(item)),
    matchedSecond: second.filter((item) => taken.has(item)),
  };
};

Object.assign(exports, { alike, match });
