"""A run's log as a file: a line that names the format, then an event on each line."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mendflow.formats.text_file import read_text
from mendflow.model import limits
from mendflow.model.base import BadInputError
from mendflow.model.events import Event, RunAdmitted

FORMAT = 1
MARK = "mendflow_log"
MAX_BYTES = 1024 * limits.MIB


@cache
def _event() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def write_log(path: Path, events: Iterable[Event]) -> None:
    lines = [json.dumps({MARK: FORMAT}), *(event.model_dump_json() for event in events)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}; choose another place") from None


def read_log(path: str | Path) -> list[Event]:
    return parse_log(read_text(path, MAX_BYTES), str(path))


def parse_log(text: str, origin: str) -> list[Event]:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    _require_format(lines[0][1] if lines else "", origin)
    events = []
    for number, line in lines[1:]:
        try:
            events.append(_event().validate_json(line))
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise BadInputError(
                f"{origin}:{number}: not an event ({cause}); record the run again"
            ) from None
    if not events or not isinstance(events[0], RunAdmitted):
        raise BadInputError(f"{origin}: the log's first event is missing; record the run again")
    return events


def _require_format(line: str, origin: str) -> None:
    try:
        version = json.loads(line)[MARK]
    except (ValueError, TypeError, KeyError):
        raise BadInputError(
            f"{origin}: not a run's log; write one with `mendflow run --record` "
            "or `mendflow record`"
        ) from None
    if version != FORMAT:
        raise BadInputError(f"{origin}: the log has format {version}; upgrade mendflow to read it")
