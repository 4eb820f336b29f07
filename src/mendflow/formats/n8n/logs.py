"""What an execution says about the imported workflow: its inputs, and what its calls got."""

from collections import defaultdict
from collections.abc import Iterator

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.n8n.translation import Logged, Translation
from mendflow.formats.platforms import Answer, Conversion
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.trace import Trace, TraceNode


def inputs_of(trace: Trace, conversion: Conversion) -> dict[str, Json]:
    translation: Translation = conversion.memo
    roots = {root.name for root in translation.roots}
    start = next((node for node in trace.nodes if node.name in roots), None)
    if start is None:
        return {}
    return {"items": [mapping(one) for one in sequence(start.output)], "trigger": start.name}


def answers_of(node: TraceNode, trace: Trace, conversion: Conversion) -> Iterator[Answer]:
    translation: Translation = conversion.memo
    ours = translation.nodes.get(node.name)
    built = translation.built.get(ours) if ours else None
    if ours is None or built is None or built.answer is None or node.parent:
        return
    if node.error and not node.handled:
        yield Answer(built.call, failure=node.error)
        return
    is_once = ours.raw.get("executeOnce") or built.steps[built.id]["over"].endswith("[:1] }}")
    count = 1 if is_once else max(len(sequence(node.input)), 1)
    details = {name: node.details[name] for name in {"finish_reason"} & node.details.keys()}
    for logged in _by_item(node, count):
        if node.error and (error := mapping(next(iter(logged.values), None)).get("error")):
            message = mapping(error).get("message", error)
            yield Answer(built.call, failure=Failure(type=node.error.type, message=str(message)))
        else:
            yield Answer(built.call, built.answer(logged), details=details or None)


def _by_item(node: TraceNode, count: int) -> list[Logged]:
    """The node's items, by the item that each was made for."""
    origins = sequence(node.details.get("origins"))
    values = (
        node.output
        if isinstance(node.output, list) and not node.details.get("is_answer")
        else [node.output]
    )
    groups: dict[int, Logged] = defaultdict(lambda: Logged([], []))
    for number, value in enumerate(values):
        output, item = origins[number] if number < len(origins) else (0, None)
        group = groups[min(number if item is None else item, count - 1)]
        group.values.append(value)
        group.outputs.append(output)
    return [groups[item] for item in range(count)]
