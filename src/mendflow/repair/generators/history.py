"""Undoes the last version's changes: each alone, those of one step, and all together."""

from collections import defaultdict
from collections.abc import Iterator

from mendflow.model.base import Json
from mendflow.model.patch import Edit, differences, step_of, value_at
from mendflow.model.problems import KeyPath, dotted
from mendflow.repair.candidates import Candidate
from mendflow.repair.scene import Scene

_MOST_CHANGES = 60


def history_candidates(scene: Scene) -> Iterator[Candidate]:
    if scene.previous is None or not scene.failing:
        return
    old, new = scene.previous.as_written(), scene.document
    edits = [
        _undoing(old, *change)
        for change in differences(new, old)
        if change[0][0] in ("steps", "outputs")
    ]
    edits = [*edits[:_MOST_CHANGES], *_reordered(scene, old)]
    by_step: dict[str | None, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_step[step_of(edit.target)].append(edit)
    groups = [
        *([edit] for edit in edits),
        *(group for group in (*by_step.values(), edits) if len(group) > 1),
    ]
    for group in groups:
        step = step_of(group[0].target)
        where = ", ".join(dotted(edit.target) for edit in group[:4])
        cause = (scene.diagnosis and scene.diagnosis.cause) or "unknown"
        reruns = frozenset(
            filter(
                None,
                (step_of(e.target) for e in group if not {"retry", "timeout"}.isdisjoint(e.target)),
            )
        )
        # What ran well before needs no more evidence than that the failures end.
        yield Candidate(
            group,
            f"restore {where} from the version before",
            "undo a change",
            cause,
            step,
            min(0.4 + 0.1 * len(group), 2.0),
            rerun=reruns,
        )


def _undoing(old: Json, path: KeyPath, now: Json, before: Json) -> Edit:
    if before is ...:
        return Edit(operator="remove", target=path)
    if now is not ...:
        return Edit(operator="replace", target=path, content=before)
    # Appended, a step leaves the edges as they are, and those are restored on their own.
    siblings = list(value_at(old, path[:-1]))
    if path[-2:-1] == ("cases",):
        position = siblings[siblings.index(path[-1]) - 1] if siblings[0] != path[-1] else None
        return Edit(operator="insert", target=path, content=before, position=position)
    return Edit(operator="append", target=path, content=before)


def _reordered(scene: Scene, old: Json) -> Iterator[Edit]:
    """The order of a switch's cases matters, though no value differs."""
    for placed in scene.steps.values():
        try:
            before = value_at(old, (*placed.path, "cases"))
        except LookupError:
            continue
        now = getattr(placed.step, "cases", {})
        if before.keys() == now.keys() and list(before) != list(now):
            yield Edit(operator="replace", target=(*placed.path, "cases"), content=before)
