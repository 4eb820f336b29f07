"""Making a result JSON, without visiting the parts of it that were given."""

import json
import math
from typing import Any

from mendflow.model.base import Json
from mendflow.model.expressions import limits
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.explain import type_name
from mendflow.model.expressions.work import WORD, Scope, check_text, measure, too_deep


class Output:
    """What one expression, or all of a template, gives. Its size is bounded as a whole."""

    __slots__ = ("_seen", "_size")

    def __init__(self) -> None:
        self._size = 0
        # By id: a container (held, so that the id stays its own), its JSON and its size if known.
        self._seen: dict[int, tuple[object, Json, int | None]] = {}

    def grow(self, characters: int) -> None:
        self._size += characters
        check_text(self._size)

    def add(self, scope: Scope, value: Any, depth: int = 0) -> Json:
        kind = type(value)
        if kind is str:
            self.grow(len(value))
        elif kind is float:
            self._size += 16
            if not math.isfinite(value):
                cause = "the result holds NaN or an infinity, which JSON lacks; give None instead"
                raise Fault("value", cause)
        elif kind is int:
            if not -WORD < value < WORD:
                self.grow(measure(scope, value).size)
        elif value is not None and kind is not bool:
            return self._add_container(scope, value, depth)
        return value

    def _add_container(self, scope: Scope, value: Any, depth: int) -> Json:
        is_given = type(value) in (list, dict) and id(value) not in scope.built
        if seen := self._seen.get(id(value)):
            _, made, size = seen
            if size is None:
                size = measure(scope, value).size
            self.grow(size)
        elif is_given:
            # Once, it is no larger than when it came. Only repeating it can make much of little.
            made, size = value, None
        else:
            before = self._size
            made = self._add_built(scope, value, depth + 1)
            size = self._size - before
        self._seen[id(value)] = value, made, size
        return made

    def _add_built(self, scope: Scope, value: Any, depth: int) -> Json:
        if depth > limits.VALUE_DEPTH:
            raise too_deep()
        if not hasattr(value, "__len__"):
            raise Fault("type", "the result is not a JSON value", types=[type_name(value)])
        scope.spend(8 + 2 * len(value))
        self.grow(6 * len(value))
        if not isinstance(value, dict):
            return [self.add(scope, item, depth) for item in value]
        made = {
            key if type(key) is str else _as_key(scope, key): self.add(scope, item, depth)
            for key, item in value.items()
        }
        if len(made) < len(value):
            raise Fault("value", "two keys of the result are the same as text; keep one of them")
        self.grow(sum(map(len, made)))
        return made


def _as_key(scope: Scope, key: Any) -> str:
    if type(key) is int and -WORD < key < WORD:
        scope.spend(2)
        return str(key)
    if key is None or isinstance(key, int | float):
        scope.spend(24 + measure(scope, key).size)
        return json.dumps(key)
    cause = f"a key of the result is {type_name(key)}, but JSON keys are text; use `str()`"
    raise Fault("type", cause, types=[type_name(key)])
