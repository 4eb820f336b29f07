"""The code node and the template node."""

import ast
import re

from mendflow.formats.dify.nodes.returns import UNKNOWN, Returns
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Value, kind_of
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import foreign_imports, key_of, python_tree
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_TYPES = {"string": "str", "number": "(int, float)", "object": "dict"}
_NODE_ONLY = re.compile(r"\b(require(?=\()|fetch(?=\()|Buffer(?=\.)|TextEncoder|Intl(?=\.))")
_FLAG = re.compile(r"\b(?:true|false)\b", re.IGNORECASE)
# The program that Dify wraps around the code imports these, and apps have come to rely on it.
GIVEN_NAMES = {
    "json": "\nimport json  # Dify provides this\n",
    "b64decode": "\nfrom base64 import b64decode  # Dify provides this\n",
}


def argument(value: Value) -> Value:
    """Dify gives code null for an empty list of files."""
    value = value.otherwise()
    return Value(f"{value.source} or None", "any") if value.kind == "array[file]" else value


def _arguments(draft: Draft, *, for_code: bool) -> dict[str, Json] | None:
    given = {}
    for one in records(draft.data.get("variables")):
        value = draft.optional(one.get("value_selector"))
        given[str(one.get("variable"))] = marked((argument(value) if for_code else value).source)
    return given or None


def code(draft: Draft) -> None:
    source = str(draft.data.get("code") or "")
    is_python = draft.data.get("code_language") != "javascript"
    tree = python_tree(source) if is_python else None
    returns = Returns(tree)
    declared = mapping(draft.data.get("outputs"))
    kinds = {name: kind_of(mapping(one).get("type")) for name, one in declared.items()}
    checks = [f"set(output) == {{{', '.join(map(repr, kinds))}}}" if kinds else "not output"]
    checks += filter(None, (_type_check(key_of("output", n), kind) for n, kind in kinds.items()))
    fields = {
        "with": _arguments(draft, for_code=True),
        "code": source + "".join(GIVEN_NAMES[name] for name in _taken_for_granted(tree)),
        "reshape": _flags_as_numbers(source, kinds, returns),
        "checks": checks,
    }
    draft.add("python" if is_python else "javascript", fields)
    has_default = draft.data.get("error_strategy") == "default-value"
    for name, kind in kinds.items():
        nullable = has_default or UNKNOWN in returns.at(name)
        draft.outputs[name] = Value(key_of(draft.own, name), kind, nullable)
    if lacking := foreign_imports(source) if is_python else _NODE_ONLY.findall(source):
        draft.caveats.append(
            f"the code uses {', '.join(dict.fromkeys(lacking))}, and fails there, since the "
            "sandbox has no packages and no network; move that part to a tool or an http step"
        )


def _type_check(output: str, kind: str) -> str | None:
    """Dify fails a node whose outputs are not of the declared types."""
    if kind in _TYPES:
        return f"{output} is None or isinstance({output}, {_TYPES[kind]})"
    if not kind.startswith("array["):
        return None
    item = f"isinstance(one, {_TYPES.get(kind[6:-1], 'bool')})"
    item = item if kind == "array[number]" else f"one is None or {item}"
    return f"{output} is None or isinstance({output}, list) and all({item} for one in {output})"


def _flags_as_numbers(source: str, kinds: dict[str, str], returns: Returns) -> str | None:
    """Older releases had no boolean output, so code gives true or false for a number."""
    suspect = {"boolean", UNKNOWN} if _FLAG.search(source) else {"boolean"}
    names = [n for n, kind in kinds.items() if kind == "number" and suspect & returns.at(n)]
    number = f"int(one) if isinstance(one, bool) and key in {names!r} else one"
    return marked(f"{{key: {number} for key, one in output.items()}}") if names else None


def _taken_for_granted(tree: ast.Module | None) -> list[str]:
    nodes = list(ast.walk(tree)) if tree else []
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return [name for name in GIVEN_NAMES if name in used - imported]


def template(draft: Draft) -> None:
    given = _arguments(draft, for_code=False)
    draft.add("template", template_fields(draft, draft.data.get("template"), given))
    draft.outputs["output"] = Value(draft.own)


def template_fields(draft: Draft, written: Json, given: Json) -> dict[str, Json]:
    source = str(written or "")
    if re.search(r"\{[{%][^{}]*?\w(\.[^\W\d]\w*+(?!\()|\[['\"])", source.replace("loop.", "")):
        draft.caveats.append("a key that the data lacks fails it, where a Dify server writes ''")
    return {"with": given, "template": re.sub(r"(\|\s*tojson)\b", r"\1_html", source)}
