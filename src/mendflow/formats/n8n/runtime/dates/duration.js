// Luxon's Duration, for as much as workflows use of it.
const DAY = 864e5;
const SIZES = {
  years: 365 * DAY,
  quarters: 91 * DAY,
  months: 30 * DAY,
  weeks: 7 * DAY,
  days: DAY,
  hours: 36e5,
  minutes: 6e4,
  seconds: 1e3,
  milliseconds: 1,
};
// Among themselves, calendar units do not go by their length in days.
const RATIOS = {
  years: { quarters: 4, months: 12, weeks: 52 },
  quarters: { months: 3, weeks: 13 },
  months: { weeks: 4 },
};
const UNITS = Object.keys(SIZES);
const SHORT = {
  ms: "milliseconds",
  sec: "seconds",
  secs: "seconds",
  min: "minutes",
  mins: "minutes",
  hr: "hours",
  hrs: "hours",
};
const LETTERS = {
  y: "years",
  M: "months",
  w: "weeks",
  d: "days",
  h: "hours",
  m: "minutes",
  s: "seconds",
  S: "milliseconds",
};

const unitOf = (name) => {
  const unit = SHORT[name] ?? String(name).toLowerCase().replace(/s?$/, "s");
  if (!(unit in SIZES)) throw new RangeError(`Invalid unit ${name}`);
  return unit;
};
const ratio = (from, to) =>
  RATIOS[from]?.[to] ?? (RATIOS[to]?.[from] ? 1 / RATIOS[to][from] : SIZES[from] / SIZES[to]);

class Duration {
  constructor(values, isValid = true) {
    Object.assign(this, { values, isValid });
  }
  static fromObject(given) {
    const entries = Object.entries(given).filter(
      ([, amount]) => amount !== undefined && amount !== null,
    );
    if (entries.some(([, amount]) => amount === "" || Number.isNaN(Number(amount))))
      throw new RangeError("Invalid unit value");
    return new Duration(
      Object.fromEntries(entries.map(([name, amount]) => [unitOf(name), Number(amount)])),
    );
  }
  static fromMillis = (milliseconds) => Duration.fromObject({ milliseconds });
  static fromDurationLike(given) {
    if (typeof given === "number") return Duration.fromMillis(given);
    if (typeof given !== "object") throw new TypeError(`Unknown duration argument ${given}`);
    return given instanceof Duration ? given : Duration.fromObject(given);
  }
  static fromISO(text) {
    const found =
      /^(-?)P(?:(.+)Y)?(?:([^T]+)M)?(?:(.+)W)?(?:(.+)D)?(?:T(?:(.+)H)?(?:(.+)M)?(?:(.+)S)?)?$/.exec(
        text,
      );
    if (!found) return new Duration({}, false);
    const parts = UNITS.filter((unit) => unit !== "quarters").map((unit, n) => [
      unit,
      found[n + 2] && found[1] + found[n + 2],
    ]);
    return Duration.fromObject(Object.fromEntries(parts));
  }
  static isDuration = (value) => value instanceof Duration;

  get(unit) {
    return this.isValid ? (this.values[unitOf(unit)] ?? 0) : NaN;
  }
  as(unit) {
    const amounts = Object.entries(this.values).map(([from, amount]) =>
      RATIOS[from]?.[unitOf(unit)] || RATIOS[unitOf(unit)]?.[from]
        ? amount * ratio(from, unitOf(unit))
        : (amount * SIZES[from]) / SIZES[unitOf(unit)],
    );
    return this.isValid ? amounts.reduce((a, b) => a + b, 0) : NaN;
  }
  shiftTo(...names) {
    const units = UNITS.filter((unit) => names.map(unitOf).includes(unit));
    let rest = this.as(units.at(-1));
    const values = units.map((unit, n) => {
      const amount = n + 1 < units.length ? Math.trunc(rest / ratio(unit, units.at(-1))) : rest;
      rest -= amount * ratio(unit, units.at(-1));
      return [unit, amount];
    });
    return new Duration(Object.fromEntries(values), this.isValid);
  }
  normalize() {
    return this.shiftTo(...Object.keys(this.values));
  }
  rescale() {
    const { values } = this.shiftTo(...UNITS.filter((unit) => unit !== "quarters"));
    return new Duration(Object.fromEntries(Object.entries(values).filter(([, amount]) => amount)));
  }
  mapUnits(change) {
    return new Duration(
      Object.fromEntries(
        Object.entries(this.values).map(([unit, amount]) => [unit, change(amount, unit)]),
      ),
    );
  }
  negate() {
    return this.mapUnits((amount) => -amount || 0);
  }
  plus(other) {
    const added = Duration.fromDurationLike(other);
    return new Duration({ ...added.values, ...this.values }).mapUnits(
      (_, unit) => this.get(unit) + added.get(unit),
    );
  }
  minus(other) {
    return this.plus(Duration.fromDurationLike(other).negate());
  }
  toObject() {
    return { ...this.values };
  }
  toMillis() {
    return this.as("milliseconds");
  }
  valueOf() {
    return this.toMillis();
  }
  toHuman() {
    const amounts = UNITS.filter((unit) => unit in this.values).map((unit) => [
      this.values[unit],
      unit,
    ]);
    return amounts
      .map(
        ([amount, unit]) => `${amount.toLocaleString()} ${amount === 1 ? unit.slice(0, -1) : unit}`,
      )
      .join(", ");
  }
  toFormat(pattern) {
    const token = /'([^']*)'|([yMwdhmsS])\2*/g;
    const shifted = this.shiftTo(
      ...[...pattern.matchAll(token)].map((found) => LETTERS[found[2]]).filter(Boolean),
    );
    return pattern.replace(
      token,
      (found, quoted, letter) =>
        quoted ?? String(Math.floor(shifted.get(LETTERS[letter]))).padStart(found.length, "0"),
    );
  }
  toISO() {
    if (!this.isValid) return null;
    const written = (amounts) =>
      Object.entries(amounts)
        .map(([letter, amount]) => (amount ? amount + letter : ""))
        .join("");
    const date = written({
      Y: this.years,
      M: this.months + 3 * this.quarters,
      W: this.weeks,
      D: this.days,
    });
    const time = written({
      H: this.hours,
      M: this.minutes,
      S: Number((this.seconds + this.milliseconds / 1000).toFixed(3)),
    });
    return `P${date}${time ? `T${time}` : date ? "" : "T0S"}`;
  }
  toString() {
    return this.toISO();
  }
  toJSON() {
    return this.toISO();
  }
}
for (const unit of UNITS)
  Object.defineProperty(Duration.prototype, unit, {
    get() {
      return this.get(unit);
    },
  });

Object.assign(exports, { Duration, UNITS, SIZES, unitOf });
