"""Dify's variables as expressions, and the ways in which Dify writes them into text."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

from pydantic_core import from_json

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.platforms import key_of, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

REFERENCE = re.compile(r"\{\{#(\w{1,50}(?:\.[a-zA-Z_]\w{0,29}){1,10})#\}\}", re.ASCII)
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Dict)
_SYNONYMS = {"integer": "number", "float": "number", "secret": "string", "bool": "boolean"}
_ZEROS: dict[str, Json] = {"string": "", "number": 0, "boolean": False, "object": {}}


def atom(source: str) -> str:
    """The expression, in brackets if an operator beside it would tear it apart."""
    is_whole = isinstance(ast.parse(source, mode="eval").body, (*_ATOMS, ast.ListComp))
    return source if is_whole else f"({source})"


def kind_of(written: Json) -> str:
    kind = str(written or "any").lower()
    return _SYNONYMS.get(kind, kind)


def kind_of_schema(schema: Json) -> str:
    kind = mapping(schema).get("type")
    if kind == "array":
        inner = kind_of_schema(schema.get("items"))
        return "array" if inner == "any" else f"array[{inner}]"
    return kind_of(kind) if isinstance(kind, str) else "any"


def typed(written: Json, kind: str) -> Json:
    """The editor keeps a constant of any kind as text."""
    if kind != "string" and isinstance(written, str):
        with suppress(ValueError):
            return from_json(written, allow_inf_nan=False)
    return written


def zero_of(kind: str) -> Json:
    return [] if kind.startswith("array") else _ZEROS.get(kind)


@dataclass(frozen=True)
class Value:
    source: str
    kind: str = "string"
    """Dify's name for its type; `any` or `array` where that is not known."""
    nullable: bool = False
    skippable: bool = False
    """Whether it may read a step that was skipped."""
    exists: str | None = None
    """The condition on which Dify has this variable, if not always."""
    schema: Json = None
    caveat: str = ""
    """How it differs from Dify's, to be told of whoever reads it."""

    @property
    def item_kind(self) -> str:
        return self.kind[6:-1] if self.kind.startswith("array[") else "any"

    def at(self, key: str) -> "Value":
        whole = atom(self.source)
        if self.kind == "file":
            kind = "number" if key == "size" else "string"
            name = "filename" if key == "name" else key
            exists = self._and(self.source if self.nullable else None)
            return replace(
                self, source=f"{whole}.get({name!r})", kind=kind, nullable=True, exists=exists
            )
        inner = mapping(mapping(self.schema).get("properties")).get(key)
        is_required = key in sequence(mapping(self.schema).get("required"))
        has = f"{key!r} in {whole}"
        if self.nullable or self.kind != "object":
            has = f"isinstance({self.source}, dict) and {has}"
        kind = kind_of_schema(inner)
        return replace(
            self,
            source=key_of(whole, key),
            kind=kind,
            nullable=kind == "any",
            exists=self._and(None if is_required and not self.nullable else has),
            schema=inner,
        )

    def _and(self, condition: str | None) -> str | None:
        return " and ".join(filter(None, [self.exists, condition])) or None

    def otherwise(self, default: Json = None) -> "Value":
        """What is read where a missing variable is no error."""
        source = self.source
        if self.exists:
            source = f"{atom(source)} if {self.exists} else {default!r}"
        if self.skippable:
            source = f"first({source})" if default is None else f"first({source}, {default!r})"
        is_lost = default is None and source != self.source
        return replace(
            self, source=source, nullable=self.nullable or is_lost, skippable=False, exists=None
        )

    def or_zero(self) -> str:
        """As an operand, with null read as empty."""
        if not self.nullable:
            return atom(self.source)
        zero = zero_of(self.kind)
        return f"({atom(self.source)} or {'' if zero is None else zero!r})"

    def listed(self) -> str:
        """A file or some files, as a list."""
        if self.kind != "file":
            return replace(self, kind="array").or_zero()
        return f"([{self.source}] if {atom(self.source)} else [])"

    def string(self) -> str:
        """An expression that gives text whatever the kind."""
        return self.source if self.kind == "string" and not self.nullable else _text(self)

    def text(self) -> "Value":
        """As in a prompt or a URL. Inside text, mendflow writes some kinds just as Dify does."""
        is_alike = self.kind in ("number", "object") and not self.nullable
        return self if is_alike else self._written(self.string())

    def markdown(self) -> "Value":
        """As in an answer."""
        it = atom(self.source)
        if "file" in self.kind:
            image = "f\"![{f.get('filename') or ''}]({f.url})\""
            link = "f\"[{f.get('filename') or f.url}]({f.url})\""
            each = f"{image} if f.get('type') == 'image' else {link}"
            return self._written(f"'\\n'.join({each} for f in {self.listed()})")
        bullets = "'\\n'.join('- ' + str(one) for one in {})"
        indented = f"to_json({self.source}, indent=2)"
        if self.kind.startswith("array"):
            return self._written(bullets.format(self.or_zero()))
        if self.kind == "object":
            return self._written(_unless_null(self, indented))
        if self.kind == "any":
            return self._written(
                f"{bullets.format(it)} if isinstance({it}, list) else {indented} "
                f"if isinstance({it}, dict) else {_unless_null(self, f'str({it})')}"
            )
        return self.text()

    def _written(self, source: str) -> "Value":
        return replace(self, source=source, kind="string", nullable=False, schema=None)


