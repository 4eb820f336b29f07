"""How a browser trades a token for a cookie."""

import base64
import hashlib
import html
import re
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from mendflow_services.monitor.api.credentials import SESSION_SECONDS, Credentials

FORM_BYTES = 16_384

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { display: grid; place-items: center; min-height: 90vh; margin: 0 }
form { display: grid; gap: .75rem; width: min(22rem, 90vw) }
h1, p { margin: 0 }
input, button { font: inherit; padding: .5rem .75rem; border-radius: .4rem }
input { border: 1px solid gray }
button { border: 0; background: #0f766e; color: white; cursor: pointer }
[role=alert] { color: light-dark(#b91c1c, #fca5a5) }
"""
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · mendflow</title><style>{style}</style>
<form method="post" action="/login">
<h1>mendflow</h1>{alert}
<label for="token">Token (the value of <code>MENDFLOW_TOKEN</code>)</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<input type="hidden" name="next" value="{next}">
<button type="submit">Sign in</button>
</form></html>
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_CHALLENGE = {"www-authenticate": "Bearer"}
# Browsers take `//` and `/\` for the start of another site's address, and skip white space.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter(include_in_schema=False)


def unauthorized(request: Request) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        detail = "a token is needed; send the header `Authorization: Bearer <MENDFLOW_TOKEN>`"
        return JSONResponse({"detail": detail}, 401, _CHALLENGE)
    query = request.scope["query_string"].decode("latin-1")
    wanted = quote(request.scope["path"]) + (f"?{query}" if query else "")
    return _form(wanted if request.method == "GET" else "/")


@router.get("/login")
async def already_signed_in() -> Response:
    return RedirectResponse("/", 303)


@router.post("/login")
async def sign_in(request: Request) -> Response:
    credentials: Credentials = request.app.state.credentials
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > FORM_BYTES:
            return JSONResponse({"detail": "the form is too large; send only the token"}, 413)
    form = dict(parse_qsl(body.decode(errors="replace")))
    wanted = form["next"] if _OWN_PATH.fullmatch(form.get("next", "")) else "/"
    role = credentials.role_of_token(form.get("token", "").strip().encode())
    if role is None:
        return _form(wanted, '<p role="alert">That token is not right.</p>')
    response = RedirectResponse(wanted, 303)
    response.set_cookie(
        credentials.cookie_name,
        credentials.new_cookie(role),
        max_age=SESSION_SECONDS,
        httponly=True,
        # Not strict, so that a link from a chat opens its page.
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/logout")
async def sign_out(request: Request) -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(request.app.state.credentials.cookie_name)
    return response


def _form(wanted: str, alert: str = "") -> Response:
    page = _PAGE.format(style=_STYLE, alert=alert, next=html.escape(wanted))
    return HTMLResponse(page, 401, _CHALLENGE | {"content-security-policy": _POLICY})
