"""What was edited in a workflow since it was converted. Writing back starts from this."""

from collections.abc import Iterator
from dataclasses import dataclass

from mendflow.model.base import Json
from mendflow.model.values import same_json


@dataclass(frozen=True)
class StepChange:
    """`before` is None for an inserted step, and `after` for a removed one."""

    id: str
    before: dict[str, Json] | None
    after: dict[str, Json] | None
    fields: tuple[str, ...]
    """The fields that differ. A block's inner steps are changes of their own."""
    block: str | None
    """The `map` or `loop` that holds it."""


@dataclass(frozen=True)
class Changes:
    edited: list[StepChange]
    inserted: list[StepChange]
    removed: list[StepChange]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    other: tuple[str, ...]
    """Fields of the top level, such as `name` and `goal`."""

    def __bool__(self) -> bool:
        return any(vars(self).values())


def steps_in(
    holder: dict[str, Json], block: str | None = None
) -> Iterator[tuple[str, dict[str, Json], str | None]]:
    """Every step of a workflow or a block, with its id and the id of the block that holds it."""
    for step_id, step in holder.get("steps", {}).items():
        yield step_id, step, block
        yield from steps_in(step, step_id)


def changes_between(before: dict[str, Json], after: dict[str, Json]) -> Changes:
    """A step that moved into another block counts as removed and inserted."""
    old, new = ({(i, block): step for i, step, block in steps_in(one)} for one in (before, after))
    found = []
    for step_id, block in old | new:
        was, now = old.get((step_id, block)), new.get((step_id, block))
        if fields := _differing(was or {}, now or {}, "steps"):
            found.append(StepChange(step_id, was, now, fields, block))
    return Changes(
        edited=[one for one in found if one.before and one.after],
        inserted=[one for one in found if not one.before],
        removed=[one for one in found if not one.after],
        inputs=_differing(before.get("inputs", {}), after.get("inputs", {})),
        outputs=_differing(before.get("outputs", {}), after.get("outputs", {})),
        other=_differing(before, after, "steps", "inputs", "outputs"),
    )


def _differing(old: dict[str, Json], new: dict[str, Json], *ignored: str) -> tuple[str, ...]:
    def is_same(key: str) -> bool:
        if key not in old or key not in new or not same_json(old[key], new[key]):
            return False
        # The first case that holds wins.
        return key != "cases" or not isinstance(old[key], dict) or [*old[key]] == [*new[key]]

    return tuple(key for key in old | new if key not in ignored and not is_same(key))
