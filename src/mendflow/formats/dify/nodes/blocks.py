"""Iterations and loops."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from mendflow.formats.dify.conditions import all_or_any, condition
from mendflow.formats.dify.graph import HOLDERS, ONWARD, Flow
from mendflow.formats.dify.scope import Block, Draft, Reader, Variable
from mendflow.formats.dify.values import (
    Pieces,
    Value,
    atom,
    constant,
    expression_of,
    kind_of,
    typed,
)
from mendflow.formats.foreign_json import records, sequence
from mendflow.formats.platforms import StepIds, UnsupportedError, key_of, literal
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, compile_expression, marked

ERROR_MODES = {"terminated": "fail", "continue-on-error": "keep", "remove-abnormal-output": "drop"}
Fill = Callable[[Block], None]


def block_start(draft: Draft) -> None:
    draft.exits[ONWARD] = draft.block.gate


def loop_end(draft: Draft) -> None:
    draft.add("set", {"value": True})


def answers(block: Block) -> Pieces:
    """What the block's nodes add to the answer, in their order."""
    end = block.end()
    return [
        replace(draft.answer, skippable=not end.surely_has(draft)).otherwise("")
        for draft in block.drafts.values()
        if draft.answer
    ]


def _open(draft: Draft, given: dict[Variable, Value]) -> Block:
    depth, holder = 1, draft.block.holder
    while holder:
        depth, holder = depth + 1, holder.block.holder
    if depth >= limits.BLOCK_DEPTH:
        raise UnsupportedError(f"it is nested {depth} deep, which is over the limit")
    block = draft.inner = Block(draft.app, Flow(draft.app.graph, draft.node), draft, given=given)
    if given and any(node.type in HOLDERS for node in block.flow.order):
        step_id, names = draft.helper_id("round"), StepIds()
        keys = {variable: names.new(variable[1]) for variable in given}
        values = {keys[variable]: marked(value.source) for variable, value in given.items()}
        block.steps[step_id] = {"kind": "set", "value": values}
        for variable, value in given.items():
            source = key_of(f"steps.{step_id}", keys[variable])
            block.given_to_inner[variable] = replace(value, source=source)
    return block


def iteration(draft: Draft, fill: Fill) -> None:
    data, over = draft.data, draft.need(draft.data.get("iterator_selector"))
    mode = ERROR_MODES.get(str(data.get("error_handle_mode")), "fail")
    width = int(data.get("parallel_nums") or 10) if data.get("is_parallel") else 1
    item = Value("item", over.item_kind, nullable=over.item_kind == "any")
    if over.schema and isinstance(over.schema.get("items"), dict):
        item = replace(item, schema=over.schema["items"])
    own = {"item": item, "index": Value("index", "number")}
    block = _open(draft, {(draft.node.id, name): value for name, value in own.items()})
    fill(block)
    output = block.end().optional(data.get("output_selector"))
    said = answers(block)
    each: Json = marked(output.source)
    results = "[one and one.output for one in output]" if said else "output"
    flat, kind = _flattened(results, output, mode, data.get("flatten_output", True))
    reshape: Json = None if flat == "output" else marked(flat)
    draft.outputs["output"] = Value(draft.own, kind)
    if said:
        each = {"output": each, "answer": marked(expression_of(said))}
        last = "output[-1].answer if output and output[-1] else ''"
        reshape = {"output": marked(flat), "answer": marked(last)}
        draft.outputs["output"] = Value(f"{draft.own}.output", kind)
        draft.answer = Value(f"{draft.own}.answer")
        draft.caveats.append("as in Dify's outputs, only the last item adds to the answer")
    fields = {
        "over": marked(f"{atom(over.source)} or []" if over.nullable else over.source),
        "concurrency": max(1, min(width, limits.MAP_CONCURRENCY)),
        "on_item_error": None if mode == "fail" else mode,
        "steps": block.steps,
        "output": each,
        "reshape": reshape,
    }
    draft.add("map", fields)


def _flattened(results: str, output: Value, mode: str, flatten: Json) -> tuple[str, str]:
    """Dify joins the items' outputs if all that are not null are lists."""
    has_gaps = mode == "keep" or output.skippable or output.source.startswith("first(")
    joined = f"[one for part in {results} for one in part or []]"
    if flatten and output.kind.startswith("array"):
        only_gaps = f"all(part is None for part in {results})"
        return f"{results} if {only_gaps} else {joined}" if has_gaps else joined, output.kind
    if flatten and output.kind == "any":
        lists = f"{{isinstance(part, list) for part in {results} if part is not None}} == {{True}}"
        return f"{joined} if {lists} else {results}", "array"
    is_plain = output.kind in ("string", "number", "object", "boolean", "file")
    return results, f"array[{output.kind}]" if is_plain and not has_gaps else "array"


