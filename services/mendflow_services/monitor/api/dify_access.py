"""Which requests are for Dify's API, which workflow an app's key opens, and Dify's errors."""

import hmac
import os
import re

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mendflow.engine.secrets import PREFIX
from mendflow.model.base import BadInputError, Json
from mendflow.model.settings import Settings

_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PATH = re.compile(rf"/v1(/apps/[^/]+)?/workflows/(run|run/{_ID}|tasks/{_ID}/stop)")
_CODES = {
    400: "invalid_param",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    429: "too_many_requests",
}


def is_for_dify(request: Request) -> bool:
    return _PATH.fullmatch(request.scope["path"]) is not None


def bearer_of(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class AppKeys:
    def __init__(self, settings: Settings) -> None:
        self._keys: dict[str, bytes] = {}
        for workflow, name in settings.dify_keys.items():
            place, key = f"dify_keys.{workflow}", os.environ.get(PREFIX + name, "").encode()
            if not key:
                # The setting may hold the key itself by mistake, so it is not quoted.
                raise BadInputError(
                    f"{place}: the secret that it names is not set; write NAME there, and put "
                    f"the app's key in {PREFIX}NAME"
                )
            if key in self._keys.values():
                raise BadInputError(
                    f"{place}: another workflow has the same key; give each its own"
                )
            self._keys[workflow] = key

    def __bool__(self) -> bool:
        return bool(self._keys)

    def workflow_of(self, request: Request) -> str | None:
        given, known = bearer_of(request).encode("latin-1"), self._keys.items()
        return next((name for name, key in known if hmac.compare_digest(key, given)), None)


def error_body(status: int, message: object) -> dict[str, Json]:
    text = str(message).encode(errors="replace").decode()
    return {"status": status, "code": _CODES.get(status, "internal_server_error"), "message": text}


def dify_error(status: int, message: object) -> Response:
    return JSONResponse(error_body(status, message), status)
