"""How much the cases tell in favour of a patch, in bits.

Any of thousands of patches may pass by chance where little is asked: not to raise, or to give the
right one of two answers. Few match an amount to the cent.
"""

import ast
import re
from collections.abc import Iterator
from functools import partial

from pydantic_core import to_json

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, compile_expression
from mendflow.model.patch import step_of
from mendflow.model.values import same_json
from mendflow.repair.drafts import Draft
from mendflow.repair.lab import Lab
from mendflow.repair.outcomes import Outcome
from mendflow.repair.rounds import rounds_of, value_of
from mendflow.repair.scene import Scene, steps_read_by
from mendflow.repair.values import leaves, map_leaves

_EQUALITY_BITS = 1.5
# A bound is met by all sorts of wrong values, however many cases meet it.
_MOST_BITS_FROM_BOUNDS = 0.6
_BITS_PER_KEPT_CASE, _MOST_BITS_FROM_KEPT_CASES = 0.2, 1.2


def is_credible(draft: Draft) -> bool:
    """Whether the draft is worth showing at all."""
    unexplained = sum(one.needs for one in draft.candidates if not one.plausible)
    return draft.support >= unexplained / 2


async def support_for(draft: Draft, lab: Lab) -> float:
    by_inputs: dict[bytes, float] = {}
    bounds, reached = 0.0, _outputs_reached(draft)
    for case in draft.fixed:
        before, after = draft.root.outcomes[case], draft.outcomes[case]
        stopped_at = after.executions.get((before.failure and before.failure.step) or "")
        if (
            stopped_at
            and stopped_at.status == "held"
            and before.executions[stopped_at.path].attempts
        ):
            # Any other arguments would get the call past its recorded refusal.
            continue
        if after.undecided:
            after = await lab.preview(draft.version, after.task, draft.past(case), _echoes(after))
        # One case's outputs mostly follow from one another, so only the most telling counts.
        news = (after.matched - before.matched) & reached
        bits = max((_bits(after.expected[name]) for name in news), default=0)
        if check := _mended_check(draft, before, after):
            is_equality = any(isinstance(node, ast.Eq) for node in ast.walk(check))
            bits += _EQUALITY_BITS * is_equality
            bounds += 0.3 * (not is_equality)
        by_inputs[to_json(after.task.inputs)] = bits
    support = sum(by_inputs.values()) + min(bounds, _MOST_BITS_FROM_BOUNDS)
    kept = min(len(draft.root.passing) * _BITS_PER_KEPT_CASE, _MOST_BITS_FROM_KEPT_CASES)
    return support + kept if support else 0


def _outputs_reached(draft: Draft) -> set[str]:
    """An output that does not depend on the patch says nothing about it, however right it is."""
    workflow = draft.version.main
    targets = [edit.target for edit in draft.patch.edits]
    if draft.candidates[0].workflow != workflow.name:
        return set(workflow.outputs)
    scene = Scene(workflow, [], frozenset(), frozenset(), None)
    patched = {step_of(target) for target in targets}
    return {str(target[1]) for target in targets if target[0] == "outputs"} | {
        str(site.path[1])
        for site in scene.sites
        if site.path[0] == "outputs" and not patched.isdisjoint(scene.upstream(steps_read_by(site)))
    }


def _bits(expected: Json) -> float:
    if expected is None or expected in (0, 1, "", [], {}):
        return 1
    if isinstance(expected, str) and re.fullmatch(r"[^\W\d][\w-]*", expected):
        return 1.5
    return 2.5 if isinstance(expected, int) and abs(expected) < 10 else 4


def _mended_check(draft: Draft, before: Outcome, after: Outcome) -> ast.expr | None:
    """The check that failed, if it now holds and was not merely passed over."""
    failure = before.failure
    if not failure or failure.type != "check" or "expression" not in failure.details:
        return None
    try:
        check = compile_expression(failure.details["expression"])
    except ExpressionError:
        return None
    if failure.step:
        execution = after.executions.get(failure.step)
        return check.tree if execution and execution.status == "succeeded" else None
    top = next(rounds_of(draft.version.workflows, draft.version.main.name, 0, after))
    holds = value_of(check, top.names | {"outputs": after.outputs or {}})
    return check.tree if holds is True else None


def _echoes(outcome: Outcome) -> dict[str, Json]:
    """What each held effect would answer if it repeats its arguments, as its record suggests.

    This only ranks patches that stay unproven. No verdict rests on it.
    """
    answers = {}
    for held in outcome.withheld:
        recorded = outcome.past.recording.calls.get(held.path)
        if recorded and recorded.attempt.answered:
            changes = list(_changes(recorded.request, held.request))
            answers[held.path] = map_leaves(partial(_substituted, changes), recorded.attempt.value)
    return answers


def _changes(old: Json, new: Json) -> Iterator[tuple[Json, Json]]:
    now = dict(leaves(new))
    return ((value, now[path]) for path, value in leaves(old) if path in now)


def _substituted(changes: list[tuple[Json, Json]], value: Json) -> Json:
    return next((new for old, new in changes if same_json(old, value)), value)
