"""The HTTP Request node, in its two families of versions, and the GraphQL node."""

import json
from contextlib import suppress
from typing import NamedTuple

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.javascript import parts_of
from mendflow.formats.n8n.site import Site, as_item, as_items
from mendflow.formats.n8n.translation import Logged, Place, Step
from mendflow.formats.platforms import UnsupportedError, literal, secret_name
from mendflow.model.base import Json
from mendflow.model.expressions import marked


class _Fields(NamedTuple):
    """Where a part of a request is: its switch, its rows, the choice of JSON, and that JSON."""

    switch: str
    rows: str
    choice: str
    json: str


_NEW = {
    "query": _Fields("sendQuery", "queryParameters.parameters", "specifyQuery", "jsonQuery"),
    "headers": _Fields(
        "sendHeaders", "headerParameters.parameters", "specifyHeaders", "jsonHeaders"
    ),
    "body": _Fields("sendBody", "bodyParameters.parameters", "specifyBody", "jsonBody"),
}
_OLD = {
    part: _Fields("url", f"{name}ParametersUi.parameter", "jsonParameters", f"{name}ParametersJson")
    for part, name in (("query", "query"), ("headers", "header"), ("body", "body"))
}


def request(site: Site) -> None:
    node, is_new = site.node, site.node.version >= 3
    if (
        node.get("options.pagination") is not None
        and node.get("options.pagination.pagination.paginationMode") != "off"
    ):
        raise UnsupportedError("it fetches page after page; write that as a `loop`")
    method = "method" if is_new else "requestMethod"
    call: Step = {"kind": "http", "url": site.url("url")}
    call |= {} if node.get(method, "GET") == "GET" else {"method": site.text(method)}
    call |= {part: value for part in ("query", "headers") if (value := _part(site, part))}
    if "method" in call or is_new:
        _body(site, call)
    _sign_in(site, call)
    options = node.get("options.response.response" if is_new else "options", {})
    if options.get("neverError") or options.get("ignoreResponseCode"):
        call["any_status"] = True
    if isinstance(timeout := node.get("options.timeout"), int | float) and timeout > 0:
        call["timeout"] = timeout / 1000
    site.built.places["timeout",] = Place(node, ("options", "timeout"))
    for option in ("proxy", "allowUnauthorizedCerts", "redirect", "batching"):
        if node.get(f"options.{option}") not in (None, False, "", {}, {"redirect": {}}):
            site.built.differs(f"the option {option} is left out")
    _read_response(site, call, options)


def _part(site: Site, part: str) -> Json:
    node = site.node
    fields = (_NEW if node.version >= 3 else _OLD)[part]
    if not node.get(fields.switch):
        return None
    if node.get(fields.choice) in ("json", True):
        return _json(site, fields.json)
    rows, path = node.get(fields.rows, []), tuple(fields.rows.split("."))
    return {
        site.text((*path, n, "name")): site.value((*path, n, "value"), "")
        for n, row in enumerate(rows)
        if mapping(row).get("name")
    }


def _json(site: Site, path: str) -> Json:
    written = site.node.get(path, "")
    if not isinstance(written, str) or not written.removeprefix("="):
        return literal(written) or None
    if len(parts := parts_of(written)) == 1:
        with suppress(ValueError):
            return literal(json.loads(parts[0]))
    return marked(site.parsed(path))


def _body(site: Site, call: Step) -> None:
    node, is_new = site.node, site.node.version >= 3
    if is_new and not node.get("sendBody"):
        return
    kind = node.get("contentType" if is_new else "options.bodyContentType", "json")
    rows = str(node.get("bodyParameters"))
    if kind == "binaryData" or "formBinaryData" in rows or node.get("sendBinaryData"):
        raise UnsupportedError("it uploads a file, and an http step sends only text")
    if kind == "raw" or node.get("specifyBody") == "string":
        call["body"] = site.text("body" if is_new else "bodyParametersJson")
        usual = "text/plain" if kind == "raw" else "application/x-www-form-urlencoded"
        _add(call, "headers", "Content-Type", site.text("rawContentType", usual))
    elif (value := _part(site, "body")) is not None and (value or kind == "json"):
        call["json" if kind == "json" else "form"] = value
    if kind == "multipart-form-data":
        site.built.differs("the form is sent URL-encoded, not in parts")


