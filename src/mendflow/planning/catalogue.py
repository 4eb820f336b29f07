"""The agents at hand, indexed by the words that describe them and by their interfaces."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mendflow.model.base import Json
from mendflow.model.plans import Agent
from mendflow.planning.clauses import clauses_of
from mendflow.planning.links import LOOSE, Label, Need, Outlet, label_of, link_cost, outlets_of
from mendflow.planning.shapes import Shape, merged, plain, schema_of
from mendflow.planning.words import (
    LIGHT,
    PREFIX,
    SYNONYM,
    Word,
    is_abbreviation,
    number_in,
    synonyms,
    terms_of,
    words_of,
)

_DESCRIPTION_CHARACTERS = 1_000
_SOURCES = re.compile(r"\b(?:from|given|using|based on)\b([^.;]*)", re.IGNORECASE)
_CHECKING = terms_of("check validate verify ensure assert require")


@dataclass(eq=False)
class Entry:
    """An agent, with what the search derives from it."""

    agent: Agent

    def learn(self, value: Json) -> None:
        """From a value that it gave."""
        returns = merged(self.agent.returns, schema_of([value]))
        self.agent = self.agent.model_copy(update={"returns": returns})
        for derived in ("outlets", "interface", "field_terms"):
            vars(self).pop(derived, None)

    @property
    def name(self) -> str:
        return self.agent.name

    @cached_property
    def goal_words(self) -> list[tuple[int, Word]]:
        """Each with the number of its clause. A term counts once in a clause."""
        clauses = clauses_of(self.agent.goal[:_DESCRIPTION_CHARACTERS])
        return [
            (number, word)
            for number, clause in enumerate(clauses)
            for word in {word.term: word for word in words_of(clause)}.values()
        ]

    @cached_property
    def goal_terms(self) -> frozenset[str]:
        return frozenset(word.term for _, word in self.goal_words)

    @cached_property
    def name_words(self) -> list[Word]:
        """Without a serial number, which is one that the goal does not have."""
        stated = self.goal_terms
        return [
            word
            for word in words_of(self.name)
            if not stated or word.term in stated or number_in(word.term) is None
        ]

    @cached_property
    def terms(self) -> frozenset[str]:
        return self.goal_terms | {word.term for word in self.name_words}

    @cached_property
    def field_terms(self) -> frozenset[str]:
        fields = [*self.agent.inputs, *plain(self.agent.returns).get("properties", ())]
        return frozenset(term for name in fields for term in label_of(name).terms) - self.terms

    @cached_property
    def span(self) -> int:
        """How many clauses of a goal it may answer to."""
        clauses = self.goal_words[-1][0] + 1 if self.goal_words else 1
        return max(clauses, 1 + ("and" in self.name.replace("_", "-").split("-")))

    @cached_property
    def is_check(self) -> bool:
        heads = [*self.name_words[:1], *(word for _, word in self.goal_words[:1])]
        return any(word.term in _CHECKING for word in heads)

    @cached_property
    def needs(self) -> tuple[Need, ...]:
        """The required ones first."""
        agent = self.agent
        said = _SOURCES.search(agent.goal[:_DESCRIPTION_CHARACTERS])
        needs = [
            Need.of(
                name,
                schema,
                [one.inputs.get(name) for one in agent.examples],
                agent.inputs,
                said[1] if said else "",
            )
            for name, schema in agent.inputs.items()
        ]
        return tuple(sorted(needs, key=lambda need: need.is_optional))

    @cached_property
    def interface(self) -> object:
        """Equal for agents of which one can stand wherever the other does."""
        agent = self.agent
        needs = frozenset((need.name, need.shape) for need in self.needs)
        return agent.kind, needs, frozenset(plain(agent.returns).get("properties", ()))

    @cached_property
    def outlets(self) -> tuple[Outlet, ...]:
        seen = schema_of([example.value for example in self.agent.examples])
        return self.outlets_for(merged(self.agent.returns, seen), 0)

    def outlets_for(self, schema: dict[str, Json], maps: int) -> tuple[Outlet, ...]:
        context = frozenset(word.term for word in self.name_words) - LIGHT
        whole = Label("", frozenset(), context)
        return outlets_of(schema, whole, maps, is_envelope=self.agent.kind == "workflow")


class Catalogue:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = list(entries)
        self.by_name = {entry.name: entry for entry in self.entries}
        self.by_term: dict[str, list[Entry]] = defaultdict(list)
        self.by_interface: dict[object, list[Entry]] = defaultdict(list)
        self._by_start: dict[str, set[str]] = defaultdict(set)
        self._by_output: dict[str, dict[Entry, None]] = defaultdict(dict)
        for entry in self.entries:
            self.by_interface[entry.interface].append(entry)
            for term in entry.terms:
                self.by_term[term].append(entry)
            for term in entry.terms | entry.field_terms:
                self._by_start[term[:4]].add(term)
            for label, *_ in entry.outlets:
                for key in (label.name, *(label.terms or label.context)):
                    self._by_output[key][entry] = None
        self._weights: dict[str, float] = {}
        self._makers: dict[object, list[tuple[float, Entry]]] = {}
        self._takers: dict[object, list[tuple[float, Entry, Need]]] = {}

    def weight(self, term: str) -> float:
        """From 0 to 1: how much a term says about which agent is meant."""
        if term not in self._weights:
            total, holders = len(self.entries) + 2, len(self.by_term.get(term, ())) or 1
            rarity = 0.4 + 0.6 * math.log(total / holders) / math.log(total)
            self._weights[term] = rarity * (0.25 if term.lstrip("!") in LIGHT else 1)
        return self._weights[term]

    def alike(self, term: str) -> dict[str, float]:
        """The terms that may mean the same, and how surely."""
        near = self._by_start.get(term[:4], ())
        found = {o: PREFIX for o in near if is_abbreviation(term, o) or is_abbreviation(o, term)}
        return found | dict.fromkeys(synonyms(term), SYNONYM) | {term: 1.0}

    def makers(
        self, need: Need, among: tuple[Entry, ...] | None = None
    ) -> list[tuple[float, Entry]]:
        """The agents whose output is named like `need`, or those `among` some whose output fits.

        Each comes with the cost of that link, cheapest first.
        """
        key, by_name = (need.key, among), among is None
        if key not in self._makers:
            terms = need.label.terms
            keys = [need.label.name, *sorted(terms.union(*map(synonyms, terms)))]
            named = {entry: None for one in keys for entry in self._by_output.get(one, ())}
            costs = ((_cheapest(need, one), one) for one in (named if among is None else among))
            limit = LOOSE - 1 if by_name else math.inf
            found = [(cost, entry) for cost, entry in costs if cost < limit]
            self._makers[key] = sorted(found, key=lambda pair: (pair[0], pair[1].name))
        return self._makers[key]

    def takers(self, label: Label, shape: Shape) -> list[tuple[float, Entry, Need]]:
        """The agents with a required input for such a value, cheapest link first."""
        if (label, shape) not in self._takers:
            found = [
                (cost, entry, need)
                for entry in self.entries
                for need in entry.needs
                if not need.is_optional or need is entry.needs[0]
                if (cost := link_cost(need, label, shape)) < math.inf
            ]
            self._takers[label, shape] = sorted(found, key=lambda one: one[0])
        return self._takers[label, shape]


def _cheapest(need: Need, entry: Entry) -> float:
    """An agent that is mapped over a list makes a list of its output."""
    costs = (
        link_cost(need, outlet.label, shape) + outlet.toll + toll
        for outlet in entry.outlets
        for shape, toll in [(outlet.shape, 0.0), *_as_lists(outlet.shape, need.shape)]
    )
    return min(costs, default=math.inf)


def _as_lists(shape: Shape, wanted: Shape | None) -> list[tuple[Shape, float]]:
    lists = []
    while wanted and "array" in wanted.types:
        shape, wanted = shape.listed(), wanted.items
        lists.append((shape, 0.1))
    return lists
