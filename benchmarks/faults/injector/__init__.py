"""Finds the faults that could be put into any workflow, or into the world around it."""

from collections.abc import Iterator

from benchmarks.faults.injector.expressions import expression_faults
from benchmarks.faults.injector.fault import Edit, Fault, Truth, edited
from benchmarks.faults.injector.harmless import harmless_edits
from benchmarks.faults.injector.prompts import prompt_faults
from benchmarks.faults.injector.structure import structure_faults
from benchmarks.faults.injector.surroundings import world_faults
from benchmarks.faults.injector.survey import Survey

__all__ = ["Edit", "Fault", "Survey", "Truth", "edited", "harmless_edits", "possible_faults"]


def possible_faults(survey: Survey) -> Iterator[Fault]:
    """In a fixed order. Many are harmless; only running them tells."""
    for site in survey.sites:
        yield from expression_faults(site, survey)
        yield from structure_faults(site, survey)
        yield from prompt_faults(site, survey)
    yield from expression_faults(survey.outputs, survey)
    yield from world_faults(survey)
