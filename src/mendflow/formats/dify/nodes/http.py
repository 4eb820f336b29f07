"""The HTTP request node."""

import json
import re
from dataclasses import replace

from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import (
    REFERENCE,
    Value,
    atom,
    constant,
    expression_of,
    joined,
    template_of,
)
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import UnsupportedError, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_STRING_OR_REFERENCE = re.compile(rf'"(?:[^"\\]|\\.)*+"|{REFERENCE.pattern}', re.ASCII | re.DOTALL)
# Marks the text that stands in for a reference outside any quotes, while the body is parsed.
_BARE = "\0"
_BASIC = """\
from base64 import b64encode


def main(key):
    return b64encode(key.encode()).decode() if ":" in key else key
"""


def http_request(draft: Draft) -> None:
    data, method = draft.data, str(draft.data.get("method") or "get").upper()
    headers = {draft.text(k): draft.text(v) for k, v in pairs_of(data.get("headers"))}
    query: dict[str, Json] = {}
    for key, value in pairs_of(data.get("params")):
        query.setdefault(draft.text(key), []).append(draft.text(value))
    body, content_type = _body(draft, mapping(data.get("body")))
    if content_type and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = content_type
    is_strict = data.get("error_strategy") or mapping(data.get("retry_config")).get("retry_enabled")
    fields = {
        "url": url_of(draft, data.get("url")),
        "method": None if method == "GET" else method,
        "query": {key: one[0] if len(one) == 1 else one for key, one in query.items()} or None,
        "headers": headers | _authorization(draft, mapping(data.get("authorization"))) or None,
        **body,
        "parse": False,
        "any_status": None if is_strict else True,
        "timeout": mapping(data.get("timeout")).get("read") or None,
    }
    draft.add("http", fields)
    caveat = "a file that is downloaded is not kept, so `files` is empty"
    draft.outputs = {
        "body": Value(f"{draft.own}.body"),
        "status_code": Value(f"{draft.own}.status", "number"),
        "headers": Value(f"{draft.own}.headers", "object"),
        "files": replace(constant([], "array[file]"), caveat=caveat),
    }


def pairs_of(lines: Json) -> list[tuple[str, str]]:
    parts = (line.partition(":") for line in str(lines or "").splitlines())
    return [(key.strip(), value.strip()) for key, _, value in parts if key.strip()]


def url_of(draft: Draft, written: Json) -> str:
    """Dify pastes values in as they are, as mendflow does only with the one that starts a URL."""
    pieces = joined(draft.pieces(str(written or "").strip()))
    texts = [n for n, one in enumerate(pieces) if isinstance(one, Value) and one.kind != "number"]
    if not texts:
        return template_of(pieces)
    cut = texts[-1] + 1
    return template_of([Value(expression_of(pieces[:cut])), *pieces[cut:]])


def _authorization(draft: Draft, written: dict[str, Json]) -> dict[str, str]:
    settings = mapping(written.get("config"))
    if written.get("type") != "api-key":
        return {}
    key = draft.pieces(settings.get("api_key"))
    if settings.get("type") == "basic":
        fields = {"with": {"key": template_of(key)}, "code": _BASIC}
        key = ["Basic ", Value(draft.add_before("login", "python", fields))]
    elif settings.get("type") == "bearer":
        key = ["Bearer ", *key]
    return {literal(str(settings.get("header") or "Authorization")): template_of(key)}


def _body(draft: Draft, written: dict[str, Json]) -> tuple[dict[str, Json], str | None]:
    kind, data = written.get("type"), written.get("data")
    parts = records(data)
    text = data if isinstance(data, str) else "".join(str(p.get("value") or "") for p in parts)
    if kind == "binary" or (kind == "form-data" and any(sequence(p.get("file")) for p in parts)):
        raise UnsupportedError("it uploads a file, and an http step sends only text")
    if kind in ("form-data", "x-www-form-urlencoded"):
        if kind == "form-data":
            draft.caveats.append("the form is sent URL-encoded, not in parts")
        pairs = pairs_of(data) if isinstance(data, str) else []
        pairs += [(part["key"], part.get("value", "")) for part in parts if part.get("key")]
        return {"form": {draft.text(key): draft.text(value) for key, value in pairs}}, None
    if kind == "raw-text":
        return {"body": draft.text(text)}, "text/plain"
    if kind != "json":
        return {}, None
    if REFERENCE.search(text):
        draft.caveats.append("values are escaped in the JSON body; Dify pastes them, then mends it")
    try:
        quoted = _STRING_OR_REFERENCE.sub(
            lambda m: json.dumps(_BARE + m[1]) if m[1] else m[0], text
        )
        return {"json": _filled(draft, json.loads(quoted, strict=False))}, None
    except (ValueError, RecursionError):
        draft.caveats.append("the body is not JSON as it is written, and is sent without mending")
        return {"body": draft.text(text)}, "application/json"


def _filled(draft: Draft, value: Json) -> Json:
    if isinstance(value, dict):
        return {draft.text(k.removeprefix(_BARE)): _filled(draft, v) for k, v in value.items()}
    if isinstance(value, list):
        return [_filled(draft, item) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(_BARE):
        return marked(pasted(draft.optional(value[1:].split("."))))
    return draft.text(value)


def pasted(value: Value) -> str:
    """Text outside quotes is JSON of its own if it looks like it, as when code has made it."""
    if value.kind != "string":
        return value.source
    it = value.or_zero()
    looks = f"{it}.lstrip().startswith(('{{', '[', '\"')) or {it}.isdecimal()"
    return f"from_json({value.source}) if {looks} else {atom(value.source)}"
