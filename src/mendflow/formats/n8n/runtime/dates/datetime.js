// Luxon's DateTime and Interval with n8n's additions. Luxon itself needs `Intl`, which QuickJS lacks.
const { Duration, UNITS, SIZES, unitOf } = library("n8n_v1/dates/duration");
const { format, fieldsIn, offsetText } = library("n8n_v1/dates/patterns");
const { here } = library("n8n_v1/scope");

const FIELDS = ["year", "month", "day", "hour", "minute", "second", "millisecond"];
const LEAST = { year: 1, month: 1, day: 1, hour: 0, minute: 0, second: 0, millisecond: 0 };
const [DAY, MINUTE] = [SIZES.days, SIZES.minutes];
const fieldOf = (name) =>
  /^(weekday|weekNumber|weekYear|ordinal)$/.test(name) ? name : unitOf(name).slice(0, -1);
const named = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [fieldOf(name), Number(value)]));

const fixedOffset = (zone) => {
  const found = /^(?:UTC|GMT)(?:([+-])(\d\d?):?(\d\d)?)?$/i.exec(zone);
  return found
    ? (found[1] === "-" ? -1 : 1) * (60 * (found[2] ?? 0) + Number(found[3] ?? 0))
    : undefined;
};
const zoneOf = (given) => {
  if (given === undefined || given === null || given === "default")
    return here.node.args.node.timezone ?? "UTC";
  if (given === "local" || given === "system") return "UTC";
  const offset = typeof given === "number" ? given : fixedOffset(given);
  return offset === undefined ? (given.name ?? given) : `UTC${offset ? offsetText(offset, 1) : ""}`;
};
const offsetAt = (zone, ms) => {
  try {
    return fixedOffset(zone) ?? host.ask("zone", zone, ms)[0];
  } catch {
    return NaN;
  }
};

// The instant at which clocks in UTC show these fields.
const wallTime = ({ year, month, day, hour, minute, second, millisecond }) =>
  new Date(0).setUTCFullYear(year, month - 1, day) +
  ((hour * 60 + minute) * 60 + second) * 1000 +
  millisecond;
const daysIn = (year, month) =>
  new Date(wallTime({ ...LEAST, year, month: month + 1, day: 0 })).getUTCDate();

// A time that the clocks skip is moved on; one that they repeat keeps the offset `guess` if it can.
const instantOf = (fields, zone, guess) => {
  const wall = wallTime(fields);
  const first = offsetAt(zone, wall - guess * MINUTE);
  const second = offsetAt(zone, wall - first * MINUTE);
  return wall - Math.min(first, second) * MINUTE;
};

