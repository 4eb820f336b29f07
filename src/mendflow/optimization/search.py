"""The tree search. It takes turns at the graph and at the nodes, for as long as either gains.

A move that wins becomes the root of the next ones. One that saves but loses cases is not given up:
its children try to win them back with demonstrations, a cascade or a rule.
"""

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean

from mendflow.model.steps import ChatStep, LlmStep
from mendflow.model.values import as_text
from mendflow.model.workflow import walk
from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate, Move
from mendflow.optimization.demonstrations import demonstrations
from mendflow.optimization.instructions import rewritten
from mendflow.optimization.lab import ModelFailedError
from mendflow.optimization.order import Order
from mendflow.optimization.pruning import Pruning
from mendflow.optimization.restructuring import rearrangements, second_thoughts
from mendflow.optimization.routing import by_case
from mendflow.optimization.tuning import Ladder, settings, with_fallback

_ROUNDS, _SHORT_ANSWER, _WORTH_RESCUING = 3, 200, 0.9


class Search:
    def __init__(self, arena: Arena, ladder: Ladder) -> None:
        self.best = arena.original
        self.notes: list[str] = []
        self._arena, self._ladder = arena, ladder
        self._once: set[tuple[str, ...]] = set()

    async def run(self) -> None:
        for _ in range(_ROUNDS):
            start = self.best
            await self._climb(self._savings)
            await self._climb(lambda: self._tunings(dearer_too=False))
            await self._teach()
            await self._rescue()
            if self._lacks_quality:
                await self._climb(lambda: self._tunings(dearer_too=True))
                await self._climb(self._second_thoughts)
            if self.best is start:
                return

    @property
    def _lacks_quality(self) -> bool:
        wants_it = self._arena.options.objective.aim in ("balanced", "quality")
        return wants_it and fmean(run.score for run in self.best.runs.values()) < 1

    @property
    def _open(self) -> set[str]:
        """The steps that may be changed."""
        survey = self._arena.survey
        return (survey.ran - survey.guards) | self.best.aliases.keys()

    def _order(self) -> Order:
        return Order(self.best.workflow, self._arena.survey.reads)

    def _chats(self) -> dict[str, ChatStep]:
        """The dearest first."""
        every = walk(self.best.workflow.steps)
        steps = {
            n: s for n, s in every if isinstance(s, ChatStep) and n not in self._arena.survey.guards
        }
        spent = dict.fromkeys(steps, 0)
        for call in (call for run in self.best.runs.values() for call in run.calls):
            for name in steps.keys() & set(call.execution.path.replace("[", ".").split(".")):
                spent[name] += call.usage.tokens + 1
        return {name: steps[name] for name in sorted(steps, key=lambda n: -spent[n]) if spent[name]}

    def _savings(self) -> Iterator[Move]:
        order = self._order()
        moves = list(rearrangements(order, self._open))
        # A step that only repeats another goes first, since that costs no trial a call.
        yield from (move for move in moves if move.instead)
        yield from Pruning(order, self._open).moves()
        yield from moves

    def _tunings(self, *, dearer_too: bool) -> Iterator[Move]:
        for name, step in self._chats().items():
            yield from self._ladder.others(name, step, dearer_too=dearer_too)
        yield from settings(self._order(), self._open, for_quality=dearer_too)

    def _second_thoughts(self) -> Iterator[Move]:
        rethought = {move.step for move in self.best.moves if move.aliases} | {*self.best.aliases}
        for name, step in self._chats().items() if self._lacks_quality else ():
            if isinstance(step, LlmStep) and name not in rethought:
                answers = (one for run in self.best.runs.values() for one in run.values_of(name))
                is_short = all(len(as_text(one)) <= _SHORT_ANSWER for one in answers)
                yield from second_thoughts(name, step, is_short)

    async def _climb(self, moves: Callable[[], Iterable[Move]]) -> None:
        tried: set[str] = set()
        pending = iter(moves())
        while move := next((one for one in pending if one.summary not in tried), None):
            tried.add(move.summary)
            if await self._try(self.best, move):
                pending = iter(moves())

    async def _try(self, parent: Candidate, move: Move) -> bool:
        candidate = self._arena.breed(parent, move)
        if candidate is None or not await self._arena.beats(candidate, self.best):
            return False
        self.best = candidate
        return True

    def _is_first(self, *attempt: str) -> bool:
        """For what is too dear to try again in every round."""
        is_first = attempt not in self._once
        self._once.add(attempt)
        return is_first

    async def _teach(self) -> None:
        for name in self._chats():
            step = self._chats().get(name)
            if not isinstance(step, LlmStep) or not self._lacks_quality:
                continue
            if self._is_first("teach", name, step.model):
                await self._demonstrate(self.best, name)
                await self._instruct(name)

    async def _demonstrate(self, base: Candidate, name: str) -> None:
        arena, step = self._arena, dict(walk(base.workflow.steps))[name]
        is_taught = any(one.kind == "demonstrations" and one.step == name for one in base.moves)
        if isinstance(step, LlmStep) and arena.allows("demonstrations") and not is_taught:
            taught, start = await arena.run(self.best, arena.cases.train), self.best
            for move in demonstrations(base.workflow, name, step, taught, arena.options.seed):
                await self._try(base, move)
                if self.best is not start and not self._lacks_quality:
                    return

    async def _instruct(self, name: str) -> None:
        arena, step = self._arena, self._chats()[name]
        model = arena.options.model
        if (
            model
            and self._lacks_quality
            and isinstance(step, LlmStep)
            and arena.allows("instructions")
        ):
            try:
                if move := await rewritten(arena, self.best, name, step, model):
                    await self._try(self.best, move)
            except ModelFailedError as error:
                self.notes.append(f"The instructions of {name} were not rewritten: {error}")

    async def _rescue(self) -> None:
        for name in self._order().nodes:
            for move in list(self._cheaper_ways(name)):
                base = self.best
                if move.instead and self._is_first("rescue", move.summary):
                    await self._win_back(base, move)
                if self.best is not base:
                    break

    def _cheaper_ways(self, name: str) -> Iterator[Move]:
        order = self._order()
        if name in order.nodes and (pruning := Pruning(order, self._open)).may_go(name):
            yield from pruning.without(name)
        if step := self._chats().get(name):
            yield from self._ladder.others(name, step, dearer_too=False)

    async def _win_back(self, base: Candidate, move: Move) -> None:
        arena, order = self._arena, self._order()
        miss = arena.breed(base, move, whatever_its_kind=True)
        if miss is None or miss.deviates:
            return
        first = arena.cases.train[:8]
        await arena.run(base, first)
        await arena.run(miss, first)
        step, chat = arena.versus(base, miss, first), order.nodes[move.step].step
        if step.cost > _WORTH_RESCUING:
            return
        if move.kind == "model" and isinstance(chat, ChatStep):
            if any(run.failure for run in miss.runs.values()):
                await self._try(base, with_fallback(move.step, move.instead or "", chat.model))
            await self._demonstrate(miss, move.step)
        if self.best.parent is not miss and any(
            new.score >= old.score > 0 for old, new in step.pairs
        ):
            await arena.run(base, arena.cases.train)
            await arena.run(miss, arena.cases.train)
            for routed in by_case(order, move, arena.versus(base, miss, arena.cases.train).pairs):
                await self._try(base, routed)
