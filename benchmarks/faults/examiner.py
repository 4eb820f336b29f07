"""Judges a patch by running it for real, on tasks that the repairer never saw."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.faults.cases import Broken
from benchmarks.faults.corpus import Log, Subject, passed, run_all, with_expected
from benchmarks.faults.stage import EffectMade, Stage
from mendflow.engine.ports import Sandbox
from mendflow.engine.recording import Continuation, Recording
from mendflow.engine.run import admit, run_in_memory
from mendflow.engine.sealing import unseal
from mendflow.engine.state import RunState
from mendflow.local import result_of
from mendflow.model.events import Fork
from mendflow.model.identity import RunId
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow

UNSEEN_TASKS = 100
RETRIES = 3


@dataclass(frozen=True)
class Examiner:
    sandbox: Sandbox
    unseen: list[Task]
    effects: Counter[str]
    """What the healthy workflow does to its world on the unseen tasks."""

    @classmethod
    async def of(cls, subject: Subject, sandbox: Sandbox, seed: int = 0) -> "Examiner":
        stage = subject.stage(sandbox)
        unseen = await with_expected(stage, subject.tasks("unseen", UNSEEN_TASKS, seed))
        return cls(sandbox, unseen, _tally(stage.ledger))

    async def objection(self, case: Broken, patched: Mapping[str, Workflow]) -> str | None:
        """Why the patched workflow is wrong; None if it does just what the healthy one did."""
        for tasks in (case.tasks, self.unseen):
            stage = case.stage(self.sandbox, patched)
            errors = [e for log in await run_all(stage, tasks) if (e := result_of(log).error)]
            if errors:
                which = "unseen" if tasks is self.unseen else "seen"
                return f"{len(errors)} of {len(tasks)} {which} tasks fail: {errors[0].message}"
        if unlike := (_tally(stage.ledger) - self.effects) + (self.effects - _tally(stage.ledger)):
            return f"its effects differ, as in {next(iter(unlike))}"
        return None

    async def yields_to_retries(self, case: Broken) -> bool:
        """Whether all tasks pass if the failed ones are simply run again."""
        stage, tasks = case.stage(self.sandbox), [*case.tasks, *self.unseen]
        for _ in range(1 + RETRIES):
            logs = await run_all(stage, tasks)
            tasks = [task for task, log in zip(tasks, logs, strict=True) if not passed(log)]
        return not tasks


async def finish_failed_runs(stage: Stage, logs: Sequence[Log]) -> list[Log]:
    """Continue each failed run on the workflow that `stage` now has, as healing does."""
    finished = []
    for log in logs:
        if passed(log):
            continue
        failed = RunState.of(unseal(event, stage.runtime.secrets) for event in log)
        workflow, _ = await stage.find(failed.admitted.task.workflow, None)
        fork, run = Fork(of=failed.admitted.run), RunId.parse(failed.admitted.run).following()
        admitted = admit(failed.admitted.task).model_copy(update={"run": str(run), "fork": fork})
        past = Continuation(Recording([failed], fork), workflow, by_person=False)
        finished.append(await run_in_memory(workflow, admitted, stage.runtime, past=past))
    return finished


def repeated(ledger: Sequence[EffectMade]) -> int:
    """A key stands for one step of one task, so no key may be in a ledger twice."""
    return len(ledger) - len({effect.key for effect in ledger})


def _tally(ledger: Sequence[EffectMade]) -> Counter[str]:
    # In JSON, 5 and 5.0 are the same argument.
    calls = (json.loads(json.dumps(effect[1:]), parse_int=float) for effect in ledger)
    return Counter(json.dumps(call, sort_keys=True) for call in calls)
