"""Receives other programs' spans by OTLP/HTTP. A 200 means that they are stored in NATS."""

import asyncio
import gzip
import io
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, HTTPException, Request, Response

from mendflow.adapters.bus import insight
from mendflow.adapters.bus.connection import encode
from mendflow.formats.spans import read_otlp
from mendflow.model import limits, spans
from mendflow.model.base import BadInputError
from mendflow.model.identity import span_id
from mendflow.model.insight import SpanBatch
from mendflow.model.spans import Span
from mendflow_services.monitor.api.errors import documented
from mendflow_services.monitor.deps import Deps, Given

INFLATED_BYTES = 32 * limits.MIB
MESSAGE_BYTES = 900 * limits.KIB
JSON, PROTOBUF = "application/json", "application/x-protobuf"
BODIES = {
    JSON: {"schema": {"type": "object", "description": "An ExportTraceServiceRequest."}},
    PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
}

_RUN = re.compile(r"[\w-]{1,128}\.[\w-]{1,128}\.\d{1,9}", re.ASCII)

router = APIRouter(tags=["traces"])
# More threads would only take the interpreter from the event loop, and hold more in memory.
_parser = ThreadPoolExecutor(1, "otlp")


@router.post(
    "/v1/traces",
    response_class=Response,
    responses={200: {"content": BODIES}} | documented(_415="Another type or encoding."),
    openapi_extra={"requestBody": {"required": True, "content": BODIES}},
)
async def traces(request: Request, deps: Given) -> Response:
    """Take spans in OTLP's protobuf or JSON encoding, gzipped or not."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if media_type not in (JSON, PROTOBUF, "application/protobuf"):
        raise HTTPException(415, f"the Content-Type is not known; send {PROTOBUF} or {JSON}")
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "the Content-Encoding is not known; send gzip, or none")
    body, loop = await request.body(), asyncio.get_running_loop()
    found = await loop.run_in_executor(_parser, _read, body, media_type, encoding)
    foreign = await _without_own(deps, found)
    for message in await loop.run_in_executor(_parser, _messages, foreign):
        await deps.bus.store(insight.SPANS.subject, message)
    deps.metrics.foreign_spans.inc(len(foreign))
    return Response(b"{}" if media_type == JSON else b"", media_type=media_type)


def _read(body: bytes, media_type: str, encoding: str) -> list[Span]:
    if encoding == "gzip":
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(INFLATED_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise HTTPException(400, "the body is not gzip; check Content-Encoding") from None
        if len(body) > INFLATED_BYTES:
            most = INFLATED_BYTES // limits.MIB
            raise HTTPException(413, f"the body inflates past {most} MiB; send smaller batches")
    try:
        return read_otlp(body, media_type)
    except BadInputError as error:
        # OTLP asks for 400 here.
        raise HTTPException(400, str(error)) from None


async def _without_own(deps: Deps, found: list[Span]) -> list[Span]:
    """A collector may send our own spans back, and those are already derived from the logs."""
    copies = [_copied_run(span) for span in found]
    ours = {run for run in set(copies) if run and await deps.runs.exists(run)}
    return [span for span, run in zip(found, copies, strict=True) if run not in ours]


def _copied_run(span: Span) -> str | None:
    run = span.attributes.get(spans.RUN)
    if not isinstance(run, str) or not _RUN.fullmatch(run):
        return None
    path, attempt = span.attributes.get(spans.PATH, ""), span.attributes.get(spans.ATTEMPT)
    return (
        run if span.span_id == span_id(run, f"{path}#{attempt}" if attempt else f"{path}") else None
    )


def _messages(batch: list[Span]) -> list[bytes]:
    """As few as fit NATS's default limit, since a larger one takes a detour by the object store."""
    body = encode(SpanBatch.model_construct(spans=batch)) if batch else b""
    if len(body) <= MESSAGE_BYTES or len(batch) == 1:
        return [body] if body else []
    size = max(len(batch) * MESSAGE_BYTES * 3 // (4 * len(body)), 1)
    parts = (batch[start : start + size] for start in range(0, len(batch), size))
    return [message for part in parts for message in _messages(part)]
