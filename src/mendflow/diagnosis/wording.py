"""Reads an error's type, status and words, which is all that some platforms record."""

import re
from typing import Literal

from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.failures import Failure
from mendflow.model.values import as_text

Misfit = Literal["missing_key", "null", "index", "zero_division", "value", "type"]

# mendflow's own types that leave no doubt.
_TYPES: dict[str, Cause] = {
    "access_denied": "access_denied",
    "missing_secret": "access_denied",
    "quota": "quota",
    "rate_limit": "network_fluctuation",
    "connection": "network_fluctuation",
    "timeout": "network_fluctuation",
    "outcome_unknown": "network_fluctuation",
    "model_unavailable": "service_unavailable",
    "sandbox": "service_unavailable",
    "collection": "service_unavailable",
    "context_overflow": "context_overflow",
    "truncated": "output_limit",
    "value_limit": "output_limit",
    "schema": "response_format",
    "empty_reply": "response_format",
    "content_policy": "poor_prompt",
    "loop_limit": "loop_or_deadlock",
    "call_depth": "loop_or_deadlock",
    "max_turns": "loop_or_deadlock",
    "no_progress": "loop_or_deadlock",
    "no_answer": "loop_or_deadlock",
    "skipped_step": "bad_dependency",
    "unknown_workflow": "bad_dependency",
    "bad_input": "interface_mismatch",
    "malformed_tool_call": "tool_invocation",
    "tool_arguments": "tool_invocation",
    "unknown_tool": "tool_invocation",
    "unknown_collection": "tool_invocation",
    "bad_request": "tool_invocation",
    "memory": "code_defect",
}
# These quote the user's own expressions and data, whose words say nothing of the cause.
_QUOTING = frozenset({"expression", "check", "code", "budget", "internal", "effect_changed"})

