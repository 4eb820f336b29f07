"""Branching: no one plan suits every case, but a condition tells which plan suits which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mendflow.model.base import Json
from mendflow.model.values import as_text, is_number
from mendflow.planning.bench import Score
from mendflow.planning.choices import Style
from mendflow.planning.drafts import Call, Draft, Offer, Test, calls_behind
from mendflow.planning.scene import Scene, bound
from mendflow.planning.search import Findings, Search
from mendflow.planning.words import terms_of

_MOST_ARMS = 5
_DIVES = 120
_PREDICATES = 40
_UNSPOKEN = 2.0
_INCLUSIVE = re.compile(r"at least|or (more|over|above|higher|greater)|under|below|less than|fewer")


async def branch(scene: Scene, findings: Findings) -> None:
    cases = frozenset(at for at, case in enumerate(scene.bench.cases) if case.expected)
    arms: dict[Draft, frozenset[int]] = {}
    while left := cases.difference(*arms.values()):
        if len(cases) < 2 or len(arms) == _MOST_ARMS or not (found := await _arm(scene, left)):
            return
        arms[found[0]] = found[1]
    if len(arms) == 1:
        findings.add(next(iter(arms)), Score(cases, frozenset()))
        return
    tests, decided, left = await _tests(scene, list(arms), cases), list[tuple[Test, Draft]](), cases
    while not (rest := next((arm for arm in arms if left <= arms[arm]), None)):
        options = [
            (cost - 0.01 * len(sent & left), test, arm, sent & left)
            for cost, test, sent in tests
            for arm in arms
            if sent & left
            and sent & left <= arms[arm]
            # What the goal does not speak of takes more than one case on each side.
            and (cost < _UNSPOKEN or min(len(sent & left), len(left - sent)) > 1)
            and all(arm is not other for _, other in decided)
            and not any(case in arms[arm] and _only_in(arms, case) for case in left - sent)
        ]
        if not options:
            return
        _, test, arm, sent = min(options, key=lambda option: option[0])
        decided.append((test, arm))
        left -= sent
    draft = replace(rest, arms=tuple(decided), hypotheses=("branching",), regret=0)
    findings.add(draft, Score(cases, frozenset()))


def _only_in(arms: dict[Draft, frozenset[int]], case: int) -> bool:
    return sum(case in passed for passed in arms.values()) == 1


async def _arm(scene: Scene, left: frozenset[int]) -> tuple[Draft, frozenset[int]] | None:
    """The plan that passes the first of these cases, and as many others as it can."""
    found, case = Findings(), min(left)
    search = Search(scene, Style(is_choosy=True), found, only=[case])
    for dives in (_DIVES, _DIVES // 4, _DIVES // 4):
        if not await search.advance(dives):
            break
    passing = {draft: score.passed for draft, score in found.scores.items() if case in score.passed}
    return min(passing.items(), key=lambda arm: (-len(arm[1] & left), arm[0].regret), default=None)


async def _tests(
    scene: Scene, arms: Sequence[Draft], cases: frozenset[int]
) -> list[tuple[float, Test, frozenset[int]]]:
    """Each with its cost, and the cases for which it holds."""
    bench, reading = scene.bench, scene.reading
    shared = [call for call in arms[0].notes if all(call in arm.notes for arm in arms)]
    offers = [*scene.offers, *(one for call in shared for one in bench.offers(call, cases))]
    entries = sorted(scene.catalogue.entries, key=lambda entry: -reading.affinity(entry))
    for entry in entries[:_PREDICATES]:
        found = bound(scene, entry, offers, {}) if entry.agent.may_be_tried else None
        if found and found[1] not in shared and not found[1].axes:
            for call in calls_behind([found[1]]):
                await bench.run(call, cases)
            offers += (
                o._replace(toll=0.1 * found[0])
                for o in bench.offers(found[1], cases)
                if not any(found[1] in arm.notes for arm in arms)
            )
    tests = []
    for offer in offers:
        values = [bench.read(offer.source, case) for case in cases]
        for cost, test in _on(scene, offer, values) if not offer.source.depth else ():
            held = {case: bench.holds(test, case) for case in cases}
            if None not in held.values():
                tests.append((cost + offer.toll, test, frozenset(filter(held.get, cases))))
    return tests


def _on(scene: Scene, offer: Offer, values: list[Json]) -> Iterator[tuple[float, Test]]:
    reading, source = scene.reading, offer.source
    said = frozenset().union(*(clause.terms for clause in reading.clauses))
    affinity = reading.affinity(source.root.entry) if isinstance(source.root, Call) else 0
    strangeness = 0 if offer.label.terms & said else 1 - affinity
    if all(isinstance(value, bool) for value in values):
        cost = 0.5 * strangeness + _UNSPOKEN * (strangeness > 0.8)
        yield from (
            (cost + 0.1 * (not value), Test(source, "==", value)) for value in (True, False)
        )
    elif all(isinstance(value, str) for value in values):
        for value in dict.fromkeys(values):
            terms = terms_of(as_text(value))
            cost = 0.2 if terms and terms <= said else _UNSPOKEN
            yield cost + 0.3 * strangeness, Test(source, "==", value)
    elif all(map(is_number, values)):
        for clause in reading.clauses:
            edge = 0.05 if _INCLUSIVE.search(clause.text.lower()) else -0.05
            limits = [one.value for one, _ in clause.literals if is_number(one.value)]
            limits += [0] if clause.terms & terms_of("negative positive") else []
            for limit in limits:
                cost = 0.6 + 0.3 * strangeness - 0.3 * clause.is_conditional
                yield from ((cost - edge, Test(source, sign, limit)) for sign in (">=", "<"))
                yield from ((cost + edge, Test(source, sign, limit)) for sign in (">", "<="))
