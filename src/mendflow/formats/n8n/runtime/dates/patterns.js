// Luxon's format tokens, for writing and for reading, and Moment's in terms of them.
const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );
const WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(" ");
const TOKEN = /'([^']*)'?|([a-zA-Z])\2*/g;
const SHORTHANDS = {
  ...{ D: "M/d/y", DD: "MMM d, y", DDD: "MMMM d, y", DDDD: "EEEE, MMMM d, y" },
  ...{
    t: "h:mm a",
    tt: "h:mm:ss a",
    ttt: "h:mm:ss a ZZZZ",
    T: "HH:mm",
    TT: "HH:mm:ss",
    TTT: "HH:mm:ss ZZZZ",
  },
  ...{
    f: "M/d/y, h:mm a",
    ff: "MMM d, y, h:mm a",
    F: "M/d/y, h:mm:ss a",
    FF: "MMM d, y, h:mm:ss a",
  },
};
// By letter: the field, and the most digits that it is padded to.
const FIGURES = {
  y: ["year", 6],
  k: ["weekYear", 4],
  q: ["quarter", 2],
  M: ["month", 2],
  L: ["month", 2],
  W: ["weekNumber", 2],
  o: ["ordinal", 3],
  d: ["day", 2],
  E: ["weekday", 1],
  c: ["weekday", 1],
  H: ["hour", 2],
  m: ["minute", 2],
  s: ["second", 2],
  S: ["millisecond", 3],
};
const NAMES = { M: MONTHS, L: MONTHS, E: WEEKDAYS, c: WEEKDAYS };

const padded = (number, width) => String(number).padStart(width, "0");
const expanded = (pattern) => pattern.replace(TOKEN, (token) => SHORTHANDS[token] ?? token);

const offsetText = (offset, style) => {
  const [sign, hours, minutes] = [
    offset < 0 ? "-" : "+",
    Math.trunc(Math.abs(offset) / 60),
    Math.trunc(Math.abs(offset) % 60),
  ];
  if (style === 1) return sign + hours + (minutes ? `:${minutes}` : "");
  return sign + padded(hours, 2) + (style === 2 ? ":" : "") + padded(minutes, 2);
};

const written = (moment, token) => {
  const [letter, width] = [token[0], token.length];
  if (NAMES[letter] && width >= 3 && width <= 5) {
    if (!moment.locale.startsWith("en")) throw library("n8n_v1/locale").lacking(moment.locale);
    return NAMES[letter][moment[FIGURES[letter][0]] - 1].slice(0, [3, 20, 1][width - 3]);
  }
  if (token === "yy" || token === "kk") return padded(moment[FIGURES[letter][0]] % 100, 2);
  if (width <= FIGURES[letter]?.[1] && !["yyy", "SS", "oo", "k"].includes(token))
    return padded(moment[FIGURES[letter][0]], width);
  if (letter === "h" && width <= 2) return padded(moment.hour % 12 || 12, width);
  if (letter === "u" && width <= 3) return padded(moment.millisecond, 3).slice(0, 4 - width);
  if (letter === "Z") return width <= 3 ? offsetText(moment.offset, width) : moment.offsetNameShort;
  const others = {
    a: moment.hour < 12 ? "AM" : "PM",
    z: moment.zoneName,
    X: moment.toUnixInteger(),
    x: moment.toMillis(),
    G: "AD",
  };
  return others[token] ?? token;
};

const format = (moment, pattern) =>
  expanded(pattern).replace(TOKEN, (token, quoted) => quoted ?? written(moment, token));

// The pattern that reads a token, and the fields that its text stands for.
const reader = (token) => {
  const [letter, width] = [token[0], token.length];
  if (NAMES[letter] && width >= 3) {
    const names = NAMES[letter].map((name) => name.slice(0, width === 3 ? 3 : 20).toLowerCase());
    return [
      names.join("|"),
      (text) => (NAMES[letter] === MONTHS ? { month: names.indexOf(text.toLowerCase()) + 1 } : {}),
    ];
  }
  if (token === "yy")
    return [
      "\\d{2,4}",
      (text) => ({ year: text > 99 ? +text : +text + (text > 60 ? 1900 : 2000) }),
    ];
  if (letter === "u")
    return ["\\d{1,9}", (text) => ({ millisecond: Math.floor(Number(`0.${text}`) * 1000) })];
  if (letter === "Z")
    return ["Z|[+-]\\d\\d?(?::?\\d\\d)?", (text) => ({ zone: `UTC${text.replace(/Z/i, "")}` })];
  if (letter === "z") return ["[\\w+/-]+", (zone) => ({ zone })];
  if (letter === "a") return ["am|pm", (text) => ({ isLate: /p/i.test(text) })];
  const [field, most] = FIGURES[letter === "h" ? "H" : letter] ?? [];
  return (
    field && [width > 1 ? `\\d{${width}}` : `\\d{1,${most}}`, (text) => ({ [field]: Number(text) })]
  );
};

// The fields in `text`, with its `zone` if it names one; undefined if it does not fit.
const fieldsIn = (text, pattern) => {
  const readers = [];
  const source = expanded(pattern).replace(
    /'([^']*)'?|([a-zA-Z])\2*|./gs,
    (token, quoted, letter) => {
      const found = letter && reader(token);
      if (!found) return (quoted ?? token).replace(/[^\w\s]/g, "\\$&");
      readers.push(found[1]);
      return `(${found[0]})`;
    },
  );
  const found = new RegExp(`^${source}$`, "i").exec(text);
  if (!found) return undefined;
  const { isLate, weekday, ...fields } = Object.assign(
    {},
    ...readers.map((read, n) => read(found[n + 1])),
  );
  return isLate === undefined
    ? fields
    : { ...fields, hour: (fields.hour % 12) + (isLate ? 12 : 0) };
};

const FROM_MOMENT = {
  YYYY: "yyyy",
  YY: "yy",
  DD: "dd",
  D: "d",
  DDD: "o",
  DDDD: "ooo",
  dddd: "EEEE",
  ddd: "EEE",
  A: "a",
  Z: "ZZ",
  ZZ: "ZZZ",
  z: "ZZZZ",
  Q: "q",
  w: "W",
  ww: "WW",
  L: "MM/dd/yyyy",
  LL: "MMMM d, yyyy",
  LT: "h:mm a",
};

// With `moment`, the tokens that Luxon lacks are written out.
const fromMoment = (pattern, moment) =>
  pattern.replace(/\[([^\]]*)\]|Do|LT|([a-zA-Z])\2*/g, (token, quoted, letter) => {
    if (moment && token === "Do")
      return `d'${[, "st", "nd", "rd"][moment.day > 10 && moment.day < 14 ? 0 : moment.day % 10] ?? "th"}'`;
    if (moment && (token === "a" || token === "d"))
      return `'${token === "d" ? moment.weekday % 7 : moment.hour < 12 ? "am" : "pm"}'`;
    return (
      FROM_MOMENT[token] ??
      (letter && "MHhmsSXxWEay".includes(letter) ? token : `'${quoted ?? token}'`)
    );
  });

Object.assign(exports, { format, fieldsIn, fromMoment, offsetText, MONTHS });
