// HTML, Markdown and XML. The host parses; an element comes as [tag, attributes, children].
const { NodeError, DOTTED, clone, isObject, namesIn } = library("n8n_v1/data");
const { compile, resolve } = library("n8n_v1/expressions");
const { made } = library("n8n_v1/running");

const escaped = (text) =>
  String(text).replace(
    /[&<>"]/g,
    (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" })[mark],
  );
const textOf = (part) => (typeof part === "string" ? part : part[2].map(textOf).join(""));
const required = (item, name) => {
  const value = DOTTED.get(item.json, name);
  if (value === undefined) throw new NodeError(`the item has no field '${name}'`);
  return value;
};

const PARAGRAPH = /^(p|h[1-6]|ul|ol|table|pre|blockquote)$/;
const LINE = /^(div|li|tr|section|article|header|footer|main|nav|aside|form)$/;

// As a reader would see it: headings in capitals, and a link's address after its text.
const readable = (part) => {
  if (typeof part === "string") return part.replace(/\s+/g, " ");
  const [tag, { href, src, alt }, children] = part;
  if (["head", "script", "style", "title"].includes(tag)) return "";
  const inner = children.map(readable).join("");
  if (tag === "br") return "\n";
  if (tag === "img") return [alt, src && `[${src}]`].filter(Boolean).join(" ");
  if (tag === "a" && href && !href.startsWith("#"))
    return inner ? `${inner} [${href.replace(/^mailto:/, "")}]` : href;
  const text = /^h\d$/.test(tag) ? inner.toUpperCase() : tag === "li" ? `* ${inner}` : inner;
  return PARAGRAPH.test(tag) ? `\0\0${text}\0\0` : LINE.test(tag) ? `\0${text}\0` : text;
};
const laidOut = (children) =>
  children
    .map(readable)
    .join("")
    .replace(/[ \0]*\0[ \0]*/g, (gap) => (gap.includes("\0\0") ? "\n\n" : "\n"))
    .trim()
    .replace(/(?=.{81})(.{1,80}) /g, "$1\n");

const valueOf = ({ html, element }, { returnValue = "text", attribute }, isReadable) => {
  const [tag, attributes, children] = element;
  if (returnValue === "attribute") return attribute ? attributes[attribute] : attributes;
  if (returnValue === "value") return tag === "textarea" ? textOf(element) : attributes.value;
  if (returnValue === "html") return html || undefined;
  return isReadable ? laidOut(children) : textOf(element) || undefined;
};

const extract = (node) =>
  node.each((item) => {
    const [name, { trimValues = node.args.node.type === "htmlExtract", cleanUpText }] = [
      node.get("dataPropertyName", "data"),
      node.get("options", {}),
    ];
    const given =
      node.get("sourceData") === "binary"
        ? library("n8n_v1/nodes/files").bytesOf(item, name).toString()
        : required(item, name);
    const tidy = (text) => {
      if (typeof text !== "string" || !(trimValues || cleanUpText)) return text;
      return cleanUpText
        ? text
            .trim()
            .replace(/[\r\n]/g, "")
            .replace(/\s+/g, " ")
        : text.trim();
    };
    return [given].flat().map((page) => {
      const json = {};
      for (const row of node.get("extractionValues.values", [])) {
        const found = host.ask(
          "select",
          String(page),
          row.cssSelector ?? "",
          namesIn(row.skipSelectors).join(","),
        );
        const values = found.map((one) => tidy(valueOf(one, row, node.version >= 1.2)));
        const joinsAll = node.version < 1.2 && (row.returnValue ?? "text") === "text";
        json[row.key] = row.returnArray
          ? values
          : joinsAll
            ? tidy(found.map((one) => textOf(one.element)).join("")) || undefined
            : values[0];
      }
      return made(json, item);
    });
  });

const table = (node) => {
  const options = node.get("options", {});
  const names = [...new Set(node.items.flatMap((item) => Object.keys(item.json)))];
  const title = (name) =>
    options.capitalize
      ? name
          .split("_")
          .map((word) => word.replace(/^./, (first) => first.toUpperCase()))
          .join(" ")
      : name;
  const tag = (name, attributes, inner) =>
    `<${[name, attributes].filter(Boolean).join(" ")}>${inner}</${name}>`;
  const rows = node.items.map(({ json }, n) => {
    const { rowAttributes, cellAttributes } = node.get("options", {}, n);
    return tag(
      "tr",
      rowAttributes,
      names.map((name) => tag("td", cellAttributes, json[name] ?? "")).join(""),
    );
  });
  const head = tag(
    "thead",
    options.headerAttributes,
    tag("tr", "", names.map((name) => tag("th", "", title(name))).join("")),
  );
  const caption = options.caption ? tag("caption", "", options.caption) : "";
  return [
    made(
      {
        table: tag(
          "table",
          options.tableAttributes,
          caption + head + tag("tbody", "", rows.join("")),
        ),
      },
      node.items,
    ),
  ];
};

exports.htmlExtract = extract;
exports.html = (node) => {
  const operation = node.get("operation", "generateHtmlTemplate");
  if (operation !== "generateHtmlTemplate")
    return operation === "extractHtmlContent" ? extract(node) : table(node);
  // This field is a template even without the sign of an expression.
  const written = node.parameters.html;
  return node.each((item) =>
    made(
      {
        html: String(
          typeof written === "string" ? resolve(compile(written)) : node.get("html", ""),
        ),
      },
      item,
    ),
  );
};

const toHtml = (markdown, options) => {
  const anchor = (title) => title.replace(/<[^>]*>|&\w+;|\W/g, "").toLowerCase();
  const body = host
    .ask("markdown_to_html", markdown, options)
    .trim()
    .replace(/<(code|pre)\b.*?<\/\1>|<[^>]*>|\.\.\./gs, (found) => (found === "..." ? "…" : found))
    .replace(/<(h\d)>(.*?)<\/\1>/g, (whole, tag, title) =>
      options.noHeaderId ? whole : `<${tag} id="${anchor(title)}">${title}</${tag}>`,
    );
  if (!options.completeHTMLDocument) return body;
  return `<!DOCTYPE HTML>\n<html>\n<head>\n<meta charset="utf-8">\n</head>\n<body>\n${body}\n</body>\n</html>`;
};

const toMarkdown = (html, { textReplace, bulletMarker = "*" }) => {
  // n8n keeps the white space that stands before a page's first block.
  const lead = /^\s*<(!doctype|html)[^]*?>\s/i.test(html) ? " \n\n" : "";
  const markdown = lead + host.ask("html_to_markdown", html, bulletMarker).trim();
  return (textReplace?.values ?? []).reduce(
    (text, { pattern, replacement = "" }) => text.replace(pattern, replacement),
    markdown,
  );
};

exports.markdown = (node) =>
  node.each((item) => {
    const options = node.get("options", {});
    const text =
      node.get("mode") === "markdownToHtml"
        ? toHtml(String(node.get("markdown", "") ?? ""), options)
        : toMarkdown(String(node.get("html", "") ?? ""), options);
    return made(DOTTED.set(clone(item.json), node.get("destinationKey", "data"), text), item);
  });

const fromXml = ([, attributes, children], options) => {
  const { attrkey = "$", charkey = "_", explicitArray, mergeAttrs = true } = options;
  const json = {};
  const add = (key, value) =>
    (json[key] = key in json ? [json[key], [value]].flat() : explicitArray ? [value] : value);
  const own = options.ignoreAttrs ? [] : Object.entries(attributes);
  if (mergeAttrs) own.forEach(([key, value]) => add(key, value));
  else if (own.length) json[attrkey] = attributes;
  for (const child of children.filter(Array.isArray))
    add(options.normalizeTags ? child[0].toLowerCase() : child[0], fromXml(child, options));
  let text = children.filter((child) => typeof child === "string").join("");
  if (options.trim || options.normalize)
    text = options.normalize ? text.replace(/\s{2,}/g, " ").trim() : text.trim();
  return !Object.keys(json).length ? text : text.trim() ? { [charkey]: text, ...json } : json;
};

const toXml = (tag, value, options, indent) => {
  if (Array.isArray(value)) return value.map((one) => toXml(tag, one, options, indent)).join("\n");
  const { attrkey = "$", charkey = "_" } = options;
  const {
    [attrkey]: attributes = {},
    [charkey]: text = "",
    ...children
  } = isObject(value) ? value : { [charkey]: value ?? "" };
  const open =
    tag +
    Object.entries(attributes)
      .map(([name, one]) => ` ${name}="${escaped(one)}"`)
      .join("");
  const own =
    options.cdata && /[&<>]/.test(text)
      ? `<![CDATA[${text}]]>`
      : escaped(text).replaceAll("&quot;", '"');
  const inner = Object.entries(children)
    .map(([name, one]) => toXml(name, one, options, `${indent}  `))
    .filter(Boolean);
  if (!inner.length) return own ? `${indent}<${open}>${own}</${tag}>` : `${indent}<${open}/>`;
  return [
    `${indent}<${open}>`,
    ...(own ? [`${indent}  ${own}`] : []),
    ...inner,
    `${indent}</${tag}>`,
  ].join("\n");
};

exports.xml = (node) =>
  node.each((item) => {
    const [name, options] = [node.get("dataPropertyName", "data"), node.get("options", {})];
    if (node.get("mode", "xmlToJson") === "xmlToJson") {
      const root = host.ask("xml", String(required(item, name)).trim());
      const json = fromXml(root, options);
      return made(
        options.explicitRoot === false
          ? json
          : { [options.normalizeTags ? root[0].toLowerCase() : root[0]]: json },
        item,
      );
    }
    const entries = Object.entries(item.json);
    const [tag, value] =
      entries.length === 1 && (options.rootName ?? "root") === "root"
        ? entries[0]
        : [options.rootName ?? "root", item.json];
    const declaration = options.headless
      ? ""
      : '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
    return made({ [name]: declaration + toXml(tag, value, options, "") }, item);
  });
