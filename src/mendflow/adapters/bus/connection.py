"""One connection to NATS: publishing and requesting typed messages of any size."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from typing import TypeVar

from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NotFoundError
from pydantic import BaseModel, ValidationError

from mendflow.adapters.bus import headers as names
from mendflow.adapters.bus import layout
from mendflow.adapters.bus.access import Connection, abort_lost_sockets
from mendflow.adapters.bus.jetstream import JetStream, cause_of
from mendflow.adapters.bus.layout import Channel, Endpoint, M, R
from mendflow.adapters.bus.requests import Requests
from mendflow.model.base import BadInputError, MendflowError, explain
from mendflow.model.messages import Reply
from mendflow.model.settings import Settings

logger = logging.getLogger(__name__)
T = TypeVar("T")

ACK_SECONDS = 3.0
HEADER_ROOM = 4096
# NATS closes the connection on a line of 4,096 bytes, and nats-py then never reconnects.
SUBJECT_BYTES = 3800
WRONG_LAST_SEQUENCE = frozenset({10071, 10164})
# What a broker outage or a change of leader raises.
BUS_ERRORS = (NatsError, TimeoutError, ConnectionError)


class ConflictError(Exception):
    """The subject's last message was not the expected one."""


class UnavailableError(MendflowError):
    """The bus or a service did not answer. Trying again later may work."""


async def patiently(action: Callable[[], Awaitable[T]], doing: str) -> T:
    """Repeat an action that is safe to repeat, for as long as the broker is away."""
    delay = 0.05
    while True:
        try:
            return await action()
        except BUS_ERRORS as error:
            if delay >= 1:
                logger.warning("%s: the bus failed (%s); trying again", doing, cause_of(error))
        await asyncio.sleep(min(delay, 1))
        delay = 0.5 if delay >= 4 else delay * 2


class Bus:
    def __init__(self, client: Client, replicas: int = 1) -> None:
        self.client = client
        self.js = JetStream(client, ACK_SECONDS)
        self.requests = Requests(client, ACK_SECONDS)
        self.replicas = replicas
        abort_lost_sockets(client)

    @classmethod
    async def connect(cls, settings: Settings, name: str, patience: float = 3) -> "Bus":
        client = Connection(settings)
        try:
            await client.open(name, patience)
        except (*BUS_ERRORS, OSError, ValueError):
            problem = MendflowError if client.complaints.is_refused else UnavailableError
            raise problem(client.complaints.why_not_connected()) from None
        return cls(client, settings.replicas)

    async def aclose(self) -> None:
        await self.client.close()

    async def send(self, channel: Channel[M], message: M, **tokens: object) -> None:
        """Publish: durably, once acknowledged, if the channel has a stream; else at most once."""
        subject, body = channel.to(**tokens), encode(message)
        if channel.stream:
            await self.store(subject, body)
        else:
            await self.tell(subject, body)

    async def tell(self, subject: str, body: bytes) -> None:
        body, headers = await self._fit(layout.PASSING_BLOBS, subject, body, {})
        await self.client.publish(subject, body, headers=headers or None)

    async def store(
        self,
        subject: str,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        *,
        after: int | None = None,
        stand_in: Callable[[], bytes] | None = None,
    ) -> int:
        """Append to a stream, and return the message's sequence.

        With `after`, only if the subject's last sequence is that one (0 for none). A body too
        large for a message goes to the object store, and `stand_in` is published in its place.
        """
        body, headers = await self._fit(layout.BLOBS, subject, body, dict(headers or {}), after)
        if stand_in and names.BLOB in headers:
            body = stand_in()
        if after is not None:
            headers[names.EXPECTED_SEQUENCE] = str(after)
        try:
            return int((await self.requests.make(subject, body, headers or None))["seq"])
        except APIError as error:
            if error.err_code in WRONG_LAST_SEQUENCE:
                raise ConflictError(subject) from None
            raise

    async def ask(
        self, endpoint: Endpoint[M, R], message: M, *, timeout: float = 30, **tokens: object
    ) -> R:
        subject = endpoint.to(**tokens)
        body, headers = await self._fit(layout.PASSING_BLOBS, subject, encode(message), {})
        try:
            answer = await self.client.request(subject, body, timeout, headers=headers or None)
        except NoRespondersError:
            raise UnavailableError(
                f"no {endpoint.service} is running; start `mendflow up`, "
                f"or `mendflow serve {endpoint.service}`"
            ) from None
        except BUS_ERRORS:
            raise UnavailableError(
                f"the {endpoint.service} did not answer within {timeout:g} s; "
                "look at `mendflow status`, and try again"
            ) from None
        reply = Reply.model_validate_json(await self.body_of(answer.data, answer.headers))
        if not reply.ok:
            raise (BadInputError if reply.bad_input else MendflowError)(reply.error)
        return endpoint.answer.model_validate(reply.data)

    async def body_of(self, data: bytes | None, headers: Mapping[str, str] | None) -> bytes:
        blob = headers.get(names.BLOB) if headers else None
        if blob is None:
            return data or b""
        bucket, _, name = blob.partition("/")
        return await self.js.read_object(_blob_bucket(bucket), name)

    async def drop_blob(self, headers: Mapping[str, str] | None) -> None:
        if headers and names.BLOB in headers:
            bucket, _, name = headers[names.BLOB].partition("/")
            try:
                await (await self.js.object_store(_blob_bucket(bucket))).delete(name)
            except NotFoundError:
                return

    async def _fit(
        self,
        bucket: str,
        subject: str,
        body: bytes,
        headers: dict[str, str],
        after: int | None = None,
    ) -> tuple[bytes, dict[str, str]]:
        if len(subject.encode()) > SUBJECT_BYTES:
            raise BadInputError(f"{subject[:80]}…: this name is too long for NATS; shorten it")
        if len(body) <= self.client.max_payload - HEADER_ROOM:
            return body, headers
        # A value that comes back must not share a name with its old blob, which is being dropped.
        name = sha256(f"{subject} {after} ".encode() + body).hexdigest()
        await (await self.js.object_store(bucket)).put(name, body)
        return b"{}", headers | {names.BLOB: f"{bucket}/{name}"}


def _blob_bucket(name: str) -> str:
    """A client's header must not lead a service to any other object store."""
    return name if name == layout.PASSING_BLOBS else layout.BLOBS


def encode(message: BaseModel) -> bytes:
    return message.__pydantic_serializer__.to_json(message)


def validated(model: type[M], **fields: object) -> M:
    """A request made from what a user gave, which is bad input if it cannot be sent."""
    try:
        message = model.model_validate(fields)
        encode(message)
    except ValidationError as error:
        raise BadInputError(explain(error)) from None
    except ValueError as error:
        raise BadInputError(f"the request cannot be written as JSON ({error})") from None
    return message
