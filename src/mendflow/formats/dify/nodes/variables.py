"""Assigning to variables, and the list operator.

A step's value never changes, so an assigner is a `set` step that holds the new values, and a
later reader takes them from the last assigner that ran.
"""

from dataclasses import replace

from mendflow.formats.dify.conditions import ORDERS, number
from mendflow.formats.dify.scope import Draft, Variable
from mendflow.formats.dify.values import (
    Value,
    atom,
    constant,
    expression_of,
    typed,
    zero_of,
)
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import StepIds, UnsupportedError, key_of
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_ARITHMETIC = ("+=", "-=", "*=", "/=")
_TEXT_FILTERS = {
    "contains": "{other} in {it}",
    "not contains": "{other} not in {it}",
    "start with": "{it}.startswith({other})",
    "end with": "{it}.endswith({other})",
    "is": "{it} == {other}",
    "is not": "{it} != {other}",
    "in": "{it} in {other}",
    "not in": "{it} not in {other}",
    "empty": "not {it}",
    "not empty": "{it}",
}


def operations(data: dict[str, Json]) -> list[dict[str, Json]]:
    """The first version has one operation, in fields of its own."""
    if "items" in data or str(data.get("version")) == "2":
        return records(data.get("items"))
    return [
        {
            "variable_selector": data.get("assigned_variable_selector"),
            "operation": data.get("write_mode"),
            "input_type": "variable",
            "value": data.get("input_variable_selector"),
            "keeps_null": True,
        }
    ]


def assigner(draft: Draft) -> None:
    changed: dict[Variable, Value] = {}

    def current(selector: Json) -> Value:
        value = draft.need(selector)
        return changed.get(tuple(selector), value)

    for item in operations(draft.data):
        selector = item["variable_selector"]
        old, operation = current(selector), str(item.get("operation"))
        if operation in ("clear", "remove-first", "remove-last"):
            given = constant(None, "any")
        elif item.get("input_type") != "variable":
            given = constant(typed(item.get("value"), old.kind), old.kind)
        elif operation in ("set", *_ARITHMETIC):
            raise UnsupportedError(f"`{operation}` takes a constant only, so Dify fails too")
        else:
            given = current(item.get("value"))
        keeps_null = bool(item.get("keeps_null"))
        source = _assigned(old, operation, replace(given, nullable=False) if keeps_null else given)
        changed[str(selector[0]), str(selector[1])] = replace(old, source=source)
    names = StepIds()
    keys = {variable: names.new(variable[1]) for variable in changed}
    draft.add("set", {"value": {keys[one]: marked(new.source) for one, new in changed.items()}})
    for variable, new in changed.items():
        draft.writes[variable] = replace(new, source=key_of(draft.own, keys[variable]))
    holder = draft.block.holder
    if holder and holder.node.type == "iteration":
        draft.caveats.append(
            "the new value is seen only within the same item, as in Dify's current engine; "
            "earlier ones kept it after the iteration"
        )


def _assigned(old: Value, operation: str, given: Value) -> str:
    """Dify passes over an operation whose value is null."""
    was, new = old.or_zero(), atom(given.source)
    match operation:
        case "over-write" | "set":
            return f"{atom(old.source)} if {new} is None else {new}" if given.nullable else new
        case "clear":
            return repr(zero_of(old.kind))
        case "append":
            added = f"([] if {new} is None else [{new}])" if given.nullable else f"[{new}]"
            return f"{was} + {added}"
        case "extend":
            return f"{was} + {replace(given, kind='array').or_zero()}"
        case "remove-first":
            return f"{was}[1:]"
        case "remove-last":
            return f"{was}[:-1]"
        case _ if operation in _ARITHMETIC:
            return f"{was} {operation[0]} {new}"
    raise UnsupportedError(f"Dify has no operation `{operation}`")


def list_operator(draft: Draft) -> None:
    given = draft.need(draft.data.get("variable"))
    kind = given.kind if given.kind.startswith("array[") else str(draft.data.get("var_type"))
    given = replace(given, kind=kind if kind.startswith("array[") else "array")
    item, items = given.item_kind, given.or_zero()
    wanted = {
        name: setting
        for name in ("filter_by", "extract_by", "order_by", "limit")
        if (setting := mapping(draft.data.get(name))).get("enabled")
    }
    if conditions := records(wanted.get("filter_by", {}).get("conditions")):
        tests = " and ".join(_filter(draft, item, one) for one in conditions)
        items = f"[one for one in {items} if {tests}]"
    if "extract_by" in wanted:
        serial = number(draft, wanted["extract_by"].get("serial", "1"))
        # An index from the end would pass where Dify fails.
        checked = f"dict(enumerate({items}, 1))[{serial}]"
        picked = f"{items}[{int(serial) - 1}]" if serial.isdecimal() and int(serial) else checked
        items = f"([{picked}] if {atom(given.source)} else [])"
    if order := wanted.get("order_by"):
        key = f", key=lambda one: {_sort_key(order)}" if item == "file" else ""
        items = f"sorted({items}{key}{', reverse=True' * (order.get('value') == 'desc')})"
    if "limit" in wanted:
        items = f"{items}[:{int(wanted['limit'].get('size', -1))}]"
    draft.add("set", {"value": marked(items)})
    draft.outputs["result"] = Value(draft.own, given.kind)
    for name, index in (("first_record", 0), ("last_record", -1)):
        source = f"{draft.own}[{index}] if {draft.own} else None"
        draft.outputs[name] = Value(source, item, nullable=True)
    if item == "object":
        draft.caveats.append("it takes a list of objects, which Dify refuses")


def _sort_key(setting: dict[str, Json]) -> str:
    return Value("one", "file").at(str(setting.get("key"))).or_zero()


def _filter(draft: Draft, item: str, written: dict[str, Json]) -> str:
    it = _sort_key(written) if item == "file" else "one"
    operator, expected = written.get("comparison_operator", "contains"), written.get("value", "")
    if operator in ORDERS:
        return f"{it} {ORDERS[operator]} {number(draft, expected)}"
    if operator not in _TEXT_FILTERS:
        raise UnsupportedError(f"Dify has no filter `{operator}`")
    is_text = not isinstance(expected, list | bool)
    other = atom(expression_of(draft.pieces(expected))) if is_text else repr(expected)
    return _TEXT_FILTERS[operator].format(it=it, other=other)
