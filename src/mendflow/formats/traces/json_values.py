"""The JSON values in a file: one, several in a row, or those of a server-sent event stream."""

import json
import re

from pydantic_core import from_json

from mendflow.formats.foreign_json import Part
from mendflow.model.base import BadInputError

# pydantic's parser stops at this depth.
MAX_DEPTH = 200

_SPACE = re.compile(r"\s*")
_FIRST_EVENT = re.compile(r"^data:", re.MULTILINE)
# Between events' data: their other fields, comments, and the mark that some streams end with.
_BETWEEN_EVENTS = re.compile(r"(?:\s+|(?:event|id|retry|):.*|data: *\[DONE\])*+(?:data:\s*)?")
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|\\)", re.IGNORECASE)


def split_documents(text: str) -> list[Part]:
    # JavaScript shortens text in the middle of a character, and writes the half that is left.
    text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.lstrip().startswith("```"):
        raise BadInputError("the text is inside a Markdown code fence; remove the ``` lines")
    stream = None if text.lstrip().startswith(("{", "[")) else _FIRST_EVENT.search(text)
    gap, end = (_BETWEEN_EVENTS, stream.start()) if stream else (_SPACE, 0)
    parts, decoder, line, counted = [], json.JSONDecoder(), 1, 0
    while (skipped := gap.match(text, end)) and (start := skipped.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            end = decoder.raw_decode(text, start)[1]
            parts.append(Part((f"line {line}",), from_json(text[start:end])))
        except json.JSONDecodeError as fault:
            if stream and parts and "\n" not in text[start:].rstrip():
                break  # The connection ended inside the last event.
            raise BadInputError(
                f"line {fault.lineno}, column {fault.colno}: not JSON ({fault.msg}); "
                "give the trace whole, as its platform wrote it"
            ) from None
        except (RecursionError, ValueError):
            raise BadInputError(
                f"line {line}: nested deeper than the limit of {MAX_DEPTH}, or holds a number "
                "of thousands of digits; remove that value"
            ) from None
    return [Part((), parts[0].value)] if len(parts) == 1 else parts
