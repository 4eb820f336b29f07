"""What a search works with: both ends of the plan, the goal's words, the agents and the bench."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mendflow.model.base import Json
from mendflow.model.schemas import schema_problems, violations
from mendflow.model.values import as_text, same_json
from mendflow.planning.bench import Bench, NoValue
from mendflow.planning.catalogue import Catalogue, Entry
from mendflow.planning.drafts import Call, Constant, Given, Offer, Source, are_aligned, offers_of
from mendflow.planning.links import Need, label_of, link_cost, outlets_of
from mendflow.planning.reading import Closeness, Reading
from mendflow.planning.shapes import fits, schema_of, shape_of
from mendflow.planning.words import terms_of

UNSUPPLIED = 4.0
"""The estimate for a need that no name leads to."""

_SAMPLE = 3
_LONGEST_CHAIN = 60
_NARROWING = ("enum", "const", "pattern", "format")


@dataclass(eq=False)
class Scene:
    clauses: Sequence[str]
    catalogue: Catalogue
    bench: Bench
    closeness: Closeness | None = None

    def reread(self, clauses: Sequence[str], without: Iterable[Entry] = ()) -> "Scene":
        gone = set(without)
        kept = Catalogue(one for one in self.catalogue.entries if one not in gone) if gone else None
        return replace(self, clauses=clauses, catalogue=kept or self.catalogue)

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.clauses, self.catalogue, self.given, self.closeness)

    @cached_property
    def given(self) -> dict[str, list[Json]]:
        return _by_name(case.inputs for case in self.bench.cases)

    @cached_property
    def offers(self) -> tuple[Offer, ...]:
        """The parts of the inputs."""
        return tuple(
            offer
            for name, values in self.given.items()
            for offer in offers_of(Given(name), outlets_of(schema_of(values), label_of(name), 0))
        )

    @cached_property
    def wanted(self) -> tuple[Need, ...]:
        cases = self.bench.cases
        guessed = {name for case in cases for name in case.expected_text}
        expected = _by_name(case.expected or {} for case in cases)
        return tuple(
            Need.of(name, {} if name in guessed else schema_of(values))
            for name, values in expected.items()
        )

    @cached_property
    def sample(self) -> list[int]:
        """The cases that steer the search. A plan that passes them is tried on the others."""
        cases = self.bench.cases
        return sorted(range(len(cases)), key=lambda at: -len(cases[at].expected or ()))[:_SAMPLE]

    def link(self, need: Need, offer: Offer) -> float:
        """By name and shape, and then by what the values themselves show."""
        cost = link_cost(need, offer.label, offer.shape)
        is_narrow = any(key in need.schema for key in _NARROWING)
        if cost == math.inf or not (is_narrow or need.examples):
            return cost + offer.toll
        values = self._values(offer.source)
        if values and is_narrow:
            cost = 0.4 * cost if any(accepts(need, value) for value in values) else math.inf
        elif any(
            isinstance(v, str | dict) and same_json(v, e) for v in values for e in need.examples
        ):
            cost *= 0.4
        return cost + offer.toll

    def literals(
        self, need: Need, clause: int | None, unsaid: int
    ) -> list[tuple[float, Source, int]]:
        """Values in the goal for a step in `clause`: each with its cost and its words."""
        found: dict[str, tuple[float, Source, int]] = {}
        for cost, value, words in self._literals(need, clause, unsaid):
            text = json.dumps(value)
            if text not in found or cost < found[text][0]:
                found[text] = (cost, Source(Constant(text)), words)
        return sorted(found.values(), key=lambda one: one[0])[:6]

    def detour(self, entry: Entry) -> float:
        """For a step that a name leads to: less, the more the goal sounds like it."""
        mention = self.reading.best_mention(entry, self.reading.everything)
        is_unasked = entry.agent.effect != "read" and not (mention and mention.gain > 0)
        return 0.02 + 0.3 * (1 - self.reading.affinity(entry)) + is_unasked

    def effort(self, entry: Entry) -> float:
        """An estimate of the cost of giving an agent its inputs, starting from the plan's."""
        return self._efforts[entry]

    def supply(self, need: Need) -> float:
        """The same for having some agent make this."""
        if need.key not in self._supplies:
            self._supplies[need.key] = self._supply(need, self._efforts)
        return self._supplies[need.key]

    def asking(self, need: Need) -> float:
        """With no cases: the cost of making this an input of the plan."""
        if self.bench.cases:
            return math.inf
        terms, reading = need.label.terms or {need.label.name}, self.reading
        if terms & reading.sources:
            return 0.2 if terms <= reading.sources else 1.0
        is_made = bool(need.label.terms and self.catalogue.makers(need))
        return 6.0 if is_made and reading.sources else 2.2

    @cached_property
    def _supplies(self) -> dict[object, float]:
        return {}

    @cached_property
    def _detours(self) -> dict[Entry, float]:
        return {entry: self.detour(entry) for entry in self.catalogue.entries}

    def _supply(self, need: Need, efforts: dict[Entry, float]) -> float:
        makers = self.catalogue.makers(need)
        costs = (link + self._detours[entry] + efforts[entry] for link, entry in makers)
        return min(costs, default=math.inf)

    @cached_property
    def _efforts(self) -> dict[Entry, float]:
        """Shortest paths over names, relaxed until they settle."""
        entries = self.catalogue.entries
        required = {one: [need for need in one.needs if not need.is_optional] for one in entries}
        needs = {need.key: need for one in required.values() for need in one}
        costs = {key: self._at_hand(need) for key, need in needs.items()}
        for _ in range(_LONGEST_CHAIN):
            efforts = {one: sum(costs[need.key] for need in required[one]) for one in entries}
            cheaper = {key: min(costs[key], self._supply(n, efforts)) for key, n in needs.items()}
            if cheaper == costs:
                break
            costs = cheaper
        return efforts

    def _at_hand(self, need: Need) -> float:
        """A loose link counts only where no agent makes a value of that very name."""
        makers = self.catalogue.makers(need)
        links = [link_cost(need, offer.label, offer.shape) + offer.toll for offer in self.offers]
        cost = min([*links, self.asking(need)])
        if makers and makers[0][0] < 0.2 and cost > 1.3:
            return 2 * UNSUPPLIED if self.bench.cases else cost
        if cost > 1.3:
            cost = min(
                [cost, *(one[0] for one in self.literals(need, None, self.reading.everything))]
            )
        return min(cost, UNSUPPLIED)

    def _values(self, source: Source) -> list[Json]:
        values = [self.bench.peek(source, case) for case in self.sample]
        values = [value for value in values if not isinstance(value, NoValue)]
        for _ in range(source.depth):
            values = [item for value in values for item in value]
        return values

    def _literals(
        self, need: Need, clause: int | None, unsaid: int
    ) -> Iterator[tuple[float, Json, int]]:
        reading, terms = self.reading, need.label.terms
        for number, one in enumerate(reading.clauses):
            away = 0.6 if clause is None else min(0.7 * abs(number - clause), 1.5)
            for option in need.schema.get("enum", ()):
                if (said := terms_of(as_text(option))) and said <= one.terms:
                    yield 0.3 + away, option, reading.places_of(said) & one.words
            if "boolean" in need.shape.types and terms:
                for value, said in ((True, terms), (False, frozenset(f"!{one}" for one in terms))):
                    if said <= one.terms:
                        yield 0.5 + away, value, 0
            named = reading.places_of(terms) & one.words
            for literal, words in one.literals:
                if not _suits(need, literal.value):
                    continue
                # As in `a rate of 5` and `5 days`.
                is_beside = named & ~words & (words >> 1 | words << 1)
                cost = 0.1 if is_beside else 0.5 if literal.kinds & terms else 0.9
                is_taken = words & ~unsaid and clause is not None
                yield cost + literal.doubt + away + 0.8 * bool(is_taken), literal.value, words


