"""The HTTP node. Its texts name other nodes' outputs directly, not parameters of its own."""

import json
import re
from collections.abc import Iterator

from mendflow.formats.coze.translation import OUTPUT, PLACEHOLDER, Site, Step
from mendflow.formats.coze.values import NULL, Value, text_of
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import literal, problem_with, unsupported_step
from mendflow.model.base import Json
from mendflow.model.expressions import marked

JSON_TYPE = {"Content-Type": "application/json"}
_NODE_OUTPUT = re.compile(r"block_output_([^.]+)\.(.+)")
_GLOBAL = re.compile(r'(global_variable_\w+)\s*\[\\?"(.+?)\\?"\]')
_STRING_OR_PLACEHOLDER = re.compile(r'"(?:\{\{[^{}]*+\}\}|[^"\\]|\\.)*+"?|\{\{[^{}]++\}\}', re.S)
_BOUNDARY = "mendflow-6f1c2a9e7b3d4058"
# Stands in a JSON body for a placeholder outside quotes, so that the body parses.
_BARE = "\0"


def http(site: Site) -> None:
    inputs = site.node.inputs
    api = mapping(inputs.get("apiInfo"))
    url = list(_pieces(site, str(api.get("url") or "").strip()))
    if any(isinstance(piece, Value) for piece in url[2:]) or (len(url) > 1 and url[0]):
        site.differs("values in the URL are percent-encoded")
    fields = {
        "query": _texts(site, inputs.get("params")),
        "headers": _texts(site, inputs.get("headers")),
    }
    _authenticate(site, mapping(inputs.get("auth")), fields)
    body = _body(site, mapping(inputs.get("body")))
    if "content-type" not in map(str.lower, fields["headers"]):
        fields["headers"] |= body.get("headers", {})
    step = {"kind": "http", "method": literal(str(api.get("method") or "GET")), "url": text_of(url)}
    step |= {name: one for name, one in body.items() if name != "headers"}
    step |= {name: one for name, one in fields.items() if one} | {"parse": False}
    if why := problem_with(step):
        site.differs(why, "unsupported")
        step = unsupported_step(site.node.title, "HTTP", why)
    value = site.put(step).source
    site.built.fields = {
        "body": Value(f"{value}.body", "string"),
        "statusCode": Value(f"{value}.status", "integer"),
        "headers": Value(
            f"cast({{k.title(): v for k, v in {value}.headers.items()}}, 'string')", "string"
        ),
    }


def _texts(site: Site, parameters: Json) -> dict[str, Json]:
    return {literal(n): one.as_text().written for n, one in site.named(parameters).items() if n}


def _authenticate(site: Site, auth: dict[str, Json], fields: dict[str, dict[str, Json]]) -> None:
    data = mapping(auth.get("authData"))
    if not auth.get("authOpen"):
        return
    if auth.get("authType") == "BEARER_AUTH":
        token, *_ = *site.named(data.get("bearerTokenData")).values(), NULL
        fields["headers"]["Authorization"] = text_of(["Bearer ", token.as_text()])
    elif auth.get("authType") == "CUSTOM_AUTH":
        custom = mapping(data.get("customData"))
        key, value, *_ = *site.named(custom.get("data")).values(), NULL, NULL
        place = "query" if custom.get("addTo") == "query" else "headers"
        fields[place][key.as_text().written] = value.as_text().written
    else:
        site.fault(f"it has the unknown authentication {auth.get('authType')!r}")


def _pieces(site: Site, text: str) -> Iterator[str | Value]:
    end = 0
    for found in PLACEHOLDER.finditer(text):
        if value := _named(site, found[1]):
            yield from (text[end : found.start()], value.as_text())
            end = found.end()
    yield text[end:]


def _named(site: Site, name: str) -> Value | None:
    if found := _NODE_OUTPUT.fullmatch(name.strip()):
        return site.reference({"source": OUTPUT, "blockID": found[1], "name": found[2]}, name)
    if found := _GLOBAL.fullmatch(name.strip()):
        return site.reference({"source": found[1], "path": [found[2]]}, name)
    return None


def _body(site: Site, body: dict[str, Json]) -> Step:
    data = mapping(body.get("bodyData"))
    match body.get("bodyType"):
        case "JSON":
            return _json(site, str(data.get("json") or ""))
        case "RAW_TEXT":
            return {"body": text_of(_pieces(site, str(data.get("rawText") or "")))}
        case "FORM_URLENCODED":
            return {"form": _texts(site, data.get("formURLEncoded"))}
        case "FORM_DATA":
            return _multipart(site, records(mapping(data.get("formData")).get("data")))
        case "BINARY":
            url = site.value(mapping(data.get("binary")).get("fileURL"), "the file")
            kind = {"Content-Type": "application/octet-stream"}
            return {"body": _file(site, url).written, "headers": kind}
        case "EMPTY" | "" | None:
            return {}
        case unknown:
            site.fault(f"it has the unknown type of body {unknown!r}")
            return {}


def _json(site: Site, text: str) -> Step:
    def quoted(found: re.Match[str]) -> str:
        if not found[0].startswith('"'):
            return json.dumps(_BARE + found[0])
        return PLACEHOLDER.sub(lambda one: one[0].replace('\\"', '"').replace('"', '\\"'), found[0])

    try:
        parsed = json.loads(_STRING_OR_PLACEHOLDER.sub(quoted, text), strict=False)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return {"body": text_of(_pieces(site, text)), "headers": JSON_TYPE}
    if PLACEHOLDER.search(text):
        site.differs("texts in the JSON body are escaped, where Coze puts them in as they are")
    return {"json": _filled(site, parsed)}


def _filled(site: Site, value: Json) -> Json:
    if isinstance(value, dict):
        return {_filled(site, key): _filled(site, one) for key, one in value.items()}
    if not isinstance(value, str):
        return [_filled(site, one) for one in value] if isinstance(value, list) else value
    if value.startswith(_BARE) and (bare := _named(site, value[3:-2])):
        return (
            marked(f"from_json({bare.code})") if bare.shape == "string" else bare.filled().written
        )
    return text_of(_pieces(site, value.removeprefix(_BARE)))


def _multipart(site: Site, parts: list[dict[str, Json]]) -> Step:
    pieces: list[str | Value] = []
    for part in parts:
        name = json.dumps(str(part.get("name")), ensure_ascii=False)
        value = site.value(part.get("input"), name).as_text()
        head = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name={name}"
        if mapping(part.get("input")).get("assistType") in range(1, 10_000):
            value = _file(site, value)
            head += f"; filename={name}\r\nContent-Type: application/octet-stream"
        # No value may end its own part.
        safe = value if value.constant else Value(f"{value.atom}.replace({_BOUNDARY!r}, ' ')")
        pieces += [f"{head}\r\n\r\n", safe, "\r\n"]
    kind = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
    return {"body": text_of([*pieces, f"--{_BOUNDARY}--\r\n"]), "headers": kind}


def _file(site: Site, url: Value) -> Value:
    is_text = r"'\ufffd' not in output.body and '\x00' not in output.body"
    step = {"kind": "http", "url": url.as_text().written, "parse": False, "checks": [is_text]}
    site.differs("only a text file can be sent on; any other fails a check")
    return Value(f"steps.{site.add('file', step)}.body", "string")
