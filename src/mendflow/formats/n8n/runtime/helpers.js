// The methods that n8n adds to values inside expressions, such as `"text".toTitleCase()`.
const { NodeError, CONVERSIONS, isObject, same, uniqueBy } = library("n8n_v1/data");
const { isEmpty } = library("n8n_v1/scope");

const dates = () => library("n8n_v1/dates/datetime");
const bytes = (text, encoding) => library("n8n_v1/web").Buffer.from(text, encoding);
const required = (value, what) => {
  if (value === undefined || Number.isNaN(value)) throw new NodeError(`cannot convert to ${what}`);
  return value;
};
const withoutCurrency = (text) => text.replace(/\p{Sc}|CHF|kr|zł|Kč/gu, "");
const filtered = (object, keeps) => Object.fromEntries(Object.entries(object).filter(keeps));
const HOST = String.raw`(?:[\w-]+\.)+[a-z]{2,}|localhost|\d{1,3}(?:\.\d{1,3}){3}`;
const EMAIL = /[^\s<>()[\]\\,;:@"]+@((?:[a-z\d-]+\.)+[a-z]{2,})/i;
const URL_IN_TEXT = new RegExp(String.raw`(?:https?|ftp)://(?:${HOST})\S*`, "i");
const SMALL_WORDS =
  /^(an?|and|as|at|but|by|en|for|if|in|nor|of|on|or|per|the|to|vs?|via|with|from|over|up)$/;
const EXCEL_DAYS_BEFORE_1970 = 25569;

const EMPTINESS = { isEmpty, isNotEmpty: (value) => !isEmpty(value) };
const EVERY = { ...EMPTINESS, toJsonString: (value) => JSON.stringify(value) };

const NUMBER = {
  ...EMPTINESS,
  ...{ ceil: Math.ceil, floor: Math.floor, abs: Math.abs, isInteger: Number.isInteger },
  round: (number, places = 0) => Number(number.toFixed(places)),
  format: (number, locale, options) => number.toLocaleString(locale, options),
  isEven: (number) =>
    required(Number.isInteger(number) ? number % 2 === 0 : undefined, "an integer"),
  isOdd: (number) => !NUMBER.isEven(number),
  toBoolean: (number) => number !== 0,
  toInt: (number) => NUMBER.round(number),
  toFloat: Number,
  toDateTime(number, unit = "ms") {
    const days = number - EXCEL_DAYS_BEFORE_1970;
    const ms = { ms: number, s: number * 1000, us: number / 1000, excel: days * 864e5 }[unit];
    return dates().DateTime.fromMillis(required(ms, `a date from the unit ${unit}`));
  },
};

const STRING = {
  ...EVERY,
  hash(text, algorithm = "md5") {
    const name = algorithm.toLowerCase();
    if (name === "base64") return STRING.base64Encode(text);
    return require("crypto")
      .createHash(name === "sha3" ? "sha3-512" : name)
      .update(text)
      .digest("hex");
  },
  base64Encode: (text) => bytes(text).toString("base64"),
  base64Decode: (text) => bytes(text, "base64").toString(),
  urlEncode: (text, isWhole) => (isWhole ? encodeURI : encodeURIComponent)(text),
  urlDecode: (text, isWhole) => (isWhole ? decodeURI : decodeURIComponent)(text),
  removeTags: (text) => text.replace(/<[^>]*>?/g, ""),
  removeMarkdown: (text) =>
    STRING.removeTags(text)
      .replace(/^```.*\n|~~|!\[.*?\]\(.*?\)|>/gm, "")
      .replace(/^(\s*)(?:[*+-]|\d\.)\s+|^#{1,6}\s*/gm, "$1")
      .replace(/\[(.*?)\]\(.*?\)/g, "$1")
      .replace(/([*_]{1,3}|`+)(\S.*?)\1/g, "$2")
      .replace(/\n{3,}/g, "\n\n"),
  quote: (text, mark = '"') =>
    mark + text.replaceAll("\\", "\\\\").replaceAll(mark, `\\${mark}`) + mark,
  replaceSpecialChars: (text) =>
    text
      .replaceAll("ß", "ss")
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .replace(/[^\0-\x7f]/gu, "?"),
  toSnakeCase: (text) =>
    text
      .toLowerCase()
      .replace(/[ -]/g, "_")
      .replace(/(?!_)[\p{P}$+<=>^`|~]/gu, ""),
  toSentenceCase: (text) =>
    text
      .toLowerCase()
      .replace(
        /(^|[.!?])(\P{L}*)(\p{L})/gu,
        (_, end, gap, first) => end + gap + first.toUpperCase(),
      ),
  toTitleCase: (text) =>
    text.replace(/[^\s:–—-]+/g, (word, at) => {
      const isInner = at > 0 && at + word.length < text.length;
      if (/.(?=[A-Z]|\..)/.test(word) || (isInner && SMALL_WORDS.test(word))) return word;
      return word.replace(/[\p{L}\d]/u, (first) => first.toUpperCase());
    }),
  toInt: (text, radix) => required(parseInt(withoutCurrency(text), radix), "an integer"),
  toFloat: (text) =>
    required(text.includes(",") ? NaN : parseFloat(withoutCurrency(text)), "a float"),
  toNumber: (text) => required(Number(withoutCurrency(text)), "a number"),
  toBoolean: (text) => !["", "false", "no", "0"].includes(text.toLowerCase()),
  toDate: (text) => new Date(required(Date.parse(text), "a date")),
  toDateTime(text, format) {
    if (["ms", "s", "us", "excel"].includes(format)) return NUMBER.toDateTime(Number(text), format);
    return format
      ? dates().DateTime.fromFormat(text, format)
      : required(CONVERSIONS.dateTime(text), "a date");
  },
  parseJson(text) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new NodeError(`parseJson() failed: ${error.message}`);
    }
  },
  isNumeric: (text) => /^\S+$/.test(text) && !Number.isNaN(Number(text)),
  isEmail: (text) => !text.includes(" ") && EMAIL.test(text),
  isUrl: (text) => text.match(URL_IN_TEXT)?.[0] === text,
  isDomain: (text) => new RegExp(String.raw`^(?:${HOST})(?:[:/?#]\S*)?$`, "i").test(text),
  extractEmail: (text) => text.match(EMAIL)?.[0],
  extractUrl: (text) => text.match(URL_IN_TEXT)?.[0],
  extractUrlPath: (text) => (URL.canParse(text) ? new URL(text).pathname : undefined),
  extractDomain: (text) =>
    (STRING.isEmail(text)
      ? EMAIL
      : new RegExp(String.raw`^(?:\w+://)?(${HOST})(?:[:/?#]\S*)?$`, "i")
    ).exec(text)?.[1],
};
Object.assign(STRING, { toWholeNumber: STRING.toInt, toDecimalNumber: STRING.toFloat });

const isFilled = (value) => !isEmpty(value) && value !== "nil";
const compacted = (value) => {
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, one]) => isFilled(one))
      .map(([k, one]) => [k, compacted(one)]),
  );
};
const holds = (value, part) => typeof value === "string" && value.includes(part);

