// As much of Node.js as code in workflows commonly uses: Buffer, URL and `require("crypto")`.
const latin1 = (bytes) => Array.from(bytes, (code) => String.fromCharCode(code)).join("");
const codes = (text) => Array.from(text, (character) => character.charCodeAt(0));
const base64 = {
  read: (text) =>
    codes(
      atob(
        text
          .replace(/-/g, "+")
          .replace(/_/g, "/")
          .replace(/[^\w+/]/g, ""),
      ),
    ),
  write: (bytes) => btoa(latin1(bytes)),
};
const recoded = (name) => ({
  read: (text) => base64.read(host.ask("encode", text.toWellFormed(), name)),
  write: (bytes) => host.ask("decode", base64.write(bytes), name),
});
const ENCODINGS = {
  base64,
  base64url: {
    ...base64,
    write: (bytes) => base64.write(bytes).replace(/\+/g, "-").replace(/\//g, "_").replace(/=/g, ""),
  },
  hex: {
    read: (text) => (text.match(/[\da-f]{2}/gi) ?? []).map((pair) => parseInt(pair, 16)),
    write: (bytes) => Array.from(bytes, (code) => code.toString(16).padStart(2, "0")).join(""),
  },
  binary: { read: codes, write: latin1 },
  ucs2: recoded("utf-16-le"),
  utf16le: recoded("utf-16-le"),
};
const encodingOf = (name = "utf8") => ENCODINGS[name.toLowerCase()] ?? recoded(name);

class Buffer extends Uint8Array {
  static from = (value, encoding) =>
    new Buffer(
      typeof value === "string" ? encodingOf(encoding).read(value) : (value.data ?? value),
    );
  static alloc = (size) => new Buffer(size);
  static concat = (buffers) => new Buffer(buffers.flatMap((one) => [...one]));
  static byteLength = (value, encoding) => Buffer.from(value, encoding).length;
  static isBuffer = (value) => value instanceof Buffer;
  toString(encoding) {
    return encodingOf(encoding).write(this);
  }
  toJSON() {
    return { type: "Buffer", data: [...this] };
  }
}

const formEncoded = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");
const formDecoded = (text) =>
  decodeURIComponent(text.replaceAll("+", " ").replace(/%(?![\da-f]{2})/gi, "%25"));

class URLSearchParams {
  #pairs;
  constructor(given = "") {
    const pairs =
      typeof given === "string"
        ? given
            .replace(/^\?/, "")
            .split("&")
            .filter(Boolean)
            .map((pair) => pair.split(/=(.*)/s, 2).map(formDecoded))
        : given[Symbol.iterator]
          ? [...given]
          : Object.entries(given);
    this.#pairs = pairs.map(([name, value = ""]) => [String(name), String(value)]);
  }
  getAll = (name) => this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
  get = (name) => this.getAll(name)[0] ?? null;
  has = (name) => this.get(name) !== null;
  append = (name, value) => void this.#pairs.push([name, String(value)]);
  delete = (name) => void (this.#pairs = this.#pairs.filter(([key]) => key !== name));
  set = (name, value) => (this.delete(name), this.append(name, value));
  forEach = (visit) => this.#pairs.forEach(([name, value]) => visit(value, name));
  entries = () => this.#pairs.values();
  keys = () => this.entries().map(([name]) => name);
  [Symbol.iterator] = this.entries;
  toString = () => this.#pairs.map((pair) => pair.map(formEncoded).join("=")).join("&");
}

class URL {
  static canParse = (text) => /^[a-z][\w+.-]*:\S/i.test(text);
  constructor(text, base = "") {
    const [protocol, hostname, port, pathname, query, hash] = host.ask(
      "url",
      String(text).trim(),
      String(base),
    );
    if (!protocol) throw new TypeError(`Invalid URL: ${text}`);
    Object.assign(this, {
      protocol: `${protocol}:`,
      hostname,
      port,
      pathname: pathname || "/",
      hash: hash && `#${hash}`,
    });
    this.searchParams = new URLSearchParams(query);
  }
  get search() {
    return String(this.searchParams).replace(/^./, "?$&");
  }
  set search(text) {
    this.searchParams = new URLSearchParams(text);
  }
  get host() {
    return this.hostname + (this.port && `:${this.port}`);
  }
  get origin() {
    return `${this.protocol}//${this.host}`;
  }
  get href() {
    return this.origin + this.pathname + this.search + this.hash;
  }
  toString() {
    return this.href;
  }
  toJSON() {
    return this.href;
  }
}

const hasher = (algorithm, key) => {
  const parts = [];
  const name = algorithm.toLowerCase().replace("sha3-", "sha3_").replace("-", "");
  return {
    update(value, encoding) {
      parts.push(Buffer.from(value, encoding));
      return this;
    },
    digest(encoding) {
      const secret = key === undefined ? null : base64.write(Buffer.from(key));
      const sum = Buffer.from(
        host.ask("digest", name, base64.write(Buffer.concat(parts)), secret),
        "base64",
      );
      return encoding ? sum.toString(encoding) : sum;
    },
  };
};
const randomBytes = (size) => Buffer.from(host.ask("random", size), "base64");
const randomUUID = () =>
  randomBytes(16)
    .toString("hex")
    .replace(
      /(.{8})(.{4}).(.{3})(.)(.{3})/,
      (_, a, b, c, d, e) => `${a}-${b}-4${c}-${"89ab"[parseInt(d, 16) % 4]}${e}-`,
    );

const MODULES = {
  crypto: () => ({
    createHash: (name) => hasher(name),
    createHmac: hasher,
    randomBytes,
    randomUUID,
  }),
  url: () => ({ URL, URLSearchParams }),
  buffer: () => ({ Buffer }),
  luxon: () => ({ DateTime, Duration, Interval }),
};

Object.assign(exports, { Buffer, URL, URLSearchParams });
exports.TextEncoder = class {
  encode = (text) => new Uint8Array(Buffer.from(text));
};
exports.TextDecoder = class {
  constructor(encoding) {
    this.decode = (bytes) => Buffer.from(bytes).toString(encoding);
  }
};
exports.require = (name) => {
  const found = MODULES[name.replace(/^node:/, "")];
  if (!found)
    throw new Error(`Cannot find module '${name}'; code steps have no packages, so use a tool`);
  return found();
};
