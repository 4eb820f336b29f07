// Evaluated before a step's code. It adds the few globals that ordinary code expects of a host,
// and its value is the function through which Python drives the call.
(() => {
  const { parse, stringify } = JSON;
  const evaluate = eval;
  const timers = new Map();
  let lastTimer = 0;
  let args, status, report;

  globalThis.console = new Proxy({}, { get: () => () => {} });
  globalThis.setTimeout = (callback, delay, ...rest) => {
    timers.set(++lastTimer, { due: Date.now() + (+delay || 0), fire: () => callback(...rest) });
    return lastTimer;
  };
  globalThis.clearTimeout = (id) => void timers.delete(id);

  const clone = (value, seen) => {
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value))
      return new value.constructor(value);
    const kind = [Map, Set, Array].find((type) => value instanceof type) ?? Object;
    const copy = new kind();
    seen.set(value, copy);
    if (kind === Map) value.forEach((item, key) => copy.set(clone(key, seen), clone(item, seen)));
    else if (kind === Set) value.forEach((item) => copy.add(clone(item, seen)));
    else for (const [key, item] of Object.entries(value)) copy[key] = clone(item, seen);
    return copy;
  };
  globalThis.structuredClone = (value) => clone(value, new Map());

  // QuickJS gives every source the same name, so a library's frames are told by their lines.
  const LIBRARY_LINE = 50000;
  const ownFrames = (stack) =>
    String(stack).replace(/.*<input>:(\d+).*\n?/g, (frame, line) =>
      line < LIBRARY_LINE ? frame : "",
    );
  const { favour } = globalThis;
  delete globalThis.favour;
  const host = {
    ask(name, ...values) {
      const { value, error } = parse(favour(stringify([name, ...values])));
      if (error) throw new RangeError(error);
      return value;
    },
    evaluate: (source) => evaluate("\n".repeat(LIBRARY_LINE) + source),
    lineOf: (error) => Number(/<input>:(\d+)/.exec(ownFrames(error?.stack))?.[1]) || undefined,
  };
  const libraries = new Map();
  globalThis.library = (name) => {
    if (!libraries.has(name)) {
      const module = { exports: {} };
      const load = host.evaluate(
        `(function (module, exports, host) {${host.ask("script", name)}\n})`,
      );
      libraries.set(name, module);
      load(module, module.exports, host);
    }
    return libraries.get(name).exports;
  };

  // JSON.stringify would quietly turn these into null or {}.
  const refuseLoss = (key, value) => {
    const type = typeof value;
    let lost;
    if (type === "number") lost = !Number.isFinite(value) && String(value);
    else if (type === "function" || type === "symbol" || type === "bigint") lost = `a ${type}`;
    else if (value instanceof Map || value instanceof Set || value instanceof Promise)
      lost = `a ${value[Symbol.toStringTag]}`;
    if (lost) throw new TypeError(`the result is not JSON: ${key ? `'${key}'` : "it"} is ${lost}`);
    return value;
  };

  const fail = (error, { located = true } = {}) => {
    // With no memory left for an error object, QuickJS throws null.
    if (error === null || (error instanceof InternalError && error.message === "out of memory")) {
      status = "memory";
      return;
    }
    const { name, message, stack } =
      error instanceof Error ? error : { name: "Error", message: describe(error) };
    report = stringify([name, message, located ? ownFrames(stack) : ""].map(String));
    status = "failed";
  };
  const describe = (thrown) => {
    try {
      return typeof thrown === "object" ? stringify(thrown) : String(thrown);
    } catch {
      return "an object that is not JSON was thrown";
    }
  };

  const commands = {
    load: (text) => void (args = parse(text)),
    async start(quoted) {
      let located = true;
      try {
        const main = evaluate(`${parse(quoted)}\n;typeof main === "function" ? main : undefined`);
        const result = await main?.(args);
        located = false; // From here on, a stack would show this file's lines.
        if (!main) throw new ReferenceError("the code must define `function main(args)`");
        report = stringify(result, refuseLoss) ?? "null";
        status = "done";
      } catch (error) {
        fail(error, { located });
      }
    },
    // Two commands, because the Python binding cannot read a long string made by concatenation.
    status: () => status,
    report: () => report,
    // The milliseconds until the next timer, which is fired if it is due; undefined if none is set.
    tick() {
      if (!timers.size) return undefined;
      const [id, { due, fire }] = [...timers].reduce((a, b) => (b[1].due < a[1].due ? b : a));
      const wait = due - Date.now();
      if (wait > 0) return wait;
      timers.delete(id);
      try {
        fire();
      } catch (error) {
        fail(error);
      }
      return 0;
    },
  };
  return (command, text) => commands[command](text);
})();
