"""The choices that the search meets: which agent a clause means, and where a value comes from.

Each option has an estimate. Only the differences between the options of one choice matter.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Call, Given, Note, Offer, Source, are_aligned, offers_of
from mendflow.planning.links import LOOSE, Need, label_of, link_cost, name_cost, outlets_of
from mendflow.planning.reading import Mention
from mendflow.planning.scene import UNSUPPLIED, Scene
from mendflow.planning.shapes import Schema

MOST_STEPS = 60
_MOST_GUESSES = 3
_READ_BEFORE, _READ_TWICE, _DEFAULT = 0.9, 1.5, 0.85


class Style(NamedTuple):
    """One way to take a goal. A way that misleads does so at every step, so several are tried."""

    flows: bool = False
    """Each step reads the one before it, whatever the names say."""
    is_backwards: bool = False
    """Within a clause, the order is the opposite of what it seems."""
    is_choosy: bool = False
    """Many clauses are about other cases than these."""
    by_names: bool = False
    """The fields' names give the structure, and the words only choose among twins."""


class Pending(NamedTuple):
    """A call that still has `needs`. With no `entry`, it is the plan's outputs."""

    entry: Entry | None
    needs: tuple[Need, ...]
    note: Note
    arguments: tuple[tuple[str, Source], ...] = ()
    maker: Call | None = None
    """It was run for the first of the needs."""


class State(NamedTuple):
    offers: tuple[Offer, ...]
    unsaid: int
    clause: int = 0
    stack: tuple[Pending, ...] = ()
    notes: tuple[tuple[Call, Note], ...] = ()
    read: frozenset[tuple[object, tuple[str, ...]]] = frozenset()
    inputs: tuple[tuple[str, Schema], ...] = ()
    is_doomed: bool = False
    """It fails, and is only completed for the hypotheses to work on."""


# An option leads to a state, or to further options, which are not worked out until they are due.
Option: TypeAlias = "tuple[float, Callable[[], State | list[Option]]]"