def _text(value: Value) -> str:
    source, it = value.source, atom(value.source)
    all_text = f"all(isinstance(one, str) for one in {it})"
    match value.kind:
        case "string":
            return f"{it} or ''"
        case "file" | "array[file]":
            return "''"
        case "object":
            return _unless_null(value, f"to_json({source})")
        case "array[string]":
            return f"to_json({source}) if {it} else ''"
        case "array":
            return f"'' if not {it} else to_json({source}) if {all_text} else str({source})"
        case "any":
            is_json = f"isinstance({source}, dict) or isinstance({source}, list) and {all_text}"
            return f"'' if {it} in (None, []) else to_json({source}) if {is_json} else str({it})"
        case kind if kind.startswith("array"):
            return f"str({source}) if {it} else ''"
    return _unless_null(value, f"str({source})")


def _unless_null(value: Value, written: str) -> str:
    return f"'' if {atom(value.source)} is None else {written}" if value.nullable else written


def constant(value: Json, kind: str) -> Value:
    return Value(repr(value), kind, nullable=value is None)


def first_of(values: list[Value]) -> Value:
    """The first of the variables that Dify has."""
    *earlier, last = values
    kinds = {value.kind for value in values}
    source = last.otherwise().source if last.exists else last.source
    rest: list[str] = [source]
    for value in reversed(earlier):
        if value.exists:
            others = f"first({', '.join(rest)})"
            rest = [f"{atom(value.source)} if {value.exists} else {others}", *rest]
        else:
            rest = [value.source, *rest]
    is_certain = not (last.skippable or last.exists)
    return Value(
        f"first({', '.join(rest)})" if earlier or last.skippable else source,
        kinds.pop() if len(kinds) == 1 else "any",
        nullable=not is_certain or any(value.nullable for value in values),
        schema=last.schema if not earlier else None,
    )


Pieces: TypeAlias = list[str | Value]


def joined(pieces: Iterable[str | Value]) -> Pieces:
    merged: Pieces = []
    for piece in pieces:
        if isinstance(piece, str) and merged and isinstance(merged[-1], str):
            merged[-1] += piece
        elif piece != "":
            merged.append(piece)
    return merged


def template_of(pieces: Pieces) -> str:
    """A field that renders as text."""
    pieces = joined(pieces)
    solid = [piece for piece in pieces if not (isinstance(piece, str) and piece.isspace())]
    if len(solid) == 1 and isinstance(solid[0], Value):
        # An expression that stands alone would keep its type, and lose the space around it.
        return marked(expression_of(pieces))
    return "".join(literal(one) if isinstance(one, str) else marked(one.source) for one in pieces)


def expression_of(pieces: Pieces) -> str:
    sources = [repr(one) if isinstance(one, str) else one.string() for one in joined(pieces)]
    return sources[0] if len(sources) == 1 else " + ".join(map(atom, sources)) or "''"