_STATUSES: dict[int, Cause] = {
    401: "access_denied",
    402: "quota",
    403: "access_denied",
    407: "access_denied",
    408: "network_fluctuation",
    429: "network_fluctuation",
    502: "network_fluctuation",
    504: "network_fluctuation",
}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# These hold whatever status came with them.
_SPECIFIC: list[tuple[Cause, re.Pattern[str]]] = [
    ("context_overflow", _any_of(r"request too large for")),
    # An allowance that comes back within a minute is a rate limit, whatever it is called.
    ("network_fluctuation", _any_of(
        r"(requests?|tokens?|queries)[ _-]?per[ _-]?(min|sec)", r"throttl",
    )),
    ("quota", _any_of(
        r"quota", r"insufficient[_ ](balance|credits?)", r"credit balance", r"out of credits",
        r"billing[_ ](hard[_ ])?(limit|details)", r"(daily|monthly|usage|plan|spend\w*) limit",
        r"payment required", "余额不足|额度|欠费|配额", r"arrear", r"upgrade your plan",
        r"(more|included|enough|no) credits", r"key limit exceeded", r"max(imum)? budget:",
        r"(requests?|tokens?|queries|calls)[ _-]?per[ _-]?(day|month)",
        r"(balance|credits?|allowance)( \w+){0,2} (too low|exhausted|used up)",
    )),
    ("context_overflow", _any_of(
        r"context[ _-]?(length|window|limit|size)", r"maximum context",
        r"(prompt|input|messages?|query)( \w+){0,3} too (long|large)", r"too many (\w+ )?tokens",
        r"(input|prompt)[ _](tokens?|length)[^.]{0,80}(exceed|over |above|should be)",
        r"reduce the length of the (messages|prompt|input)", r"max_new_tokens. must",
        r"max(imum)? (model|sequence|input) length",
        r"exceed\w*( the)?( model\S*)? token limit", r"request_too_large",
        "(输入|上下文).{0,8}(超过|超出|过长)",
    )),
    ("output_limit", _any_of(
        r"finish[_ ]reason\W+(length|max_tokens)", r"LengthFinishReason",
        r"(output|response|answer|completion)( \w+){0,2} (truncated|cut off)",
        r"(max_tokens|length|output token) (limit )?(was )?reached",
    )),
    ("service_unavailable", _any_of(
        r"\bmodel(s/\S+)?( \S+){0,3} (not exist|not found|decommissioned|deprecated|retired)",
        r"(model|deployment)_?not_?found",
    )),
    ("poor_prompt", _any_of(r"content[ _](management[ _])?(policy|filter)")),
    ("encoding", _any_of(
        r"Unicode(De|En)code", r"codec can't", r"invalid (utf-?8|byte sequence)",
        r"malformed utf", r"URI malformed",
    )),
    ("access_denied", _any_of(
        r"(invalid|incorrect|missing|expired|revoked|no)[ _](\w+[ _-])?(api[ _-]?key|credentials?)",
        r"(invalid|expired|revoked)[ _](access|auth\w*|bearer)[ _]token",
        r"(api[ _-]?key|token|credentials?|jwt)( \w+){0,5} (expired|revoked)",
        r"(api[ _-]?key|token|credentials?)( \w+){0,3} (not (set|found|init)|must be set)",
        r"api[ _-]?key( is)? (not valid|invalid)", r"invalid_(grant|auth|client)|not_authed",
        r"(bad|locate) credentials", r"(insufficient|missing)[ _](\w+ )?(scope|permission)",
        "(令牌|密钥).{0,4}(过期|无效)",
    )),
]  # fmt: skip
_GENERAL: list[tuple[Cause, re.Pattern[str]]] = [
    ("access_denied", _any_of(
        r"unauthori[sz]ed", r"forbidden", r"(permission|access)[ _]?(is )?(denied|error)",
        r"authenticat\w+ ?(error|failed|required)", r"authorization failed", r"not authenticated",
        r"any credentials", r"not (allowed|permitted|authori[sz]ed) to (use|access|call|read)",
        r"(key|token|account)( \w+){0,2} (revoked|disabled|suspended|invalid)", "鉴权|无权限",
    )),
    ("service_unavailable", _any_of(
        r"(service|server|model|temporarily|currently) ?(is )?unavailable", r"ECONNREFUSED",
        r"(connection ?refused|refused the connection)", r"ENOTFOUND", r"maintenance", r"\bis down",
        r"internal ?server ?error", r"name or service not known", r"overloaded", "服务不可用",
        r"server had an error", r"no healthy \w+", r"E(HOST|NET)UNREACH",
        r"no (deployments?|servers?|endpoints?|providers?) available",
        r"certificate[ _](verify|has expired)", r"connection attempts failed",
    )),
    ("network_fluctuation", _any_of(
        r"timed?[ _-]?out", r"deadline[ _]exceeded", r"ECONN(RESET|ABORTED)|EAI_AGAIN|EPIPE",
        r"connect(ion)? ?(was )?(reset|aborted|error|closed|lost|failed)", r"socket hang up",
        r"rate[ _-]?limit", r"too many requests", r"bad gateway", r"broken ?pipe", r"try again",
        r"max retries exceeded", r"network ?error", "超时|限流", r"fetch failed",
        r"server disconnected", r"closed (the )?connection", r"temporary failure", r"rate exceeded",
        r"max(imum)? execution time", r"may have run out of memory",
    )),
    ("loop_or_deadlock", _any_of(
        r"max(imum)?[ _](number of )?(iterations?|turns|steps|rounds)", r"deadlock",
        r"(recursion|iteration|loop) ?(limit|depth|error)", r"(infinite|endless) loop",
    )),
    ("response_format", _any_of(
        r"(not|n't|failed to|unable to) parse (\w+ )?output",
        r"(model|llm) output does", r"structured output",
    )),
    # Dify holds a code node to the outputs that it declares, and a task to the start node's form.
    ("interface_mismatch", _any_of(r"\boutput \S+ (is missing|must be|is not)", r"not all output")),
    ("bad_input", _any_of(r"in input form")),
    ("bad_dependency", _any_of(
        r"referenced node", r"(node|step)\b.{0,60}(n't|not) (been )?(executed|run)\b",
        r"variable .{0,80}not (found|exist)", r"no path back",
    )),
    ("action_planning", _any_of(
        r"(unknown|no such) (tool|function)", r"not a valid tool", r"there is no tool",
        r"tool \S+ (not found|does not exist)",
    )),
]  # fmt: skip
_STATUS = re.compile(
    r"(?:status(?:[ _]?code)?|http(?: ?error)?|error code|answered|returned)\W{0,4}([45]\d\d)\b"
    r"|\b([45]\d\d)\W{1,3}(?:client error|server error|bad |unauth|forbidden|not found|too many"
    r"|internal|service|gateway|unprocessable)",
    re.IGNORECASE,
)
_NOT_JSON = _any_of(
    r"JSONDecode", r"(valid|in|parse|end of) JSON", r"JSON\.parse", r"line \d+ column \d+ \(char",
    r"looking for beginning of value",
)  # fmt: skip
_MISFITS: list[tuple[Misfit, re.Pattern[str]]] = [
    ("null", _any_of(r"NoneType", r"'None' has", r"of null", r"\bis null", r"not be (null|empty)")),
    ("missing_key", _any_of(
        r"KeyError", r"dict object' has no", r"of undefined", r"is undefined", r"has no key",
        r"(field|key|property) \S+ (not found|is missing|does not exist)",
    )),
    ("index", _any_of(r"IndexError", r"has no element", r"empty (sequence|array)", r"is empty")),
    ("zero_division", _any_of(r"ZeroDivision", r"division by zero")),
    ("value", _any_of(
        r"ValueError", r"InvalidOperation", r"RangeError", r"invalid (date|time value|literal)",
        r"could not convert", r"validation errors? for", r"ZodError", _NOT_JSON.pattern,
    )),
    ("type", _any_of(
        r"TypeError", r"AttributeError", r"wrong type", r"is not (a function|iterable)",
        r"(must be|expects?|expecting|expected) an? \w+,? (but|got)",
    )),
]  # fmt: skip
_MISSING = re.compile(
    r"""(?:KeyError:|has no key|dict object' has no attribute|property(?! \S+ of )) ?['"]([^'"]+)"""
)
_OF_NOTHING = re.compile(r"""of undefined \(reading '([^']+)|property '([^']+)' of undefined""")
_DEFECT = re.compile(
    r"\b(Name|Syntax|Reference|Indentation|UnboundLocal|Import|ModuleNotFound)Error\b"
    r"|is not defined"
)
# What these go on to say is a key, a name or a value, which may hold any word.
_QUOTES_DATA = re.compile(
    r"\b(Key|Name|Reference|Attribute|Index|JSONDecode)Error\b|is not (defined|valid JSON)"
    r"|Cannot read propert|invalid literal for|could not convert string"
)
_UNPARSED = _any_of(
    r"output ?pars(er|ing)", r"(not|n't|failed to|unable to) parse (\w+ )?(model|llm) "
)
_NETWORK = _any_of(r"connect|socket|fetch|https?\b|urllib|ReadTimeout|\bE(CONN|NOTFOUND|TIMEDOUT)")
_BAD_KEY = _any_of(r"(invalid|incorrect|expired)[ _]api[ _-]?key")
_TITLE = re.compile(r"<title>([^<]+)", re.IGNORECASE)
_CANCELLED = _any_of(r"CancelledError|KeyboardInterrupt", r"(cancell?ed|aborted) by (the )?user")
_READ = 2000


