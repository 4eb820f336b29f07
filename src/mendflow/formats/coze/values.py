"""Expressions for Coze's values, guarded only where one may really be missing.

In Coze a missing field and the output of a node that did not run are null, and most nodes get a
zero in place of null. In mendflow each of these is an error unless the expression says otherwise.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from mendflow.formats.coze.shapes import Shape, converted, fits, has_fields, zero_of
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import key_of, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_NEEDS_PARENTHESES = (ast.BoolOp, ast.IfExp, ast.Compare, ast.BinOp, ast.UnaryOp)


@dataclass(frozen=True)
class Value:
    source: str
    shape: Shape = None
    nullable: bool = False
    skippable: bool = False
    """It reads a step that may have been skipped."""
    is_whole: bool = False
    """Every field that its shape declares is there."""
    gets_filled: bool = False
    """Coze would have added the fields that are not."""
    constant: tuple[Json, ...] = ()
    """Holds the value, if it is known now."""
    parts: "dict[str, Value] | None" = field(default=None, repr=False)

    @classmethod
    def of(cls, constant: Json, shape: Shape = None) -> Self:
        return cls(repr(constant), shape, nullable=constant is None, constant=(constant,))

    @classmethod
    def holding(cls, parts: "dict[str, Value]") -> Self:
        source = ", ".join(f"{name!r}: {parts[name].code}" for name in parts)
        return cls(f"{{{source}}}", {name: one.shape for name, one in parts.items()}, parts=parts)

    @property
    def code(self) -> str:
        """An expression that never fails for want of the value."""
        return f"first({self.source})" if self.skippable else self.source

    @property
    def atom(self) -> str:
        return grouped(self.code)

    @property
    def may_be_null(self) -> bool:
        return self.nullable or self.skippable

    @property
    def written(self) -> Json:
        """As a field of a step."""
        if self.parts is not None:
            return {literal(name): one.written for name, one in self.parts.items()}
        return literal(self.constant[0]) if self.constant else marked(self.code)

    def at(self, key: str | int) -> "Value":
        if self.parts is not None and isinstance(key, str):
            return self.parts.get(key, NULL)
        source = grouped(self.source)
        inner = replace(self, nullable=True, constant=(), parts=None)
        if isinstance(key, int):
            item = self.shape[0] if isinstance(self.shape, list) else None
            return replace(inner, source=f"{source}[{key}]", shape=item)
        if isinstance(self.shape, list):
            # A path that passes through a list goes on in its first item.
            head = replace(inner, source=f"({source} or [None])[0]", shape=self.shape[0])
            return head.at(key)
        shape = mapping(self.shape).get(key)
        is_there = self.is_whole and shape is not None
        if self.nullable:
            source = f"({source} or {{}})"
        read = key_of(source, key) if is_there and not self.nullable else f"{source}.get({key!r})"
        return replace(inner, source=read, shape=shape, is_whole=is_there)

    def given_as(self, wanted: Shape) -> "Value":
        """What a parameter of that type receives."""
        if not fits(self.shape, wanted):
            return replace(self.cast(wanted), nullable=self.nullable or wanted != "string")
        if self.gets_filled and not self.is_whole and has_fields(self.shape):
            return self.cast(self.shape)
        return self if self.shape is not None else replace(self, shape=wanted)

    def cast(self, shape: Shape) -> "Value":
        if self.constant:
            return Value.of(converted(self.constant[0], shape), shape)
        source = f"cast({self.source}, {shape!r})"
        return Value(source, shape, self.nullable, self.skippable, is_whole=True)

    def otherwise(self, default: Json) -> "Value":
        if self.constant:
            return Value.of(default, self.shape) if self.nullable else self
        if self.nullable:
            source = f"{self.atom} or {default!r}"
        else:
            source = f"first({self.source}, {default!r})" if self.skippable else self.source
        return replace(self, source=source, nullable=False, skippable=False)

    def filled(self) -> "Value":
        zero = zero_of(self.shape)
        return self if zero is None else self.otherwise(zero)

    def as_text(self) -> "Value":
        """Null, and what a skipped node would have given, is no text."""
        return (self if self.shape == "string" else self.cast("string")).otherwise("")


NULL = Value.of(None)


def grouped(source: str) -> str:
    is_open = isinstance(ast.parse(source, mode="eval").body, _NEEDS_PARENTHESES)
    return f"({source})" if is_open else source


def first_of(values: Iterable[Value]) -> Value:
    """The first that was not skipped. Only the last may be one that cannot be."""
    *earlier, last = options = list(values)
    if not earlier:
        return last
    return Value(
        f"first({', '.join(one.source for one in options)})",
        last.shape,
        nullable=last.skippable or any(one.nullable for one in options),
    )


def text_of(pieces: Iterable[str | Value]) -> str:
    """A field that gives these pieces, joined."""
    joined: list[str | Value] = [""]
    for piece in pieces:
        part = piece.constant[0] if isinstance(piece, Value) and piece.constant else piece
        if isinstance(part, str) and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    # A lone expression would lose the white space around it.
    if sum(isinstance(one, Value) or bool(one.strip()) for one in joined) == 1 < len(joined):
        joined = [Value(repr(one)) if isinstance(one, str) and one else one for one in joined]
    return "".join(literal(one) if isinstance(one, str) else marked(one.code) for one in joined)
