"""Deals the cases into those to learn from, those to choose by, and those to report on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, cycle
from random import Random
from typing import NamedTuple

from mendflow.model.base import BadInputError
from mendflow.model.sampling import in_turns
from mendflow.model.values import as_text
from mendflow.optimization.lab import key_of
from mendflow.repair import RecordedCase

LEAST_CASES = 3
# Of every ten: four to learn from, three to choose by and three to report on.
_DEAL = (0, 1, 2, 0, 1, 2, 0, 1, 2, 0)


class Split(NamedTuple):
    train: list[RecordedCase]
    validation: list[RecordedCase]
    test: list[RecordedCase]


def split(cases: Sequence[RecordedCase], most: int, seed: int) -> Split:
    """Equal inputs count once, or a test case could have been learned from."""
    distinct = {key_of(case.task): case for case in sorted(cases, key=_is_labelled)}
    if len(distinct) < LEAST_CASES:
        raise BadInputError(
            f"there are {len(distinct)} case(s) with different "
            f"inputs; give at least {LEAST_CASES}, "
            "one each to learn from, to choose by and to test on, and 30 or more if you can"
        )
    chosen = [distinct[key] for key in sorted(distinct)]
    Random(seed).shuffle(chosen)
    chosen = sorted(chosen, key=_is_labelled, reverse=True)[:most]
    parts: list[list[RecordedCase]] = [[], [], []]
    for part, case in zip(cycle(_DEAL), chain(*_by_answer(chosen))):
        parts[part].append(case)
    return Split(*(_mixed(part) for part in parts))


def _is_labelled(case: RecordedCase) -> bool:
    return bool(case.task.expected)


def _by_answer(cases: Sequence[RecordedCase]) -> list[list[RecordedCase]]:
    groups = defaultdict(list)
    for case in cases:
        groups[as_text(case.task.expected)].append(case)
    return list(groups.values())


def _mixed(cases: Sequence[RecordedCase]) -> list[RecordedCase]:
    """One of each answer in turn, so that a candidate's first few trials are a fair sample."""
    return in_turns(_by_answer(cases))
