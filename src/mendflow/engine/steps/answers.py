"""Finds the answer in a model's text: past its reasoning, its prose and its code fences."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from pydantic_core import from_json

from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.schemas import violations
from mendflow.model.values import same_json

# Providers only take an object as the format of a reply, so any other schema goes in this key.
WRAPPER = "value"
MAX_CANDIDATES = 100

_THINK_TAG = re.compile(r"<(/?)(?:think|thinking)>")
_OPENER = re.compile(r'\{|\[(?=\s*+(?:[-\d"\[\]{]|true|false|null))')
# A string that lacks its closing quote ends with its line, so no text is scanned twice.
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')
_FENCE = re.compile(r"^[ \t]*+```++[^`\n]*+$", re.MULTILINE)


class Parts(NamedTuple):
    answer: str | None
    """None if the reasoning never ended."""
    reasoning: str | None


def split_reasoning(text: str, *, expect_json: bool) -> Parts:
    if not _THINK_TAG.search(text) or _decode(text):
        return Parts(text, None)
    thoughts: list[str] = []
    start, opened = 0, False
    for tag in _tags_outside_json(text):
        if tag[1] and (opened or not thoughts):
            thoughts.append(text[start : tag.start()].strip())
            start, opened = tag.end(), False
        elif not tag[1] and not opened:
            # In the middle of a plain answer, the tag is what the answer talks about.
            if not expect_json and text[start : tag.start()].strip():
                break
            start, opened = tag.end(), True
    if opened:
        return Parts(None, "\n".join([*thoughts, text[start:].strip()]))
    answer = text[start:].lstrip() if thoughts else text
    return Parts(answer, "\n".join(thoughts).strip() or None)


def _tags_outside_json(text: str) -> Iterator[re.Match[str]]:
    spans = (span for span in _bracketed(text) if _decode(text[span]))
    span = next(spans, None)
    for tag in _THINK_TAG.finditer(text):
        while span and span.stop <= tag.start():
            span = next(spans, None)
        if not span or tag.start() < span.start:
            yield tag


def as_object_schema(schema: Mapping[str, Json]) -> Mapping[str, Json]:
    """The schema to ask a provider for."""
    if _describes_object(schema):
        return schema
    inner = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    return {
        "type": "object",
        "properties": {WRAPPER: _moved(inner)},
        "required": [WRAPPER],
        "additionalProperties": False,
    }


def _describes_object(schema: Mapping[str, Json]) -> bool:
    return bool(schema.get("type", "object" if "properties" in schema else None) == "object")


def _moved(node: Json) -> Json:
    if isinstance(node, list):
        return [_moved(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _moved(value) for key, value in node.items()}
    if isinstance(ref := node.get("$ref"), str) and (ref == "#" or ref.startswith("#/")):
        moved["$ref"] = f"#/properties/{WRAPPER}{ref[1:]}"
    return moved


def parse_answer(text: str, schema: Mapping[str, Json]) -> Json:
    """The one value in `text` that fits `schema`. Broken JSON is never mended."""
    problems: list[str] = []
    for candidates in _candidates(text, schema):
        fitting: list[Json] = []
        for candidate in candidates:
            value, misses = _fit(candidate, schema)
            if not misses:
                fitting.append(value)
            elif not problems or isinstance(candidate, dict):
                problems = misses
        if any(not same_json(fitting[0], other) for other in fitting[1:]):
            raise _miss("holds several different values that fit the schema")
        if fitting:
            return fitting[0]
    if problems:
        raise _miss(f"does not fit the schema: {'; '.join(problems[:5])}")
    raise _miss("holds no complete JSON value")


def _candidates(text: str, schema: Mapping[str, Json]) -> Iterator[list[Json]]:
    """Groups of values, those that are most plainly the answer first."""
    if whole := _decode(text):
        yield whole
        if isinstance(whole[0], str | dict | list):
            return
    fences = list(_FENCE.finditer(text))
    blocks = (text[a.end() : b.start()] for a, b in zip(fences[::2], fences[1::2], strict=False))
    yield list(islice((value for block in blocks for value in _decode(block)), MAX_CANDIDATES))
    embedded = (value for span in _bracketed(text) for value in _decode(text[span]))
    yield list(islice(embedded, MAX_CANDIDATES))
    # Asked for a string, a model often leaves out the quotes.
    if not _describes_object(schema) and not text.lstrip().startswith(("{", "[", '"', "```")):
        yield [text.strip()]


def _fit(value: Json, schema: Mapping[str, Json]) -> tuple[Json, list[str]]:
    if isinstance(value, dict) and value.keys() == {WRAPPER} and not _describes_object(schema):
        misses = violations(schema, value[WRAPPER])
        if not misses or violations(schema, value):
            return value[WRAPPER], misses
    return value, violations(schema, value)


def _bracketed(text: str) -> Iterator[slice]:
    """The outermost bracketed stretches. What is inside an unclosed one is only a fragment."""
    position = 0
    while opener := _OPENER.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opener.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                position = token.end()
                yield slice(opener.start(), position)
                break
        else:
            return


def _decode(text: str) -> list[Json]:
    """The value of `text` in a list, which is empty if it is not JSON."""
    try:
        return [from_json(text, allow_inf_nan=False)]
    except ValueError:
        return []


def _miss(cause: str) -> StepError:
    return StepError(
        "schema",
        f"the model's answer {cause}; make the prompt clearer or use another model",
        retryable=True,
    )
