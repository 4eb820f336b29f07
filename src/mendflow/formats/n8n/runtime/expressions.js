// Evaluates parameters. In n8n an expression that trips, as on a missing field, gives undefined.
const { NodeError, isObject } = library("n8n_v1/data");

class Text {
  constructor(parts) {
    this.parts = parts;
  }
}
class JsonText extends Text {}

const define = (name, value) =>
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });

const prepared = new WeakSet();
const evaluate = (compute) => {
  if (!prepared.has(compute) && /\.\s*\w+\s*\(/.test(compute.source ?? compute))
    library("n8n_v1/helpers").provideFor(String(compute.source ?? compute));
  prepared.add(compute);
  let value;
  try {
    value = compute();
  } catch (error) {
    if (error instanceof NodeError || error instanceof InternalError) throw error;
    // Calling one of n8n's own helpers on a missing value is an error all the same.
    const [, name, missing] = /^cannot read property '(\w+)' of (\w+)/.exec(error?.message) ?? [];
    if (!(name in {}) || !String(compute.source ?? compute).includes(`.${name}(`)) return undefined;
    if (library("n8n_v1/helpers").isHelper(name))
      throw new NodeError(`${name}() cannot be used on a value that is ${missing}`);
  }
  if (typeof value === "function") throw new NodeError("an expression gives a function; add ()");
  return value;
};

// `show` writes a list or an object that stands inside text.
const joined = (parts, show) =>
  parts
    .map((part) => (typeof part === "function" ? evaluate(part) : part))
    .map((value) => (typeof value === "object" && value ? show(value) : value))
    .map((value) => (Number.isNaN(value) ? "" : (value ?? "")))
    .join("");

const resolve = (value, show = String) => {
  if (typeof value === "function") return evaluate(value);
  if (value instanceof JsonText) return parsed(resolve(value.parts[0]));
  if (value instanceof Text) return joined(value.parts, show);
  if (Array.isArray(value)) return value.map((one) => resolve(one, show));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, resolve(one, show)]));
};

const parsed = (value) => {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch (error) {
    throw new NodeError(`a parameter must be JSON, and is not (${error.message})`);
  }
};

// An expression whose source is known only now, or has an error of syntax.
const expression = (source) => {
  const compute = () => {
    try {
      return new Function(`return (${source}\n)`)();
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      throw new NodeError(`invalid syntax in {{${source}}}`);
    }
  };
  return Object.assign(compute, { source });
};

// Text with `{{ }}` in it.
const compile = (written) => {
  const parts = written.split(/\{\{(.*?)\}\}/s).map((part, n) => (n % 2 ? expression(part) : part));
  return parts.length === 3 && !parts[0] && !parts[2] ? parts[1] : new Text(parts);
};

define("text", (...parts) => new Text(parts));
define("parsed", (value) => new JsonText([value]));
define("expression", expression);
Object.assign(exports, { resolve, compile, define });
