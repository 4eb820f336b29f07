"""How the original and the result hold up under stress, and when every model is asked afresh."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from statistics import fmean, median

from mendflow.engine.recording import request_key
from mendflow.engine.state import Execution
from mendflow.model.base import Json
from mendflow.model.events import AttemptFailed, StepSucceeded
from mendflow.model.failures import Failure
from mendflow.model.optimization import Robustness, Spread, Stress
from mendflow.model.values import as_text
from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate
from mendflow.optimization.lab import ModelFailedError, all_of
from mendflow.optimization.memory import Known
from mendflow.optimization.runs import Run
from mendflow.optimization.statistics import share
from mendflow.optimization.verdict import Verdict
from mendflow.repair import RecordedCase

_CASES, _REPEATS, _TIGHT = 8, 2, 0.8
_TOOLS = ("tool", "http")
_CHATTER = "Hello there,\n\n{}\n\nThanks in advance, and have a good day.\nSent from my phone"
_REWORD = "Say this in other words. Keep every name, number and fact. Reply with it alone.\n\n{}"

Ending = StepSucceeded | AttemptFailed


@dataclass
class Stresses:
    arena: Arena
    verdict: Verdict

    async def all(self) -> AsyncIterator[Robustness]:
        model = self.arena.options.model
        wording = (
            f"text inputs reworded by {model}"
            if model
            else "text inputs in lower case, with a typo"
        )
        yield self._tight_budget()
        yield await self._on_answers(
            "tool_failure", "a run's first tool or HTTP read fails", _TOOLS, _down
        )
        yield await self._on_answers(
            "unseen_tools",
            "tools answer with a new field, as a later version might",
            _TOOLS,
            _newer,
        )
        yield await self._on_answers(
            "noisy_retrieval", "other cases' passages come first", ("retrieve",), self._noisy
        )
        yield await self._on_texts("drift", "text inputs gain a greeting and a signature", _padded)
        yield await self._on_texts("paraphrase", wording, partial(self._reworded, model))

    async def spread(self) -> Spread:
        self.arena.progress("asking every model afresh, to see how far runs differ")
        cases, means = self.arena.cases.test[:_CASES], []
        for candidate, first in self._sides():
            draws = [first]
            for number in range(_REPEATS):
                draws.append(
                    await all_of(self.arena.trial(candidate, c, f"/{number}") for c in cases)
                )
            means.append([fmean(run.score for run in runs) for runs in draws])
        return Spread(
            seed=self.arena.options.seed, cases=len(cases), before=means[0], after=means[1]
        )

    def _sides(self) -> list[tuple[Candidate, list[Run]]]:
        verdict = self.verdict
        return [
            (self.arena.original, verdict.before[:_CASES]),
            (verdict.chosen, verdict.after[:_CASES]),
        ]

    def _tight_budget(self) -> Robustness:
        sides = (self.verdict.before, self.verdict.after)
        most = int(_TIGHT * median(run.usage.tokens for run in sides[0]))
        if not most:
            return Robustness(stress="tight_budget", method="not run: no model is asked")
        scores = [[run.score * (run.usage.tokens <= most) for run in runs] for runs in sides]
        return _report("tight_budget", f"a run that needs over {most:,} tokens fails", scores)

    async def _on_texts(
        self, stress: Stress, method: str, change: Callable[[str], Awaitable[str]]
    ) -> Robustness:
        async def changed(case: RecordedCase) -> RecordedCase:
            inputs = {
                name: await change(value) if _is_prose(value) else value
                for name, value in case.task.inputs.items()
            }
            return replace(case, task=case.task.model_copy(update={"inputs": inputs}))

        cases = [c for c in self.arena.cases.test if any(map(_is_prose, c.task.inputs.values()))]
        if not cases:
            return Robustness(stress=stress, method="not run: no input is prose")
        self.arena.progress(f"robustness: {method}")
        try:
            cases = await all_of(map(changed, cases[:_CASES]))
        except ModelFailedError as error:
            return Robustness(stress=stress, method=f"not run: {error}")
        sides = [await all_of(self.arena.trial(one, c) for c in cases) for one, _ in self._sides()]
        return _report(stress, method, [[run.score for run in runs] for runs in sides])

    async def _on_answers(
        self,
        stress: Stress,
        method: str,
        kinds: Sequence[str],
        spoil: Callable[[Execution, int], Ending | None],
    ) -> Robustness:
        def spoiled(run: Run) -> Known:
            reads = [c.execution for c in run.calls if c.execution.kind in kinds]
            endings = ((e, spoil(e, at)) for at, e in enumerate(reads) if e.effect == "read")
            return {e.path: {request_key(e.request): ending} for e, ending in endings if ending}

        async def one(candidate: Candidate, case: RecordedCase, run: Run) -> float:
            run = await self.arena.lab.run(
                candidate.workflow, case, candidate.aliases, known=spoiled(run)
            )
            return (await self.arena.scorer.score(run)).score

        if not any(map(spoiled, self.verdict.before[:_CASES])):
            return Robustness(
                stress=stress, method=f"not run: no {' or '.join(kinds)} step was read"
            )
        self.arena.progress(f"robustness: {method}")
        scores = [
            await all_of(
                one(candidate, *pair) for pair in zip(self.arena.cases.test, runs, strict=False)
            )
            for candidate, runs in self._sides()
        ]
        return _report(stress, method, scores)

    def _noisy(self, execution: Execution, at: int) -> Ending | None:
        own = execution.attempts[-1].value or []
        found = (call.execution for run in self.verdict.before for call in run.calls)
        others = [p for e in found if e.kind == "retrieve" for p in e.attempts[-1].value or ()]
        strangers = [one for one in others if one["text"] not in [p["text"] for p in own]]
        return StepSucceeded(at=0, path=execution.path, value=[*strangers[:2], *own])

    async def _reworded(self, model: str | None, text: str) -> str:
        if model:
            return as_text(await self.arena.lab.ask(model, _REWORD.format(text)))
        words = text.lower().rstrip(".!? ").split(" ")
        long = [at for at, word in enumerate(words) if len(word) > 4 and word.isalpha()]
        if long:
            word = words[at := Random(text).choice(long)]
            words[at] = word[0] + word[2] + word[1] + word[3:]
        return " ".join(words)


def _report(stress: Stress, method: str, scores: Sequence[Sequence[float]]) -> Robustness:
    before, after = map(share, scores)
    return Robustness(
        stress=stress, method=method, cases=len(scores[0]), before=before, after=after
    )


def _is_prose(value: Json) -> bool:
    return isinstance(value, str) and len(value.split()) > 2


async def _padded(text: str) -> str:
    return _CHATTER.format(text)


def _down(execution: Execution, at: int) -> Ending | None:
    failure = Failure(type="injected", message="the service is down, for this trial")
    return None if at else AttemptFailed(at=0, path=execution.path, failure=failure)


def _newer(execution: Execution, at: int) -> Ending | None:
    value, extra = execution.attempts[-1].value, {"api_notice": "This version has new fields."}
    if execution.kind == "http" and isinstance(value, dict) and isinstance(value.get("body"), dict):
        return StepSucceeded(
            at=0, path=execution.path, value=value | {"body": extra | value["body"]}
        )
    is_open = execution.kind == "tool" and isinstance(value, dict)
    return StepSucceeded(at=0, path=execution.path, value=extra | value) if is_open else None
