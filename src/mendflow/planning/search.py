"""The search between both ends: forwards along the goal's clauses, backwards along what is needed.

It takes the clauses in order, and then the outputs wanted. An input that nothing at hand can fill
sends it back for an agent that makes one, whose inputs may do the same. Each call is tried as soon
as it is complete, so later choices see real values. The first plan is made of the best option of
every choice; the next ones stray from those as little as possible, which `regret` measures.
"""

import asyncio
import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from mendflow.formats.platforms.naming import StepIds
from mendflow.planning.bench import NoValue, Score
from mendflow.planning.choices import Chooser, Option, Pending, State, Style
from mendflow.planning.drafts import Call, Draft, Note, Source, calls_behind
from mendflow.planning.scene import Scene
from mendflow.planning.shapes import plain

# Past this, a plan that no case can refute is only a way around the cases.
_MOST_UNCHECKED_REGRET = 2.5
_MOST_MISSES = 12
_FAILS_SOME = 1.0


@dataclass
class Findings:
    """Complete plans, with how each did on the cases."""

    scores: dict[Draft, Score] = field(default_factory=dict)
    _known: set[object] = field(default_factory=set)

    def add(self, draft: Draft, score: Score) -> None:
        if draft.identity not in self._known:
            self._known.add(draft.identity)
            self.scores[draft] = score

    @property
    def sound(self) -> list[Draft]:
        """Those that fail no case, best first."""
        return sorted((d for d, score in self.scores.items() if not score.failed), key=self._rank)

    @property
    def proven(self) -> list[Draft]:
        return [draft for draft in self.sound if self.scores[draft].passed]

    @property
    def misses(self) -> list[Draft]:
        failing = (draft for draft, score in self.scores.items() if score.failed)
        return sorted(failing, key=lambda d: (-len(self.scores[d].passed), d.cost + d.regret))

    def _rank(self, draft: Draft) -> float:
        if self.scores[draft].passed:
            return draft.cost + 0.2 * draft.regret - 1e6
        return draft.regret