const ISO =
  /^(?:(\d{4})(?:-?(\d\d)(?:-?(\d\d))?)?(?:T|$)|T?(?=\d\d:))(?:(\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

class DateTime {
  constructor(ms, zone, locale = "en-US") {
    // Luxon's constructor is private, and gives the present for whatever a workflow passes it.
    if (zone === undefined) return DateTime.now();
    const offset = Number.isNaN(ms) ? NaN : offsetAt(zone, ms);
    const wall = new Date(ms + offset * MINUTE);
    const isValid = !Number.isNaN(Number(wall));
    Object.assign(this, { ts: isValid ? ms : NaN, zoneName: zone, locale, offset, isValid });
    Object.assign(this, {
      year: wall.getUTCFullYear(),
      month: wall.getUTCMonth() + 1,
      day: wall.getUTCDate(),
    });
    Object.assign(this, {
      hour: wall.getUTCHours(),
      minute: wall.getUTCMinutes(),
      second: wall.getUTCSeconds(),
    });
    Object.assign(this, {
      millisecond: wall.getUTCMilliseconds(),
      weekday: isValid ? wall.getUTCDay() || 7 : NaN,
    });
  }

  static isDateTime = (value) => value instanceof DateTime;
  static invalid = () => new DateTime(NaN, "UTC");
  static now = () => DateTime.fromMillis(Date.now());
  static fromMillis(ms, { zone, locale } = {}) {
    if (typeof ms !== "number") throw new TypeError("fromMillis requires a number");
    return new DateTime(ms, zoneOf(zone), locale);
  }
  static fromSeconds = (seconds, options) =>
    DateTime.fromMillis(typeof seconds === "number" ? seconds * 1000 : seconds, options);
  static fromJSDate = (date, options) =>
    DateTime.fromMillis(date instanceof Date ? Number(date) : NaN, options);
  static local(...values) {
    const options = typeof values.at(-1) === "object" ? values.pop() : {};
    return DateTime.fromObject(
      Object.fromEntries(values.map((value, n) => [FIELDS[n], value])),
      options,
    );
  }
  static utc = (...values) => DateTime.local(...values, { zone: "UTC" });
  static min = (...moments) => moments.reduce((a, b) => (b < a ? b : a));
  static max = (...moments) => moments.reduce((a, b) => (b > a ? b : a));

  // Units above the largest one given are today's, and those below it their least.
  static fromObject(given = {}, options = {}) {
    const [now, fields] = [DateTime.fromMillis(Date.now(), options), named(given)];
    if ("weekNumber" in fields || "ordinal" in fields) return now.startOf("day").set(fields);
    const largest = FIELDS.findIndex((name) => name in fields);
    const whole = Object.fromEntries(
      FIELDS.map((name, n) => [
        name,
        fields[name] ?? (largest < 0 || n < largest ? now : LEAST)[name],
      ]),
    );
    const check = new DateTime(wallTime(whole), "UTC");
    const exists = FIELDS.every((name) => check[name] === whole[name]) || whole.hour === 24;
    return exists ? now.#at(whole) : DateTime.invalid();
  }
  static #read(found, { zone, setZone, locale } = {}) {
    if (!found) return DateTime.invalid();
    const { zone: own, ...fields } = found;
    const moment = DateTime.fromObject(fields, { zone: own ?? zone, locale });
    return setZone ? moment : moment.setZone(zone);
  }
  static fromISO(text, options) {
    const found = text && ISO.exec(text);
    if (!found) return DateTime.invalid();
    const values = [...found.slice(1, 7), found[7] && found[7].padEnd(3, "0").slice(0, 3)];
    const fields = Object.fromEntries(
      FIELDS.map((name, n) => [name, values[n]]).filter(([, value]) => value),
    );
    return DateTime.#read(
      { ...fields, zone: found[8] && `UTC${found[8].replace(/Z/i, "")}` },
      options,
    );
  }
  static fromSQL = (text, options) =>
    DateTime.fromISO(
      String(text)
        .replace(/ (?=\d\d:)/, "T")
        .replace(" ", ""),
      options,
    );
  static fromFormat(text, pattern, options) {
    if (text === undefined) throw new TypeError("fromFormat requires an input string and a format");
    return DateTime.#read(fieldsIn(text, pattern), options);
  }
  static fromRFC2822(text, options) {
    const found =
      /^(?:\w{3}, )?(\d\d? \w{3} \d{4} \d\d:\d\d)(:\d\d)? (?:GMT|UTC?|([+-]\d{4}))/.exec(text);
    return DateTime.#read(
      found &&
        fieldsIn(`${found[1]}${found[2] ?? ":00"} ${found[3] ?? "Z"}`, "d MMM yyyy HH:mm:ss ZZZ"),
      options,
    );
  }
  static fromHTTP = DateTime.fromRFC2822;

  #at(fields, later = 0) {
    return new DateTime(
      instantOf(fields, this.zoneName, this.offset) + later,
      this.zoneName,
      this.locale,
    );
  }
  get #thursday() {
    return new DateTime(wallTime({ ...this, day: this.day + 4 - this.weekday }), "UTC");
  }
  get ordinal() {
    return (wallTime(this) - wallTime({ ...this, month: 1, day: 1 })) / DAY + 1;
  }
  get weekNumber() {
    return Math.ceil(this.#thursday.ordinal / 7);
  }
  get weekYear() {
    return this.#thursday.year;
  }
  get isWeekend() {
    return this.weekday > 5;
  }
  get quarter() {
    return Math.ceil(this.month / 3);
  }
  get daysInMonth() {
    return daysIn(this.year, this.month);
  }
  get isInLeapYear() {
    return daysIn(this.year, 2) === 29;
  }
  get daysInYear() {
    return this.isInLeapYear ? 366 : 365;
  }
  get monthLong() {
    return this.toFormat("MMMM");
  }
  get monthShort() {
    return this.toFormat("MMM");
  }
  get weekdayLong() {
    return this.toFormat("EEEE");
  }
  get weekdayShort() {
    return this.toFormat("EEE");
  }
  get zone() {
    return { name: this.zoneName };
  }
  get invalidReason() {
    return this.isValid ? null : "unparsable";
  }
  get isInDST() {
    return this.offset > Math.min(this.set({ month: 1 }).offset, this.set({ month: 7 }).offset);
  }
  get offsetNameShort() {
    return fixedOffset(this.zoneName) === undefined
      ? host.ask("zone", this.zoneName, this.ts)[1]
      : this.zoneName;
  }
  get(unit) {
    return this[unit];
  }

  setZone(zone, { keepLocalTime } = {}) {
    const moved = new DateTime(this.ts, zoneOf(zone), this.locale);
    return keepLocalTime ? moved.#at(this) : moved;
  }
  toUTC(offset = 0, options) {
    return this.setZone(offset, options);
  }
  toLocal() {
    return this.setZone();
  }
  setLocale(locale) {
    return new DateTime(this.ts, this.zoneName, locale);
  }
  set(given) {
    const { weekday = this.weekday, weekNumber, weekYear, ordinal, ...own } = named(given);
    const fields = { ...this, ...own };
    if (!("day" in own)) fields.day = Math.min(fields.day, daysIn(fields.year, fields.month));
    if (ordinal) Object.assign(fields, { month: 1, day: ordinal });
    fields.day += weekday - this.weekday + (weekNumber ? 7 * (weekNumber - this.weekNumber) : 0);
    return this.#at(fields);
  }
  // Calendar units keep the time of day, and the others count elapsed time.
  plus(amount, unit) {
    const duration = Duration.fromDurationLike(unit ? { [unit]: amount } : amount);
    const whole = (name) => Math.trunc(duration[name]);
    const [year, month] = [
      this.year + whole("years"),
      this.month + whole("months") + 3 * whole("quarters"),
    ];
    const day = Math.min(this.day, daysIn(year, month)) + whole("days") + 7 * whole("weeks");
    const rest = duration.mapUnits((value, name) => (SIZES[name] >= DAY ? value % 1 : value));
    return this.#at({ ...this, year, month, day }, rest.toMillis());
  }
  minus(amount, unit) {
    return this.plus(Duration.fromDurationLike(unit ? { [unit]: amount } : amount).negate());
  }
  startOf(name) {
    const unit = fieldOf(name);
    if (unit === "week") return this.startOf("day").set({ weekday: 1 });
    if (unit === "quarter") return this.startOf("month").set({ month: 3 * this.quarter - 2 });
    return this.set(
      Object.fromEntries(
        FIELDS.slice(FIELDS.indexOf(unit) + 1).map((field) => [field, LEAST[field]]),
      ),
    );
  }
  endOf(unit) {
    return this.plus({ [unit]: 1 })
      .startOf(unit)
      .minus(1);
  }
  hasSame(other, unit) {
    const here = this.setZone(other.zoneName, { keepLocalTime: true });
    return here.startOf(unit) <= other && other <= here.endOf(unit);
  }
  equals(other) {
    return this.ts === other.ts && this.zoneName === other.zoneName;
  }

  diff(other, names = "milliseconds") {
    if (!this.isValid || !other.isValid) return new Duration({}, false);
    if (other > this) return other.diff(this, names).negate();
    const units = UNITS.filter((unit) => [names].flat().map(unitOf).includes(unit));
    const [calendar, clock] = [
      units.filter((unit) => SIZES[unit] >= DAY),
      units.filter((unit) => SIZES[unit] < DAY),
    ];
    const values = {};
    for (const unit of calendar) {
      values[unit] = Math.floor((this - other.plus(values)) / SIZES[unit]) + 2;
      while (other.plus(values) > this) values[unit]--;
    }
    const reached = other.plus(values);
    if (clock.length)
      return Duration.fromObject({
        ...values,
        ...Duration.fromMillis(this - reached).shiftTo(...clock).values,
      });
    const last = calendar.at(-1);
    values[last] +=
      (this - reached) / (other.plus({ ...values, [last]: values[last] + 1 }) - reached);
    return Duration.fromObject(values);
  }
  diffNow(units) {
    return this.diff(DateTime.now(), units);
  }
  until(end) {
    return new Interval(this, end);
  }

  toFormat(pattern, { locale = this.locale } = {}) {
    return this.isValid ? format(this.setLocale(locale), pattern) : "Invalid DateTime";
  }
  #written(pattern) {
    return this.isValid ? format(this, pattern) : null;
  }
  #zoneText(wanted) {
    return !wanted ? "" : this.zoneName === "UTC" ? "'Z'" : "ZZ";
  }
  toISODate() {
    return this.#written("yyyy-MM-dd");
  }
  toSQLDate() {
    return this.toISODate();
  }
  toISOTime({ suppressMilliseconds, suppressSeconds, includeOffset = true } = {}) {
    const seconds =
      suppressSeconds && !this.second && !this.millisecond
        ? ""
        : suppressMilliseconds && !this.millisecond
          ? ":ss"
          : ":ss.SSS";
    return this.#written(`HH:mm${seconds}${this.#zoneText(includeOffset)}`);
  }
  toISO(options) {
    return this.isValid ? `${this.toISODate()}T${this.toISOTime(options)}` : null;
  }
  toISOWeekDate() {
    return this.#written("kkkk-'W'WW-c");
  }
  toSQL({ includeOffset = true } = {}) {
    return this.#written(`yyyy-MM-dd HH:mm:ss.SSS ${this.#zoneText(includeOffset)}`.trim());
  }
  toRFC2822() {
    return this.#written("EEE, dd MMM yyyy HH:mm:ss ZZZ");
  }
  toHTTP() {
    return this.toUTC().#written("EEE, dd MMM yyyy HH:mm:ss 'GMT'");
  }
  toLocaleString(options = {}, { locale = options.locale ?? this.locale } = {}) {
    return this.isValid
      ? library("n8n_v1/locale").dateText(this, locale, options)
      : "Invalid DateTime";
  }
  toRelative({ base = DateTime.now(), unit } = {}) {
    const amountIn = (name) => Math.trunc(this.diff(base, name).get(name));
    const name =
      unit ?? ["years", "months", "days", "hours", "minutes"].find(amountIn) ?? "seconds";
    const span = Duration.fromObject({ [name]: Math.abs(amountIn(name)) }).toHuman();
    return this < base ? `${span} ago` : `in ${span}`;
  }
  toObject() {
    return Object.fromEntries(FIELDS.map((name) => [name, this[name]]));
  }
  toMillis() {
    return this.ts;
  }
  toSeconds() {
    return this.ts / 1000;
  }
  toUnixInteger() {
    return Math.floor(this.ts / 1000);
  }
  toJSDate() {
    return new Date(this.ts);
  }
  valueOf() {
    return this.ts;
  }
  toJSON() {
    return this.toISO();
  }
  toString() {
    return this.toISO() ?? "Invalid DateTime";
  }

  // n8n's own.
  format(pattern, options) {
    return this.toFormat(pattern, options);
  }
  toDateTime() {
    return this;
  }
  toInt() {
    return this.ts;
  }
  beginningOf(unit = "week") {
    return this.startOf(unit);
  }
  endOfMonth() {
    return this.endOf("month");
  }
  extract(part = "week") {
    return this[{ week: "weekNumber", yearDayNumber: "ordinal" }[part] ?? fieldOf(part)];
  }
  isBetween(...ends) {
    const [early, late] = ends.map((end) => Number(recognize(end))).sort((a, b) => a - b);
    return early < this && this < late;
  }
  isDst() {
    return this.isInDST;
  }
  isInLast(amount = 0, unit = "minutes") {
    return DateTime.now().minus(amount, unit) <= this && this <= Date.now();
  }
  isEmpty() {
    return false;
  }
  isNotEmpty() {
    return true;
  }
  diffTo(other, units = "days") {
    const difference = this.diff(recognize(other), units);
    return [units].flat().length > 1 ? difference.toObject() : difference.as([units].flat()[0]);
  }
  diffToNow(units) {
    return this.diffTo(DateTime.now(), units);
  }
}

