"""The wrong edge, the wrong order of cases, or a loop that is not given enough rounds."""

from collections.abc import Iterator
from itertools import combinations

from pydantic_core import to_json

from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import marked, spell
from mendflow.model.graph import choices_of, edges_of
from mendflow.model.patch import Edit, put
from mendflow.model.steps import AnyOf, LoopStep, SwitchStep
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.sight import Sight
from mendflow.repair.generators.vocabulary import Vocabulary
from mendflow.repair.names import likeness
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed
from mendflow.repair.values import kind_of

_ENOUGH_ROUNDS = 100


def structure_candidates(scene: Scene) -> Iterator[Candidate]:
    suspects = [placed for placed in scene.steps.values() if placed.id in scene.suspects]
    for placed in suspects:
        yield from _rewired(scene, placed)
        if isinstance(placed.step, SwitchStep):
            for one, other in combinations(placed.step.cases, 2):
                edit = Edit(operator="swap", target=(*placed.path, "cases", one), position=other)
                yield _guess(
                    [edit],
                    f"test {other} before {one} in {placed.id}",
                    "reorder cases",
                    placed,
                    1.1,
                    "faulty_condition",
                )
        if isinstance(placed.step, LoopStep):
            yield from _more_rounds(scene, placed, placed.step)
            yield from _unstuck(scene, placed, placed.step)
    for first, second in combinations(suspects, 2):
        ours, theirs = _edges(first), _edges(second)
        if ours != theirs and {e.split(".")[0] for e in ours} & {e.split(".")[0] for e in theirs}:
            edits = [_after(scene, first, theirs), _after(scene, second, ours)]
            yield _guess(
                edits,
                f"exchange the edges of {first.id} and {second.id}",
                "rewire an edge",
                first,
                1.2,
            )


def _guess(
    edits: list[Edit],
    summary: str,
    tactic: str,
    placed: Placed,
    cost: float,
    cause: Cause = "bad_dependency",
) -> Candidate:
    return Candidate(edits, summary, tactic, cause, placed.id, cost, needs=needs_for(cost))


def _edges(placed: Placed) -> list[str]:
    return [str(edge) for edge in edges_of(placed.step)]


def _after(scene: Scene, placed: Placed, edges: list[str], *, any_of: bool | None = None) -> Edit:
    if not edges:
        return Edit(operator="remove", target=(*placed.path, "after"))
    is_any = isinstance(placed.step.after, AnyOf) if any_of is None else any_of
    content: Json = {"any": edges} if is_any else edges
    if placed.step.after is None:
        return Edit(
            operator="insert", target=(*placed.path, "after"), content=content, position="kind"
        )
    return put(scene.document, (*placed.path, "after"), content)


def _rewired(scene: Scene, placed: Placed) -> Iterator[Candidate]:
    edges, around = _edges(placed), {*placed.holders, placed.id}
    sources = [
        one
        for one in scene.steps.values()
        if one.block in (None, *placed.holders) and around.isdisjoint(scene.upstream([one.id]))
    ]
    taken = {edge for one in scene.steps.values() for edge in _edges(one)}
    offered = [edge for one in sources for edge in _edges_from(one) if edge not in edges]

    def is_dangling(edge: str) -> bool:
        """A case that nothing follows or tests for was likely meant to lead somewhere."""
        case = edge.partition(".")[2]
        return case not in ("", "else") and edge not in taken and f"'{case}'" not in scene.text

    def rewired(new: list[str], cost: float, any_of: bool | None = None) -> Candidate:
        said = (
            " or "
            if any_of or (any_of is None and isinstance(placed.step.after, AnyOf))
            else " and "
        ).join(new)
        edit = _after(scene, placed, new, any_of=any_of)
        return _guess(
            [edit], f"run {placed.id} after {said or 'nothing'}", "rewire an edge", placed, cost
        )

    if len(edges) > 1:
        yield rewired(edges, 1.0, not isinstance(placed.step.after, AnyOf))
    for old in edges:
        yield rewired([edge for edge in edges if edge != old], 1.6)
        for new in offered:
            is_sibling = new.split(".")[0] == old.split(".")[0]
            cost = (1.35 if is_sibling else 2.0) - 0.7 * is_dangling(new)
            yield rewired([new if edge == old else edge for edge in edges], cost)
    for new in offered:
        discount = 0.4 * is_dangling(new)
        if "." in new or isinstance(placed.step.after, AnyOf):
            yield rewired([*edges, new], 1.6 - discount)
        if len(edges) == 1:
            yield rewired([*edges, new], 1.9 - discount, any_of=True)
    yield from _after_an_effect(scene, placed, sources)


