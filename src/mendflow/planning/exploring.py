"""Runs agents on the values at hand with no regard to the goal's order.

That teaches the shapes which agents do not declare, and it finds short plans for a goal whose
words and names lead nowhere.
"""

import heapq
import json
from collections.abc import AsyncIterator, Callable
from itertools import chain, count

from mendflow.model.base import Json
from mendflow.planning.bench import NoValue
from mendflow.planning.catalogue import Catalogue, Entry
from mendflow.planning.drafts import Call, Constant, Draft, Note, Offer, Source, calls_behind
from mendflow.planning.links import Need
from mendflow.planning.scene import Scene, bound
from mendflow.planning.search import Findings
from mendflow.planning.shapes import Shape, shape_of

_SURVEYED_CALLS = 40
_SOUNDED_TOOLS = 300
_NEAR_OFFERS = 100
_SAMPLES: dict[str, Json] = {"string": "a", "boolean": True, "array": [], "object": {}}


async def survey(scene: Scene) -> Scene:
    """Tries tools that do not say what they return: where names lead, then where the goal does."""
    if not scene.sample or not any(map(_is_opaque, scene.catalogue.entries)):
        return scene
    async for _ in _calls(scene, _SURVEYED_CALLS, lambda link, entry: link <= 0.2):
        pass
    unknown = (one for one in scene.catalogue.entries if one not in scene.bench.examples)
    spoken_of = [one for one in unknown if _is_opaque(one) and not one.agent.remote]
    for entry in sorted(spoken_of, key=scene.detour)[:_SOUNDED_TOOLS]:
        scene.bench.check_time()
        samples = {need.name: _sample_for(need) for need in entry.needs if not need.is_optional}
        await scene.bench.run(scene.bench.call(entry, samples), scene.sample[:1])
    return informed(scene)


def _sample_for(need: Need) -> Source:
    """Any value of the right type shows what a tool's answer looks like."""
    typed = (_SAMPLES[kind] for kind in _SAMPLES if kind in need.shape.types)
    return Source(Constant(json.dumps(next(chain(need.schema.get("enum", ()), typed), 1))))


def informed(scene: Scene) -> Scene:
    """The scene with what the bench has seen of each agent's value."""
    examples, entries = scene.bench.examples, scene.catalogue.entries
    for entry in entries:
        if entry in examples:
            entry.learn(examples[entry].value)
    return Scene(scene.clauses, Catalogue(entries), scene.bench, scene.closeness)


async def explore(scene: Scene, findings: Findings, calls: int) -> None:
    bench, reading = scene.bench, scene.reading
    found: dict[str, Source] = {}
    async for offers in _calls(scene, calls, lambda link, entry: not entry.agent.remote):
        hits = {
            need.name: offer.source
            for need in scene.wanted
            for offer in reversed(offers)
            if not offer.source.depth and _is_expected(scene, offer.source, need.name)
        }
        found = hits | found
        if not hits or len(found) < len(scene.wanted):
            continue
        outputs = {need.name: found[need.name] for need in scene.wanted}
        steps = calls_behind(source.root for source in outputs.values())
        notes = {call: Note("guessed", 1 - reading.affinity(call.entry)) for call in steps}
        draft = Draft(
            outputs, reading, notes, sum(note.cost for note in notes.values()), len(steps)
        )
        score = await bench.score(draft)
        findings.add(draft, score)
        if not score.failed:
            return
        found = {name: source for name, source in found.items() if name not in hits}


def _is_expected(scene: Scene, source: Source, output: str) -> bool:
    met = [scene.bench.meets(source, output, case) for case in scene.sample]
    return True in met and False not in met


def _is_opaque(entry: Entry) -> bool:
    shape: Shape | None = shape_of(entry.agent.returns)
    while shape and "array" in shape.types:
        shape = shape.items
    is_known = shape and shape.types and (shape.keys or "object" not in shape.types)
    return entry.agent.may_be_tried and not is_known and not entry.agent.examples


async def _calls(
    scene: Scene, most: int, is_worth: Callable[[float, Entry], bool]
) -> AsyncIterator[list[Offer]]:
    """The new values that each call gives, cheapest call first."""
    bench, sample, order = scene.bench, scene.sample, count()
    waiting: list[tuple[float, int, float, Offer, int]] = []
    takers: dict[object, list[tuple[float, Entry, str]]] = {}
    near, seen, made = list(scene.offers), set[object](), set[Call]()

    def wait(base: float, offer: Offer, at: int) -> None:
        key = (offer.label, offer.shape)
        if key not in takers:
            costs = (
                (0.3 + 0.4 * link + 2 * scene.detour(entry), entry, need.name)
                for link, entry, need in scene.catalogue.takers(*key)
                if entry.agent.may_be_tried and is_worth(link, entry)
            )
            takers[key] = sorted(costs, key=lambda taker: taker[0])
        if at < len(takers[key]):
            heapq.heappush(waiting, (base + takers[key][at][0], next(order), base, offer, at))

    def is_new(offer: Offer) -> bool:
        values = [bench.read(offer.source, case) for case in sample]
        if any(isinstance(value, NoValue) for value in values):
            return False
        before = len(seen)
        seen.add((json.dumps(values), offer.source.depth, offer.label.terms))
        return len(seen) > before

    for offer in filter(is_new, scene.offers):
        wait(offer.toll, offer, 0)
    for _ in range(10 * most):
        if not waiting or len(made) >= most:
            return
        bench.check_time()
        cost, _, base, offer, at = heapq.heappop(waiting)
        wait(base, offer, at + 1)
        _, entry, need = takers[offer.label, offer.shape][at]
        behind = calls_behind([offer.source.root]) if len(entry.needs) > 1 else []
        lineage = [one for call in behind for one in bench.offers(call, sample)]
        found = bound(scene, entry, [*near[:_NEAR_OFFERS], *lineage], {need: offer.source})
        if found is None or (call := found[1]) in made:
            continue
        made.add(call)
        await bench.run(call, sample)
        offers = list(filter(is_new, bench.offers(call, sample)))
        near += offers
        for one in offers:
            wait(cost + 0.4 * found[0] + one.toll + 0.1 * one.source.depth, one, 0)
        yield offers
