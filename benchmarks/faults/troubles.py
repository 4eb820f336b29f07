"""The ways in which a service can be unavailable, as each kind of port reports them."""

import json
from typing import Literal

from mendflow import ToolError
from mendflow.engine.ports import HttpResponse
from mendflow.model.failures import StepError

Trouble = Literal[
    "reset", "bad_gateway", "refused", "down", "spent", "unpaid", "expired", "revoked"
]

_STATUS: dict[Trouble, tuple[int, str]] = {
    "bad_gateway": (502, "Bad Gateway"),
    "down": (503, "Service Unavailable"),
    "spent": (429, "Monthly quota exceeded for this plan"),
    "unpaid": (402, "Your balance is too low to make this request"),
    "expired": (401, "The access token has expired"),
    "revoked": (403, "This key is not allowed to use this resource"),
}
_MODEL_ERRORS: dict[Trouble, str] = {
    "bad_gateway": "model_unavailable",
    "down": "model_unavailable",
    "spent": "quota",
    "unpaid": "quota",
    "expired": "access_denied",
    "revoked": "access_denied",
}


def json_response(status: int, body: object) -> HttpResponse:
    text = json.dumps(body, ensure_ascii=False)
    return HttpResponse(status, {"content-type": "application/json"}, text)


def over_http(trouble: Trouble, host: str) -> HttpResponse:
    if trouble == "refused":
        message = f"cannot connect to {host} (Connection refused)"
        raise StepError("connection", message, retryable=True)
    if trouble == "reset":
        message = f"the connection to {host} ended without a whole answer (ServerDisconnectedError)"
        raise StepError("connection", message, retryable=True, outcome="unknown")
    status, words = _STATUS[trouble]
    return json_response(status, {"error": words})


def from_tool(trouble: Trouble) -> Exception:
    if trouble == "refused":
        return ConnectionRefusedError(111, "Connection refused")
    if trouble == "reset":
        return ConnectionResetError(104, "Connection reset by peer")
    status, words = _STATUS[trouble]
    return RuntimeError(f"{status} {words}") if status >= 500 else ToolError(words)


def from_model(trouble: Trouble, model: str) -> StepError:
    if trouble not in _STATUS:
        return StepError("connection", f"{model} failed: the connection failed", retryable=True)
    status, words = _STATUS[trouble]
    return StepError(
        _MODEL_ERRORS[trouble],
        f"{model} failed: {words}",
        retryable=status >= 500,
        details={"status": status},
    )
