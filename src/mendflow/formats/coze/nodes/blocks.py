"""Loops and batches. A loop that carries nothing from round to round is a `map` too."""

from collections.abc import Callable
from dataclasses import replace

from mendflow.formats.coze.canvas import ASSIGNER, BREAK, Graph, Node
from mendflow.formats.coze.nodes.data import variable_of
from mendflow.formats.coze.shapes import converted, fields_of, shape_of
from mendflow.formats.coze.translation import Site, Step, Variable
from mendflow.formats.coze.values import Value
from mendflow.formats.coze.wiring import steps_of
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import key_of, literal
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import marked

ENDLESS_ROUNDS = 1000
_BATCH_SIZE, _BATCH_CONCURRENCY = 100, 10


def batch(site: Site) -> None:
    inputs = site.node.inputs
    size, concurrency = (
        site.value(inputs.get(key), key) for key in ("batchSize", "concurrentSize")
    )
    step = _batch_step(site, site.parameters(), size, concurrency)
    assert site.node.body
    site.put(step | {"steps": steps_of(site.translation, site.node.body)})
    _collect(site, keeps_places=True)
    if any(node.type == ASSIGNER for node in site.node.body.order):
        site.differs("a variable that is set inside it keeps its old value outside")


def each_item(site: Site, convert: Callable[[Site], None]) -> None:
    """A single node in batch mode."""
    built, settings = site.built, site.node.batch
    size, concurrency = (
        Value.of(converted(settings.get(key), "integer")) for key in ("batchSize", "concurrentSize")
    )
    step = _batch_step(site, site.named(settings.get("inputLists")), size, concurrency)
    convert(site)
    step |= {"steps": built.steps, "output": Value.holding(built.fields).written}
    built.inner, built.steps, built.rest = [*built.steps], {}, None
    block = site.add("batch", step)
    built.fields = {
        n: Value(f"steps.{block}", one) for n, one in fields_of(site.node.outputs).items()
    }
    built.edges = dict.fromkeys(site.node.choices, block)


def _batch_step(site: Site, lists: dict[str, Value], size: Value, concurrency: Value) -> Step:
    def count(given: Value, usual: int) -> Value:
        if not given.constant:
            return Value(f"{given.atom} or {usual}")
        number = converted(given.constant[0], "integer")
        return Value.of(min(max(number, 1), limits.MAP_ITEMS) if number else usual)

    over = f"{_items(site, lists).atom}[:{count(size, _BATCH_SIZE).code}]"
    at_once = count(concurrency, _BATCH_CONCURRENCY).written
    at_once = at_once if isinstance(at_once, str) else min(at_once, limits.MAP_CONCURRENCY)
    return {"kind": "map", "over": marked(over), "concurrency": at_once}


def _items(site: Site, lists: dict[str, Value]) -> Value:
    """What a `map` goes over, for lists that are gone through side by side."""
    if not lists:
        return site.fault("it has no list to go through")
    site.built.inside["index"] = Value("index", "integer")
    for number, (name, given) in enumerate(lists.items()):
        source = "item" if len(lists) == 1 else f"item[{number}]"
        site.built.inside[name] = replace(given.at(0), source=source, skippable=False)
    wholes = [given.otherwise([]) for given in lists.values()]
    return wholes[0] if len(lists) == 1 else Value(f"zip({', '.join(one.code for one in wholes)})")


def _results(site: Site) -> dict[str, Value]:
    """What each round gives for each output."""
    end = replace(site, is_round_end=True)
    return {name: end.reference(_reference(one), name) for name, one in _outputs(site).items()}


def _outputs(site: Site) -> dict[str, Json]:
    return {str(one.get("name")): one.get("input") for one in site.node.outputs if one.get("input")}


def _reference(given: Json) -> dict[str, Json]:
    return mapping(mapping(mapping(given).get("value")).get("content"))


def _collect(site: Site, *, keeps_places: bool) -> None:
    """A loop leaves out a round in which an output's node did not run; a batch has null there."""
    step, results, whole = site.built.main, _results(site), f"steps.{site.built.id}"
    optional = [name for name, one in results.items() if one.skippable and not keeps_places]
    rounds = results | {name: Value(_if_any(results[name])) for name in optional}
    columns = {}
    for name, result in results.items():
        row = "row" if len(results) == 1 else key_of("row", name)
        picked = (
            f"one for row in output for one in {row}"
            if name in optional
            else f"{row} for row in output"
        )
        columns[name] = Value(f"[{picked}]")
        read = whole if len(results) == 1 else key_of(whole, name)
        site.built.fields[name] = Value(read, [result.shape])
    if len(results) > 1:
        step |= {"output": Value.holding(rounds).written, "reshape": Value.holding(columns).written}
    for name in results if len(results) == 1 else ():
        step["output"] = rounds[name].written
        step |= {"reshape": columns[name].written} if optional else {}


def _if_any(result: Value) -> str:
    return f"first([{result.source}], [])" if result.skippable else f"[{result.source}]"


