"""Finds the patches that fit the cases as well as the best, and yet really differ from it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from random import Random

from mendflow.model.base import Json
from mendflow.model.identity import without_indexes
from mendflow.model.kinds import CODE, OUTSIDE
from mendflow.model.messages import Task
from mendflow.model.patch import PatchError
from mendflow.model.values import is_number, same_json
from mendflow.repair.candidates import MARGIN, Candidate
from mendflow.repair.drafts import Draft
from mendflow.repair.evidence import is_credible
from mendflow.repair.lab import BudgetSpentError, Lab
from mendflow.repair.outcomes import Outcome, Past
from mendflow.repair.rounds import NoValue, answer_of
from mendflow.repair.search import rank
from mendflow.repair.values import leaves, map_leaves
from mendflow.repair.verdicts import Proof
from mendflow.repair.versions import Version

_PROBES = 40
_MOST_COMPARED = 8
_MOST_RIVALS = 3


async def rivals_of(proof: Proof, drafts: Sequence[Draft], lab: Lab) -> list[Draft]:
    best = proof.derived
    equals = [
        one
        for one in drafts
        if one is not best
        and len(one.fixed) >= len(best.fixed)
        and rank(one) < rank(best) + MARGIN
        and is_credible(one)
    ]
    equals = [
        *sorted(equals, key=rank)[:_MOST_COMPARED],
        *islice(_with_a_twin(best), _MOST_COMPARED),
    ]
    probes = _Probes(best, equals, lab)
    rivals = [other for other in _with_a_neighbour(best) if await _fits(other, proof.draft, lab)][
        :1
    ]
    for other in equals:
        if len(rivals) == _MOST_RIVALS:
            break
        if await probes.tell_apart(other) and await _fits(other, proof.draft, lab):
            rivals.append(other)
    return rivals


def _with_a_twin(best: Draft) -> Iterator[Draft]:
    """The best patch with an earlier part exchanged for one that got the cases as far."""
    for position, link in enumerate(best.lineage[:-1]):
        for twin in link.parent.children if link.parent else ():
            if twin is link or twin.cost >= link.cost + MARGIN or twin.passing != link.passing:
                continue
            yield from _continued(twin, best.candidates[position + 1 :])


def _with_a_neighbour(best: Draft) -> Iterator[Draft]:
    for position, link in enumerate(best.lineage):
        candidate = best.candidates[position]
        for edits in candidate.neighbours:
            summary = f"{candidate.summary}, but with another bound nearby"
            other = replace(candidate, edits=edits, summary=summary)
            yield from _continued(link.parent or link, [other, *best.candidates[position + 1 :]])


def _continued(draft: Draft, candidates: Sequence[Candidate]) -> Iterator[Draft]:
    """The draft with these applied too, if they still fit it."""
    with suppress(PatchError):
        for candidate in candidates:
            workflow = candidate.patch.apply(draft.version.workflows[candidate.workflow])
            draft = Draft(draft.version.changed(workflow, candidate.rerun), {}, draft, candidate)
        if draft.is_valid:
            yield draft


async def _fits(other: Draft, best: Draft, lab: Lab) -> bool:
    """On every case, the unseen ones too. One that the budget cannot rule out still stands."""
    if other.version.workflows == best.version.workflows:
        return False
    with suppress(BudgetSpentError):
        for case in sorted(best.passing - other.passing):
            task, past = best.outcomes[case].task, best.past(case)
            previewed = await lab.preview(other.version, task, past)
            if (await lab.settle(other.version, previewed)).failure:
                return False
    return True


class _Probes:
    """Made-up cases: a recorded one, with some values from the others or near a constant."""

    def __init__(self, best: Draft, others: Sequence[Draft], lab: Lab) -> None:
        self._best, self._lab = best, lab
        self._cases = [
            (outcome.task, _answers(outcome))
            for case, outcome in best.outcomes.items()
            if case in best.passing
        ]
        self._columns: dict[Json, list[Json]] = defaultdict(list)
        for task, answers in self._cases:
            for source, value in {"": task.inputs, **answers}.items():
                for path, leaf in leaves(value):
                    self._columns[_column(source, path)].append(leaf)
        written = " ".join(one.patch.model_dump_json() for one in (best, *others))
        self._constants = sorted({float(text) for text in re.findall(r"\d+(?:\.\d+)?", written)})
        self._expected: dict[int, Json] = {}

    async def tell_apart(self, other: Draft) -> bool:
        if other.version.workflows == self._best.version.workflows:
            return False
        pairs = zip(self._best.candidates, other.candidates, strict=False)
        if any(
            a.tactic == b.tactic and "threshold" in a.tactic and a.edits != b.edits
            for a, b in pairs
        ):
            return True
        for number in range(_PROBES):
            if number not in self._expected:
                self._expected[number] = await self._behaviour(self._best.version, number)
            ours = self._expected[number]
            theirs = ours and await self._behaviour(other.version, number)
            if ours and theirs and not same_json(ours, theirs):
                return True
        return False

    async def _behaviour(self, version: Version, number: int) -> Json:
        """None if the made-up case fails, since it may be no plausible one."""
        task, answers = self._probe(number)
        outcome = await self._lab.preview(version, task, Past([]), answers)
        if any(one.kind in CODE for one in outcome.withheld):
            outcome = await self._lab.run(version, task, Past([]), offline=True, answers=answers)
        asked = {
            e.path: e.request
            for e in outcome.executions.values()
            if e.kind in ("http", "tool") and e.attempts
        }
        return None if outcome.outputs is None else map_leaves(_rounded, [outcome.outputs, asked])

    def _probe(self, number: int) -> tuple[Task, dict[str, Json]]:
        random = Random(number)
        task, own = self._cases[number % len(self._cases)]
        answers = {path: value for _, theirs in self._cases for path, value in theirs.items()} | own
        share = random.choice((0.2, 0.5, 0.8))
        # A value that one source repeats from another, as an API does an id, changes in both.
        echoed: dict[Json, tuple[str, Json]] = {}

        def varied(source: str, value: Json, path: tuple[Json, ...] = ()) -> Json:
            if isinstance(value, dict):
                return {key: varied(source, item, (*path, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [varied(source, item, (*path, n)) for n, item in enumerate(value)]
            key = (type(value), value)
            if key in echoed and echoed[key][0] != source and value not in (None, 0, 1):
                return echoed[key][1]
            column = self._columns[_column(source, path)]
            new = self._other(value, column, random) if random.random() < share else value
            echoed.setdefault(key, (source, new))
            return new

        inputs = varied("", task.inputs)
        probe = task.model_copy(update={"inputs": inputs, "expected": None})
        return probe, {path: varied(path, value) for path, value in answers.items()}

    def _other(self, value: Json, column: list[Json], random: Random) -> Json:
        numbers = list(filter(is_number, column))
        if isinstance(value, bool):
            return not value
        if not is_number(value) or random.random() < 0.4:
            return random.choice(column)
        low, high = min(numbers), max(numbers)
        # Only whole numbers often fall right on a bound.
        is_whole = all(float(one).is_integer() for one in numbers)
        near = [one for one in self._constants if is_whole and low <= one <= high]
        between = random.uniform(low, high) if high > low or value == 200 else value * 1.5
        new = (
            random.choice(near) + random.choice((-1, 0, 0, 1))
            if near and random.random() < 0.5
            else between
        )
        return round(new) if all(type(one) is int for one in numbers) else round(new, 2)


def _answers(outcome: Outcome) -> dict[str, Json]:
    answers = {
        e.path: answer_of(e)
        for e in outcome.executions.values()
        if e.kind in OUTSIDE | {"approval"}
    }
    return {path: value for path, value in answers.items() if value is not NoValue.UNKNOWN}


def _column(source: str, path: tuple[Json, ...]) -> Json:
    return without_indexes(source), *(key for key in path if isinstance(key, str))


def _rounded(value: Json) -> Json:
    return round(value, 6) if isinstance(value, float) else value