def _text(error: Failure) -> str:
    """Of a traceback only the exception counts: its frames quote code, such as `timeout=5`."""
    said = error.message
    if "Traceback (most recent call last)" in said:
        frames = said.rpartition("Traceback (most recent call last)")[2].splitlines()[1:]
        said = "\n".join(line for line in frames if not line.startswith(" ")) or said
    return f"{error.type}: {said[:_READ]}"


def _quotes_data(error: Failure) -> bool:
    if error.type in _QUOTING:
        return True
    # A server that answers 500 may pass on its own exception.
    text = _text(error)
    found = _QUOTES_DATA.search(text)
    is_answer = "status" in error.details and not _STATUS.search(text)
    return found is not None and not is_answer and not _STATUS.search(text, 0, found.start())


def status_of(error: Failure) -> int | None:
    if _quotes_data(error):
        return None
    if isinstance(status := error.details.get("status"), int):
        return status
    found = _STATUS.search(_text(error))
    return int(found[1] or found[2]) if found else None


def cause_in(error: Failure) -> Cause | None:
    """The cause that an error states, before anything else is looked at."""
    if error.type == "malformed_tool_call" and "there is no tool" in error.message:
        return "action_planning"
    if error.type in _TYPES:
        return _TYPES[error.type]
    # An address may hold any word.
    text, status = re.sub(r"https?://\S+", "", _text(error)), status_of(error)
    if _quotes_data(error):
        if re.search(r"KeyError: '[A-Z_]*(API_KEY|TOKEN|SECRET)'", text):
            return "access_denied"
        return "encoding" if error.type == "code" and "Unicode" in text else None
    if _UNPARSED.search(text):
        return "response_format"
    if status == 401 and _BAD_KEY.search(text):
        return "access_denied"
    stated = next((cause for cause, words in _SPECIFIC if words.search(text)), None)
    if stated is None and status is not None:
        stated = _STATUSES.get(status, "service_unavailable" if status >= 500 else None)
    if stated is None and (status is None or error.type == "model_rejected"):
        stated = next((cause for cause, words in _GENERAL if words.search(text)), None)
    return stated


