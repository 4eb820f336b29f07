"""Takes secrets out of an event on its way to a log, and puts them back for its executor."""

from typing import TypeVar

from pydantic import BaseModel

from mendflow.engine.secrets import Secrets
from mendflow.model.base import Json
from mendflow.model.events import BaseEvent

E = TypeVar("E", bound=BaseEvent)
M = TypeVar("M", bound=BaseModel)


def seal(event: E, secrets: Secrets) -> E:
    if not secrets or not event.content:
        return event
    masked, redactions = secrets.redact(_content(event))
    if not redactions:
        return event
    return _with_content(event, masked).model_copy(update={"redactions": redactions})


def unseal(event: E, secrets: Secrets) -> E:
    if not event.redactions:
        return event
    restored = secrets.restore(_content(event), event.redactions)
    return _with_content(event, restored).model_copy(update={"redactions": []})


def _content(event: BaseEvent) -> list[Json]:
    return [_read(event, place) for place in event.content]


def _read(part: Json, place: str) -> Json:
    for name in place.split("."):
        part = getattr(part, name, None)
    return part


def _with_content(event: E, values: list[Json]) -> E:
    for place, value in zip(event.content, values, strict=True):
        if value is not None:
            event = _replace(event, place, value)
    return event


def _replace(model: M, place: str, value: Json) -> M:
    name, _, rest = place.partition(".")
    part = _replace(getattr(model, name), rest, value) if rest else value
    return model.model_copy(update={name: part})
