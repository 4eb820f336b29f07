"""Searches that propose patches with no model. Each has a file, and this table lists them."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from mendflow.repair.candidates import Candidate
from mendflow.repair.generators.arguments import argument_candidates
from mendflow.repair.generators.code import code_candidates
from mendflow.repair.generators.defaults import default_candidates
from mendflow.repair.generators.expressions import expression_candidates
from mendflow.repair.generators.fields import field_candidates
from mendflow.repair.generators.history import history_candidates
from mendflow.repair.generators.moved_keys import moved_key_candidates
from mendflow.repair.generators.prompts import prompt_candidates
from mendflow.repair.generators.settings import setting_candidates
from mendflow.repair.generators.structure import structure_candidates
from mendflow.repair.generators.texts import text_candidates
from mendflow.repair.scene import Scene

logger = logging.getLogger(__name__)

GENERATORS: list[Callable[[Scene], Iterable[Candidate]]] = [
    history_candidates,
    field_candidates,
    moved_key_candidates,
    argument_candidates,
    default_candidates,
    expression_candidates,
    code_candidates,
    structure_candidates,
    text_candidates,
    prompt_candidates,
    setting_candidates,
]
_BETWEEN_PAUSES = 100


async def candidates_for(scene: Scene) -> list[Candidate]:
    """The likeliest first."""
    found: list[Candidate] = []
    for generate in GENERATORS:
        try:
            for candidate in generate(scene):
                found.append(candidate)
                if len(found) % _BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
        except Exception:
            # They only propose, so one that trips on odd data need not stop the others.
            logger.exception("%s failed on %s; please report this", generate, scene.workflow.name)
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
