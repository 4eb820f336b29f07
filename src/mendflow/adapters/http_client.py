"""Sends the requests of `http` steps with aiohttp, and says what became of those that fail."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import quote, urljoin, urlsplit

from mendflow.engine.ports import HttpRequest, HttpResponse
from mendflow.model import limits
from mendflow.model.failures import StepError

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

MAX_REDIRECTS = 10
MAX_HEADER_BYTES = 64 * limits.KIB
# Below the idle limit of common servers, so that a read seldom meets a closing connection.
KEEP_ALIVE_SECONDS = 1.0

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, whatever its name.
_HEADERS_FOR_ANY_HOST = frozenset({"accept", "accept-language", "range", "user-agent"})


class AiohttpClient:
    def __init__(self) -> None:
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._proxies: dict[str, str] = {}

    async def prepare(self) -> None:
        """Load aiohttp, which takes long enough to stall the loop."""
        if not self._sessions:
            await asyncio.to_thread(import_module, "aiohttp")

    async def send(self, request: HttpRequest) -> HttpResponse:
        deadline = time.monotonic() + request.timeout
        await self.prepare()
        request = replace(request, timeout=max(deadline - time.monotonic(), 0.001))
        response = await self._exchange(request)
        if not _is_redirect(response):
            return response
        if request.effect == "read":
            return await self._follow(request, response)
        if response.status not in (302, 303):
            raise _not_followed(response, "a call with an effect is not sent a second time")
        # The effect has happened and the redirect only points to a receipt. Failing to
        # fetch that must not look like a failure of the effect, which might be retried.
        with suppress(StepError, TimeoutError):
            async with asyncio.timeout((deadline - time.monotonic()) / 2):
                receipt = await self._follow(replace(_as_get(request), effect="read"), response)
            if receipt.status < 400:
                return receipt
        return response

    async def aclose(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _follow(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        for _ in range(MAX_REDIRECTS):
            request = _redirected(request, response)
            response = await self._exchange(request)
            if not _is_redirect(response):
                return response
        raise _not_followed(response, f"there were already {MAX_REDIRECTS} redirects")

    async def _exchange(self, request: HttpRequest) -> HttpResponse:
        import aiohttp

        # An effect gets a connection of its own: when a kept one turns out to be closed,
        # nobody can tell whether the request arrived.
        session = self._session(reuse=request.effect == "read")
        # The connect gives up first, while it is still certain that nothing was sent.
        connect = request.timeout - min(request.timeout / 5, 1.0)
        host = urlsplit(request.url).netloc.rpartition("@")[2]
        try:
            url = _exact_url(request.url)
            async with (
                asyncio.timeout(request.timeout),
                session.request(
                    request.method,
                    url,
                    headers=request.headers,
                    data=request.body,
                    proxy=self._proxy(url),
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=connect, ceil_threshold=float("inf")),
                ) as response,
            ):
                return HttpResponse(response.status, _headers(response), await _text(response))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _failure(error, host, request.timeout) from None

    def _session(self, *, reuse: bool) -> "aiohttp.ClientSession":
        if reuse not in self._sessions:
            from urllib.request import getproxies_environment

            import aiohttp

            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS)
                if reuse
                else aiohttp.TCPConnector(limit=0, force_close=True),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=["Content-Type"],
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
            )
            # aiohttp sends GET, PUT and DELETE again after a disconnect; this is its only switch.
            session._retry_connection = False
            self._sessions[reuse] = session
            # Its `trust_env` would also hand the operator's ~/.netrc to every workflow.
            self._proxies = getproxies_environment()
        return self._sessions[reuse]

    def _proxy(self, url: "URL") -> str | None:
        from urllib.request import proxy_bypass

        proxy = self._proxies.get(url.scheme)
        if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _exact_url(text: str) -> "URL":
    """Only the host is normalised. Decoding `%2F` or resolving `..` would let data escape."""
    from yarl import URL

    parts = urlsplit(text)
    authority = URL(f"{parts.scheme}://{parts.netloc}").raw_authority
    return URL(parts._replace(netloc=authority).geturl(), encoded=True)


def _headers(response: "aiohttp.ClientResponse") -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name, value = raw_name.decode(errors="replace").lower(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def _text(response: "aiohttp.ClientResponse") -> str:
    body = bytearray()
    async for piece in response.content.iter_chunked(256 * limits.KIB):
        body += piece
        if len(body) > limits.VALUE_BYTES:
            if response.status >= 400:
                break
            size = max(response.content_length or 0, len(body))
            raise StepError(
                "value_limit",
                f"the answer is at least {size:,} bytes, over the limit of "
                f"{limits.VALUE_BYTES:,}; ask for a page or a part of it",
                outcome="failed",
                details={"status": response.status},
            )
    try:
        text = body.decode(response.charset or "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        text = body.decode(errors="replace")
    return text.removeprefix("\ufeff")


def _failure(error: Exception, host: str, seconds: float) -> StepError:
    import aiohttp

    match error:
        case aiohttp.ConnectionTimeoutError():
            message = f"no connection to {host} within {seconds:.3g} s; check the address"
            return StepError("timeout", message, retryable=True)
        case aiohttp.ClientConnectorCertificateError():
            return StepError(
                "connection",
                f"the certificate of {host} is not trusted ({error.certificate_error}); "
                "set SSL_CERT_FILE if it comes from a private authority",
            )
        case aiohttp.ClientConnectorError():
            message = f"cannot connect to {host} ({error.os_error}); check that it is up"
            return StepError("connection", message, retryable=True)
        case aiohttp.ClientHttpProxyError():
            message = f"the proxy answered {error.status} for {host}; check the proxy variables"
            return StepError("connection", message, retryable=error.status >= 500)
        case ValueError():
            return StepError("bad_request", f"the request to {host} cannot be sent: {error}")
        case TimeoutError():
            message = f"{host} did not answer within {seconds:.3g} s; raise the step's `timeout`"
            return StepError("timeout", message, retryable=True, outcome="unknown")
        case _:
            message = f"the connection to {host} ended without a whole answer"
            cause = type(error).__name__
            return StepError(
                "connection", f"{message} ({cause})", retryable=True, outcome="unknown"
            )


def _is_redirect(response: HttpResponse) -> bool:
    return response.status in _REDIRECTS and "location" in response.headers


def _redirected(request: HttpRequest, response: HttpResponse) -> HttpRequest:
    try:
        url = urljoin(request.url, quote(response.headers["location"], safe="%/?#:@!$&'()*+,;=[]"))
        old, new = urlsplit(request.url), urlsplit(url)
        same_server = (new.hostname, new.port) == (old.hostname, old.port)
    except ValueError:
        raise _not_followed(response, "that is not a URL") from None
    if new.scheme not in ("http", "https"):
        raise _not_followed(response, "only http and https are followed")
    if response.status == 303 or (response.status < 303 and request.method == "POST"):
        request = _as_get(request)
    if same_server and new.scheme in (old.scheme, "https"):
        return replace(request, url=url)
    if request.body is not None:
        raise _not_followed(response, "a body is not passed on to another host")
    kept = {k: v for k, v in request.headers.items() if k.lower() in _HEADERS_FOR_ANY_HOST}
    return replace(request, url=url, headers=kept)


def _as_get(request: HttpRequest) -> HttpRequest:
    return replace(
        request,
        method="HEAD" if request.method == "HEAD" else "GET",
        headers=_without(request.headers, "content-type", "idempotency-key"),
        body=None,
    )


def _without(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in names}


def _not_followed(response: HttpResponse, reason: str) -> StepError:
    location = response.headers["location"]
    return StepError(
        "http",
        f"the server answered {response.status}, pointing to {location}, but {reason}; "
        "put the final address in `url`",
        details={"status": response.status, "location": location},
    )
