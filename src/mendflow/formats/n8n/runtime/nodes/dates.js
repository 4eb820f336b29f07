// The Date & Time node, whose first version uses Moment's formats, and the schedule's item.
const { NodeError, clone } = library("n8n_v1/data");
const { made } = library("n8n_v1/running");
const { DateTime, recognize } = library("n8n_v1/dates/datetime");
const { fromMoment } = library("n8n_v1/dates/patterns");

// A number is seconds if it is too short for milliseconds. Text with no offset is in `zone`.
const momentOf = (value, pattern, zone) => {
  if (value instanceof DateTime) return value;
  if (!pattern && value !== "" && !Number.isNaN(Number(value))) {
    const isSeconds = !Number.isInteger(Number(value)) || String(Number(value)).length < 12;
    return DateTime.fromMillis(Number(value) * (isSeconds ? 1000 : 1));
  }
  const read = pattern
    ? [DateTime.fromFormat(String(value), pattern, { zone })]
    : [DateTime.fromSQL(value, { zone }), recognize(value)];
  const moment = read.find((one) => one?.isValid);
  if (!moment) throw new NodeError(`'${value}' cannot be read as a date; set 'From Format'`);
  return moment;
};

const firstVersion = (node, item) => {
  const [value, { fromFormat, fromTimezone, toTimezone }] = [
    node.get("value", ""),
    node.get("options", {}),
  ];
  if (value === undefined) return [];
  const isZoned = fromTimezone || toTimezone;
  const moment = momentOf(
    value,
    fromFormat && fromMoment(fromFormat),
    isZoned ? fromTimezone : "UTC",
  ).setZone(isZoned ? toTimezone : "UTC");
  const amount = { [node.get("timeUnit", "days")]: node.get("duration", 0) };
  const result =
    node.get("action", "format") === "format"
      ? moment.toFormat(fromMoment(node.get("toFormat", "MM/DD/YYYY"), moment))
      : moment[node.get("operation", "add") === "add" ? "plus" : "minus"](amount).toUTC().toISO();
  return { ...item, json: { ...clone(item.json), [node.get("dataPropertyName", "data")]: result } };
};

const inWorkflowZone = (node, name) => {
  const value = node.get(name, "");
  return value instanceof DateTime ? value : momentOf(value, null, "UTC").toLocal();
};
const shifted = (method) => (node) =>
  inWorkflowZone(node, "magnitude")
    [method]({ [node.get("timeUnit", "days")]: node.get("duration", 0) })
    .toString();

// Each has the field that it writes unless it is told another.
const OPERATIONS = {
  getCurrentDate: [
    "currentDate",
    (node, { timezone }) =>
      DateTime.now()
        .setZone(timezone || undefined)
        .startOf(node.get("includeTime", true) ? "millisecond" : "day")
        .toString(),
  ],
  addToDate: ["newDate", shifted("plus")],
  subtractFromDate: ["newDate", shifted("minus")],
  formatDate: [
    "formattedDate",
    (node, { timezone, fromFormat }) => {
      const [value, format] = [node.get("date", ""), node.get("format", "MM/dd/yyyy")];
      if (value === null || value === undefined) return value;
      const ownZone = `UTC${/\+\d\d/.exec(value)?.[0] ?? ""}`;
      const moment =
        value instanceof DateTime
          ? value
          : momentOf(value, fromFormat, fromFormat ? undefined : "UTC").setZone(
              timezone ? undefined : ownZone,
            );
      return moment.toFormat(format === "custom" ? node.get("customFormat", "") : format);
    },
  ],
  roundDate: [
    "roundedDate",
    (node) => {
      const moment = inWorkflowZone(node, "date");
      const isDown = node.get("mode", "roundDown") === "roundDown";
      return (
        isDown
          ? moment.startOf(node.get("toNearest", "month"))
          : moment.plus({ month: 1 }).startOf("month")
      ).toString();
    },
  ],
  getTimeBetweenDates: [
    "timeDifference",
    (node, { isoString }) => {
      const duration = inWorkflowZone(node, "endDate").diff(
        inWorkflowZone(node, "startDate"),
        node.get("units", ["day"]),
      );
      return isoString ? duration.toString() : duration.toObject();
    },
  ],
  extractDate: [
    "datePart",
    (node) => inWorkflowZone(node, "date").extract(node.get("part", "month")),
  ],
};

exports.dateTime = (node) =>
  node.each((item) => {
    if (node.version < 2) return firstVersion(node, item);
    const options = node.get("options", {});
    const [usualName, compute] = OPERATIONS[node.get("operation", "getCurrentDate")];
    const json = {
      ...(options.includeInputFields && item.json),
      [node.get("outputFieldName", usualName)]: compute(node, options),
    };
    return made(json, item, options.includeInputFields && item.binary);
  });

const SHOWN = {
  "Readable date": "MMMM Do YYYY, h:mm:ss a",
  "Readable time": "h:mm:ss a",
  "Day of week": "dddd",
  Year: "YYYY",
  Month: "MMMM",
  "Day of month": "DD",
  Hour: "HH",
  Minute: "mm",
  Second: "ss",
};

// An item that the task brought stays as it is.
exports.scheduleTrigger = (node) =>
  node.each((item) => {
    if (Object.keys(item.json).length) return item;
    const now = DateTime.now();
    const fields = Object.entries(SHOWN).map(([name, pattern]) => [
      name,
      now.toFormat(fromMoment(pattern, now)),
    ]);
    return made(
      {
        timestamp: now.toISO(),
        ...Object.fromEntries(fields),
        Timezone: now.toFormat("z '(UTC'ZZ')'"),
      },
      item,
    );
  });
