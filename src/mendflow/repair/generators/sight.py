"""The values that a site could read instead of what it does."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from mendflow.model.base import Json
from mendflow.model.expressions import spell
from mendflow.repair.rounds import Round
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed
from mendflow.repair.values import parts

_MOST_VALUES = 150


class Sight:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._known: dict[tuple[str | None, bool], dict[str, list[Json]]] = {}

    def of(self, owner: Placed | None, *, inside: bool = False) -> dict[str, list[Json]]:
        """By the expression that reads them. `inside` is for a block's own `output` or `next`."""
        key = (owner.id if owner else None, inside)
        if key not in self._known:
            block = None if owner is None else owner.id if inside else owner.block
            values = self._values(self._scene.rounds_in(block), self._steps(owner, inside))
            self._known[key] = dict(
                sorted(values.items(), key=lambda pair: pair[0].count("."))[:_MOST_VALUES]
            )
        return self._known[key]

    def _steps(self, owner: Placed | None, inside: bool) -> list[str]:
        """Those in sight that do not wait for the owner."""
        scene, around = self._scene, {*owner.holders, owner.id} if owner else set()
        blocks = {
            None,
            *(owner.holders if owner else ()),
            *([owner.id] if owner and inside else []),
        }
        return [
            placed.id
            for placed in scene.steps.values()
            if placed.block in blocks and around.isdisjoint(scene.upstream([placed.id]))
        ]

    def _values(self, rounds: Iterable[Round], steps: list[str]) -> dict[str, list[Json]]:
        values = defaultdict(list)
        for round_ in list(rounds)[:60]:
            roots: dict[str, Json] = {
                name: round_.names[name]
                for name in ("inputs", "item", "index", "state")
                if name in round_.names
            }
            for step in steps:
                if (execution := round_.execution(step)) and execution.has_value:
                    value = execution.value
                    is_http = (
                        execution.kind == "http" and isinstance(value, dict) and "body" in value
                    )
                    roots |= (
                        {f"steps.{step}.body": value["body"]}
                        if is_http
                        else {f"steps.{step}": value}
                    )
            for root, value in roots.items():
                for path, part in parts(value, 3):
                    if path or root != "inputs":
                        values[spell(root, path)].append(part)
        return values

    @cached_property
    def _read(self) -> str:
        """Every expression, and all code, outside the checks."""
        texts = [site.source for site in self._scene.sites if not site.is_check]
        return "\n".join(texts).replace("']", "").replace("['", ".")

    @cached_property
    def _code(self) -> str:
        steps = (placed.step for placed in self._scene.steps.values())
        return "\n".join(getattr(one, "code", "") + getattr(one, "template", "") for one in steps)

    def is_unread(self, reference: str) -> bool:
        """A value that nothing reads was likely meant for the site that is wrong."""
        return not re.search(re.escape(reference) + r"\b", self._read) and not re.search(
            rf"""[.'"]{re.escape(reference.rpartition(".")[2])}\b""", self._code
        )

    def is_orphan(self, reference: str) -> bool:
        """Whether it belongs to an input or a step that is there for nothing."""
        root = ".".join(re.split(r"[.\[]", reference)[:2])
        return root.startswith(("inputs.", "steps.")) and not re.search(
            re.escape(root) + r"\b", self._read
        )
