"""Reads a goal as one step for each clause, and weighs the words and the links of all at once.

The search decides clause by clause, so in a large library one word that it does not know sends it
astray for good. Here the steps before and after such a clause say which agent it must mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Call, Draft, Note, Offer, Source
from mendflow.planning.scene import Scene, bound
from mendflow.planning.search import Findings

_WIDTH, _BY_WORDS, _BY_LINK, _NEAR = 8, 10, 20, 0.5
_LEFT_UNREAD = 1.0


class _Chain(NamedTuple):
    cost: float
    notes: dict[Call, Note]
    offers: tuple[Offer, ...]

    @property
    def unread(self) -> list[Call]:
        read = {source.root for call in self.notes for source in call.arguments.values()}
        return [call for call in self.notes if call not in read and call.entry.agent.may_be_tried]


async def follow_clauses(scene: Scene, findings: Findings) -> None:
    chains = [_Chain(0, {}, scene.offers)]
    for clause in range(len(scene.reading.clauses)):
        scene.bench.check_time()
        step = _Step(scene, clause)
        longer = [one for chain in chains for one in step.after(chain)]
        chains = sorted([*chains, *longer], key=lambda one: one.cost + 0.3 * len(one.unread))
        del chains[_WIDTH:]
    for chain in chains:
        if chain.notes and (outputs := _outputs(scene, chain)):
            spare = set(chain.unread) - {source.root for source in outputs.values()}
            regret = chain.cost - chains[0].cost + _LEFT_UNREAD * len(spare)
            draft = Draft(outputs, scene.reading, chain.notes, chain.cost, regret)
            findings.add(draft, await scene.bench.score(draft, scene.sample))


@dataclass
class _Step:
    scene: Scene
    clause: int

    def after(self, chain: _Chain) -> list[_Chain]:
        """Of agents with one interface only the likeliest is taken; `twins.py` tries the others."""
        scene, reading = self.scene, self.scene.reading
        best: dict[object, tuple[Entry, Note]] = {}
        for entry in self._candidates(chain):
            mention = reading.mention(entry, self.clause, reading.everything)
            if mention and (entry.agent.may_be_tried or mention.gain > 0):
                note = Note("said", -mention.gain, mention, reading.everything)
                if entry.interface not in best or note.cost < best[entry.interface][1].cost:
                    best[entry.interface] = entry, note
        longer = []
        for entry, note in best.values():
            if (found := bound(scene, entry, chain.offers, {})) and found[1] not in chain.notes:
                links, call = found
                offers = chain.offers + scene.bench.offers(call, ())
                longer.append(
                    _Chain(chain.cost + note.cost + links, chain.notes | {call: note}, offers)
                )
        return longer

    def _candidates(self, chain: _Chain) -> list[Entry]:
        reading, catalogue = self.scene.reading, self.scene.catalogue
        said = [one.entry for one in reading.mentions(self.clause, reading.everything)[:_BY_WORDS]]
        linked = (
            entry
            for offer in chain.offers
            for link, entry, _ in catalogue.takers(offer.label, offer.shape)[:_BY_LINK]
            if link <= _NEAR
        )
        return list(dict.fromkeys([*said, *linked]))


def _outputs(scene: Scene, chain: _Chain) -> dict[str, Source] | None:
    made = [one for one in reversed(chain.offers) if isinstance(one.source.root, Call)]
    outputs = {}
    for need in scene.wanted:
        links = {one.source: scene.link(need, one) for one in made if not one.source.depth}
        source = min(links, key=links.__getitem__, default=None)
        if source is None or links[source] > 1:
            return None
        outputs[need.name] = source
    return outputs
