"""Searches that propose patches with no model. Each has a file, and this table lists them."""

import asyncio
from collections.abc import Callable, Iterable

from mendflow.repair.candidates import Candidate
from mendflow.repair.drafts import Draft
from mendflow.repair.generators.fields import field_candidates
from mendflow.repair.lab import Lab
from mendflow.repair.scene import Scene

GENERATORS: list[Callable[[Scene], Iterable[Candidate]]] = [
    field_candidates,
]
_BETWEEN_PAUSES = 100


async def candidates_for(scene: Scene, draft: Draft, lab: Lab) -> list[Candidate]:
    """The likeliest first."""
    found: list[Candidate] = []
    for generate in GENERATORS:
        for candidate in generate(scene):
            found.append(candidate)
            if len(found) % _BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        await asyncio.sleep(0)
    distinct: dict[str, Candidate] = {}
    for candidate in found:
        candidate.workflow = scene.workflow.name
        candidate.cost += scene.surcharge(candidate.step)
    for candidate in sorted(found, key=lambda one: one.cost):
        distinct.setdefault(
            repr([(e.target, e.content, e.position) for e in candidate.edits]), candidate
        )
    return list(distinct.values())
