"""A node's parameters as JavaScript, in which each expression is a function; and back again.

As real code, an expression can be read, and repaired, like that of any `javascript` step.
"""

import ast
import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mendflow.formats.platforms.script_syntax import syntax_tree
from mendflow.model.base import Json

if TYPE_CHECKING:
    from tree_sitter import Node

LIBRARY = 'library("n8n_v1")'
_EXPRESSION = re.compile(r"(?<!\\)\{\{(.*?)(?<!\\)\}\}", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
_WIDTH = 88


@dataclass(frozen=True)
class Parsed:
    """A parameter whose text is read as JSON."""

    written: Json


@dataclass(frozen=True)
class Shown:
    """An expression whose value is wanted as it reads inside text."""

    source: str


def is_expression(written: Json) -> bool:
    return isinstance(written, str) and written.startswith("=")


def parts_of(written: str) -> list[str]:
    """Text and the source of an expression, by turns."""
    return _EXPRESSION.split(written[1:]) if is_expression(written) else [written]


def is_lone(parts: list[str]) -> bool:
    return len(parts) == 3 and not parts[0] and not parts[2]


def written_as(parts: list[str]) -> str:
    text = "".join(f"{{{{ {part.strip()} }}}}" if n % 2 else part for n, part in enumerate(parts))
    return f"={text}" if len(parts) > 1 or text.startswith("=") else text


def script(function: str, parameters: Json) -> str:
    return f"const main = {LIBRARY}.{function}({_source(parameters, '')});\n"


def _source(value: Json, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, Parsed):
        return f"parsed({_source(value.written, indent)})"
    if isinstance(value, Shown):
        return f"text({_function(value.source)})"
    if isinstance(value, dict):
        entries = [f"{_key(key)}: {_source(one, inner)}" for key, one in value.items()]
        return _bracketed("{", entries, "}", indent)
    if isinstance(value, list):
        return _bracketed("[", [_source(one, inner) for one in value], "]", indent)
    if not isinstance(value, str) or len(parts := parts_of(value)) == 1:
        return _quoted(value[1:] if is_expression(value) else value)
    if is_lone(parts):
        return _function(parts[1])
    pieces = [_function(p) if n % 2 else _quoted(p) for n, p in enumerate(parts) if p or n % 2]
    return _bracketed("text(", pieces, ")", indent)


def _quoted(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _key(key: str) -> str:
    return key if _NAME.fullmatch(key) else _quoted(key)


def _bracketed(opening: str, entries: list[str], closing: str, indent: str) -> str:
    line = ", ".join(entries)
    if len(indent + line) <= _WIDTH and "\n" not in line:
        return opening + line + closing
    return "".join([opening, "\n", *(f"{indent}  {one},\n" for one in entries), indent, closing])


def _function(source: str) -> str:
    # n8n lets these two be read or called, which no one value of JavaScript allows.
    body = re.sub(r"\.(length|isWeekend)\(\)", r".\1", source.strip().rstrip(";"))
    forms = (f"() => {body}", f"() => ({body})", f"() => (\n{body}\n)")
    for form in forms[body.startswith("{") :]:
        root = syntax_tree(f"f({form}, 0)")
        arguments = None if root.has_error else _first(root, "arguments")
        if arguments and root.named_child_count == 1 and arguments.named_child_count == 2:
            function = arguments.named_children[0]
            if function.type == "arrow_function":
                return form
    return f"expression({_quoted(source)})" if body else "() => undefined"


def _first(node: "Node", kind: str) -> "Node | None":
    """The outermost."""
    for one in (queue := [node]):
        if one.type == kind:
            return one
        queue += one.named_children
    return None


def parameters_in(code: str) -> Json:
    """What `script` was given, but for white space. Raises ValueError for any other code."""
    root = syntax_tree(code)
    statements = [one for one in root.named_children if one.type != "comment"]
    arguments = None if root.has_error or len(statements) != 1 else _first(root, "arguments")
    if arguments is None or not _text(statements[0]).startswith(f"const main = {LIBRARY}."):
        raise ValueError("it is no longer one call of the library")
    [value] = map(_value, _members(arguments))
    return value


def _members(node: "Node") -> "list[Node]":
    return [one for one in node.named_children if one.type != "comment"]


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _value(node: "Node") -> Json:
    members, text = _members(node), _text(node)
    match node.type:
        case "object" if all(pair.type == "pair" for pair in members):
            return {_constant(key): _value(one) for key, one in map(_members, members)}
        case "array":
            return [_value(one) for one in members]
        case "call_expression" if _text(members[0]) == "parsed":
            return _value(_members(members[1])[0])
        case "call_expression" if _text(members[0]) == "text":
            return written_as(_parts(_members(members[1])))
        case "arrow_function" | "call_expression":
            return written_as(_parts([node]))
        case "string":
            return written_as([_constant(node)])
        case "number" | "true" | "false" | "null" | "unary_expression":
            return json.loads(text)
    raise ValueError(f"`{text[:40]}` is neither a constant nor a function")


def _constant(node: "Node") -> str:
    text = _text(node)
    if node.type == "property_identifier":
        return text
    if node.type != "string":
        raise ValueError(f"`{text[:40]}` is neither text nor a function")
    return str(json.loads(text) if text.startswith('"') else ast.literal_eval(text))


def _parts(pieces: "list[Node]") -> list[str]:
    parts = [""]
    for piece in pieces:
        if piece.type == "arrow_function" and piece.children[-1].type != "statement_block":
            body = piece.children[-1]
            source = _text(body)[1:-1] if body.type == "parenthesized_expression" else _text(body)
            parts += [without_closing(source), ""]
        elif _text(piece).startswith("expression("):
            parts += [_constant(_members(piece.named_children[1])[0]), ""]
        else:
            parts[-1] += _constant(piece)
    return parts


def without_closing(source: str) -> str:
    """Two closing braces would end the expression."""
    return re.sub(r"\}(?=\})", "} ", source)
