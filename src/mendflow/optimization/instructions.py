"""Has GEPA rewrite a step's instructions, from what went wrong on the training cases."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar, cast

from mendflow.model.base import Json
from mendflow.model.expressions import as_literal
from mendflow.model.identity import step_id
from mendflow.model.steps import LlmStep
from mendflow.model.validation.fields import is_computed
from mendflow.model.values import as_text
from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate, Move
from mendflow.optimization.lab import all_of, key_of
from mendflow.optimization.rewriting import Sheet
from mendflow.optimization.runs import Run
from mendflow.repair import RecordedCase

T = TypeVar("T")

_MOST_CASES, _PASSES, _SHOWN_CHARACTERS = 24, 4, 2_000
_NO_INSTRUCTIONS = "Answer the request."


async def rewritten(
    arena: Arena, base: Candidate, name: str, step: LlmStep, model: str
) -> Move | None:
    """GEPA sees training cases only; its best text then races like any other move."""
    from gepa.api import optimize

    cases, system = arena.cases.train[:_MOST_CASES], step.system or ""
    # Instructions that hold an expression stay, and GEPA's text follows them.
    kept, seed = (f"{system}\n\n", "") if is_computed(system) else ("", system)
    adapter = _Adapter(arena, base, name, kept, model, seed or _NO_INSTRUCTIONS)
    search = partial(
        optimize,
        {name: adapter.seed},
        cases,
        adapter=cast(Any, adapter),
        reflection_lm=adapter.reflect,
        max_metric_calls=_PASSES * len(cases) + 12,
        stop_callbacks=lambda state: adapter.error is not None,
        logger=adapter,
        seed=arena.options.seed,
        raise_on_exception=False,
    )
    try:
        result = await asyncio.to_thread(search)
    except BaseException as error:
        raise adapter.error or error from None
    finally:
        adapter.is_closed = True
    if adapter.error:
        raise adapter.error
    best: Any = result.best_candidate
    fitted = frozenset(key_of(case.task) for case in cases)
    return None if best[name] == adapter.seed else adapter.move(best[name], fitted)


class _Adapter:
    """GEPA works in a thread, and its trials in the search's own loop."""

    propose_new_texts = None

    def __init__(
        self, arena: Arena, base: Candidate, name: str, kept: str, model: str, seed: str
    ) -> None:
        self.seed = seed
        self.error: Exception | None = None
        self.is_closed = False
        self._arena, self._base, self._name = arena, base, name
        self._kept, self._model = kept, model
        self._loop = asyncio.get_running_loop()

    def move(self, text: str, fitted: frozenset[str] = frozenset()) -> Move:
        def make(sheet: Sheet) -> None:
            sheet[self._name]["system"] = self._kept + as_literal(text)

        return Move(
            "instructions", self._name, f"rewrite the instructions of {self._name}", make, fitted
        )

    def evaluate(
        self, batch: list[RecordedCase], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa.core.adapter import EvaluationBatch

        runs = self._await(self._runs(candidate[self._name], batch))
        return EvaluationBatch(runs, [run.score for run in runs], runs if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Json]]]:
        return {self._name: [self._lesson(run) for run in eval_batch.trajectories]}

    def reflect(self, prompt: str | list[dict[str, Any]]) -> str:
        return as_text(self._await(self._arena.lab.ask(self._model, as_text(prompt))))

    def log(self, message: str) -> None:
        """GEPA would print its own progress."""

    async def _runs(self, text: str, cases: Sequence[RecordedCase]) -> list[Run]:
        arena, base = self._arena, self._base
        arena.progress(
            f"rewriting the instructions of {self._name} ({arena.lab.purse.calls:,} calls used)"
        )
        workflow = None if text == self.seed else arena.made(base.workflow, [self.move(text)])
        trying = Candidate(-1, workflow or base.workflow, base)
        return await all_of(arena.trial(trying, case) for case in cases)

    def _lesson(self, run: Run) -> dict[str, Json]:
        made = (one for one in run.state.executions.values() if step_id(one.path) == self._name)
        own = next((one for one in made if one.attempts), None)
        asked = (
            (own.request.get("prompt") or own.request.get("messages")) if own else run.task.inputs
        )
        return {
            "Inputs": as_text(asked)[:_SHOWN_CHARACTERS],
            "Generated Outputs": as_text(own and own.attempts[-1].value)[:_SHOWN_CHARACTERS],
            "Feedback": run.remark
            or ("Right." if run.score == 1 else f"It scored {run.score:g} of 1."),
        }

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        if self.is_closed or self.error:
            work.close()
            self.error = self.error or CancelledError()
            raise self.error
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except Exception as error:
            self.error = error
            raise