const [n, CLOCK] = ["numeric", { hour: "numeric", minute: "2-digit" }];
for (const [size, month] of Object.entries({
  SHORT: n,
  MED: "short",
  FULL: "long",
  HUGE: "long",
})) {
  const date = (DateTime[`DATE_${size}`] = {
    year: n,
    month,
    day: n,
    ...(size === "HUGE" && { weekday: "long" }),
  });
  DateTime[`DATETIME_${size}`] = {
    ...date,
    ...CLOCK,
    ...(month === "long" && { timeZoneName: "short" }),
  };
  DateTime[`DATETIME_${size}_WITH_SECONDS`] = { ...DateTime[`DATETIME_${size}`], second: n };
}
Object.assign(DateTime, {
  TIME_SIMPLE: CLOCK,
  TIME_WITH_SECONDS: { ...CLOCK, second: n },
  TIME_24_SIMPLE: { ...CLOCK, hour12: false },
});

class Interval {
  constructor(start, end) {
    Object.assign(this, { start, end, isValid: start <= end });
  }
  static fromDateTimes = (start, end) => new Interval(recognize(start), recognize(end));
  static after = (start, duration) => new Interval(start, start.plus(duration));
  toDuration(units) {
    return this.isValid ? this.end.diff(this.start, units) : new Duration({}, false);
  }
  length(unit = "milliseconds") {
    return this.toDuration(unit).get(unit);
  }
  contains(moment) {
    return this.start <= moment && moment < this.end;
  }
  overlaps(other) {
    return this.end > other.start && this.start < other.end;
  }
  toISO() {
    return `${this.start.toISO()}/${this.end.toISO()}`;
  }
}

// A date in any of the usual forms, in the offset that it names; undefined if it is none.
const recognize = (value) => {
  if (value instanceof DateTime) return value.isValid ? value : undefined;
  const text = String(value).trim();
  const candidates =
    value instanceof Date
      ? [DateTime.fromJSDate(value)]
      : [
          ...[DateTime.fromISO, DateTime.fromRFC2822, DateTime.fromSQL].map((read) =>
            read(text, { setZone: true }),
          ),
          DateTime.fromMillis(Date.parse(text)),
        ];
  return candidates.find((moment) => moment.isValid);
};

Object.assign(exports, { DateTime, Interval, recognize });
