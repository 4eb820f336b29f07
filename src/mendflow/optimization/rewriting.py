"""Edits to a workflow as it is written, and the patch that adds up to them."""

import re
from collections.abc import Iterator
from copy import deepcopy

from mendflow.model.base import Json
from mendflow.model.expressions import spell
from mendflow.model.patch import (
    Edit,
    Patch,
    differences,
    edges_in,
    is_step,
    put,
    redirect,
    reorder,
    value_at,
)
from mendflow.model.problems import KeyPath
from mendflow.model.workflow import Workflow
from mendflow.repair.sites import edits_for, sites_of


class Sheet:
    """A copy of a workflow's data to write on. A step that is not there raises KeyError."""

    def __init__(self, workflow: Workflow) -> None:
        self.data = deepcopy(workflow.as_written())

    def __getitem__(self, step: str) -> dict[str, Json]:
        found: dict[str, Json] = self.block_of(step)[step]
        return found

    def workflow(self) -> Workflow:
        return Workflow.model_validate(self.data)

    def block_of(self, step: str) -> dict[str, Json]:
        for block in _blocks(self.data["steps"]):
            if step in block:
                return block
        raise KeyError(step)

    def free_name(self, wanted: str) -> str:
        while any(wanted in block for block in _blocks(self.data["steps"])):
            wanted += "_"
        return wanted

    def add(self, name: str, step: dict[str, Json], *, beside: str, before: bool = False) -> None:
        block = self.block_of(beside)
        order = list(block)
        order.insert(order.index(beside) + (not before), name)
        block[name] = step
        reorder(block, order)

    def remove(self, step: str) -> None:
        """What came after it now comes after what it came after."""
        self.redirect(step, edges_in(self[step]))
        del self.block_of(step)[step]

    def redirect(self, old: str, new: list[str]) -> None:
        redirect(self.data["steps"], old, new, cases=False)

    def read_instead(self, step: str, source: str) -> None:
        """Every expression that reads the step's value reads `source` in its place."""
        name = re.escape(step)
        pattern = re.compile(rf"""(?<![\w.])steps(\.{name}(?!\w)|\[(["']){name}\2\])""")
        changed = {
            site: pattern.sub(lambda _: source, site.source)
            for site in sites_of(self.workflow())
            if site.span and pattern.search(site.source)
        }
        for edit in edits_for(changed):
            value_at(self.data, edit.target[:-1])[edit.target[-1]] = edit.content


def reading_of(step: str) -> str:
    """The expression for a step's value."""
    return spell("steps", [step])


def _blocks(steps: dict[str, Json]) -> Iterator[dict[str, Json]]:
    yield steps
    for step in steps.values():
        if "steps" in step:
            yield from _blocks(step["steps"])


def patch_between(before: Workflow, after: Workflow, summary: str) -> Patch:
    """Steps come and go first, since that moves the edges around them; then all else is set."""
    old, new = before.as_written(), after.as_written()
    edits = [_step_edit(new, *one) for one in differences(old, new) if _is_whole_step(*one)]
    edits.sort(key=lambda edit: edit.operator == "insert")
    shaped = Patch(edits=edits).apply_to_data(old) if edits else old
    for path, _, now in differences(shaped, new):
        edits.append(Edit(operator="remove", target=path) if now is ... else put(shaped, path, now))
    return Patch(edits=edits, summary=summary)


def _is_whole_step(path: KeyPath, was: Json, now: Json) -> bool:
    return is_step(path) and (was is ... or now is ...)


def _step_edit(new: Json, path: KeyPath, was: Json, now: Json) -> Edit:
    if now is ...:
        return Edit(operator="remove", target=path)
    siblings = list(value_at(new, path[:-1]))
    at = siblings.index(path[-1])
    return Edit(
        operator="insert", target=path, content=now, position=siblings[at - 1] if at else None
    )
