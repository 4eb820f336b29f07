// Reading, writing, comparing and converting JSON as n8n's nodes do.

// Unlike any other error, this one fails a node even when it is raised inside an expression.
class NodeError extends Error {
  name = "NodeError";
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isBlank = (value) => value === undefined || value === null || value === "";
const clone = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

// `a.b[0]["c d"]` gives a, b, 0 and `c d`. A key that is there as written comes first.
const keysOf = (holder, path) => {
  if (Object.hasOwn(Object(holder), path)) return [path];
  const parts = String(path).matchAll(/\[(["'])(.*?)\1\]|\[([^\]]*)\]|([^.[\]]+)/g);
  const keys = [...parts].map(([, , quoted, bracketed, plain]) => quoted ?? bracketed ?? plain);
  return keys.length ? keys : [path];
};

const DOTTED = {
  get: (holder, path) => keysOf(holder, path).reduce((value, key) => value?.[key], holder),
  set(holder, path, value) {
    const keys = keysOf(holder, path);
    if (keys.includes("__proto__")) return holder;
    const parent = keys.slice(0, -1).reduce((outer, key, depth) => {
      if (typeof outer[key] !== "object" || outer[key] === null)
        outer[key] = /^\d+$/.test(keys[depth + 1]) ? [] : {};
      return outer[key];
    }, holder);
    parent[keys.at(-1)] = value;
    return holder;
  },
  unset(holder, path) {
    const keys = keysOf(holder, path);
    delete Object(keys.slice(0, -1).reduce((value, key) => value?.[key], holder))[keys.at(-1)];
    return holder;
  },
};
const VERBATIM = {
  get: (holder, key) => holder[key],
  set: (holder, key, value) => Object.assign(holder, { [key]: value }),
  unset: (holder, key) => (delete holder[key], holder),
};
const fieldsBy = (options) =>
  options.disableDotNotation || options.dotNotation === false ? VERBATIM : DOTTED;

// Equal values, and only those, have equal fingerprints.
const fingerprint = (value) =>
  JSON.stringify(value, (_, inner) =>
    isObject(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : inner,
  );
const same = (a, b) => a === b || fingerprint(a) === fingerprint(b);

const uniqueBy = (list, keyOf) => {
  const seen = new Set();
  return list.filter((one) => seen.size < seen.add(fingerprint(keyOf(one))).size);
};

// A list of field names is text with commas, a list, or rows of an old node's table.
const namesIn = (written) => {
  if (typeof written === "string") written = written.split(",");
  if (isObject(written)) written = (written.fields ?? []).map((row) => row.fieldName);
  return (written ?? []).map((name) => String(name ?? "").trim()).filter(Boolean);
};

// JSON as people type it: also with single quotes, bare keys or a trailing comma.
const parseLoosely = (text) => {
  try {
    return JSON.parse(text);
  } catch {
    const token = /"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|([\w$]+)(?=\s*:)|,(?=\s*([\]}]|$))/g;
    return JSON.parse(
      text.replace(token, (found, quoted, key) => {
        if (quoted !== undefined) return JSON.stringify(quoted.replaceAll("\\'", "'"));
        return key ? `"${key}"` : found === "," ? "" : found;
      }),
    );
  }
};

const parsedIf = (test) => (value) => {
  try {
    const parsed = test(value) ? value : parseLoosely(String(value));
    return test(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
};

// Each gives undefined for a value that it cannot convert.
const CONVERSIONS = {
  string: (value) => (typeof value === "object" ? JSON.stringify(value) : String(value)),
  number: (value) => (Number.isNaN(Number(value)) ? undefined : Number(value)),
  boolean(value) {
    const word = String(value).trim().toLowerCase();
    if (word === "true" || word === "false") return word === "true";
    return word === "" ? undefined : [false, true][Number(value)];
  },
  array: parsedIf(Array.isArray),
  object: parsedIf(isObject),
  dateTime: (value) => library("n8n_v1/dates/datetime").recognize(value),
};

Object.assign(exports, {
  ...{ NodeError, CONVERSIONS, DOTTED, isObject, isBlank, clone, fieldsBy },
  ...{ fingerprint, same, uniqueBy, namesIn, parseLoosely },
});