class Chooser:
    def __init__(self, scene: Scene, style: Style, sample: list[int]) -> None:
        self._scene, self._style, self._sample = scene, style, sample
        reading = self._reading = scene.reading
        self._leading = {
            mention.entry: None
            for clause in range(len(reading.clauses))
            for mention in reading.mentions(clause, reading.everything)[:3]
            if mention.gain > 0
        }
        self._says_each = any(clause.says_each for clause in reading.clauses)

    def for_clause(self, state: State) -> list[Option]:
        reading, at = self._reading, state.clause
        mentions = reading.mentions(at, state.unsaid) if len(state.notes) < MOST_STEPS else []
        chosen = _disjoint(mentions)
        is_backwards = reading.clauses[at].is_inside_out != self._style.is_backwards
        readiness: dict[object, float] = {}
        options: list[Option] = []
        for mention in mentions:
            others = (one.words for one in chosen if not one.words & mention.words)
            ahead = sum((words > mention.words) == is_backwards for words in others)
            rest = reading.potential(at, state.unsaid & ~mention.words)
            cost = self._unreadiness(mention.entry, state, readiness) + 0.3 * ahead
            note = Note("said", -mention.gain, mention, state.unsaid)
            options.append(
                (cost - mention.gain - rest, partial(_begin, state, mention.entry, note))
            )
        passed = state._replace(clause=at + 1)
        skip = -reading.potential(at + 1, state.unsaid)
        if self._style.is_choosy:
            skip = min([skip, *(estimate + 0.2 for estimate, _ in options)])
        own = reading.clauses[at].words
        if state.unsaid & own == own and self._may_guess(state):
            options.append((skip + 1.0, partial(self._any_agent, passed, skip + 1.0)))
        return [*options, (skip, lambda: passed)]

    def for_need(self, state: State) -> list[Option]:
        top = state.stack[-1]
        need = top.needs[0]
        links = self._links(need, state)
        if top.entry is None:
            options = self._deliveries(need, state, links)
        else:
            options = [(cost, partial(_give, state, offer.source)) for cost, _, offer in links]
        if top.maker:
            return options
        if top.entry:
            options += self._from_outside(need, state)
        best = min((estimate for estimate, _ in options), default=math.inf)
        if len(state.notes) + len(state.stack) >= MOST_STEPS:
            return options
        taken = {source for _, source in top.arguments}
        named = min((link for _, link, o in links if o.source not in taken), default=math.inf)
        makers = partial(self._makers, need, state, named)
        options += [(best + 0.5, makers)] if best < 0.4 else makers()
        if named > 1 and not need.is_optional and self._may_guess(state, need):
            options.append((UNSUPPLIED, partial(self._any_maker, need, state)))
        return options

    def _may_guess(self, state: State, need: Need | None = None) -> bool:
        """Only the cases can tell whether a guess was right."""
        notes = [*(note for _, note in state.notes), *(one.note for one in state.stack)]
        guesses = sum(note.reason == "guessed" for note in notes)
        most = _MOST_GUESSES if self._scene.wanted else int(bool(need and self._sample))
        return guesses < most and not self._style.is_choosy

    def _unreadiness(self, entry: Entry, state: State, known: dict[object, float]) -> float:
        """Small, unless some input is far from anything at hand."""
        scene, total = self._scene, 0.0
        for need in entry.needs:
            if need.is_optional:
                break
            if need.key not in known:
                links = (link_cost(need, one.label, one.shape) + one.toll for one in state.offers)
                cost = min([*links, scene.supply(need), scene.asking(need)])
                if cost > 1:
                    literals = scene.literals(need, state.clause, state.unsaid)
                    cost = min([cost, *(one[0] for one in literals)])
                known[need.key] = 0.1 * min(cost, 3) + (3 if cost > 2 * UNSUPPLIED else 0)
            total += known[need.key]
        return total

    def _any_agent(self, state: State, estimate: float) -> list[Option]:
        """For a clause in words that no agent uses."""
        known: dict[object, float] = {}
        asked = state._replace(clause=state.clause - 1)
        entries = [entry for entry in self._scene.catalogue.entries if _is_free_to_try(entry)]
        costs = {entry: self._unreadiness(entry, asked, known) for entry in entries}
        note = Note("guessed", 1.0)
        return [
            (estimate + costs[entry] + 0.3 * math.log(rank), partial(_begin, state, entry, note))
            for rank, entry in enumerate(sorted(entries, key=costs.__getitem__), 1)
        ]

    def _links(self, need: Need, state: State) -> list[tuple[float, float, Offer]]:
        """The values at hand that fit: the cost of each here and now, and by its name alone."""
        scene, top = self._scene, state.stack[-1]
        taken = [source for _, source in top.arguments]
        roots_read = {root for root, _ in state.read}
        ages: dict[object, int] = {call: age for age, (call, _) in enumerate(reversed(state.notes))}
        clause = self._reading.clauses[top.note.mention.clause] if top.note.mention else None
        # A step that is run for `origin_code` should rather read `origin` than `destination`.
        hints = state.stack[-2].needs[0].label.terms if len(state.stack) > 1 else frozenset()
        fitting = [
            (link, offer)
            for offer in state.offers
            if (top.maker is None or offer.source.root is top.maker)
            and (link := scene.link(need, offer)) < math.inf
            and (are_aligned([offer.source, *taken]) if top.entry else not offer.source.depth)
        ]
        makers = scene.catalogue.makers(need)
        is_awaited = bool(makers) and makers[0][0] < 0.2 and scene.supply(need) < 2 * UNSUPPLIED
        is_awaited = is_awaited and all(link > 0.6 for link, _ in fitting)
        links = []
        for link, offer in fitting:
            source, cost = offer.source, link
            if source.root not in roots_read and not need.is_optional:
                follows = bool(clause and clause.follows)
                cost = self._flowing(link, offer, follows, is_awaited, top.entry is None)
            elif source.field in state.read:
                cost += _READ_BEFORE * (2 if self._style.flows else 1)
            elif source.root in roots_read and isinstance(source.root, Call):
                cost += 0.2
            if offer.label.terms & hints:
                cost -= 0.3
            elif clause and offer.label.terms and offer.label.terms <= clause.terms:
                cost -= 0.3 if isinstance(source.root, Given) and link > 0.2 else 0.05
            cost += _READ_TWICE * (source in taken) + 0.02 * ages.get(source.root, len(ages))
            links.append((cost + self._mapping_cost(source), link, offer))
        return links

    def _flowing(
        self, link: float, offer: Offer, follows: bool, is_awaited: bool, is_output: bool
    ) -> float:
        """A value that nothing has read yet is probably there to be read."""
        source = offer.source
        if isinstance(source.root, Given):
            return link if is_awaited else min(link, 1.0 + 0.2 * link)
        if self._style.flows:
            return 0.1 * link + offer.toll
        cost = min(link, (0.3 if follows else 0.5) + 0.1 * link + offer.toll + 1.2 * is_awaited)
        if is_output or link <= 0.2:
            return cost
        return cost + (0.3 if follows else 1.0) * self._is_spoken_for(offer)

    def _is_spoken_for(self, offer: Offer) -> bool:
        bench, label = self._scene.bench, offer.label
        for output in self._scene.wanted:
            if all(bench.meets(offer.source, output.name, case) for case in self._sample):
                return True
        later = (need for entry in self._leading for need in entry.needs)
        return bool(label.terms) and any(name_cost(need.label, label) < 0.2 for need in later)

    def _mapping_cost(self, source: Source) -> float:
        mapped = len(source.root.axes) if isinstance(source.root, Call) else 0
        return abs(source.depth - mapped) * (0.05 if self._says_each else 0.2)

    def _deliveries(
        self, need: Need, state: State, links: list[tuple[float, float, Offer]]
    ) -> list[Option]:
        """Values that are what the cases expect; failing those, the likeliest, as a near miss."""
        bench, hits, misses = self._scene.bench, [], []
        cases = [at for at in self._sample if need.name in (bench.cases[at].expected or ())]
        is_refuted = False
        for cost, link, offer in sorted(links, key=lambda one: one[1]):
            met = [bench.meets(offer.source, need.name, case) for case in cases]
            if False in met:
                misses.append((cost + 0.3 - 0.2 * any(met), offer.source))
                is_refuted |= link <= 0.2 and isinstance(offer.source.root, Call)
            elif None not in met:
                hits.append((0.4 * cost, offer.source))
            elif cost < LOOSE and (link <= 0.2 or not is_refuted):
                # A value that only an effect would show is no way around a wrong one.
                hits.append((cost + 0.1, offer.source))
        options: list[Option] = [(cost, partial(_give, state, source)) for cost, source in hits]
        if misses:
            cost, source = min(misses, key=lambda miss: miss[0])
            options.append((cost, partial(_give, state._replace(is_doomed=True), source)))
        return options

    def _from_outside(self, need: Need, state: State) -> Iterator[Option]:
        """From the goal's text, from the input's default, or from a new input of the plan."""
        top = state.stack[-1]
        mention = top.note.mention
        # In `subtract 5` the 5 is the second input: the first is what flows in.
        alike = (one.shape == need.shape for one in top.needs[1:])
        is_first = not top.arguments and not need.is_optional and any(alike)
        clause = mention.clause if mention else None
        for cost, source, words in self._scene.literals(need, clause, state.unsaid):
            is_taken = any(source == other for _, other in top.arguments)
            cost += 1.5 * (is_first and cost > 0.3) + _READ_TWICE * is_taken
            cost -= 0.3 * bool(
                need.is_optional
                and words & state.unsaid
                and cost < 1
                and not need.label.terms - self._reading.clauses[clause or 0].terms
            )
            yield cost, partial(_give, state._replace(unsaid=state.unsaid & ~words), source)
        if need.is_optional:
            is_number = not need.shape.types.isdisjoint(("number", "integer"))
            yield (
                _DEFAULT + 0.25 * is_number * bool(need.schema.get("default") is not None),
                partial(_give, state, None),
            )
        elif not self._sample and need.name not in dict(state.inputs):
            is_list = bool(mention and self._reading.clauses[mention.clause].says_each)
            is_list = is_list and not top.arguments and "array" not in need.shape.types
            is_list = is_list and not any(offer.source.depth for offer in state.offers)
            yield self._scene.asking(need), partial(_ask_for, state, need, is_list)

    def _makers(self, need: Need, state: State, named: float) -> list[Option]:
        """Agents that the goal speaks of, and agents whose output has a better name than any."""
        scene, reading, top = self._scene, self._reading, state.stack[-1]
        busy = {pending.entry for pending in state.stack}
        links = {entry: link for link, entry in scene.catalogue.makers(need)}
        for link, entry in scene.catalogue.makers(need, among=tuple(self._leading)):
            links.setdefault(entry, link)
        options: list[Option] = []
        for entry, link in links.items():
            mention = reading.best_mention(entry, state.unsaid)
            if mention and mention.gain <= 0:
                mention = None
            is_named = link < min(named - 0.15, LOOSE - 1) and not need.is_optional
            if entry in busy or not (mention or is_named):
                continue
            cost = scene.detour(entry)
            note = Note("linked", cost)
            if mention:
                before = reading.potential(state.clause, state.unsaid)
                after = reading.potential(state.clause, state.unsaid & ~mention.words)
                loss = max(before - after - mention.gain, 0)
                if loss < 1 or not is_named:
                    note = Note("said", -mention.gain, mention, state.unsaid)
                is_near = top.note.mention and top.note.mention.clause == mention.clause
                link = min(link, 1.2) if is_near else link
                cost += min(loss, 1) if is_named else loss + (0.2 if is_near else 0.6)
            effort = self._effort(entry, state)
            if self._style.by_names and effort < 2 * UNSUPPLIED:
                # The shortest way is seldom the one that the goal spells out.
                cost, effort = 1 - 0.2 * min(mention.gain if mention else 0, 5), 0.05 * effort
            options.append((link + cost + effort, partial(_begin, state, entry, note)))
        return options

    def _effort(self, entry: Entry, state: State) -> float:
        """The scene's estimate, or less if the steps so far have made its inputs."""
        effort = self._scene.effort(entry)
        if effort < 0.5 or not (state.notes or state.inputs):
            return effort
        links = (
            min([UNSUPPLIED * 2, *(link_cost(need, one.label, one.shape) for one in state.offers)])
            for need in entry.needs
            if not need.is_optional
        )
        return min(effort, sum(link if link < 1.1 else UNSUPPLIED * 2 for link in links))

    def _any_maker(self, need: Need, state: State) -> list[Option]:
        scene, note = self._scene, Note("guessed", 1.0)
        makers = scene.catalogue.makers(need, among=tuple(scene.catalogue.entries))
        costs = {
            entry: 0.3 * link + scene.detour(entry) + 0.5 * min(self._effort(entry, state), 4)
            for link, entry in makers
            if _is_free_to_try(entry) and entry is not state.stack[-1].entry
        }
        return [
            (UNSUPPLIED + costs[entry] + 0.3 * math.log(rank), partial(_begin, state, entry, note))
            for rank, entry in enumerate(sorted(costs, key=costs.__getitem__), 1)
        ]