const OBJECT = {
  ...EVERY,
  ...{ keys: Object.keys, values: Object.values, compact: compacted },
  hasField: (object, name) => name in object,
  removeField: (object, name) => filtered(object, ([key]) => key !== name),
  removeFieldsContaining: (object, part) => filtered(object, ([, value]) => !holds(value, part)),
  keepFieldsContaining: (object, part) => filtered(object, ([, value]) => holds(value, part)),
  urlEncode: (object) => new URLSearchParams(object).toString(),
};

const numbers = (list) => {
  if (list.every((one) => typeof one === "number")) return list;
  throw new NodeError("all items of the list must be numbers");
};
const among = (list) => (value) => list.some((one) => same(one, value));

const ARRAY = {
  ...EVERY,
  compact: (list) => list.filter(isFilled).map(compacted),
  first: (list) => list[0],
  last: (list) => list.at(-1),
  randomItem: (list) => list[Math.floor(Math.random() * list.length)],
  append: (list, ...more) => list.concat(more),
  sum: (list) => numbers(list).reduce((a, b) => a + b, 0),
  min: (list) => Math.min(...numbers(list)),
  max: (list) => Math.max(...numbers(list)),
  average: (list) => ARRAY.sum(list) / (list.length || 1),
  unique: (list, ...keys) =>
    uniqueBy(list, (one) => (keys.length && isObject(one) ? keys.map((key) => one[key]) : one)),
  union: (list, other) => ARRAY.unique([...list, ...other]),
  difference: (list, other) => ARRAY.unique(list.filter((one) => !among(other)(one))),
  intersection: (list, other) => ARRAY.unique(list.filter(among(other))),
  chunk: (list, size) =>
    Array.from({ length: Math.ceil(list.length / required(size || undefined, "a size")) }, (_, n) =>
      list.slice(n * size, (n + 1) * size),
    ),
  pluck(list, ...keys) {
    if (!keys.length) return list;
    const rows = list
      .filter(isObject)
      .map((one) => Object.values(filtered(one, ([key]) => keys.includes(key))));
    return rows.filter((row) => row.length).map((row) => (row.length > 1 ? row : row[0]));
  },
  smartJoin: (list, key, value) =>
    Object.fromEntries(
      list
        .filter((one) => isObject(one) && key in one && value in one)
        .map((one) => [one[key], one[value]]),
    ),
  renameKeys(list, ...names) {
    const renamed = Object.fromEntries(ARRAY.chunk(names, 2));
    return list.map((one) =>
      isObject(one)
        ? Object.fromEntries(
            Object.entries(one).map(([key, value]) => [renamed[key] ?? key, value]),
          )
        : one,
    );
  },
  merge: (list, others) =>
    others
      ? Object.assign({}, ...list.map((one, n) => isObject(others[n]) && { ...others[n], ...one }))
      : Object.assign({}, ...list.filter(isObject).reverse()),
};
ARRAY.removeDuplicates = ARRAY.unique;