def _edges_from(placed: Placed) -> list[str]:
    cases = choices_of(placed.step)
    plain = [] if cases else [placed.id]
    cases += ["error"] if placed.step.on_error == "branch" else []
    return [*plain, *(f"{placed.id}.{case}" for case in cases)]


def _after_an_effect(scene: Scene, placed: Placed, sources: list[Placed]) -> Iterator[Candidate]:
    """A read that ran beside an effect may have been meant to see what that did."""
    if placed.step.kind not in ("http", "tool"):
        return
    for source in sources:
        if source.id not in scene.upstream([placed.id]) and any(
            read.effect == "read"
            and (effect := round_.execution(source.id))
            and effect.effect != "read"
            and effect.status == "succeeded"
            for round_, read in scene.executions(placed.id, scene.failing)
        ):
            candidate = _guess(
                [_after(scene, placed, [*_edges(placed), source.id])],
                f"run {placed.id} after {source.id}",
                "wait for an effect",
                placed,
                2.0,
            )
            candidate.rerun = frozenset([placed.id])
            candidate.doubt = "the effect was already made, so it would take a new one to tell"
            yield candidate


def _unstuck(scene: Scene, placed: Placed, step: LoopStep) -> Iterator[Candidate]:
    """A key of the state that no round updates."""
    if not isinstance(step.state, dict) or not isinstance(step.next, dict):
        return
    in_sight = Sight(scene).of(placed, inside=True)
    inner = tuple(f"steps.{name}" for name in step.steps)
    for key in (key for key in step.state if key not in step.next):
        own = spell("state", [key])
        kinds = set(map(kind_of, in_sight.get(own, ()))) - {"NoneType"}
        costs = (
            {f"{own} + 1": 1.1, f"{own} - 1": 1.5, f"{own} * 2": 1.8} if "number" in kinds else {}
        )
        for reference, values in in_sight.items():
            if reference.startswith(inner) and (not kinds or kind_of(values[0]) in kinds):
                cost = 1.7 - 0.7 * likeness(key, reference.rpartition(".")[2])
                costs |= {reference: cost, f"{own} + {reference}": cost + 0.1}
        for source, cost in costs.items():
            edit = put(scene.document, (*placed.path, "next", key), marked(source))
            summary = f"update {own} to {source} in {placed.id}"
            yield _guess([edit], summary, "update a loop's state", placed, cost, "loop_or_deadlock")


def _more_rounds(scene: Scene, placed: Placed, step: LoopStep) -> Iterator[Candidate]:
    ended = [e.failure for _, e in scene.executions(placed.id, scene.failing) if e.failure]
    if isinstance(step.max, int) and any(failure.type == "loop_limit" for failure in ended):
        rounds = min(max(10 * step.max, _ENOUGH_ROUNDS), limits.LOOP_ROUNDS)
        states = [to_json(one.names["state"]) for one in scene.rounds_in(placed.id)[:2]]
        if len(states) > len(set(states)) and not scene.suspect_steps("http", "tool", "llm"):
            # Rounds that change nothing would only go on for longer.
            return
        is_meant = step.max > 2 and step.max in Vocabulary(scene).stated
        yield Candidate(
            [put(scene.document, (*placed.path, "max"), rounds)],
            f"allow {placed.id} {rounds:,} rounds",
            "raise a limit",
            "loop_or_deadlock",
            placed.id,
            0.9 if step.max < _ENOUGH_ROUNDS else 1.8,
            doubt="the goal itself names the limit that it raises" if is_meant else None,
        )
