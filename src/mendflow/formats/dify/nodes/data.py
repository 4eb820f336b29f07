"""The nodes that branch, merge branches, and give results."""

from dataclasses import replace

from mendflow.formats.dify.conditions import test_of
from mendflow.formats.dify.graph import ON_FAILURE, ONWARD, cases_of
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Value, first_of
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import key_of
from mendflow.model.base import Json
from mendflow.model.expressions import marked


def end(draft: Draft) -> None:
    values = {
        str(one.get("variable")): draft.optional(one.get("value_selector"))
        for one in records(draft.data.get("outputs"))
    }
    others = (n for n in draft.block.flow.order if n.type == "end" and n is not draft.node)
    is_last = not (draft.app.graph.outgoing[draft.node.id] or draft.block.holder or any(others))
    if is_last and draft.block.end().surely_has(draft):
        draft.results = values
        return
    draft.add("set", {"value": {name: marked(value.source) for name, value in values.items()}})
    draft.results = {name: Value(key_of(draft.own, name)) for name in values}


def answer(draft: Draft) -> None:
    def shown(value: Value) -> Value:
        draft.files += [value] if "file" in value.kind else []
        return value.markdown()

    draft.add("set", {"value": draft.text(draft.data.get("answer"), shown)})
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
