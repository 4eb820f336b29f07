"""Keeps the dear way for the hard cases alone, told by their inputs or by the cheap answer."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial

from mendflow.model.base import Json
from mendflow.model.expressions import Reference, marked
from mendflow.model.patch import edges_in
from mendflow.model.steps import AnyOf
from mendflow.optimization.candidates import Move
from mendflow.optimization.lab import key_of
from mendflow.optimization.order import Order
from mendflow.optimization.restructuring import take_over
from mendflow.optimization.rewriting import Sheet, reading_of
from mendflow.optimization.rules import hard_cases_rule
from mendflow.optimization.runs import Run


def by_case(order: Order, cheap: Move, pairs: Sequence[tuple[Run, Run]]) -> Iterator[Move]:
    """`pairs` are runs on the training cases, without and with the move `cheap`."""
    name, instead, step = cheap.step, cheap.instead or "", order.nodes[cheap.step].step
    pairs = [(old, new) for old, new in pairs if old.values_of(name)]
    hard = {at for at, (old, new) in enumerate(pairs) if new.score < old.score}
    fitted = frozenset(key_of(old.task) for old, _ in pairs)
    earlier = order.earlier[name] & order.nodes[name].mentions
    rule = hard_cases_rule([_before(old, earlier) for old, _ in pairs], hard)
    may_be_gated = step.on_error == "fail" and not isinstance(step.after, AnyOf)
    if rule and cheap.kind == "model":
        summary = f"ask {instead} in {name}, unless {rule}"
        yield Move("route", name, summary, partial(_route, name, instead, rule), fitted)
    elif rule and may_be_gated:
        summary = f"skip {name}, unless {rule}"
        yield Move("skip", name, summary, partial(_gate, name, rule, instead), fitted)
    if cheap.kind != "model" or step.kind != "llm" or not may_be_gated:
        return
    first = Sheet(order.workflow).free_name(f"{name}_first")
    answered = [(at in hard, new.values_of(name)) for at, (_, new) in enumerate(pairs)]
    answered = [(is_hard, values) for is_hard, values in answered if len(values) == 1]
    rows = [dict(_parts(Reference("steps", (first,)), values[0])) for _, values in answered]
    if rule := hard_cases_rule(rows, {at for at, (is_hard, _) in enumerate(answered) if is_hard}):
        summary = f"ask {instead} before {name}, which runs only if {rule}"
        make = partial(_cascade, name, first, instead, rule, len(answered) < len(pairs))
        yield Move("cascade", name, summary, make, fitted, aliases={first: name})


def _before(run: Run, earlier: set[str]) -> dict[str, Json]:
    known = [(Reference("inputs", (name,)), value) for name, value in run.task.inputs.items()]
    for step in sorted(earlier):
        if len(values := run.values_of(step)) == 1:
            known.append((Reference("steps", (step,)), values[0]))
    return dict(part for reference, value in known for part in _parts(reference, value))


def _parts(reference: Reference, value: Json) -> Iterator[tuple[str, Json]]:
    source = reference.source
    if isinstance(value, dict):
        yield from ((f"{source}.get({key!r})", inner) for key, inner in value.items())
    else:
        yield source, value


def _route(name: str, cheap: str, rule: str, sheet: Sheet) -> None:
    sheet[name]["model"] = marked(f"{sheet[name]['model']!r} if {rule} else {cheap!r}")


def _gate(name: str, rule: str, otherwise: str, sheet: Sheet) -> None:
    gate, step = sheet.free_name(f"{name}_needed"), sheet[name]
    choice = marked(f"{reading_of(name)} if {reading_of(gate)} == 'hard' else {otherwise}")
    take_over(sheet, name, sheet.free_name(f"{name}_result"), {"kind": "set", "value": choice})
    after = {"after": edges_in(step)} if edges_in(step) else {}
    sheet.add(gate, {"kind": "switch", **after, "cases": {"hard": rule}}, beside=name, before=True)
    step["after"] = [f"{gate}.hard"]


def _cascade(name: str, first: str, cheap: str, rule: str, may_fail: bool, sheet: Sheet) -> None:
    step = deepcopy(sheet[name])
    fallbacks = {"fallbacks": [step["model"], *step.get("fallbacks", ())]} if may_fail else {}
    sheet.add(first, step | {"model": cheap} | fallbacks, beside=name, before=True)
    _gate(name, rule, reading_of(first), sheet)