def accepts(need: Need, value: Json) -> bool:
    return bool(schema_problems(need.schema)) or not violations(need.schema, value)


def _suits(need: Need, value: Json) -> bool:
    if not fits(shape_of(schema_of([value])), need.shape):
        return False
    return need.schema.keys() <= {"description", "default"} or accepts(need, value)


def _by_name(rows: Iterable[dict[str, Json]]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for row in rows:
        for name, value in row.items():
            found.setdefault(name, []).append(value)
    return found


def bound(
    scene: Scene, entry: Entry, offers: Sequence[Offer], fixed: dict[str, Source]
) -> tuple[float, Call] | None:
    """The call that gives each other input of an agent its likeliest value, and what those cost."""
    arguments, total, reading = dict(fixed), 0.0, scene.reading
    mention = reading.best_mention(entry, reading.everything)
    for need in entry.needs:
        if need.name in arguments:
            continue
        options = [
            (scene.link(need, offer) + 1.5 * (offer.source in arguments.values()), offer.source)
            for offer in reversed(offers)
            if are_aligned([offer.source, *arguments.values()])
        ]
        literals = scene.literals(need, mention.clause if mention else None, reading.everything)
        options += [(cost, source) for cost, source, _ in literals]
        cost, source = min(options, key=lambda option: option[0], default=(math.inf, None))
        if source and cost < (0.5 if need.is_optional else math.inf):
            arguments[need.name], total = source, total + cost
        elif not need.is_optional:
            return None
    return total, scene.bench.call(entry, arguments)
