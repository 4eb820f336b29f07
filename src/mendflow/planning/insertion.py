"""Linear insertion: the plan is right, but some step lacks an agent before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mendflow.planning.bench import NoValue
from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Call, Constant, Draft, Note, Offer, Source
from mendflow.planning.links import Need
from mendflow.planning.scene import Scene, bound
from mendflow.planning.search import Findings
from mendflow.planning.shapes import fits

_MISSES = 3
_MOST_INSERTIONS = 3


class _Gap(NamedTuple):
    """A link of the plan. With no `reader` it leads to an output."""

    offer: Offer
    need: Need
    reader: Call | None


async def insert(scene: Scene, findings: Findings, tries: int) -> None:
    for miss in [draft for draft in findings.misses if not draft.guesses][:_MISSES]:
        await _mend(scene, findings, miss, tries, _MOST_INSERTIONS)
        if findings.proven:
            return
        tries //= 3


async def _mend(scene: Scene, findings: Findings, draft: Draft, tries: int, left: int) -> None:
    bench = scene.bench
    before = await bench.score(draft, scene.sample)
    before = before if before.failed else await bench.score(draft)
    case = min(before.failed)
    stop = bench.failure(draft, case)
    offers = [*scene.offers, *(o for call in draft.notes for o in bench.offers(call, [case]))]
    candidates = [
        (
            link
            + 0.3 * at / 10
            + 3 * scene.detour(entry)
            + bool(stop and gap.reader is not stop.call),
            gap,
            entry,
            need,
        )
        for gap in _gaps(scene, draft, offers)
        for at, (link, entry, need) in enumerate(
            scene.catalogue.takers(gap.offer.label, gap.offer.shape)
        )
        if entry.agent.may_be_tried
        and any(fits(one.shape, gap.need.shape) for one in entry.outlets)
    ]
    closer: list[Draft] = []
    for _, gap, entry, need in sorted(candidates, key=lambda one: one[0])[:tries]:
        for longer in await _with(scene, draft, gap, entry, need, offers, case):
            if not (await bench.score(longer, [case])).failed:
                score = await bench.score(longer)
                findings.add(longer, score)
                if not score.failed:
                    return
                closer += [longer] if score.passed > before.passed else []
            elif stop and stop.call and _gets_past(scene, longer, stop.call.entry, case):
                closer.append(longer)
    for longer in closer[:2] if left > 1 else ():
        if not findings.proven:
            await _mend(scene, findings, longer, tries // 2, left - 1)


def _gets_past(scene: Scene, draft: Draft, entry: Entry, case: int) -> bool:
    values = (scene.bench.read(Source(call), case) for call in draft.notes if call.entry is entry)
    return not any(isinstance(value, NoValue) for value in values)


def _gaps(scene: Scene, draft: Draft, offers: Sequence[Offer]) -> Iterator[_Gap]:
    by_source = {offer.source: offer for offer in offers}
    links = [(need, c.arguments.get(need.name), c) for c in draft.notes for need in c.entry.needs]
    for need, source, reader in [*links, *((n, draft.outputs[n.name], None) for n in scene.wanted)]:
        if source and not isinstance(source.root, Constant):
            # An agent may also go inside a map over the list that is passed on.
            inner = (one for one in offers if one.source.field == source.field)
            for offer in inner if source in by_source else ():
                if offer.source.depth >= source.depth:
                    yield _Gap(offer, need, reader)


async def _with(
    scene: Scene, draft: Draft, gap: _Gap, entry: Entry, need: Need, offers: list[Offer], case: int
) -> list[Draft]:
    bench = scene.bench
    old = gap.reader.arguments[gap.need.name] if gap.reader else draft.outputs[gap.need.name]
    calls = list(draft.notes)
    readers = [call for call in calls if old in call.arguments.values()]
    later = calls[calls.index(readers[0]) :] if readers else []
    earlier = [offer for offer in offers if offer.source.root not in later]
    if not (found := bound(scene, entry, earlier, {need.name: gap.offer.source})):
        return []
    call = found[1]
    await bench.run(call, [case])
    if call in draft.notes or isinstance(bench.read(Source(call), case), NoValue):
        return []
    links = [
        (link, offer.source)
        for offer in bench.offers(call, [case])
        if offer.source.depth == old.depth and (link := scene.link(gap.need, offer)) < math.inf
    ]
    drafts = []
    for _, new in sorted(links, key=lambda pair: pair[0])[:2]:
        if bench.read(new, case) == bench.read(old, case):
            continue
        note = Note("guessed", 1 + scene.detour(entry))
        for reader in dict.fromkeys([None, gap.reader if len(readers) > 1 else None]):
            if longer := bench.rewired(draft, {old: new}, call, note, only=reader):
                hypotheses = tuple(dict.fromkeys((*draft.hypotheses, "insertion")))
                drafts.append(replace(longer, cost=draft.cost + note.cost, hypotheses=hypotheses))
    return drafts
