"""Which agents a goal's words speak of.

Each word can be claimed by one step. Sets of words are bit masks, and `unsaid` is the set that no
step has claimed yet.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from mendflow.planning.catalogue import Catalogue, Entry
from mendflow.planning.clauses import QUOTED
from mendflow.planning.literals import Literal, literals_in
from mendflow.planning.words import LIGHT, Word, number_in, terms_of, words_of

# For each clause, how close some agents are to it in meaning, from 0 to 1.
Closeness = Callable[[Sequence[str]], Sequence[Mapping[str, float]]]

_GAIN = 4.0
_FIRST_STEP, _FURTHER_STEP = 0.7, 1.5
# No trial can refute a step with an effect, so the goal must say more of it.
_RECALL_FOR_AN_EFFECT, _EFFECT_DOUBT = 0.6, 3.0
_SHORTLIST = 40
_FOLLOWS = re.compile(r"\b(then|it|them|that|result|outcome|finally|next)\b", re.IGNORECASE)
_EACH = re.compile(r"\b(each|every)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(if|unless|otherwise|else|depending|when|either)\b", re.IGNORECASE)
_SOURCE = re.compile(
    r"\b(?:given|from|takes?|taking|starting with|(?:turn|convert)s?)\b(.*?)(?=\b(?:in)?to\b|$)",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    entry: Entry
    gain: float
    """Above 0 if the words are reason enough for a step."""
    evidence: float
    recall: float
    """The share of the agent's own name or goal that the words cover."""
    words: int
    clause: int


class Clause(NamedTuple):
    text: str
    words: int
    literals: list[tuple[Literal, int]]
    terms: frozenset[str]

    @property
    def follows(self) -> bool:
        return bool(_FOLLOWS.search(self.text))

    @property
    def is_conditional(self) -> bool:
        return bool(_CONDITION.search(self.text))

    @property
    def says_each(self) -> bool:
        return bool(_EACH.search(self.text))

    @property
    def is_inside_out(self) -> bool:
        """In `the square of the sum`, what is named last is done first."""
        return " of " in self.text and " and " not in self.text


