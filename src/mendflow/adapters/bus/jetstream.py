"""nats-py's JetStream context, with what it lacks or cannot be relied on for."""

import json

from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError, ObjectNotFoundError, ServiceUnavailableError

NO_SUCH_MESSAGE = 10037


class JetStream(JetStreamContext):
    def __init__(self, client: Client, timeout: float) -> None:
        super().__init__(client, timeout=timeout)
        self._client = client
        self._seconds = timeout

    async def stream_names(self) -> list[str]:
        """A cluster's `streams_info` waits for a stream with no leader, and then leaves it out."""
        names: list[str] = []
        while True:
            request = json.dumps({"offset": len(names)}).encode()
            subject = f"{api.DEFAULT_PREFIX}.STREAM.NAMES"
            page = json.loads((await self._client.request(subject, request, self._seconds)).data)
            if "error" in page:
                raise APIError.from_error(page["error"])
            names += page["streams"] or ()
            if not page["streams"] or len(names) >= page["total"]:
                return names

    async def read_object(self, bucket: str, name: str) -> bytes:
        """nats-py's `get` takes quadratic time, and never ends if the object is replaced."""
        store = await self.object_store(bucket)
        info = await store.get_info(name)
        while (data := await self._chunks(info)) is None:
            gone, info = info, await store.get_info(name)
            if info.nuid == gone.nuid:
                raise ObjectNotFoundError
        return data

    async def _chunks(self, info: api.ObjectInfo) -> bytes | None:
        stream, subject = f"OBJ_{info.bucket}", f"$O.{info.bucket}.C.{info.nuid}"
        chunks, after = [], 0
        for _ in range(info.chunks or 0):
            try:
                chunk = await self.get_msg(stream, seq=after + 1, subject=subject, next=True)
            except NotFoundError as error:
                if error.err_code != NO_SUCH_MESSAGE:
                    raise
                return None
            chunks.append(chunk.data or b"")
            after = chunk.seq or 0
        return b"".join(chunks)


def cause_of(error: Exception) -> str:
    """A bus error in words. The `repr` of JetStream's errors holds only their class."""
    if isinstance(error, APIError) and error.description:
        return f"NATS says: {error.description}"
    if isinstance(error, ServiceUnavailableError | NoRespondersError):
        return "nothing answers; is JetStream turned on?"
    return str(error) or type(error).__name__