def loop(site: Site) -> None:
    inputs, body = site.node.inputs, site.node.body
    assert body
    kind = inputs.get("loopType") or "array"
    lists = site.parameters() if kind == "array" else {}
    count = (
        site.value(inputs.get("loopCount"), "the count").otherwise(0) if kind == "count" else None
    )
    first = {
        (site.node.id, n): v.filled()
        for n, v in site.named(inputs.get("variableParameters")).items()
    }
    for node in body.order:
        for one in records(node.inputs.get("inputParameters")) if node.type == ASSIGNER else ():
            first[variable_of(one)] = site.variable(variable_of(one), one.get("left"))
    if kind not in ("array", "count", "infinite"):
        site.fault(f"it is a loop of the unknown type {kind!r}")
    if first or kind == "infinite" or _breaks(body):
        _loop_with_state(site, body, first, _rounds(site, lists) if kind == "array" else count)
        return
    site.built.inside["index"] = Value("index", "integer")
    over = Value(f"range({count.code})") if count else _items(site, lists)
    steps = steps_of(site.translation, body)
    site.put({"kind": "map", "over": marked(over.code), "concurrency": 1, "steps": steps})
    _collect(site, keeps_places=False)


def _rounds(site: Site, lists: dict[str, Value]) -> Value:
    if not lists:
        return site.fault("it has no list to go through")
    for name, given in lists.items():
        source = f"{given.atom}[index]"
        site.built.inside[name] = replace(given.at(0), source=source, skippable=False)
    lengths = ", ".join(f"len({given.otherwise([]).code})" for given in lists.values())
    return Value(lengths if len(lists) == 1 else f"min({lengths})")


def _loop_with_state(
    site: Site, body: Graph, first: dict[Variable, Value], rounds: Value | None
) -> None:
    built, whole = site.built, f"steps.{site.built.id}"
    keys: dict[Variable, str] = {}
    for variable, value in first.items():
        keys[variable] = key = _free(variable[1], keys.values())
        built.carries[variable] = Value(key_of("state", key), value.shape, nullable=True)
    built.inside["index"] = Value("index", "integer")
    steps = _rounds_steps(site, body, rounds)
    end = replace(site, is_round_end=True)
    state = {keys[variable]: value for variable, value in first.items()}
    changes = {keys[variable]: end.variable(variable) for variable in first}
    for variable, key in keys.items():
        if variable[0] != site.node.id:
            built.assigns[variable] = replace(built.carries[variable], source=key_of(whole, key))
    for (name, given), result in zip(_outputs(site).items(), _results(site).values(), strict=True):
        target = _reference(given)
        key = keys.get((str(target.get("blockID")), str(target.get("name"))), "")
        is_variable = bool(key)
        if not is_variable:
            key = _free(name, state)
            state[key], changes[key] = (
                Value.of([]),
                Value(f"{key_of('state', key)} + {_if_any(result)}"),
            )
        shape = shape_of(given) if is_variable else [result.shape]
        built.fields[name] = Value(key_of(whole, key), shape, nullable=is_variable)
    step = {"kind": "loop", "state": Value.holding(state).written, "steps": steps}
    step["next"] = {
        literal(k): v.written for k, v in changes.items() if v.source != key_of("state", k)
    }
    site.put(step | _ending(site, body, rounds))


def _free(name: str, taken: Json) -> str:
    while name in taken:
        name += "_"
    return name


def _breaks(body: Graph) -> list[Node]:
    return [node for node in body.order if node.type == BREAK]


def _known(rounds: Value) -> int | None:
    number = converted(rounds.constant[0], "integer") if rounds.constant else None
    return number if number and 0 < number <= limits.LOOP_ROUNDS else None


def _rounds_steps(site: Site, body: Graph, rounds: Value | None) -> dict[str, Step]:
    if rounds is None or _known(rounds) or not _breaks(body):
        return steps_of(site.translation, body)
    # A loop with `until` fails if it makes no round, so with nothing to do it makes an empty one.
    gate = site.translation.ids.new(f"{site.built.id[:36]} round")
    site.built.inner.append(gate)
    body.may_idle = True
    switch = {"kind": "switch", "cases": {"due": f"index < {rounds.atom}"}}
    return {gate: switch} | steps_of(site.translation, body, f"{gate}.due")


def _ending(site: Site, body: Graph, rounds: Value | None) -> Step:
    breaks = [f"steps.{site.translation.built[node].id}" for node in _breaks(body)]
    broke = f"first({', '.join(breaks)}, False)" if breaks else "False"
    if rounds is None:
        site.differs(f"it fails if it has not ended after {ENDLESS_ROUNDS:,} rounds")
        return {"until": broke, "max": ENDLESS_ROUNDS}
    least = 1 if breaks else 0
    most = _known(rounds) or marked(f"max({rounds.code}, {least})")
    until = {"until": f"{broke} or index + 1 >= {rounds.atom}"} if breaks else {}
    return until | {"max": most}
