"""What the generators work from: one workflow, its cases' recorded values, and the suspects."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mendflow.engine.state import Execution
from mendflow.model.base import Json
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.graph import edges_of
from mendflow.model.identity import ancestors
from mendflow.model.settings import ModelSettings
from mendflow.model.workflow import Workflow
from mendflow.repair.rounds import Names, NoValue, Round, answer_of, value_of
from mendflow.repair.sites import Placed, Site, placed_steps, sites_of

# Among equals, an edit where the diagnosis points comes first. Less than the margin of a tie.
_UNSUSPECTED = 0.15


class Sighting(NamedTuple):
    """One evaluation of one site."""

    round: Round
    names: Names
    value: Json


@dataclass(eq=False)
class Scene:
    workflow: Workflow
    rounds: Sequence[Round]
    failing: frozenset[int]
    """The cases whose failure a prompt or logic may be to blame for."""
    passing: frozenset[int]
    diagnosis: Diagnosis | None
    """None to search without one: then every step is suspected alike."""
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    previous: Workflow | None = None
    is_outage_over: bool = False
    """If so, any setting would pass its trial, and only a retry would have helped."""
    _sightings: dict[Site, list[Sighting]] = field(default_factory=dict)

    @cached_property
    def document(self) -> dict[str, Json]:
        return self.workflow.as_written()

    @cached_property
    def text(self) -> str:
        return json.dumps(self.document, ensure_ascii=False)

    @cached_property
    def steps(self) -> dict[str, Placed]:
        return {placed.id: placed for placed in placed_steps(self.workflow.steps)}

    @cached_property
    def sites(self) -> list[Site]:
        return list(sites_of(self.workflow))

    def executions(
        self, step: str, cases: Iterable[int] | None = None
    ) -> list[tuple[Round, Execution]]:
        chosen = None if cases is None else set(cases)
        return [
            (round_, execution)
            for round_ in self.rounds_in(self.steps[step].block)
            if (chosen is None or round_.case in chosen) and (execution := round_.execution(step))
        ]

    def rounds_in(self, block: str | None) -> list[Round]:
        return self._rounds_by_block[block]

    @cached_property
    def _rounds_by_block(self) -> dict[str | None, list[Round]]:
        by_block = defaultdict(list)
        for round_ in self.rounds:
            by_block[round_.block].append(round_)
        return by_block

    def sightings(self, site: Site) -> list[Sighting]:
        if site not in self._sightings:
            self._sightings[site] = [
                Sighting(round_, names, value_of(site.expression, names))
                for round_, names in self._evaluations(site)
            ]
        return self._sightings[site]

    def _evaluations(self, site: Site) -> Iterator[tuple[Round, Names]]:
        owner = site.owner
        if owner is None:
            for round_ in self.rounds_in(None):
                yield round_, round_.names | {"outputs": round_.outcome.outputs or {}}
        elif site.formula.scope == "inner":
            for round_ in self.rounds_in(owner.id):
                if names := round_.ending if site.field == "until" else round_.names:
                    yield round_, names
        else:
            for round_, execution in self.executions(owner.id):
                if site.formula.scope == "answer":
                    if (answer := answer_of(execution)) is not NoValue.UNKNOWN:
                        yield round_, round_.names | {"output": answer}
                elif _was_evaluated(site, execution):
                    yield round_, round_.names

    @cached_property
    def reads(self) -> dict[str | None, set[str]]:
        """The steps that each step needs: by its edges, its expressions and its block."""
        reads: dict[str | None, set[str]] = defaultdict(set)
        for site in self.sites:
            reads[site.step] |= steps_read_by(site)
        for placed in self.steps.values():
            reads[placed.id] |= {edge.step for edge in edges_of(placed.step)}
            reads[placed.block] |= {placed.id} if placed.block else set()
        return reads

    def upstream(self, steps: Iterable[str]) -> set[str]:
        """These steps, and all that they need."""
        found: set[str] = set()
        pending = list(steps)
        while pending:
            if (step := pending.pop()) not in found and step in self.steps:
                found.add(step)
                pending += self.reads[step]
        return found

    @cached_property
    def failed_outputs(self) -> set[str]:
        """The outputs that may have a part in the failures."""
        names: set[str] = set()
        for round_ in self.rounds_in(None):
            outcome = round_.outcome
            if round_.case not in self.failing or outcome.failure is None:
                continue
            place = outcome.failure.details.get("place", [])
            is_called = any(round_.prefixes.values())
            if is_called or self.diagnosis is None or (place[:1] == ["checks"]):
                return set(self.workflow.outputs)
            names.update(outcome.mismatched, place[1:2] if place[:1] == ["outputs"] else ())
        return names

    @cached_property
    def failed_steps(self) -> set[str]:
        """The steps that raised, or hold one that did."""
        paths = {
            path
            for round_ in self.rounds
            if round_.case in self.failing
            for execution in round_.outcome.executions.values()
            if execution.failure
            for path in (execution.path, *ancestors(execution.path))
        }
        return {
            s
            for s in self.steps
            if any(e.path in paths for _, e in self.executions(s, self.failing))
        }

    @cached_property
    def suspects(self) -> set[str]:
        """Every step that could have caused the failures."""
        if self.diagnosis is None:
            return set(self.steps)
        ends = set(self.failed_steps)
        for site in self.sites:
            if site.owner is None and self._is_failed_end(site):
                ends |= steps_read_by(site)
        return self.upstream(ends | {one.step for one in self.diagnosis.suspects if one.step})

    def _is_failed_end(self, site: Site) -> bool:
        if not site.is_check:
            return site.path[1] in self.failed_outputs
        return any(
            one.round.case in self.failing and (not one.value or one.value is NoValue.ERROR)
            for one in self.sightings(site)
        )

    @cached_property
    def suspect_sites(self) -> list[Site]:
        """Those that a patch may rewrite."""
        return [
            site
            for site in self.sites
            if not site.is_check
            and site.field not in ("on_error", "model", "method", "fallbacks", "params")
            and not any(one.root == "secrets" for one in site.expression.references)
            and (site.step in self.suspects if site.owner else site.path[1] in self.failed_outputs)
            and not (site.owner and site.owner.step.kind == "approval")
        ]

    def suspect_steps(self, *kinds: str) -> list[Placed]:
        return [p for p in self.steps.values() if p.id in self.suspects and p.step.kind in kinds]

    def surcharge(self, step: str | None) -> float:
        suspects = self.diagnosis.suspects if self.diagnosis else []
        rank = next((n for n, one in enumerate(suspects) if one.step == step), len(suspects) + 2)
        return _UNSUSPECTED * min(rank, 3) / 3 if suspects else 0


def steps_read_by(site: Site) -> set[str]:
    references = site.expression.references
    return {str(one.keys[0]) for one in references if one.root in ("steps", "errors")}


def _was_evaluated(site: Site, execution: Execution) -> bool:
    if (execution.reason or "").startswith("not taken"):
        return False
    if site.field != "cases" or not execution.has_value:
        return True
    cases = [*site.owner.step.cases, "else"]  # type: ignore[union-attr]
    return execution.value not in cases[: cases.index(site.formula.place[1])]
