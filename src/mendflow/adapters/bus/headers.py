"""CloudEvents and W3C trace headers, written on what we publish and honoured on what we get."""

import re
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote

BLOB = "Mendflow-Blob"
TASK = "Mendflow-Task"
MESSAGE_ID = "Nats-Msg-Id"
EXPECTED_SEQUENCE = "Nats-Expected-Last-Subject-Sequence"

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-")


class TraceParent(NamedTuple):
    trace_id: str
    span_id: str

    def __str__(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-01"


def cloud_event(
    kind: str, subject: str, event_id: str | None = None, trace: TraceParent | None = None
) -> dict[str, str]:
    """`subject` and `event_id` are made of names and ids, which need no escaping."""
    headers = {
        "ce-specversion": "1.0",
        "ce-id": event_id or uuid.uuid4().hex,
        "ce-source": "mendflow",
        "ce-type": f"mendflow.{kind}",
        "ce-subject": subject,
        "ce-time": datetime.now(UTC).isoformat(),
        "ce-datacontenttype": "application/json",
    }
    if event_id:
        headers[MESSAGE_ID] = event_id
    if trace:
        headers["traceparent"] = headers["ce-traceparent"] = str(trace)
    return headers


def header(headers: Mapping[str, str] | None, name: str) -> str | None:
    return next((v for k, v in (headers or {}).items() if k.lower() == name.lower()), None)


def trace_parent(text: object) -> TraceParent | None:
    found = _TRACEPARENT.match(unquote(text.strip('" '))) if isinstance(text, str) else None
    return TraceParent(found[1], found[2]) if found else None
