"""Getting onto NATS: where it is, TLS, the login, and what it says when it refuses."""

import asyncio
import logging
import re
import ssl
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg

from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.settings import Settings

logger = logging.getLogger(__name__)

_VIOLATION = re.compile(r'permissions violation for (publish|subscription) to "(.*?)"')


class NotPermittedError(MendflowError):
    """The NATS user lacks a permission, so trying again is of no use."""


def servers_of(settings: Settings) -> list[str]:
    url = settings.nats_url or f"nats://127.0.0.1:{settings.nats_port}"
    return [server.strip() for server in url.split(",")]


def without_credentials(url: str) -> str:
    return re.sub(r"(^|,)(\s*\w+://)?(?:(?!,\s*\w+://).)*@", r"\1\2", url)


def inbox_of(user: str) -> str:
    """Each user's answers come under a prefix of its own, so that no other may listen to them."""
    return "_INBOX." + re.sub(r"[^\w-]", "_", user, flags=re.ASCII)


def connection_options(settings: Settings, name: str) -> dict[str, Any]:
    """Those that nats-py and FastStream take alike."""
    return {
        "name": name,
        "inbox_prefix": inbox_of(settings.nats_user) if settings.nats_user else "_INBOX",
        "max_reconnect_attempts": -1,
        "reconnect_time_wait": 0.2,
        # A server that is paused keeps its sockets open; only unanswered pings give it away.
        "ping_interval": 3,
        "max_outstanding_pings": 2,
    }


def login_of(settings: Settings) -> tuple[str, str] | None:
    user, password = settings.nats_user, settings.nats_password
    if user is None and password is None:
        return None
    if user is None or password is None:
        raise BadInputError("MENDFLOW_NATS_USER and MENDFLOW_NATS_PASSWORD go together; set both")
    if "@" in (settings.nats_url or ""):
        raise BadInputError("MENDFLOW_NATS_URL holds a login too; leave it out there")
    return user, password.get_secret_value()


def tls_of(settings: Settings) -> ssl.SSLContext | None:
    """With a context, a server that offers no TLS is refused before it sees the password."""
    if not (settings.nats_ca or settings.nats_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca)
    except OSError as error:
        raise _unusable("nats_ca", settings.nats_ca, error) from None
    try:
        if settings.nats_cert:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(settings.nats_cert, settings.nats_key, password="")
    except OSError as error:
        raise _unusable("nats_cert or nats_key", settings.nats_cert, error) from None
    return context


def _unusable(setting: str, path: object, error: OSError) -> BadInputError:
    cause = "it cannot be used" if isinstance(error, ssl.SSLError) else error.strerror
    return BadInputError(f"{setting}: {path}: {cause}; name a PEM file that is not encrypted")


class Complaints:
    """Hears a connection's errors, which nats-py passes to a callback and never raises."""

    def __init__(self, settings: Settings) -> None:
        self._where = without_credentials(",".join(servers_of(settings)))
        self._user = f"the NATS user {settings.nats_user or 'in use'}"
        self._refusal: str | None = None
        self.requests: dict[asyncio.Timeout, str] = {}
        """The subjects of those in flight, by the deadline that ends each."""

    async def hear(self, error: Exception) -> None:
        if violation := _VIOLATION.search(str(error)):
            action, subject = violation.groups()
            # nats-py hands the server's words on in lower case.
            waiting = [one for one, sent in self.requests.items() if sent.lower() == subject]
            for deadline in waiting:
                del self.requests[deadline]
                deadline.reschedule(0)
            if not waiting:
                logger.error("%s has no permission for a %s to %s", self._user, action, subject)
        else:
            self._refusal = _refusal(error) or self._refusal
            logger.debug("NATS: %s", type(error).__name__)

    @property
    def is_refused(self) -> bool:
        return self._refusal is not None

    def why_not_connected(self) -> str:
        if self._refusal:
            return f"NATS at {self._where} {self._refusal}"
        return (
            f"NATS does not answer at {self._where}; start it with `mendflow up`, "
            "or name the server in MENDFLOW_NATS_URL"
        )

    def not_permitted(self, subject: str) -> NotPermittedError:
        return NotPermittedError(
            f"{self._user} may not do this (it takes a request to {subject}); "
            "set MENDFLOW_NATS_USER and MENDFLOW_NATS_PASSWORD to a user that may"
        )


def _refusal(error: Exception) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"has a certificate that is not trusted ({cause}); check MENDFLOW_NATS_CA"
    if isinstance(error, ssl.SSLError):
        return f"ended the TLS handshake ({error.reason}); check MENDFLOW_NATS_CERT"
    if "authorization violation" in str(error).lower():
        return "refuses the login; check MENDFLOW_NATS_USER and MENDFLOW_NATS_PASSWORD"
    if "secure connection" in str(error):
        return "offers no TLS; turn it on there, or leave out tls:// and MENDFLOW_NATS_CA"
    return None


def abort_lost_sockets(client: Client) -> None:
    """Before it tries another server, nats-py waits for the silent one to agree to close.

    With TLS that takes 30 s, and with data left to send it may never end. No option changes it.
    """
    if client.is_closed:
        return
    if client.is_reconnecting:
        transport: Any = client._transport
        # A WebSocket, or a socket that is still being opened, has no such writers.
        with suppress(AttributeError):
            if transport._io_writer.is_closing():
                transport._bare_io_writer.transport.abort()
    asyncio.get_running_loop().call_later(0.5, abort_lost_sockets, client)


class Connection(Client):
    """A request that the server refuses fails at once, where nats-py's would time out."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.complaints = Complaints(settings)
        self._settings = settings

    async def open(self, name: str, patience: float) -> None:
        user, password = login_of(self._settings) or (None, None)
        connecting = self.connect(
            servers_of(self._settings),
            user=user,
            password=password,
            tls=tls_of(self._settings),
            error_cb=self.complaints.hear,
            **connection_options(self._settings, name),
        )
        task = asyncio.create_task(connecting)
        try:
            if not (await asyncio.wait([task], timeout=patience))[0]:
                raise TimeoutError
            task.result()
        finally:
            # It tries for ever, and Python 3.11's wait_for inside it can swallow a cancellation.
            while task.cancel():
                await asyncio.wait([task], timeout=0.1)

    async def request(self, subject: str, *arguments: Any, **options: Any) -> Msg:
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self.complaints.requests[deadline] = subject
                return await super().request(subject, *arguments, **options)
        except TimeoutError:
            if deadline.expired():
                raise self.complaints.not_permitted(subject) from None
            raise
        finally:
            self.complaints.requests.pop(deadline, None)
