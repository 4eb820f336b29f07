"""The patches that only a person may promote: those that add, drop or reroute an effect."""

from collections.abc import Iterator

from mendflow.model.base import Json
from mendflow.model.graph import edges_of
from mendflow.model.identity import step_id
from mendflow.model.kinds import presumed_effect
from mendflow.model.steps import Step
from mendflow.model.workflow import walk
from mendflow.repair.drafts import Draft


def reasons_for_a_person(draft: Draft) -> list[str]:
    """How the patch adds, removes or reroutes an effect."""
    name = draft.candidates[0].workflow
    before, after = (dict(walk(one.version.workflows[name].steps)) for one in (draft.root, draft))
    executions = [
        e for one in draft.outcomes.values() for e in one.executions.values() if e.attempts
    ]
    reads = {step_id(e.path) for e in executions if e.effect == "read" and e.kind == "tool"}
    reads -= {step_id(e.path) for e in executions if e.effect != "read"}
    rerouted = {one.step for one in draft.candidates if one.cause != "interface_mismatch"}
    reasons = []
    for step in before | after:
        old, new = before.get(step), after.get(step)
        if (
            old
            and new
            and old.kind == "tool"
            and step in reads
            and getattr(old, "use", 0) == getattr(new, "use", 0)
        ):
            continue
        if not any(
            one and (presumed_effect(one) != "read" or one.kind == "approval") for one in (old, new)
        ):
            continue
        if old is None or new is None:
            reasons.append(f"it {'removes' if old else 'adds'} the effect {step}")
        elif _route(step, before) != _route(step, after) or any(
            gate in rerouted and after[gate].kind in ("switch", "map", "loop")
            for gate in _gates(step, after)
        ):
            reasons.append(f"it changes when or where the effect {step} is made")
    return list(dict.fromkeys([*reasons, *_effects_that_moved(draft)]))


def _gates(step: str, steps: dict[str, Step]) -> set[str]:
    """The steps whose edges lead to this one, or to a block around it."""
    gates, pending = set(), [step]
    while pending:
        if (name := pending.pop()) not in gates and name in steps:
            gates.add(name)
            pending += [edge.step for edge in edges_of(steps[name])]
            pending += [outer for outer, one in steps.items() if name in getattr(one, "steps", ())]
    return gates


def _route(step: str, steps: dict[str, Step]) -> Json:
    aim = ("use", "url", "method", "workflow", "tools", "retry")
    edges = {gate: steps[gate].after for gate in _gates(step, steps)}
    return [getattr(steps[step], field, None) for field in aim], edges


def _effects_that_moved(draft: Draft) -> Iterator[str]:
    for case, after in draft.outcomes.items():
        before = draft.root.outcomes[case]
        for path in before.effects.keys() | after.effects.keys():
            skipped = [one.executions.get(path) for one in (before, after)]
            is_dropped = path not in after.executions and after.failure is None
            is_added = path not in before.executions and before.outputs is not None
            if is_dropped or is_added or any(one and one.status == "skipped" for one in skipped):
                yield f"it changes when or where the effect {step_id(path)} is made"
        for path in after.changed_effects():
            yield f"it changes the arguments of {step_id(path)}, which was already made"
