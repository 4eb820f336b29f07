"""The nodes that branch, and those that compute with no help from outside."""

import ast
import re
import sys
import warnings
from dataclasses import replace

from mendflow.formats.dify.conditions import test_of
from mendflow.formats.dify.graph import ON_FAILURE, ONWARD, cases_of, records
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Value, first_of, kind_of, marked
from mendflow.formats.platforms import key_of
from mendflow.formats.spans.foreign import mapping, sequence
from mendflow.model.base import Json

PYTHON_TYPES = {"string": "str", "number": "(int, float)", "object": "dict"}
_OUTSIDE_MODULES = {"socket", "http", "subprocess", "smtplib", "urllib.request", "http.client"}
_NODE_ONLY = re.compile(r"\b(require(?=\()|fetch(?=\()|Buffer(?=\.)|TextEncoder|Intl(?=\.))")


def end(draft: Draft) -> None:
    values = {
        str(one.get("variable")): draft.optional(one.get("value_selector"))
        for one in records(draft.data.get("outputs"))
    }
    others = (n for n in draft.block.flow.order if n.type == "end" and n is not draft.node)
    is_last = not draft.app.graph.outgoing[draft.node.id] and not any(others)
    if is_last and draft.block.end().surely_has(draft):
        draft.results = values
        return
    draft.add("set", {"value": {name: marked(value.source) for name, value in values.items()}})
    draft.results = {name: Value(key_of(draft.own, name)) for name in values}


def answer(draft: Draft) -> None:
    draft.add("set", {"value": draft.text(draft.data.get("answer"), Value.markdown)})
    draft.answer = draft.outputs["answer"] = Value(draft.own)


def if_else(draft: Draft) -> None:
    cases, handles = {}, {}
    for number, case in enumerate(cases_of(draft.data)):
        name = f"elif_{number}" if number else "if"
        cases[name] = test_of(draft, case.get("conditions"), case.get("logical_operator"))
        handles[name] = str(case.get("case_id"))
    draft.add("switch", {"cases": cases or {"if": False}})
    handles["else"] = "false"
    draft.exits = {handle: f"{draft.id}.{name}" for name, handle in reversed(handles.items())}
    draft.outputs["result"] = Value(f"{draft.own} != 'else'", "boolean")
    draft.outputs["selected_case_id"] = Value(f"{handles!r}[{draft.own}]")


def arguments(draft: Draft, variables: Json, *, no_files_is_null: bool = False) -> Json:
    found = {}
    for one in records(variables):
        value = draft.optional(one.get("value_selector"))
        is_null = no_files_is_null and value.kind == "array[file]"
        found[str(one.get("variable"))] = marked(value.source + " or None" * is_null)
    return found or None


def code(draft: Draft) -> None:
    source = str(draft.data.get("code") or "")
    is_python = draft.data.get("code_language") != "javascript"
    declared = mapping(draft.data.get("outputs"))
    kinds = {name: kind_of(mapping(one).get("type")) for name, one in declared.items()}
    given = arguments(draft, draft.data.get("variables"), no_files_is_null=True)
    checks = [f"set(output) == {{{', '.join(map(repr, kinds))}}}" if kinds else "not output"]
    checks += filter(None, (_type_check(key_of("output", n), kind) for n, kind in kinds.items()))
    fields = {"with": given, "code": source, "checks": checks}
    draft.add("python" if is_python else "javascript", fields)
    for name, kind in kinds.items():
        draft.outputs[name] = Value(key_of(draft.own, name), kind, nullable=True)
    if lacking := _lacking_modules(source) if is_python else _NODE_ONLY.findall(source):
        draft.caveats.append(
            f"the code uses {', '.join(dict.fromkeys(lacking))}, and fails there, since the "
            "sandbox has no packages and no network; move that part to a tool or an http step"
        )


def _type_check(output: str, kind: str) -> str | None:
    """Dify fails a node whose outputs are not of the declared types."""
    if kind in PYTHON_TYPES:
        return f"{output} is None or isinstance({output}, {PYTHON_TYPES[kind]})"
    if not kind.startswith("array["):
        return None
    item = f"isinstance(one, {PYTHON_TYPES.get(kind[6:-1], 'bool')})"
    item = item if kind == "array[number]" else f"one is None or {item}"
    return f"{output} is None or isinstance({output}, list) and all({item} for one in {output})"


def _lacking_modules(source: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return [
        name
        for name in names
        if name in _OUTSIDE_MODULES or name.partition(".")[0] not in sys.stdlib_module_names
    ]


def template(draft: Draft) -> None:
    given = arguments(draft, draft.data.get("variables"))
    draft.add("template", template_fields(draft, draft.data.get("template"), given))
    draft.outputs["output"] = Value(draft.own)


def template_fields(draft: Draft, written: Json, given: Json) -> dict[str, Json]:
    source = str(written or "")
    tags = " ".join(tag[:500] for tag in re.split(r"\{[{%]", source)[1:])
    if re.search(r"\{[{%][^{}]*?\w(\.[^\W\d]\w*+(?!\()|\[['\"])", source.replace("loop.", "")):
        draft.caveats.append("a key that the data lacks fails the template, where Dify writes ''")
    if "tojson" in tags:
        draft.caveats.append("`tojson` neither sorts keys nor escapes for HTML")
    return {"with": given, "template": source}


def aggregator(draft: Draft) -> None:
    advanced = mapping(draft.data.get("advanced_settings"))
    if not advanced.get("group_enabled"):
        value = _first_there(draft, draft.data.get("variables"))
        draft.add("set", {"value": marked(value.source)})
        draft.outputs["output"] = replace(value, source=draft.own)
        return
    groups = {}
    for group in records(advanced.get("groups")):
        name, value = str(group.get("group_name")), _first_there(draft, group.get("variables"))
        groups[name] = {"output": marked(value.source)}
        own = key_of(draft.own, name)
        inner = {"type": "array", "items": {"type": value.item_kind}}
        inner = inner if value.kind.startswith("array") else {"type": value.kind}
        schema = {"properties": {"output": {} if value.nullable else inner}, "required": ["output"]}
        draft.outputs[name] = Value(own, "object", schema=schema)
    draft.add("set", {"value": groups})


def _first_there(draft: Draft, selectors: Json) -> Value:
    found: list[Value] = []
    sources = []
    for selector in sequence(selectors):
        if value := draft.read(selector):
            found.append(value)
            sources += [] if value.exists else [draft.block.drafts.get(str(selector[0]))]
            if not value.skippable and not value.exists:
                break
    if not found:
        return Value("None", "any", nullable=True)
    merged = first_of(found)
    is_covered = all(
        any(
            draft.block.flow.implies(edge, one.node.id, _success_of(one))
            for one in filter(None, sources)
        )
        for edge in draft.edges
    )
    return replace(merged, nullable=any(one.nullable for one in found)) if is_covered else merged


def _success_of(draft: Draft) -> str | None:
    return ONWARD if ON_FAILURE in draft.node.handles else None
