"""The rules of each kind of step that its shape does not express."""

import re
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlsplit

from mendflow.model import limits
from mendflow.model import steps as kinds
from mendflow.model.base import Json
from mendflow.model.problems import KeyPath, Problem, did_you_mean, error, listed, warning
from mendflow.model.validation.code import code_problems
from mendflow.model.validation.declarations import problems_of_schema

_WITHOUT_EFFECT = {"set", "switch", "map", "loop", "call", "agent", "approval", "wait"}
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT")
_RARE_METHODS = {
    *("QUERY", "SEARCH", "REPORT", "PURGE", "LINK", "UNLINK", "MERGE"),
    *("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK"),
}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_UNMARKED = re.compile(r"(?<![$'{])\{\{ *(?:inputs|steps|item|state)\b[\w.]{0,80} *\}\}")
_OWN_PARAMS = {
    **dict.fromkeys(("num_retries", "max_retries"), "retry"),
    **dict.fromkeys(("stream", "stream_options"), "stream"),
    **{name: name for name in ("model", "messages", "timeout", "fallbacks", "tools")},
}
_RESERVED_CASES = {"else": "is taken when no case holds", "error": "is taken on a failure"}


def is_computed(value: Json) -> bool:
    return isinstance(value, str) and "${{" in value


def field_problems(step: kinds.Step, path: KeyPath) -> Iterator[Problem]:
    if step.effect not in (None, "read") and step.kind in _WITHOUT_EFFECT:
        cause = f"`effect` has no meaning on a step of the kind {step.kind}"
        yield warning((*path, "effect"), cause, "put it on the step or tool that has the effect")
    match step:
        case kinds.HttpStep():
            yield from _http_problems(step, path)
        case kinds.LlmStep() | kinds.AgentStep():
            yield from _chat_problems(step, path)
        case kinds.SwitchStep():
            for case in filter(step.cases.__contains__, _RESERVED_CASES):
                cause = f"the edge {case!r} {_RESERVED_CASES[case]}, so no case may have that name"
                yield error((*path, "cases", case), cause, "rename or remove the case")
        case kinds.WaitStep():
            yield from _wait_problems(step, path)
        case kinds.LoopStep():
            yield from _loop_problems(step, path)
        case kinds.MapStep() if isinstance(step.over, list) and len(step.over) > limits.MAP_ITEMS:
            cause = f"the list is over the limit of {limits.MAP_ITEMS:,} items"
            yield error((*path, "over"), cause, "split it over several runs")
        case kinds.PythonStep() | kinds.JavaScriptStep() | kinds.TemplateStep():
            yield from code_problems(step, path)


def _at_most_one(given: list[str], path: KeyPath) -> Iterator[Problem]:
    if len(given) > 1:
        cause = f"{listed((f'`{name}`' for name in given), 'and')} exclude one another"
        yield error((*path, given[-1]), cause, "keep only one")


def _given(step: kinds.Step, *names: str) -> list[str]:
    return [name.removesuffix("_") for name in names if getattr(step, name) is not None]


def _http_problems(step: kinds.HttpStep, path: KeyPath) -> Iterator[Problem]:
    with_json = ["json"] if "json_" in step.model_fields_set else []
    yield from _at_most_one(with_json + _given(step, "form", "body"), path)
    method = step.method.strip().upper()
    if not is_computed(method) and method not in _METHODS and method not in _RARE_METHODS:
        fix = did_you_mean(method, _METHODS, f"use {listed(_METHODS[:6])}")
        yield error((*path, "method"), f"{step.method!r} is not an HTTP method", fix)
    if not _may_be_url(step.url.strip()):
        fix = "write http:// or https://, a host and an optional port"
        yield error((*path, "url"), "this is not a URL that can be requested", fix)
    for name in step.headers if isinstance(step.headers, dict) else ():
        if not is_computed(name) and not _HEADER_NAME.fullmatch(name):
            cause = f"{name!r} is not a header name"
            yield error((*path, "headers", name), cause, "use ASCII letters, digits and `-`")


def _may_be_url(url: str) -> bool:
    start, computed, _ = url.partition("${{")
    if computed and not re.match(r"[^/]*//[^/?#]*[/?#]", start):
        # An expression may yet complete the scheme or the host.
        return any(
            start.lower().startswith(scheme) or scheme.startswith(start.lower())
            for scheme in ("http://", "https://")
        )
    try:
        parts = urlsplit(start)
        host = parts.hostname or " "
        return parts.scheme in ("http", "https") and " " not in host and parts.port != 0
    except ValueError:
        return False


def _chat_problems(step: kinds.LlmStep | kinds.AgentStep, path: KeyPath) -> Iterator[Problem]:
    given = _given(step, "prompt", "messages")
    yield from _at_most_one(given, path)
    if not given or step.messages == []:
        yield error(path, "there is nothing to send to the model", "give `prompt` or `messages`")
    if not step.model.strip():
        yield error((*path, "model"), "the model has no name", "give one, such as gpt-4o-mini")
    for number, message in enumerate(step.messages if isinstance(step.messages, list) else ()):
        if not is_computed(message) and not (isinstance(message, dict) and "role" in message):
            fix = "write it as {role: user, content: ...}"
            yield error((*path, "messages", number), "this message has no `role`", fix)
    for field in ("prompt", "system"):
        if found := _UNMARKED.search(str(getattr(step, field) or "")):
            cause = f"`{found[0]}` is sent as it stands, since it has no `$`"
            yield warning((*path, field), cause, f"write ${found[0]}")
    if step.schema_ is not None:
        yield from problems_of_schema(step.schema_, (*path, "schema"))
    for name, value in step.params.items() if isinstance(step.params, dict) else ():
        if name in _OWN_PARAMS:
            fix = f"use the step's own `{_OWN_PARAMS[name]}`"
            yield warning((*path, "params", name), f"`{name}` is ignored in `params`", fix)
        elif name == "api_key" and not is_computed(value):
            cause = "a key that is written here is stored with the workflow and its runs"
            yield warning((*path, "params", name), cause, "use ${{ secrets.NAME }}")


def _wait_problems(step: kinds.WaitStep, path: KeyPath) -> Iterator[Problem]:
    given = _given(step, "seconds", "until", "event")
    yield from _at_most_one(given, path)
    if not given:
        yield error(path, "there is nothing to wait for", "give `seconds`, `until` or `event`")
    if isinstance(step.until, str) and not is_computed(step.until):
        try:
            datetime.fromisoformat(step.until)
        except ValueError:
            fix = "write it as 2030-01-31T09:00:00+01:00"
            yield error((*path, "until"), "this is not an ISO 8601 time", fix)


def _loop_problems(step: kinds.LoopStep, path: KeyPath) -> Iterator[Problem]:
    if isinstance(step.state, str) or isinstance(step.next, str):
        return
    if any(map(is_computed, step.state)):
        return
    for key in step.next:
        if key not in step.state and not is_computed(key):
            fix = did_you_mean(key, step.state, "give it a first value in `state`")
            yield error((*path, "next", key), f"{key!r} is not a key of `state`", fix)
