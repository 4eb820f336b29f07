"""The `http` step: builds one request, and turns its answer into a value or a failure."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from urllib.parse import quote, urlencode, urlsplit

from pydantic_core import from_json

from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.engine.ports import HttpRequest, HttpResponse, Runtime
from mendflow.engine.retry_after import retry_after
from mendflow.engine.steps.fields import mapping
from mendflow.model.base import Effect, Json
from mendflow.model.failures import StepError
from mendflow.model.kinds import effect_of_method
from mendflow.model.values import as_text

KEPT_BODY_CHARACTERS = 4000
SHOWN_BODY_CHARACTERS = 300

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_USER = re.compile(r"//[^/]*@")
# The client works these out; a wrong one would leave the server waiting or cut the body.
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding"})


async def _perform(request: Request, call: Call) -> Answer:
    outgoing = _build(request, call)
    response = await call.runtime.http.send(outgoing)
    if response.status >= 400 and not request.get("any_status"):
        raise _failure(outgoing, response, call)
    body: Json = response.text
    if request.get("parse", True):
        body = _parse(body, response.headers.get("content-type", ""))
    return Answer({"status": response.status, "headers": dict(response.headers), "body": body})


def _default_effect(request: Request, runtime: Runtime) -> Effect:
    return effect_of_method(_method(request))


@asynccontextmanager
async def _admit(request: Request, call: Call) -> AsyncIterator[Request]:
    await call.runtime.http.prepare()
    yield request


HTTP = CallKind(_perform, timeout=60, effect=_default_effect, admit=_admit)


def _method(request: Request) -> str:
    return as_text(request.get("method", "GET")).strip().upper()


def _build(request: Request, call: Call) -> HttpRequest:
    method = _method(request)
    if not _TOKEN.fullmatch(method):
        raise StepError("bad_request", "`method` is not an HTTP method; use one such as GET")
    body, content_type = _body(request)
    defaults = {"traceparent": call.traceparent, "Content-Type": content_type}
    if call.effect != "read":
        defaults["Idempotency-Key"] = call.idempotency_key
    headers = _headers(request)
    given = {name.lower() for name in headers}
    headers |= {k: v for k, v in defaults.items() if v and k.lower() not in given}
    return HttpRequest(method, _url(request), headers, body, call.timeout, call.effect)


def _url(request: Request) -> str:
    text = as_text(request["url"]).strip()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise StepError(
            "bad_request",
            f"`url` is {text!r}; it must be http:// or https://, a host and an optional port",
        )
    added = urlencode(list(_pairs(request, "query")), quote_via=quote)
    query = "&".join(filter(None, [_escape(parts.query), added]))
    return parts._replace(path=_escape(parts.path), query=query, fragment="").geturl()


def _escape(text: str) -> str:
    """Encode only what cannot be sent. Escapes that are already there keep data in its place."""
    return quote(_STRAY_PERCENT.sub("%25", text), safe="%/?:@!$&'()*+,;=[]")


def _pairs(request: Request, field: str) -> Iterator[tuple[str, str]]:
    fields = request.get(field)
    for name, value in mapping({} if fields is None else fields, field).items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                yield name, as_text(item)


def _headers(request: Request) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in _pairs(request, "headers"):
        if not _TOKEN.fullmatch(name):
            raise StepError("bad_request", f"{name!r} is not a header name; correct `headers`")
        if _CONTROL.search(value):
            raise StepError(
                "bad_request",
                f"the header {name} holds a line break or another control character; "
                "remove it, or send that value in the body",
            )
        if name.lower() not in _FRAMING_HEADERS:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _body(request: Request) -> tuple[bytes | None, str | None]:
    if "json" in request:
        return json.dumps(request["json"], ensure_ascii=False).encode(), "application/json"
    if request.get("form") is not None:
        form = urlencode(list(_pairs(request, "form")))
        return form.encode(), "application/x-www-form-urlencoded"
    if (body := request.get("body")) is not None:
        content_type = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        return as_text(body).encode(), content_type
    return None, None


def _parse(text: str, content_type: str) -> Json:
    # Many servers mislabel JSON, but a plain "42" or "true" is as likely meant as text.
    if "json" in content_type.lower() or text.lstrip().startswith(("{", "[")):
        try:
            return from_json(text, allow_inf_nan=False)
        except ValueError:
            pass
    return text


def _failure(request: HttpRequest, response: HttpResponse, call: Call) -> StepError:
    status, mask = response.status, call.runtime.secrets.mask
    # Masked before it is cut, or half of a secret would go unrecognised; and after it is
    # parsed, since JSON has many ways to spell one.
    body = mask(_parse(response.text, response.headers.get("content-type", "")))
    text = mask(as_text(body))
    shown = " ".join(text[:SHOWN_BODY_CHARACTERS].split())
    out_of_quota = status == 429 and "insufficient_quota" in response.text
    timed_out = status == 408 and call.effect != "write"
    place = _USER.sub("//", mask(request.url).partition("?")[0], count=1)
    return StepError(
        "http",
        f"{request.method} {place} answered {status}" + (f": {shown}" if shown else ""),
        retryable=(status == 429 or status >= 500 or timed_out) and not out_of_quota,
        retry_after=retry_after(response.headers),
        outcome="failed" if status >= 500 else "none",
        details={
            "status": status,
            "body": body if len(text) <= KEPT_BODY_CHARACTERS else text[:KEPT_BODY_CHARACTERS],
        },
    )
