"""What every platform's reader does alike: naming nodes, linking them and settling the outcome."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mendflow.model.base import Effect, Json
from mendflow.model.failures import Failure
from mendflow.model.messages import Usage
from mendflow.model.trace import RunStatus, Trace, TraceNode
from mendflow.model.values import as_text

_HTTP_STATUS = re.compile(
    r"\b(?:status(?:[ _]?code)?|error code|http(?: error)?|responded with|returned)\W{1,4}"
    r"([45]\d\d)\b|\b([45]\d\d)\W{1,3}(?:Bad|Unauthorized|Payment|Forbidden|Not Found|Too Many"
    r"|Unprocessable|Internal Server|Service Unavailable|Gateway|Client Error|Server Error)",
    re.IGNORECASE,
)
CREDENTIAL = re.compile(
    r"(?:api.?key|secret|password|authorization|cookie|(?:^|[^a-z]|access|auth)token)$",
    re.IGNORECASE,
)
# A shorter text may be in two nodes by chance.
_TELLING_LENGTH = 4


class Paths:
    """The second node called `Fetch` has the path `Fetch#2`."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def new(self, name: str) -> str:
        path = name
        while self._uses[path]:
            self._uses[name] += 1
            path = f"{name}#{self._uses[name]}"
        self._uses[path] += 1
        return path


def failure(message: Json, kind: Json = None, status: Json = None) -> Failure:
    """If no HTTP status is given, one that the message quotes is taken."""
    text = as_text(message) if message else "it failed, and the trace gives no reason"
    if not 400 <= count(status) < 600 and (quoted := _HTTP_STATUS.search(text)):
        status = quoted[1] or quoted[2]
    details = {"status": count(status)} if 400 <= count(status) < 600 else {}
    return Failure(
        type=as_text(kind or ("http" if details else "error")), message=text, details=details
    )


def count(value: Json) -> int:
    """`12`, `"12"` and `"12 Tokens"` are 12; anything else is 0."""
    digits = re.match(r"\d{1,15}", str(value)) if isinstance(value, int | float | str) else None
    return int(digits[0]) if digits else 0


def usage(input_tokens: Json, output_tokens: Json, usd: Json = None) -> Usage | None:
    if input_tokens is None and output_tokens is None:
        return None
    is_price = re.fullmatch(r"\d{1,9}(\.\d+)?([eE]-\d+)?", str(usd))
    return Usage(
        input_tokens=count(input_tokens),
        output_tokens=count(output_tokens),
        usd=float(usd) if is_price else None,
    )


def effect_of_method(method: Json) -> Effect:
    return "read" if as_text(method or "GET").upper() in ("GET", "HEAD") else "write"


def without_credentials(settings: Json) -> Json:
    """Keys typed into a node's settings are no evidence, and a trace may be shown to a model."""
    if isinstance(settings, list):
        return [without_credentials(item) for item in settings]
    if not isinstance(settings, dict):
        return settings
    names = {key: as_text(settings.get("name")) if key == "value" else key for key in settings}
    return {
        key: "***"
        if isinstance(value, str) and value and CREDENTIAL.search(names[key])
        else without_credentials(value)
        for key, value in settings.items()
    }


def texts_in(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case dict() as fields:
                pending += fields.values()
            case list() as items:
                pending += items


def linked_by_values(nodes: Sequence[TraceNode]) -> list[TraceNode]:
    """For formats that record no wiring: a node read whichever last gave out a text it took in."""
    makers: dict[str, str] = {}
    linked = []
    for node in nodes:
        sources = (makers[text] for text in texts_in(node.input) if text in makers)
        reads = [path for path in dict.fromkeys([*node.reads, *sources]) if path != node.parent]
        linked.append(node.model_copy(update={"reads": reads}))
        makers |= {t: node.path for t in texts_in(node.output) if len(t) >= _TELLING_LENGTH}
    return linked


def assemble(
    platform: str,
    nodes: Sequence[TraceNode],
    status: RunStatus | None,
    error: Failure | None = None,
    **fields: Json,
) -> Trace:
    """With no `status` on record, a run failed if a node's failure was not handled."""
    if status == "succeeded":
        nodes = [handled(node) if node.status == "failed" else node for node in nodes]
    failed = [node for node in nodes if node.status == "failed" and not node.handled]
    if status is None:
        is_open = any(node.status == "unfinished" for node in nodes)
        status = "failed" if failed or error else "unfinished" if is_open else "succeeded"
    if status != "failed":
        error = None
    elif failed:
        holders = {node.parent for node in failed}
        innermost = [node for node in failed if node.path not in holders] or failed
        quoted = (n for n in innermost if error and n.error and n.error.message in error.message)
        raised = next(quoted, innermost[0])
        error = (raised.error or error or failure(None)).model_copy(update={"step": raised.path})
    else:
        stuck = next((node.path for node in reversed(nodes) if node.status == "unfinished"), None)
        error = (error or failure(None)).model_copy(update={"step": stuck})
    return Trace(platform=platform, status=status, error=error, nodes=list(nodes), **fields)


def handled(node: TraceNode) -> TraceNode:
    return node.model_copy(update={"handled": True})


def absorbed_by_holders(nodes: Sequence[TraceNode]) -> list[TraceNode]:
    """A failure inside a node that succeeded, or whose own failure was handled, ended nothing."""
    absorbing: set[str | None] = set()
    settled = []
    for node in nodes:
        is_inside = node.parent in absorbing
        if is_inside or node.status == "succeeded" or node.handled:
            absorbing.add(node.path)
        settled.append(handled(node) if is_inside and node.status == "failed" else node)
    return settled