def loop(draft: Draft, fill: Fill) -> None:
    rounds = int(draft.data.get("loop_count") or 0)
    if not 1 <= rounds <= limits.LOOP_ROUNDS:
        raise UnsupportedError(f"its count must be from 1 to {limits.LOOP_ROUNDS:,}")
    own = records(draft.data.get("loop_variables"))
    first = {(draft.node.id, str(one.get("label"))): _first_value(draft, one) for one in own}
    outer = [v for v in draft.app.assigned_by(draft.node) if v not in first and draft.read(list(v))]
    first |= {variable: draft.need(list(variable)) for variable in outer}
    names = StepIds(["answer", "loop_round"])
    keys = {variable: names.new(variable[1]) for variable in first}
    inside = {v: _in_state(first[v], keys[v], is_own=v not in outer) for v in first}
    block = _open(draft, inside)
    state = {keys[variable]: _initial(value) for variable, value in first.items()}
    stops = _gate(draft, block, state)
    fill(block)
    end = block.end()
    changes: dict[str, Json] = {}
    for variable, value in first.items():
        last = end.need(list(variable)).source
        changes |= {keys[variable]: marked(last)} if last != inside[variable].source else {}
        result = replace(value, source=key_of(draft.own, keys[variable]))
        if variable in outer:
            draft.writes[variable] = result
        else:
            draft.outputs[variable[1]] = result
    if said := answers(block):
        state["answer"] = ""
        changes["answer"] = marked(expression_of([Value("state.answer"), *said]))
        draft.answer = Value(f"{draft.own}.answer")
    if draft.app.reads_loop_round:
        state["loop_round"], changes["loop_round"] = 0, marked("index + 1")
        draft.outputs["loop_round"] = Value(f"{draft.own}.loop_round", "number")
    exits = [one for one in block.drafts.values() if one.node.type == "loop-end"]
    stops += [f"first({one.own}, False)" for one in exits]
    if breaks := records(draft.data.get("break_conditions")):
        reader = BreakReader(block, None, draft.caveats)
        tests = [condition(reader, one) for one in breaks]
        stops.append(all_or_any(tests, draft.data.get("logical_operator")))
    fields = {
        "state": state or None,
        "steps": block.steps,
        "next": changes or None,
        # Dify's count is no limit to fail at.
        "until": " or ".join([*stops, f"index + 1 >= {rounds}"]) if stops else None,
        "max": rounds,
    }
    draft.add("loop", fields)


class BreakReader(Reader):
    """`until` is tested after `next`, so the state already holds what was assigned."""

    def find(self, selector: Json) -> Value | None:
        parts = [str(part) for part in sequence(selector)]
        value = self.block.given.get((parts[0], parts[1])) if len(parts) == 2 else None
        return value or super().find(selector)


def _first_value(draft: Draft, variable: dict[str, Json]) -> Value:
    kind, value = kind_of(variable.get("var_type")), variable.get("value")
    if variable.get("value_type") == "variable":
        return draft.need(value)
    if kind.startswith("array") and not value:
        return constant([], kind)
    return constant(typed(value, kind), kind)


def _initial(value: Value) -> Json:
    expression = compile_expression(value.source)
    return marked(value.source) if expression.references else literal(expression.evaluate({}))


def _in_state(first: Value, key: str, *, is_own: bool) -> Value:
    # Inside a loop, Dify does not learn the type of a list that began empty.
    kind = "array[any]" if is_own and first.source == "[]" else first.kind
    return replace(first, source=key_of("state", key), kind=kind)


def _gate(draft: Draft, block: Block, state: dict[str, Json]) -> list[str]:
    """Dify also tests before the first round. That needs a step only if it can hold by then."""
    reader, operator = BreakReader(block, None), draft.data.get("logical_operator")
    breaks = records(draft.data.get("break_conditions"))
    known = list(takewhile(lambda one: reader.read(one.get("variable_selector")), breaks))
    if not known or (operator != "or" and len(known) < len(breaks)):
        return []
    test = all_or_any([condition(reader, one) for one in known], operator)
    constants = {key: value for key, value in state.items() if "${{" not in str(value)}
    try:
        if not compile_expression(test).evaluate({"state": constants}):
            return []
    except ExpressionError:
        pass
    step_id = draft.helper_id("gate")
    block.steps[step_id] = {"kind": "switch", "cases": {"done": f"index == 0 and {atom(test)}"}}
    block.gate = f"{step_id}.else"
    return [f"steps.{step_id} == 'done'"]
