"""The rules that every request passes, whichever route it is for."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mendflow.model import limits
from mendflow.model.settings import Settings
from mendflow_services.monitor.api.credentials import Credentials, Role, is_loopback
from mendflow_services.monitor.api.dify_access import AppKeys, bearer_of, dify_error, is_for_dify
from mendflow_services.monitor.api.login import unauthorized

BODY_BYTES = limits.VALUE_BYTES
SAFE_METHODS = ("GET", "HEAD")
# What a read-only token may post, since none of it changes anything.
HARMLESS_POSTS = ("/v1/sql", "/logout")
# These have a signature for a token, and come through tunnels under any name.
SIGNED = "/v1/webhooks/"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    # With `no-referrer`, browsers would post our own forms with the origin `null`.
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Access:
    def __init__(self, app: ASGIApp, settings: Settings, credentials: Credentials) -> None:
        self._app = app
        self._credentials = credentials
        self._app_keys = AppKeys(settings)
        self._names = {_host_name(name) for name in settings.allowed_hosts} - {""}
        # A page that borrows our address under its own name has neither token nor cookie.
        self._takes_any_name = not is_loopback(settings.host) and not self._names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        answer = self._refusal(request) or _oversize(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path, method = request.scope["path"], request.method
        if path == "/healthz" or (path.startswith(SIGNED) and method == "POST"):
            return None
        role = self._role(request)
        if role is None and is_for_dify(request):
            return dify_error(401, "the key is wrong; send an app's key or MENDFLOW_TOKEN")
        if role is None and (method, path) != ("POST", "/login"):
            return unauthorized(request)
        request.state.may_act = role == "act"
        name = _host_name(request.headers.get("host", ""))
        if not (self._takes_any_name or is_loopback(name) or name in self._names):
            return _forbidden("this Host is not known here; add it to MENDFLOW_ALLOWED_HOSTS")
        if self._is_from_elsewhere(request):
            return _forbidden("another site's page sent this request; open mendflow itself")
        if (
            role == "read"
            and method not in SAFE_METHODS
            and path not in (*HARMLESS_POSTS, "/login")
        ):
            return _forbidden("this token may only read; use MENDFLOW_TOKEN to act")
        return None

    def _role(self, request: Request) -> Role | None:
        credentials = self._credentials
        if not credentials.are_needed:
            return "act"
        if is_for_dify(request) and self._app_keys.workflow_of(request):
            return "act"
        if token := bearer_of(request):
            return credentials.role_of_token(token.encode("latin-1"))
        return credentials.role_of_cookie(request.cookies.get(credentials.cookie_name, ""))

    def _is_from_elsewhere(self, request: Request) -> bool:
        headers = request.headers
        if (origin := headers.get("origin")) is not None:
            is_same = origin.partition("://")[2].lower() == headers.get("host", "").lower()
            # A proxy may have put our own address in Host.
            if not is_same and _host_name(origin.partition("://")[2]) not in self._names:
                return True
        # Elsewhere may link to a page, and do nothing more.
        is_link = request.method in SAFE_METHODS and headers.get("sec-fetch-mode") == "navigate"
        return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link


def _oversize(request: Request) -> Response | None:
    """A body that does not state its length is cut off further in."""
    if int(request.headers.get("content-length", 0)) <= BODY_BYTES:
        return None
    detail = f"the body is over the limit of {BODY_BYTES // limits.MIB} MiB; send less at once"
    return JSONResponse({"detail": detail}, 413)


def _host_name(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _forbidden(reason: str) -> Response:
    return JSONResponse({"detail": reason}, 403)