def _add(call: Step, part: str, name: str, value: str) -> None:
    fields = call.setdefault(part, {})
    if isinstance(fields, str):
        source = " + ".join(f"{p}" if n % 2 else repr(p) for n, p in enumerate(_halves(value)) if p)
        call[part] = marked(f"{{{name!r}: {source}, **{fields[4:-3]}}}")
    elif name.lower() not in map(str.lower, fields):
        fields[name] = value


def _halves(template: str) -> list[str]:
    """Text and expressions by turns."""
    return template.replace(" }}", "${{ ").split("${{ ")


def _sign_in(site: Site, call: Step) -> None:
    node = site.node
    kind = node.get("authentication", "none")
    kind = node.get(
        {
            "genericCredentialType": "genericAuthType",
            "predefinedCredentialType": "nodeCredentialType",
        }.get(kind, ""),
        kind,
    )
    if kind == "none":
        return
    credentials = mapping(node.raw.get("credentials"))
    chosen = credentials.get(kind) or next(iter(credentials.values()), None)
    name = secret_name(str(mapping(chosen).get("name") or chosen or kind))
    secret, kind = marked(f"secrets.{name}"), str(kind).lower()
    if "queryauth" in kind:
        _add(call, "query", "key", secret)
        how = "the parameter `key`; rename that as the credential does"
    elif "headerauth" in kind or "customauth" in kind:
        _add(call, "headers", "Authorization", secret)
        how = "the header Authorization; rename that as the credential does"
    elif "basicauth" in kind:
        _add(call, "headers", "Authorization", f"Basic {secret}")
        how = "basic authentication, so it is `user:password` in base64"
    else:
        _add(call, "headers", "Authorization", f"Bearer {secret}")
        how = "a bearer token, which nothing renews"
    site.built.differs(f"the file lacks its credential, so the secret {name} is sent as {how}")


def _read_response(site: Site, call: Step, options: dict[str, Json]) -> None:
    node, answer = site.node, site.call
    is_new = node.version >= 3
    form = options.get("responseFormat") if is_new else node.get("responseFormat", "json")
    key = str(options.get("outputPropertyName") or node.get("dataPropertyName", "data"))
    is_whole, is_text = options.get("fullResponse"), form in ("text", "string", "file")
    call |= {"parse": False} if is_text else {}
    if form == "file":
        file = f"{{'text': {answer}.body, 'mimeType': {answer}.headers.get('content-type')}}"
        items = f"[{{**item, 'binary': {{{key!r}: {file}}}}}]"
        site.built.differs("the download is kept as text, which spoils any other kind of file")
    elif is_whole:
        body = f"{key!r}" if is_text else f"'data' if isinstance({answer}.body, str) else 'body'"
        items = as_item(
            f"{{({body}): {answer}.body, 'headers': {answer}.headers, "
            f"'statusCode': {answer}.status}}"
        )
    elif is_text:
        items = as_item(f"{{{key!r}: {answer}.body}}")
    elif is_new or options.get("splitIntoItems"):
        items = as_items(f"{answer}.body")
    else:
        items = as_item(f"{answer}.body")

    def response(logged: Logged) -> Json:
        first = mapping(next(iter(logged.values), None))
        body = logged.values[0] if len(logged.values) == 1 else logged.values
        if is_whole or is_text:
            body = first.get("body", first.get(key, ""))
        status, headers = (first.get("statusCode"), first.get("headers")) if is_whole else (200, {})
        return {"status": status, "headers": headers, "body": body}

    site.for_each_item(call, items, response)


def graphql(site: Site) -> None:
    node = site.node
    body = {"query": site.text("query"), "variables": _json(site, "variables") or {}}
    call: Step = {"kind": "http", "url": site.url("endpoint"), "method": "POST", "json": body}
    path = ("headerParametersUi", "parameter")
    for n in range(len(node.get(path, []))):
        _add(call, "headers", site.text((*path, n, "name")), site.text((*path, n, "value")))
    _sign_in(site, call)
    call |= {} if "mutation" in str(node.get("query")) else {"effect": "read"}
    call["checks"] = ["not output.body.get('errors')"]
    site.built.differs("the query is always sent as JSON, by POST")
    site.for_each_item(
        call,
        as_item(f"{site.call}.body"),
        lambda logged: {"status": 200, "headers": {}, "body": logged.values[0]},
    )
