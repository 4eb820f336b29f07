"""Turns a workflow's recorded runs into the cases of an experiment."""

import asyncio
from typing import TYPE_CHECKING

from mendflow.adapters.bus import insight
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.adapters.bus.runs import RunLog
from mendflow.model.base import BadInputError, Json
from mendflow.model.events import Signalled
from mendflow.model.experiments import Experiment, Sample
from mendflow.model.identity import RunId
from mendflow.model.inputs import resolve_inputs
from mendflow.model.workflow import Workflow
from mendflow_services.service import Service

if TYPE_CHECKING:
    from mendflow.repair import RecordedCase

READS_AT_ONCE = 16
# One task for each set of inputs. Those whose right answer is known come first, then the latest.
_TASKS = """
SELECT run FROM (
    SELECT run, started_at, md5(inputs::VARCHAR) AS inputs,
        expected IS NOT NULL OR feedback IS NOT NULL AS is_labelled
    FROM runs WHERE workflow = $workflow AND status IN ('succeeded', 'failed')
    ORDER BY is_labelled DESC, started_at DESC LIMIT 20 * $runs
)
QUALIFY row_number() OVER (PARTITION BY inputs ORDER BY is_labelled DESC, started_at DESC) = 1
ORDER BY is_labelled DESC, started_at DESC LIMIT $runs
"""


async def ask_monitor(service: Service, query: str, **parameters: Json) -> list[dict[str, Json]]:
    table = await insight.table(service.bus, query, parameters)
    if table.is_behind:
        raise UnavailableError("the monitor is still reading a backlog; ask a little later")
    return table.as_objects()


async def draw_sample(service: Service, workflow: str, runs: int) -> Sample:
    rows = await ask_monitor(service, _TASKS, workflow=workflow, runs=runs)
    return Sample(tasks={run.task: run.number for run in (RunId.parse(row["run"]) for row in rows)})


async def read_cases(
    service: Service, experiment: Experiment, sample: Sample, workflow: Workflow
) -> "list[RecordedCase] | None":
    """As they were when the experiment began. None if one of them has been erased since."""
    from mendflow.repair import RecordedCase

    room, cases = asyncio.Semaphore(READS_AT_ONCE), []

    async def read(task: str) -> list[RunLog]:
        async with room:
            return (await service.runs.of_task(workflow.name, task))[: sample.tasks[task]]

    for logs in await asyncio.gather(*map(read, sample.tasks)):
        if not logs:
            return None
        logs = [_as_of(experiment.at, log) for log in logs]
        task, known = logs[-1].state.admitted.task, logs[-1].state.expected
        try:
            inputs = resolve_inputs(workflow, task.inputs)
        except BadInputError:
            continue
        expected = {name: value for name, value in known.items() if name in workflow.outputs}
        task = task.model_copy(update={"inputs": inputs, "expected": expected or None})
        cases.append(RecordedCase(task, [log.events for log in logs]))
    return cases


def _as_of(moment: float, log: RunLog) -> RunLog:
    """Later feedback would make other cases of them, and so another search with a new budget."""
    events = [
        event
        for event in log.events
        if not (isinstance(event, Signalled) and event.action == "feedback" and event.at > moment)
    ]
    return RunLog(log.run, events, log.sequence)
