// Numbers and dates for people. There is no locale data here, so names are English only.
const { NodeError } = library("n8n_v1/data");

// By language: what groups the digits, and the decimal sign.
const SIGNS = {
  de: ".,",
  es: ".,",
  it: ".,",
  pt: ".,",
  nl: ".,",
  id: ".,",
  tr: ".,",
  vi: ".,",
  fr: "\u202f,",
  ru: "\u00a0,",
  pl: "\u00a0,",
};
const CURRENCIES = { USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹" };
// By locale: a date in figures.
const DATES = {
  "en-US": "M/d/y",
  "en-GB": "dd/MM/y",
  "en-CA": "y-MM-dd",
  sv: "y-MM-dd",
  de: "d.M.y",
  fr: "dd/MM/y",
  pt: "dd/MM/y",
  es: "d/M/y",
  it: "dd/MM/y",
  ru: "dd.MM.y",
  zh: "y/M/d",
  ja: "y/M/d",
  en: "M/d/y",
};

const lacking = (locale) =>
  new NodeError(`the locale ${locale} is not available; format it by hand`);

const numberText = (number, locale, options) => {
  const [group, point] = SIGNS[locale.slice(0, 2)] ?? ",.";
  const { style, currency, useGrouping = true } = options;
  const usual = { currency: currency === "JPY" ? [0, 0] : [2, 2], percent: [0, 0] }[style] ?? [
    0, 3,
  ];
  const most =
    options.maximumFractionDigits ?? Math.max(usual[1], options.minimumFractionDigits ?? 0);
  const least = Math.min(options.minimumFractionDigits ?? usual[0], most);
  const size = Math.abs(number) * (style === "percent" ? 100 : 1);
  if (!Number.isFinite(size)) return String(number);
  const [whole, fraction = ""] = size.toFixed(most).split(".");
  const decimals = fraction.replace(/0+$/, "").padEnd(least, "0");
  const digits =
    (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, group) : whole) +
    (decimals && point + decimals);
  const unit = style === "currency" ? (CURRENCIES[currency] ?? `${currency}\u00a0`) : "";
  const amount = unit && point === "," ? `${digits}\u00a0${unit.trim()}` : unit + digits;
  return (number < 0 ? "-" : "") + amount + (style === "percent" ? "%" : "");
};

const datePattern = (locale, { weekday, year, month, day }) => {
  const names = { long: 4, short: 3, narrow: 5 };
  if ((weekday || names[month]) && !locale.startsWith("en")) throw lacking(locale);
  const named = weekday && "E".repeat(names[weekday]);
  const [d, y] = [
    day && (day === "2-digit" ? "dd" : "d"),
    year && (year === "2-digit" ? "yy" : "y"),
  ];
  if (names[month]) {
    const m = "M".repeat(names[month]);
    const parts = locale === "en-GB" ? [d, m, y] : [m, d && y ? `${d},` : d, y];
    return [named, parts.filter(Boolean).join(" ")].filter(Boolean).join(", ");
  }
  const figures = DATES[locale] ?? DATES[locale.slice(0, 2)];
  if (!figures) throw lacking(locale);
  const wanted = { M: month && (month === "2-digit" ? "MM" : "M"), d, y };
  const parts = figures
    .match(/\w+/g)
    .map((token) => wanted[token[0]] && (token.length > 1 ? token : wanted[token[0]]));
  return [named, parts.filter(Boolean).join(figures.match(/\W/)[0])].filter(Boolean).join(", ");
};

const timePattern = (locale, { hour, minute, second, hour12, hourCycle, timeZoneName }) => {
  const isHalfDay =
    hour && (hour12 ?? (hourCycle ? hourCycle === "h12" : ["en", "en-US"].includes(locale)));
  const hours = hour && (isHalfDay ? (hour === "2-digit" ? "hh" : "h") : "HH");
  const clock = [hours, minute && "mm", second && "ss"].filter(Boolean).join(":");
  return [clock, isHalfDay && "a", timeZoneName && "ZZZZ"].filter(Boolean).join(" ");
};

const [n, TIME] = ["numeric", { hour: "numeric", minute: "2-digit" }];
const DAY = { year: n, month: n, day: n };
const DATE_STYLES = {
  short: { ...DAY, year: "2-digit" },
  medium: { ...DAY, month: "short" },
  long: { ...DAY, month: "long" },
  full: { ...DAY, month: "long", weekday: "long" },
};

const dateText = (moment, locale, given, usual = DAY) => {
  const time = given.timeStyle && { ...TIME, second: given.timeStyle !== "short" && n };
  let options = { ...given, ...DATE_STYLES[given.dateStyle], ...time };
  if (!"weekday year month day hour minute second".split(" ").some((part) => options[part]))
    options = { ...usual, ...options };
  const parts = [datePattern(locale, options), timePattern(locale, options)].filter(Boolean);
  const zoned = options.timeZone ? moment.setZone(options.timeZone) : moment;
  return zoned.setLocale("en").toFormat(parts.join(options.month === "long" ? " 'at' " : ", "));
};

const localeText = (value, part, locale, options = {}) => {
  locale = [locale].flat()[0] ?? "en-US";
  if (!(value instanceof Date)) return numberText(Number(value), locale, options);
  if (Number.isNaN(Number(value))) return "Invalid Date";
  const usual = { ...(part !== "Time" && DAY), ...(part !== "Date" && { ...TIME, second: n }) };
  return dateText(DateTime.fromJSDate(value, { zone: "UTC" }), locale, options, usual);
};

const formatter = (convert) =>
  function (locale, options) {
    return {
      format: (value) => localeText(convert(value), "Date", locale, options),
      resolvedOptions: () => ({ timeZone: "UTC", ...options }),
    };
  };

exports.Intl = {
  NumberFormat: formatter(Number),
  DateTimeFormat: formatter((value = Date.now()) => new Date(value)),
};
Object.assign(exports, { localeText, dateText, lacking });
