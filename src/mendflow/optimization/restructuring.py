"""Moves that rearrange the graph: merge steps, run them side by side, add a vote or a review."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import combinations

from mendflow.model.base import Json
from mendflow.model.expressions import find_markers, marked
from mendflow.model.graph import Node
from mendflow.model.patch import edges_in, set_edges
from mendflow.model.steps import AnyOf, LlmStep
from mendflow.optimization.candidates import Move
from mendflow.optimization.order import Order
from mendflow.optimization.rewriting import Sheet, reading_of

_MERGEABLE = {"kind", "model", "prompt", "system", "schema", "params", "after", "description"}
_REVIEW = (
    "Check your answer against the request. Reply with the corrected answer, or the same one if "
    "it is right, in the same form and with nothing else."
)


def rearrangements(order: Order, ran: set[str]) -> Iterator[Move]:
    free = [node for name, node in order.nodes.items() if name in ran and name not in order.fixed]
    sheet = Sheet(order.workflow)
    pairs = [(a, b) for a, b in combinations(free, 2) if b.id in sheet.block_of(a.id)]
    for one, other in pairs:
        if _request(sheet[one.id]) == _request(sheet[other.id]) and _gates(one) == _gates(other):
            first, second = (other, one) if other.id in order.earlier[one.id] else (one, other)
            summary = f"remove {second.id}, which repeats {first.id}"
            make = partial(_share, first.id, second.id)
            yield Move("merge", second.id, summary, make, instead=reading_of(first.id))
    for node in free:
        for edge in node.edges if not isinstance(node.step.after, AnyOf) else ():
            if edge.case is None and _only_delays(order, order.nodes[edge.step]):
                summary = f"start {node.id} without waiting for {edge.step}"
                yield Move("parallelize", node.id, summary, partial(_unchain, node.id, edge.step))
    for one, other in pairs:
        if _may_be_asked_together(order, sheet, one, other):
            summary = f"ask for {one.id} and {other.id} in one request"
            yield Move("merge", one.id, summary, partial(_combine, one.id, other.id))


def second_thoughts(name: str, step: LlmStep, has_short_answers: bool) -> Iterator[Move]:
    if step.on_error != "fail" or isinstance(step.params, str):
        return
    if has_short_answers:
        aliases = {f"{name}_{number}": name for number in (2, 3)}
        summary = f"ask {name} three times, and take the commonest answer"
        yield Move("vote", name, summary, partial(_vote, name), aliases=aliases)
    if not isinstance(step.messages, str) and step.reshape is None:
        summary = f"have {name} review its answer"
        yield Move(
            "review", name, summary, partial(_review, name), aliases={f"{name}_review": name}
        )


def take_over(sheet: Sheet, name: str, heir: str, step: dict[str, Json]) -> None:
    """A new step, which all that read or followed `name` now read or follow."""
    sheet.read_instead(name, reading_of(heir))
    sheet.redirect(name, [heir])
    sheet.add(heir, step, beside=name)


def _request(step: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in step.items() if key not in ("description", "after")}


def _gates(node: Node) -> set[object]:
    return {edge for edge in node.edges if edge.case}


def _share(kept: str, repeated: str, sheet: Sheet) -> None:
    sheet.read_instead(repeated, reading_of(kept))
    sheet.remove(repeated)


def _only_delays(order: Order, node: Node) -> bool:
    """Others, such as code, may be there to stop the run before what follows them."""
    is_plain = node.step.kind in ("llm", "retrieve", "http", "tool", "agent", "map", "call")
    return is_plain and node.id not in order.fixed and node.step.on_error != "branch"


def _unchain(name: str, first: str, sheet: Sheet) -> None:
    others = [edge for edge in edges_in(sheet[name]) if edge != first]
    set_edges(sheet[name], list(dict.fromkeys([*others, *edges_in(sheet[first])])))


def _may_be_asked_together(order: Order, sheet: Sheet, one: Node, other: Node) -> bool:
    a, b = sheet[one.id], sheet[other.id]
    if not all(step["kind"] == "llm" and step.get("prompt") for step in (a, b)):
        return False
    is_alike = all(a.get(key) == b.get(key) for key in ("model", "system", "after"))
    is_apart = one.id not in order.earlier[other.id] and other.id not in order.earlier[one.id]
    is_plain = a.keys() | b.keys() <= _MERGEABLE and all(
        isinstance(step.get("params", {}), dict) for step in (a, b)
    )
    return is_alike and is_apart and is_plain and bool(_quotes(a) & _quotes(b))


def _quotes(step: dict[str, Json]) -> set[str]:
    text = step["prompt"]
    return {text[marker.start : marker.end] for marker in find_markers(text)}


def _combine(one: str, other: str, sheet: Sheet) -> None:
    """What both prompts quote is given once."""
    steps, both = {name: sheet[name] for name in (one, other)}, sheet.free_name(f"{one}_{other}")
    shared = sorted(_quotes(steps[one]) & _quotes(steps[other]))
    parts = [f"Text {number}:\n{quote}" for number, quote in enumerate(shared, 1)]
    for name, step in steps.items():
        task = step["prompt"].strip()
        for number, quote in enumerate(shared, 1):
            task = task.replace(quote, f"(text {number})")
        parts.append(f"For `{name}`: {task}")
    properties = {name: step.get("schema", {"type": "string"}) for name, step in steps.items()}
    schema = {"type": "object", "properties": properties, "required": list(steps)}
    merged: dict[str, Json] = _request(steps[one]) | {
        "prompt": "\n\n".join(parts),
        "schema": schema,
    }
    lengths = [step.get("params", {}).get("max_tokens") for step in steps.values()]
    if params := {key: v for key, v in merged.pop("params", {}).items() if key != "max_tokens"}:
        merged["params"] = params
    if all(isinstance(length, int) for length in lengths):
        merged["params"] = params | {"max_tokens": sum(lengths) + 20}
    sheet.add(
        both, merged | {key: steps[one][key] for key in steps[one].keys() & {"after"}}, beside=one
    )
    for name in steps:
        sheet.read_instead(name, f"{reading_of(both)}[{name!r}]")
        sheet.redirect(name, [both])
        sheet.remove(name)


def _vote(name: str, sheet: Sheet) -> None:
    copies = [sheet.free_name(f"{name}_{number}") for number in (2, 3)]
    answers = f"[{', '.join(map(reading_of, [name, *copies]))}]"
    tally = {"kind": "set", "value": marked(f"max({answers}, key={answers}.count)")}
    take_over(sheet, name, sheet.free_name(f"{name}_vote"), tally)
    for seed, copy in reversed(list(enumerate(copies, 2))):
        step = deepcopy(sheet[name])
        params = step.get("params", {})
        step["params"] = params | {"temperature": params.get("temperature") or 0.7, "seed": seed}
        sheet.add(copy, step, beside=name)


def _review(name: str, sheet: Sheet) -> None:
    step = {key: value for key, value in deepcopy(sheet[name]).items() if key != "after"}
    step["messages"] = [
        *(step.get("messages") or [{"role": "user", "content": step.pop("prompt")}]),
        {"role": "assistant", "content": marked(f"as_text({reading_of(name)})")},
        {"role": "user", "content": _REVIEW},
    ]
    take_over(sheet, name, sheet.free_name(f"{name}_review"), step)
