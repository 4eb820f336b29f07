"""An n8n workflow as mendflow's. Each node is a step whose value is its items.

A node that n8n would not run, for want of items, gets an empty list and gives one.
"""

from dataclasses import replace

from mendflow.formats.n8n.canvas import Node, reached, read_nodes
from mendflow.formats.n8n.nodes import converter_of, triggers
from mendflow.formats.n8n.order import Loop, done_output
from mendflow.formats.n8n.site import Site
from mendflow.formats.n8n.surroundings import batch_size
from mendflow.formats.n8n.translation import Built, Step, Translation, joined, main_output
from mendflow.formats.platforms import (
    MISSHAPEN,
    Conversion,
    NodeReport,
    UnconvertibleError,
    UnsupportedError,
    literal,
    problem_with,
    steps_in,
    unsupported_step,
)
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import marked

MOST_ROUNDS = 10_000
_OVER_ALL_ITEMS = (
    "aggregate",
    "summarize",
    "sort",
    "limit",
    "removeDuplicates",
    "itemLists",
    "code",
)


def convert(document: Json) -> Conversion:
    nodes = read_nodes(document)
    translation = Translation(document, nodes, triggers.roots_among(nodes))
    if max(map(len, translation.order.around.values()), default=0) >= limits.BLOCK_DEPTH - 1:
        raise UnconvertibleError("connections: its loops are nested too deeply; split the workflow")
    steps = _block(translation, translation.order.top)
    last = [node for node in translation.order.position if not node.outgoing]
    outputs = {
        literal(node.name): marked(
            f"[one.json for one in {translation.items(node, main_output(node), [])}]"
        )
        for node in last
    }
    workflow = {
        "mendflow": 1,
        "name": translation.name,
        "schedules": translation.schedules,
        "inputs": translation.inputs,
        "steps": steps or {"nothing": {"kind": "set", "value": None}},
        "outputs": outputs,
    }
    if document.get("pinData"):
        translation.notes["pinned data is left out, as in n8n's own production runs"] = None
    return Conversion(
        {name: value for name, value in workflow.items() if value},
        [_report(node, translation) for node in nodes.values()],
        list(translation.notes),
        memo=translation,
    )


def _block(translation: Translation, units: list[Node | Loop]) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    latest = None
    for unit in units:
        own = _loop(translation, unit) if isinstance(unit, Loop) else _node(translation, unit)
        step_id, step = next(reversed(own.items()))
        # n8n runs one node at a time, and workflows count on that for their effects.
        if any(map(_is_effect, (one for _, one, _ in steps_in({"steps": own})))):
            if latest and not _follows(translation, unit, latest[1]):
                step["after"] = [latest[0]]
            latest = step_id, unit
        steps |= own
    return steps


def _is_effect(step: Step) -> bool:
    return step["kind"] in ("tool", "agent", "call", "wait") or "method" in step


def _follows(translation: Translation, later: Node | Loop, earlier: Node | Loop) -> bool:
    first, second = (one.head if isinstance(one, Loop) else one for one in (earlier, later))
    return bool(translation.order.outputs_towards(first, second))


def _node(translation: Translation, node: Node) -> dict[str, Step]:
    built = Built(translation.ids.new(node.name, node.type.rpartition(".")[2]))
    try:
        converter_of(node, is_root=node in translation.roots)(Site(translation, node, built))
        for _, step, _ in steps_in({"steps": built.steps}):
            if problem := problem_with(step):
                raise UnsupportedError(problem)
    except UnsupportedError as error:
        built = _unsupported(translation, node, built.id, str(error))
    except MISSHAPEN:
        built = _unsupported(
            translation, node, built.id, "its parameters are incomplete or damaged"
        )
    if built.call and len(translation.order.links_into(node)) > 1:
        later = reached([node], lambda one: (link.target for link in one.outgoing))
        if any(one.type in _OVER_ALL_ITEMS for one in later):
            built.differs("if several of its links have items, what follows runs once on them all")
    translation.built[node] = built
    return built.steps


def _unsupported(translation: Translation, node: Node, step_id: str, why: str) -> Built:
    built = Built(step_id)
    built.differs(why, "unsupported")
    site = Site(translation, node, built)
    inner = {site.helper("unsupported"): unsupported_step(node.name, node.type, why)}
    reached_by = "[0]" if node in translation.roots else f"{site.input}[:1]"
    if node in translation.roots and len(translation.roots) > 1:
        reached_by = triggers.if_chosen(site, reached_by)
    site.put({"kind": "map", "over": marked(reached_by), "steps": inner})
    return built


def _loop(translation: Translation, loop: Loop) -> dict[str, Step]:
    head, order = loop.head, translation.order
    within = order.around[head]
    step: Step = {"kind": "loop", "state": {}, "steps": {}, "next": {}}
    loop_id = translation.ids.new(f"{head.name[:36]} loop")
    translation.loops[loop] = loop_id, step
    given = joined(translation.along(order.links_into(head), within[:-1]))
    step["steps"] = _block(translation, loop.body)
    back = joined(translation.along([link for link in head.incoming if link in order.back], within))
    if head.type != "splitInBatches":
        step["state"]["input"], step["next"]["input"] = marked(given), marked(back)
        return {loop_id: step | {"until": "not state.input", "max": MOST_ROUNDS}}
    # A round from which no item comes back ends the loop, and nothing is done then.
    has_runs = any(
        len(order.links_into(one)) > 1 or order.around[one] != within for one in loop.members
    )
    fresh = f"[{{**one, 'run': None}} for one in {back}]" if has_runs else back
    done = back if done_output(head) is None else f"state.done + {fresh} if {back} else []"
    step["state"]["done"], step["next"]["done"] = [], marked(done)
    until = f"not state.done or (index + 1) * {batch_size(head)} >= len({given})"
    return {loop_id: step | {"until": until, "max": limits.LOOP_ROUNDS}}


def _report(node: Node, translation: Translation) -> NodeReport:
    report = NodeReport(node.name, str(node.raw["type"]), id=node.name)
    built = translation.built.get(node) or translation.parts.get(node)
    if built is None:
        why = "it is switched off" if node.is_disabled else "no run reaches it"
        return replace(report, why=f"{why}, so it has no step")
    steps = [step_id for step_id, _, _ in steps_in({"steps": built.steps})]
    steps += [own for loop, (own, _) in translation.loops.items() if loop.head is node]
    return replace(
        report,
        fidelity=built.fidelity,
        why="; ".join(built.reasons),
        steps=tuple(sorted(steps, key=lambda step_id: step_id != built.call)),
        outputs=(node.name,) if node in translation.built and not node.outgoing else (),
    )
