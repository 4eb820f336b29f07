"""Names what went wrong in a call to a model, in the same words for every provider."""

import os
import re
from collections.abc import Iterator, Mapping

from mendflow.engine.ports import ChatRequest
from mendflow.engine.retry_after import retry_after
from mendflow.engine.secrets import Secrets
from mendflow.model.base import Json
from mendflow.model.failures import Failure, StepError

MAX_MESSAGE_CHARACTERS = 2000

_ADVICE: Mapping[str, str] = {
    "timeout": "raise the step's `timeout`",
    "connection": "check the provider's address and the network",
    "quota": "add credit with the provider, or name `fallbacks`",
    "rate_limit": "set requests_per_minute for the model, or allow more attempts",
    "access_denied": "check the provider's key, such as OPENAI_API_KEY",
    "context_overflow": "send less, or use a model with a larger context",
    "content_policy": "change the prompt",
    "model_unavailable": "try again later, or name `fallbacks`",
    "model_rejected": "check the model's name and `params`",
}
_RETRYABLE = frozenset({"timeout", "connection", "rate_limit", "model_unavailable"})

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|limit|size)|maximum context|max_model_len"
    r"|(prompt|input|messages?|request|conversation)( text)?( is| are| was)? too (long|large)"
    r"|too many (input |prompt |total )?tokens|reduce the length"
    r"|(input|prompt)[ _](tokens?|length)[^.]{0,80}(exceed|over |above|greater|longer)"
    r"|exceed[^.]{0,60}(token limit|(input|prompt) (length|tokens)|number of tokens)"
    r"|tokens.{0,30}max_new_tokens.{0,30}must be",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_hard_limit",
    re.IGNORECASE,
)
_POLICY = re.compile(r"content[_ ](policy|filter|management)|safety system", re.IGNORECASE)
_NO_KEY = re.compile(r"api[_ ]key|credentials", re.IGNORECASE)
_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception|Timeout)(?:: | - ))+")
_LIBRARY_SUFFIX = re.compile(
    r"Traceback \(most recent call|Original exception:|Handle with `litellm"
)
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(_ID)?$")


def chat_failure(error: Exception, request: ChatRequest) -> Failure:
    causes = list(_causes(error))
    status, headers = _response(causes)
    text = _LIBRARY_SUFFIX.split(str(error), maxsplit=1)[0]
    kind = _classify(causes, status)
    said = " ".join(_LIBRARY_PREFIX.sub("", _keys(request).mask(text)).split())
    if len(said) > MAX_MESSAGE_CHARACTERS:
        # At a space, so that no secret is cut in half before the engine can mask it.
        said = said[:MAX_MESSAGE_CHARACTERS].rpartition(" ")[0]
    if kind == "timeout" and status is None:
        said = f"no whole answer within {request.timeout:g} s"
    elif kind == "connection":
        said = f"the connection failed ({type(causes[-1]).__name__})"
    return Failure(
        type=kind,
        message=f"{request.model} failed: {said.rstrip('.')}; {_ADVICE[kind]}",
        retryable=kind in _RETRYABLE,
        retry_after=retry_after(headers),
        details={} if status is None else {"status": status},
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and not isinstance(error, StepError) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _response(causes: list[BaseException]) -> tuple[int | None, dict[str, str]]:
    """litellm makes up a status where none came, so look for the response that really did."""
    for cause in reversed(causes):
        response = getattr(cause, "response", None)
        if response is not None and getattr(response, "headers", None):
            return response.status_code, {k.lower(): v for k, v in response.headers.items()}
    return None, {}


def _classify(causes: list[BaseException], status: int | None) -> str:
    # litellm's own message leaves out the provider's error code.
    text = " ".join(
        f"{str(cause)[:MAX_MESSAGE_CHARACTERS]} {getattr(cause, 'code', '')}" for cause in causes
    )
    names = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if status is None:
        if names & {"TimeoutError", "TimeoutException", "APITimeoutError"}:
            return "timeout"
        if names & {"OSError", "TransportError", "ClientError"}:
            return "connection"
        if _NO_KEY.search(text):
            return "access_denied"
        status = int(getattr(causes[0], "status_code", None) or 400)
    if status == 402 or _QUOTA.search(text):
        return "quota"
    by_status = {401: "access_denied", 408: "timeout", 413: "context_overflow", 429: "rate_limit"}
    if status in by_status:
        return by_status[status]
    if "ContextWindowExceededError" in names or _OVERFLOW.search(text):
        return "context_overflow"
    if "ContentPolicyViolationError" in names or _POLICY.search(text):
        return "content_policy"
    if status == 403:
        return "access_denied"
    return "model_rejected" if 400 <= status < 500 else "model_unavailable"


def _keys(request: ChatRequest) -> Secrets:
    """Every credential that litellm may have sent, and so a provider may have echoed."""
    keys: list[Json] = [value for name, value in os.environ.items() if _KEY_VARIABLE.search(name)]
    keys.append(request.params.get("api_key"))
    # A placeholder such as "x", which local servers take, would blot out the whole message.
    return Secrets({key: key for key in keys if isinstance(key, str) and len(key) >= 6})