const BOOLEAN = {
  ...EMPTINESS,
  toBoolean: Boolean,
  toInt: Number,
  toFloat: Number,
  toNumber: Number,
};

// DateTime has these itself. Text and a Date are converted first.
const OF_DATES =
  "beginningOf endOfMonth extract isBetween isDst isInLast minus plus format diffTo diffToNow";
const DATE = {
  toDateTime: (date) => dates().DateTime.fromJSDate(date),
  toInt: Number,
  toFloat: Number,
};
for (const name of OF_DATES.split(" ")) {
  DATE[name] = (date, ...rest) => {
    const result = DATE.toDateTime(date)[name](...rest);
    return result?.toJSDate?.() ?? result;
  };
  STRING[name] = (text, ...rest) => DATE[name](new Date(text), ...rest);
}

for (const type of [Date, String])
  Object.defineProperty(type.prototype, "isWeekend", {
    get() {
      return DATE.toDateTime(new Date(this)).isWeekend;
    },
  });

const TABLES = {
  string: STRING,
  number: NUMBER,
  boolean: BOOLEAN,
  array: ARRAY,
  date: DATE,
  object: OBJECT,
};
const kindOf = (value) =>
  Array.isArray(value) ? "array" : value instanceof Date ? "date" : typeof value;

// Only what the source calls is added, so that `$json.values` stays undefined where it is missing.
exports.provideFor = (source) => {
  for (const [, name] of source.matchAll(/(?<!\b(?:Object|Math|\$input))\.\s*(\w+)\s*\(/g)) {
    const kinds = Object.keys(TABLES).filter((kind) => Object.hasOwn(TABLES[kind], name));
    if (!kinds.length || name in Object.prototype) continue;
    const value = function (...rest) {
      const own = this instanceof Date ? this : this.valueOf();
      if (!kinds.includes(kindOf(own)))
        throw new NodeError(`${name}() is only callable on: ${kinds.join(", ")}`);
      return TABLES[kindOf(own)][name](own, ...rest);
    };
    Object.defineProperty(Object.prototype, name, { value, writable: true, configurable: true });
  }
};

exports.isHelper = (name) => Object.values(TABLES).some((table) => Object.hasOwn(table, name));