class Search:
    def __init__(
        self, scene: Scene, style: Style, findings: Findings, only: list[int] | None = None
    ) -> None:
        """With `only`, it looks for plans that pass those cases, whatever they do on the others."""
        self._scene, self._findings = scene, findings
        self._sample = only or scene.sample
        self._chooser = Chooser(scene, style, self._sample)
        self._order = count()
        self._misses = 0
        self._waiting: list[tuple[float, int, float, list[Option], int]] = []
        first_clause = len(scene.reading.clauses) if style.by_names else 0
        start = State(scene.offers, scene.reading.everything, first_clause)
        self._wait(0.0, [(0.0, lambda: start)], 0)

    async def advance(self, dives: int, most_regret: float = 30.0) -> Draft | None:
        """Go on until a new plan fails none of the sampled cases."""
        for _ in range(dives):
            if not self._waiting or self._waiting[0][0] > most_regret:
                break
            self._scene.bench.check_time()
            regret, _, base, options, at = heapq.heappop(self._waiting)
            self._wait(base, options, at + 1)
            reached = options[at][1]()
            if isinstance(reached, list):
                self._wait(base, sorted(reached, key=lambda option: option[0]), 0)
            elif draft := await self._dive(reached, regret):
                return draft
            await asyncio.sleep(0)
        return None

    def _wait(self, base: float, options: list[Option], at: int) -> None:
        if at < len(options):
            regret = round(base + options[at][0], 6)
            heapq.heappush(self._waiting, (regret, -next(self._order), base, options, at))

    async def _dive(self, state: State, regret: float) -> Draft | None:
        """Take the best option of each choice from here on, and put the others by."""
        scene = self._scene
        while not state.is_doomed or self._misses < _MOST_MISSES:
            top = state.stack[-1] if state.stack else None
            if top and not top.needs:
                if top.entry is None:
                    return await self._finish(state, regret)
                state, failures = await self._run(state)
                if failures and failures < len(self._sample) and not state.is_doomed:
                    resumed = state
                    self._wait(regret + _FAILS_SOME, [(0.0, lambda: resumed)], 0)  # noqa: B023
                state = state._replace(is_doomed=state.is_doomed or failures > 0)
                continue
            if top is None and state.clause == len(scene.reading.clauses):
                state = state._replace(stack=(Pending(None, scene.wanted, Note("said", 0)),))
                continue
            options = (self._chooser.for_need if top else self._chooser.for_clause)(state)
            if not (following := self._take_best(options, regret, state.is_doomed)):
                return None
            state = following
        return None

    def _take_best(self, options: list[Option], regret: float, is_doomed: bool) -> State | None:
        options = sorted(options, key=lambda option: option[0])
        if not options:
            return None
        base = regret - options[0][0]
        reached = options[0][1]()
        if isinstance(reached, list):
            # Only guesses are left, and they wait their turn.
            if not is_doomed:
                self._wait(base + 1, sorted(reached + options[1:], key=lambda one: one[0]), 0)
            return None
        if not is_doomed:
            self._wait(base, options, 1)
        return reached

    async def _run(self, state: State) -> tuple[State, int]:
        bench, (*below, top) = self._scene.bench, state.stack
        assert top.entry
        call = bench.call(top.entry, dict(top.arguments))
        await bench.run(call, self._sample)
        values = (bench.read(Source(call), case) for case in self._sample)
        failures = sum(isinstance(one, NoValue) and one.failure is not None for one in values)
        if below:
            below[-1] = below[-1]._replace(maker=call)
        if all(call is not earlier for earlier, _ in state.notes):
            offers = state.offers + bench.offers(call, self._sample)
            state = state._replace(offers=offers, notes=(*state.notes, (call, top.note)))
        return state._replace(stack=tuple(below)), failures

    async def _finish(self, state: State, regret: float) -> Draft | None:
        draft = _draft(self._scene, state, regret)
        if not draft.notes:
            return None
        bench = self._scene.bench
        score = await bench.score(draft, self._sample)
        if score.failed:
            self._misses += 1
        elif self._scene.wanted and not score.passed and regret > _MOST_UNCHECKED_REGRET:
            return None
        known = len(self._findings.scores)
        self._findings.add(
            draft, score if score.failed and not score.passed else await bench.score(draft)
        )
        return draft if not score.failed and len(self._findings.scores) > known else None


def _draft(scene: Scene, state: State, regret: float) -> Draft:
    """Without the steps that turned out to add nothing."""
    notes, outputs = dict(state.notes), dict(state.stack[-1].arguments)
    if scene.wanted:
        ends = [c for c, note in notes.items() if note.reason == "said" and _stands_alone(c, note)]
        alive = set(calls_behind([*ends, *(source.root for source in outputs.values())]))
    else:
        alive, outputs = set(notes), _unread(notes, state)
    cost = sum(note.cost if call in alive else 0.3 for call, note in notes.items())
    read = {source.root for call in alive for source in call.arguments.values()}
    cost += 0.5 * len({offer.source.root for offer in scene.offers} - read)
    kept = {call: note for call, note in notes.items() if call in alive}
    return Draft(outputs, scene.reading, kept, cost, regret, dict(state.inputs))


def _stands_alone(call: Call, note: Note) -> bool:
    """An effect or a check that the goal asks for stays, though no output comes of it."""
    is_clear = bool(note.mention and note.mention.gain > 0)
    return is_clear and (not call.entry.agent.may_be_tried or call.entry.is_check)


def _unread(calls: Iterable[Call], state: State) -> dict[str, Source]:
    """With nothing expected, the outputs are those of the steps that no other step reads."""
    read = {root for root, _ in state.read}
    outputs, names = {}, StepIds()
    for call in calls:
        agent, each = call.entry.agent, (None,) * len(call.axes)
        if call in read:
            continue
        if agent.kind == "tool":
            outputs[names.new(agent.name)] = Source(call, each)
            continue
        for key in plain(agent.returns).get("properties", ()):
            name = key if key not in outputs else names.new(f"{agent.name} {key}")
            outputs[name] = Source(call, (*each, key))
    return outputs