class Reading:
    def __init__(
        self,
        clauses: Sequence[str],
        catalogue: Catalogue,
        given: Iterable[str] = (),
        closeness: Closeness | None = None,
    ) -> None:
        self.catalogue = catalogue
        self.words: list[Word] = []
        self.clauses: list[Clause] = []
        self.weights: list[float] = []
        self._clause_of: list[int] = []
        self._places: dict[str, list[tuple[int, float]]] = defaultdict(list)
        inputs = frozenset().union(*map(terms_of, given))
        for text in clauses:
            self._add(text, inputs)
        self.everything = (1 << len(self.words)) - 1
        self.is_conditional = any(clause.is_conditional for clause in self.clauses)
        self.sources = terms_of(" ".join(m[1] for one in clauses for m in _SOURCE.finditer(one)))
        """The terms with which the goal says what it starts from."""
        self._closeness = closeness(clauses) if closeness else [{}] * len(clauses)
        self._mentions: dict[tuple[Entry, int, int], Mention | None] = {}
        self._potentials: dict[tuple[int, int], float] = {}
        self.shortlists = [self._shortlist(number) for number in range(len(clauses))]
        self.spoken_of: dict[Entry, list[int]] = defaultdict(list)
        for number, entries in enumerate(self.shortlists):
            for entry in entries:
                self.spoken_of[entry].append(number)

    def mention(self, entry: Entry, clause: int, unsaid: int) -> Mention | None:
        """The best one that starts in this clause."""
        spanned = self.clauses[clause : clause + entry.span]
        key = (entry, clause, unsaid & sum(one.words for one in spanned))
        if key not in self._mentions:
            windows = [sum(one.words for one in spanned[: n + 1]) for n in range(len(spanned))]
            found = (self._match(entry, clause, window & unsaid) for window in windows)
            self._mentions[key] = max(filter(None, found), key=lambda m: m.gain, default=None)
        return self._mentions[key]

    def mentions(self, clause: int, unsaid: int) -> list[Mention]:
        found = (self.mention(entry, clause, unsaid) for entry in self.shortlists[clause])
        return sorted(filter(None, found), key=lambda mention: -mention.gain)

    def best_mention(self, entry: Entry, unsaid: int) -> Mention | None:
        found = (self.mention(entry, clause, unsaid) for clause in self.spoken_of.get(entry, ()))
        return max(filter(None, found), key=lambda mention: mention.gain, default=None)

    def affinity(self, entry: Entry) -> float:
        """From 0 to 1: how much of an agent's description is anywhere in the goal."""
        weigh = self.catalogue.weight
        said = sum(
            weigh(term) * max(strength for _, strength in self._places[term])
            for term in entry.terms
            if term in self._places
        )
        return said / (said + 1 + 0.1 * sum(map(weigh, entry.terms)))

    def potential(self, clause: int, unsaid: int) -> float:
        """The gain that the words from this clause on can still bring."""
        if clause >= len(self.clauses):
            return 0.0
        unsaid &= -(self.clauses[clause].words & -self.clauses[clause].words)
        if (clause, unsaid) not in self._potentials:
            good = [mention for mention in self.mentions(clause, unsaid) if mention.gain > 0]
            within = [one for one in good if not one.words & ~self.clauses[clause].words]
            self._potentials[clause, unsaid] = max(
                [self.potential(clause + 1, unsaid)]
                + [
                    m.gain + self.potential(clause, unsaid & ~m.words)
                    for m in good[:1] + within[:1]
                ]
            )
        return self._potentials[clause, unsaid]

    def places_of(self, terms: Iterable[str]) -> int:
        return sum({1 << at for term in terms for at, _ in self._places.get(term, ())})

    def _add(self, text: str, inputs: frozenset[str]) -> None:
        first, words = len(self.words), words_of(text)

        def between(start: int, end: int) -> int:
            return sum(1 << at for at, word in enumerate(words, first) if start <= word.start < end)

        quoted = sum(between(*match.span()) for match in QUOTED.finditer(text))
        for at, word in enumerate(words, first):
            # What is quoted or names an input is data more often than it is an action.
            discount = 0.3 if quoted >> at & 1 else 0.6 if word.term in inputs else 1
            self.weights.append(self.catalogue.weight(word.term) * discount)
            for term, strength in self.catalogue.alike(word.term).items():
                self._places[term].append((at, strength))
        self.words += words
        self._clause_of += [len(self.clauses)] * len(words)
        literals = [(one, between(one.start, one.end)) for one in literals_in(text)]
        self.clauses.append(Clause(text, between(0, len(text)), literals, terms_of(text)))

    def _shortlist(self, clause: int) -> list[Entry]:
        catalogue = self.catalogue
        terms = {alike for term in self.clauses[clause].terms for alike in catalogue.alike(term)}
        entries = {entry for term in terms for entry in catalogue.by_term.get(term, ())}
        entries |= {entry for entry in catalogue.entries if entry.name in self._closeness[clause]}
        found = filter(None, (self.mention(entry, clause, self.everything) for entry in entries))
        ranked = sorted(found, key=lambda mention: (-mention.gain, mention.entry.name))
        return [mention.entry for mention in ranked[:_SHORTLIST]]

    def _match(self, entry: Entry, clause: int, free: int) -> Mention | None:
        claimed: dict[int, float] = {}
        goal_recall, is_in_order = self._claim(entry.goal_words, free, claimed, once=True)
        name_recall, _ = self._claim([(0, word) for word in entry.name_words], free, claimed)
        own = self.clauses[clause].words
        is_untouched = free & own == own
        closeness = self._closeness[clause].get(entry.name, 0) if is_untouched else 0
        if not closeness and not any(own >> at & 1 for at in claimed):
            return None
        for term in entry.field_terms:
            for at, strength in self._places.get(term, ()):
                if free >> at & 1:
                    claimed.setdefault(at, 0.3 * strength)
        low, high = sorted((name_recall, goal_recall if entry.goal_words else name_recall))
        recall = (0.8 * high + 0.2 * low) * (1 if is_in_order else 0.6)
        words = sum(1 << at for at in claimed)
        if self._has_other_number(entry, claimed, free & ~words):
            recall *= 0.4
        evidence = sum(self.weights[at] * strength for at, strength in claimed.items())
        score = _GAIN * evidence * recall
        if closeness:
            score, recall = score + _GAIN * closeness, max(recall, closeness)
        cost = _FIRST_STEP if is_untouched else _FURTHER_STEP
        if not entry.agent.may_be_tried:
            cost += _EFFECT_DOUBT * max(_RECALL_FOR_AN_EFFECT - recall, 0)
        return Mention(entry, score - cost, evidence, recall, words or own, clause)

    def _claim(
        self,
        described: Sequence[tuple[int, Word]],
        free: int,
        claimed: dict[int, float],
        once: bool = False,
    ) -> tuple[float, bool]:
        """The share of `described` that is found, and whether its clauses come in order."""
        found = total = 0.0
        order: list[tuple[int, int]] = []
        for number, word in described:
            weight = self.catalogue.weight(word.term)
            total += weight
            best, place = 0.0, -1
            for at, strength in self._places.get(word.term, ()):
                if not free >> at & 1 or (once and claimed.get(at, 0) >= strength):
                    continue
                strength *= 1 if self.words[at].is_aim == word.is_aim else 0.8
                if strength > best or (strength == best and at in claimed):
                    best, place = strength, at
            if best:
                found += weight * best
                claimed[place] = max(best, claimed.get(place, 0))
                if word.term not in LIGHT:
                    order.append((number, self._clause_of[place]))
        clauses = [clause for _, clause in sorted(order)]
        return found / (total or 1), clauses == sorted(clauses)

    def _has_other_number(self, entry: Entry, claimed: Mapping[int, float], left: int) -> bool:
        """`Add 3` is not `add 5`, however many other words they share."""
        said = {self.words[at].term for at in claimed}
        if all(number_in(term) is None for term in entry.terms - said):
            return False
        places = range(max((left & -left).bit_length() - 1, 0), left.bit_length())
        return any(left >> at & 1 and number_in(self.words[at].term) is not None for at in places)
