"""Reads an OTLP export of traces, in either of its encodings."""

from pydantic_core import from_json

from mendflow.formats.foreign_json import Part
from mendflow.formats.spans.otlp_json import spans_of_export
from mendflow.model.base import BadInputError
from mendflow.model.spans import Span


def read_otlp(body: bytes, content_type: str) -> list[Span]:
    """`body` is already decompressed."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type in ("application/x-protobuf", "application/protobuf"):
        from mendflow.formats.spans.otlp_protobuf import spans_of_message

        return spans_of_message(body)
    if media_type != "application/json":
        raise BadInputError(
            f"the Content-Type is {media_type[:80]!r}; "
            "send application/x-protobuf or application/json"
        )
    try:
        export = from_json(body)
    except ValueError as error:
        raise BadInputError(f"the body is not JSON ({error}); send an OTLP export") from None
    return spans_of_export(Part((), export))
