"""Looks a found plan over: for other agents that would do as well, and for known sub-workflows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.model.plans import Agent
from mendflow.model.values import is_number, same_json
from mendflow.planning.bench import NoValue
from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Call, Draft, Note, Source, are_aligned
from mendflow.planning.links import EACH, name_cost
from mendflow.planning.scene import Scene
from mendflow.planning.shapes import fits, plain

Choose = Callable[[Sequence[Agent]], Agent]

_RIVALS_OF_A_STEP = 8
_CLOSE = 1.0


class Rival(NamedTuple):
    draft: Draft
    entry: Entry
    instead_of: Entry
    is_tied: bool
    """Nothing prefers the plan to it, and yet it may answer otherwise."""


def liveliest(agents: Sequence[Agent]) -> Agent:
    return max(agents, key=lambda agent: agent.life)


async def weigh_rivals(scene: Scene, draft: Draft, choose: Choose) -> tuple[Draft, list[Rival]]:
    """`choose` picks among the agents that are interchangeable at a step."""
    for at in range(len(draft.notes)):
        call = list(draft.notes)[min(at, len(draft.notes) - 1)]
        equals = {call.entry.name: (call.entry.agent, draft)}
        for entry, other, is_level in await _stand_ins(scene, draft, call):
            if is_level and await _are_equivalent(scene, call, entry):
                equals[entry.name] = (entry.agent, other)
        if len(equals) > 1:
            draft = equals[choose([agent for agent, _ in equals.values()]).name][1]
    rivals = [
        Rival(other, entry, call.entry, is_level and not await _are_equivalent(scene, call, entry))
        for call in draft.notes
        for entry, other, is_level in await _stand_ins(scene, draft, call)
    ]
    return draft, sorted(rivals, key=lambda rival: (not rival.is_tied, rival.draft.cost))


async def fold(scene: Scene, draft: Draft) -> Draft:
    """Where some steps are just what a known workflow is made of, call that one instead."""
    for entry in sorted(scene.catalogue.entries, key=lambda entry: -len(entry.agent.parts)):
        parts = Counter(entry.agent.parts)
        if parts.total() < 2 or not entry.agent.may_be_tried:
            continue
        for last in [call for call in draft.notes if call.entry.name == entry.agent.parts[-1]]:
            if last in draft.notes:
                draft = await _folded(scene, draft, entry, last, parts) or draft
    return draft


async def _folded(
    scene: Scene, draft: Draft, entry: Entry, last: Call, parts: Counter[str]
) -> Draft | None:
    inside, sources, left = [last], [], parts - Counter([last.entry.name])
    for call in inside:
        for source in call.arguments.values():
            root = source.root
            if isinstance(root, Call) and root not in inside and left[root.entry.name]:
                inside.append(root)
                left[root.entry.name] -= 1
            elif root not in inside and source not in sources:
                sources.append(source)
    if left.total():
        return None
    note = Note("linked", sum(draft.notes[call].cost for call in inside) - 0.1)
    mapped = [Source(one.axes[0].root, one.axes[0].path) for one in sources if one.depth]
    for pool in (sources, [*mapped[:1], *(one for one in sources if not one.depth)]):
        for chosen in islice(permutations(pool, min(len(pool), len(entry.needs))), 6):
            if not are_aligned(chosen):
                continue
            arguments = {need.name: one for need, one in zip(entry.needs, chosen, strict=False)}
            other = await _replaced(scene, draft, last, scene.bench.call(entry, arguments), note)
            if other and len(other.notes) < len(draft.notes):
                return other
    return None


async def _stand_ins(scene: Scene, draft: Draft, call: Call) -> list[tuple[Entry, Draft, bool]]:
    """Agents that pass the cases in this call's place, and whether the words suit them as well."""
    found = []
    for entry, note, is_level in islice(_look_alikes(scene, draft, call), _RIVALS_OF_A_STEP):
        arguments = _arguments_for(entry, call)
        stand_in = None if arguments is None else scene.bench.call(entry, arguments)
        if stand_in and (other := await _replaced(scene, draft, call, stand_in, note)):
            cost = draft.cost + note.cost - draft.notes[call].cost
            found.append((entry, replace(other, cost=cost), is_level))
    return found


