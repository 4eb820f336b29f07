"""Keeps a failing plan's structure, and exchanges its agents for others of the same interface.

Where several steps each have twins that the words cannot tell apart, no one exchange passes the
cases. The search would come to the right combination, but only after many other structures.
"""

import heapq
from collections.abc import Iterator
from dataclasses import replace

from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Call, Draft, Note, Source
from mendflow.planning.scene import Scene
from mendflow.planning.search import Findings
from mendflow.planning.words import LIGHT

_MOST_STRUCTURES, _MOST_TWINS = 3, 6
_PER_EXCHANGE = 0.05

Twin = tuple[float, Entry, Note]


async def exchange_twins(scene: Scene, findings: Findings, tries: int, most_cost: float) -> None:
    structures: dict[object, Draft] = {}
    for draft in findings.misses:
        structures.setdefault(tuple(call.entry.interface for call in draft.notes), draft)
    for draft in list(structures.values())[:_MOST_STRUCTURES]:
        options = [_twins(scene, call, note) for call, note in draft.notes.items()]
        for _, (cost, chosen) in zip(range(tries), _combinations(options), strict=False):
            if cost > most_cost:
                break
            other = _with(scene, draft, chosen, cost)
            if (await scene.bench.score(other, scene.sample)).failed:
                continue
            findings.add(other, await scene.bench.score(other))
            if findings.proven:
                return


def _twins(scene: Scene, call: Call, note: Note) -> list[Twin]:
    """The one that the goal's words fit best comes first, and costs nothing."""
    alike = scene.catalogue.by_interface[call.entry.interface]
    alike = [one for one in alike if one.agent.may_be_tried and call.entry.agent.may_be_tried]
    if len(alike) > _MOST_TWINS and note.mention:
        found = _by_mention(scene, call, note, note.mention.clause, alike)
    elif 1 < len(alike) <= _MOST_TWINS:
        clause = note.mention.clause if note.mention and note.mention.gain > 0 else None
        costs = _by_difference(scene, alike, clause)
        found = [(cost, entry, note) for entry, cost in costs.items()]
    else:
        found = [(0, call.entry, note)]
    found.sort(key=lambda one: (one[0], one[1] is not call.entry, one[1].name))
    return [
        (cost - found[0][0] + _PER_EXCHANGE * bool(n), entry, own)
        for n, (cost, entry, own) in enumerate(found[:_MOST_TWINS])
    ]


def _by_mention(
    scene: Scene, call: Call, note: Note, clause: int, alike: list[Entry]
) -> list[Twin]:
    """Where every agent fits every other, only those that the clause speaks of are twins."""
    found: list[Twin] = [(note.cost, call.entry, note)]
    for entry in set(alike).intersection(scene.reading.shortlists[clause]) - {call.entry}:
        if mention := scene.reading.mention(entry, clause, note.unsaid):
            found.append((-mention.gain, entry, note._replace(mention=mention, cost=-mention.gain)))
    return found


def _by_difference(scene: Scene, alike: list[Entry], clause: int | None) -> dict[Entry, float]:
    """The words that they share say which clause is theirs, and the others which one it means."""
    reading, shared = scene.reading, frozenset.intersection(*(one.terms for one in alike)) - LIGHT
    made = frozenset().union(*(outlet.label.terms for outlet in alike[0].outlets)) or shared

    def share(terms: frozenset[str], words: int) -> float:
        return sum(bool(reading.places_of([term]) & words) for term in terms) / (len(terms) or 1)

    fits = [
        (share(made, one.words), share(shared, one.words), one.words) for one in reading.clauses
    ]
    sureness, *_ = best = max(fit[:2] for fit in fits)
    words = sum(fit[2] for fit in fits if fit[:2] == best)
    doubt = 1 if sureness == 1 else 0.15 * sureness
    if clause is not None:
        words, doubt = reading.clauses[clause].words, 1
    return {one: -doubt * bool(share(one.terms - shared - LIGHT, words)) for one in alike}


def _combinations(options: list[list[Twin]]) -> Iterator[tuple[float, list[Twin]]]:
    """Cheapest first."""
    waiting = [(0.0, (0,) * len(options), 0)]
    while waiting:
        cost, places, start = heapq.heappop(waiting)
        yield cost, [some[at] for some, at in zip(options, places, strict=True)]
        for step in range(start, len(options)):
            if (at := places[step]) + 1 < len(options[step]):
                more = options[step][at + 1][0] - options[step][at][0]
                heapq.heappush(
                    waiting, (cost + more, (*places[:step], at + 1, *places[step + 1 :]), step)
                )


def _with(scene: Scene, draft: Draft, chosen: list[Twin], cost: float) -> Draft:
    calls: dict[object, Call] = {}

    def follow(source: Source) -> Source:
        return source._replace(root=calls.get(source.root, source.root))

    notes = {}
    for call, (_, entry, note) in zip(draft.notes, chosen, strict=True):
        calls[call] = scene.bench.call(
            entry, {name: follow(one) for name, one in call.arguments.items()}
        )
        notes[calls[call]] = note
    outputs = {name: follow(source) for name, source in draft.outputs.items()}
    return replace(
        draft, outputs=outputs, notes=notes, cost=draft.cost + cost, regret=draft.regret + cost
    )