def _is_free_to_try(entry: Entry) -> bool:
    return entry.agent.may_be_tried and not entry.agent.remote


def _disjoint(mentions: list[Mention]) -> list[Mention]:
    chosen: list[Mention] = []
    for mention in mentions:
        if mention.gain > 0 and not any(mention.words & one.words for one in chosen):
            chosen.append(mention)
    return chosen


def _begin(state: State, entry: Entry, note: Note) -> State:
    unsaid = state.unsaid & ~note.mention.words if note.mention else state.unsaid
    return state._replace(stack=(*state.stack, Pending(entry, entry.needs, note)), unsaid=unsaid)


def _give(state: State, source: Source | None) -> State:
    *below, top = state.stack
    arguments = (*top.arguments, (top.needs[0].name, source)) if source else top.arguments
    top = top._replace(needs=top.needs[1:], arguments=arguments, maker=None)
    read = state.read | {source.field} if source else state.read
    return state._replace(stack=(*below, top), read=read)


def _ask_for(state: State, need: Need, is_list: bool) -> State:
    name, schema = need.name, need.schema
    if is_list:
        name, schema = f"{name}s", {"type": "array", "items": schema}
    offers = offers_of(Given(name), outlets_of(schema, label_of(name), 0))
    state = state._replace(offers=state.offers + offers, inputs=(*state.inputs, (name, schema)))
    return _give(state, offers[is_list].source)