def misfit_in(error: Failure) -> Misfit | None:
    """How a value did not fit the expression or the code that read it."""
    if error.type == "expression":
        if "None" in error.details.get("types", ()):
            return "null"
        problem = error.details.get("problem")
        return next((misfit for misfit, _ in _MISFITS if misfit == problem), None)
    return next((misfit for misfit, words in _MISFITS if words.search(_text(error))), None)


def reported_in(answer: Json) -> Failure | None:
    """The error that a service gave as its answer: under a key for errors, or as a web page."""
    answer = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
    body = answer.get("body", answer) if isinstance(answer, dict) else answer
    said = None
    if isinstance(body, dict):
        said = next((body[key] for key in ("error", "errors", "errmsg") if body.get(key)), None)
    elif isinstance(body, str) and (title := _TITLE.search(body, 0, _READ)):
        said = title[1]
    message = f"its answer was an error: {as_text(said)[:_READ]}"
    return Failure(type="error", message=message) if said else None


def is_defect(error: Failure) -> bool:
    """Whether the code could not have run, whatever it was given."""
    return bool(_DEFECT.search(_text(error))) and not is_about_json(error)


def is_about_network(error: Failure) -> bool:
    """Code that times out is stuck, unless it says that it was waiting for a server."""
    return status_of(error) is not None or bool(_NETWORK.search(_text(error)))


def is_cancellation(error: Failure) -> bool:
    return bool(_CANCELLED.search(_text(error))) and not _quotes_data(error)


def is_about_json(error: Failure) -> bool:
    return bool(_NOT_JSON.search(_text(error)))


def asked_of_nothing(error: Failure) -> str | None:
    """The property that JavaScript tried to read of `undefined`."""
    found = _OF_NOTHING.search(_text(error))
    return found and (found[1] or found[2])


def missing_key(error: Failure) -> str | None:
    if isinstance(key := error.details.get("key"), str):
        return key
    found = _MISSING.search(_text(error))
    return found[1] if found else None
