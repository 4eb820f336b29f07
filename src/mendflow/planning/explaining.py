"""Says what is missing for a goal, and what is in doubt about a plan."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice

from mendflow.model.base import Json
from mendflow.model.problems import listed
from mendflow.model.values import preview
from mendflow.planning.bench import NoValue
from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Draft
from mendflow.planning.links import Need, link_cost
from mendflow.planning.scene import Scene
from mendflow.planning.words import LIGHT

# A clause that starts so describes something, and asks for nothing.
_ASIDE = re.compile(
    r"(?:then )?(?:the|an?|i|we|my|our|it|its|this|that|these|given|from|for|with|in|on|at|to|by|of"
    r"|as|if|when|which|who|so|using|including|starting|start|begin|take|then|return|\W|\d)\b",
    re.IGNORECASE,
)
_NAMED = 1.1


def unanswered(scene: Scene, draft: Draft | None) -> list[str]:
    """The clauses that ask for something which no step does, or with no plan, no agent."""
    reading, found = draft.reading if draft else scene.reading, []
    notes = [note for _, note in draft.every_note()] if draft else []
    for number, clause in enumerate(reading.clauses):
        mentions = [note.mention for note in notes if note.mention]
        mentions += [] if draft else reading.mentions(number, reading.everything)[:1]
        mentions = [one for one in mentions if one.words & clause.words]
        telling = [
            1 << at
            for at, word in enumerate(reading.words)
            if clause.words >> at & 1 and word.term not in LIGHT
        ]
        spelled = sum({words for one, words in clause.literals if one.doubt < 0.5})
        verb = telling[0] if telling else 0
        is_done = any(
            one.recall >= 0.6 or one.words & verb or (draft and one.gain > 1) for one in mentions
        )
        is_linked = draft is not None and any(
            reading.words[verb.bit_length() - 1].term in call.entry.terms | call.entry.field_terms
            for call, _ in draft.every_note()
            if verb
        )
        text = clause.text.removeprefix("then ")
        if verb & ~spelled and not (is_done or is_linked or _ASIDE.match(text)):
            found.append(text)
    return found


def missing_pieces(scene: Scene, miss: Draft | None) -> list[str]:
    # What the closest plan has a step for is not missing, however it is worded.
    open_clauses = [
        one for one in unanswered(scene, None) if not miss or one in unanswered(scene, miss)
    ]
    pieces = [f"no agent can {preview(text)}" for text in open_clauses]
    reachable = _reachable(scene)
    reading = scene.reading
    for need in scene.wanted:
        makers = [entry for _, entry in scene.catalogue.makers(need)]
        if not makers and not _is_at_hand(scene, need, set()):
            if need.label.terms or not miss:
                pieces.append(f"no agent gives the output {need.name!r}{_typed(need)}")
        elif makers and reachable.isdisjoint(makers):
            pieces += _lacks(scene, makers[0], reachable, [])
    for number in range(len(reading.clauses)):
        for mention in reading.mentions(number, reading.everything)[:1]:
            if mention.gain > 0 and mention.entry not in reachable and scene.sample:
                pieces += _lacks(scene, mention.entry, reachable, [])
    return list(dict.fromkeys(pieces))


def how_it_fails(scene: Scene, draft: Draft, case: int) -> str:
    bench, where = scene.bench, scene.bench.cases[case].where
    if (stop := bench.failure(draft, case)) and stop.call:
        agent = stop.call.entry.agent
        needs = f" (it requires {listed(agent.preconditions, 'and')})" * bool(agent.preconditions)
        return f"{agent.name} fails on {where}: {stop.failure}{needs}"
    name = next(n for n, source in draft.outputs.items() if bench.meets(source, n, case) is False)
    value, expected = bench.read(draft.outputs[name], case), bench.cases[case].expected or {}
    shown = "nothing" if isinstance(value, NoValue) else preview(value)
    return f"on {where} it gives {shown} for {name!r}, not {preview(expected.get(name))}"


def may_be_chance(scene: Scene, draft: Draft) -> bool:
    """Among enough tries some plan passes a few easy cases, whatever the goal says."""
    if not draft.guesses and draft.regret < 3:
        return False
    expected = {json.dumps(case.expected, sort_keys=True) for case in scene.bench.cases}
    bits = sum(_bits(json.loads(one)) for one in expected)
    if len(expected) > 1 and bits <= 2 * len(scene.wanted):
        bits = len(scene.bench.cases)
    tries = scene.bench.probes / max(len(scene.sample), 1)
    return bits < math.log2(tries + 1) + 2


def _bits(value: Json) -> float:
    """Roughly, how unlikely it is that some other plan gives this value."""
    if isinstance(value, dict | list):
        return sum(map(_bits, value.values() if isinstance(value, dict) else value))
    if value is None or isinstance(value, bool):
        return 1
    return 2 + 3 * len(str(value))


def _typed(need: Need) -> str:
    return f" ({listed(sorted(need.shape.types))})" if need.shape.types else ""


def _reachable(scene: Scene) -> set[Entry]:
    """The agents whose inputs can be had by name."""
    reached: set[Entry] = set()
    while more := [
        entry
        for entry in scene.catalogue.entries
        if entry not in reached
        and all(need.is_optional or _is_at_hand(scene, need, reached) for need in entry.needs)
    ]:
        reached.update(more)
    return reached


def _is_at_hand(scene: Scene, need: Need, reached: set[Entry]) -> bool:
    return (
        any(link_cost(need, offer.label, offer.shape) < _NAMED for offer in scene.offers)
        or any(link < _NAMED and one in reached for link, one in scene.catalogue.makers(need))
        or any(cost < 1.2 for cost, *_ in scene.literals(need, None, scene.reading.everything))
    )


def _lacks(scene: Scene, entry: Entry, reachable: set[Entry], path: list[Entry]) -> Iterator[str]:
    for need in entry.needs:
        if need.is_optional or _is_at_hand(scene, need, reachable):
            continue
        makers = (one for link, one in scene.catalogue.makers(need) if link < _NAMED)
        maker = next((one for one in makers if one is not entry and one not in path), None)
        if maker and len(path) < 20:
            yield from islice(_lacks(scene, maker, reachable, [*path, entry]), 3)
        else:
            yield f"no input or agent gives {need.name!r}{_typed(need)}, which {entry.name} needs"