def _look_alikes(scene: Scene, draft: Draft, call: Call) -> Iterator[tuple[Entry, Note, bool]]:
    reading, note, own = draft.reading, draft.notes[call], call.entry
    if said := note.mention:
        for mention in reading.mentions(said.clause, note.unsaid):
            is_twin = bool(own.goal_terms) and mention.entry.agent.goal == own.agent.goal
            is_level = mention.evidence > said.evidence - 0.05 and (
                mention.gain > said.gain - 0.1 or said.recall < 0.8
            )
            is_close = is_twin or is_level or mention.gain > said.gain - _CLOSE
            if mention.entry is not own and mention.words & said.words and is_close:
                its_note = note._replace(cost=-mention.gain, mention=mention)
                yield mention.entry, its_note, is_twin or is_level
        return
    for entry in scene.catalogue.entries:
        is_twin = bool(own.goal_terms) and entry.agent.goal == own.agent.goal
        if entry is not own and (is_twin or _interface(entry) == _interface(own)):
            is_level = is_twin or scene.detour(entry) < scene.detour(own) + 0.02
            yield entry, note._replace(cost=note.cost + 0.1 * (not is_level)), is_level


def _interface(entry: Entry) -> tuple[set[str], set[str]]:
    return set(entry.agent.inputs), set(plain(entry.agent.returns).get("properties", ()))


def _arguments_for(entry: Entry, call: Call) -> dict[str, Source] | None:
    """The call's arguments, under the other agent's names for them."""
    given = [need for need in call.entry.needs if need.name in call.arguments]
    arguments = {}
    for need in entry.needs:
        fitting = [one for one in given if fits(one.shape, need.shape)]
        if one := min(fitting, key=lambda one: name_cost(need.label, one.label), default=None):
            arguments[need.name] = call.arguments[one.name]
            given.remove(one)
        elif not need.is_optional:
            return None
    return None if given else arguments


async def _replaced(scene: Scene, draft: Draft, old: Call, new: Call, note: Note) -> Draft | None:
    """None unless the new call has every value that was read, and the cases fare the same."""
    bench = scene.bench
    if new in draft.notes:
        return None
    await bench.run(new, range(len(bench.cases)))
    read = [*draft.outputs.values(), *(s for call in draft.notes for s in call.arguments.values())]
    labels = {offer.source: offer for offer in bench.offers(old, scene.sample)}
    moved = {}
    for source in (one for one in read if one.root is old):
        was = labels.get(source)
        fitting = [
            offer
            for offer in bench.offers(new, scene.sample)
            if was and offer.source.depth == source.depth and fits(offer.shape, was.shape)
            if offer.source.path.count(EACH) >= source.depth
        ]
        if not was or not fitting:
            return None
        moved[source] = min(fitting, key=lambda o: name_cost(was.label, o.label) + o.toll).source
    other = bench.rewired(draft, moved, new, note, instead_of=old)
    return other if other and await bench.score(other) == await bench.score(draft) else None


async def _are_equivalent(scene: Scene, call: Call, entry: Entry) -> bool:
    """They say the same of themselves, or answer alike on inputs that the cases do not have."""
    own, bench = call.entry, scene.bench
    if own.goal_terms and own.goal_words == entry.goal_words:
        return True
    example, theirs = bench.examples.get(own), _arguments_for(entry, call)
    if not example or theirs is None or entry.agent.remote or own.agent.remote:
        return False
    names = {source: name for name, source in call.arguments.items()}
    varied = [{k: _varied(v, way) for k, v in example.inputs.items()} for way in range(4)]
    renamed = [{name: one.get(names[source]) for name, source in theirs.items()} for one in varied]
    pairs = zip(await bench.ask(own, varied), await bench.ask(entry, renamed), strict=True)
    answered = [pair for pair in pairs if not any(isinstance(one, NoValue) for one in pair)]
    return all(same_json(_bare(one), _bare(other)) for one, other in answered)


def _bare(value: Json) -> Json:
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def _varied(value: Json, way: int) -> Json:
    if is_number(value):
        return (value * 37 + 11, -value - 3, value + 0.7, value + 1.25)[way]
    if isinstance(value, str):
        return (f" {value.swapcase()}  Zz, 9! ", value[::-1], value[:1], f"{value} {value}")[way]
    if isinstance(value, list):
        return [*(_varied(item, way) for item in reversed(value)), *value[:1], *value[:1]]
    if isinstance(value, dict):
        return {key: _varied(item, way) for key, item in value.items()}
    return not value if isinstance(value, bool) else value
