"""The names under which other programs' failed traces are filed as runs."""

from mendflow.model.identity import RunId

# In the place of the workflow, which can have no such name.
FOREIGN = "_foreign"


def run_of_trace(trace_id: str, number: int = 1) -> str:
    return str(RunId(FOREIGN, trace_id, number))


def trace_of_run(run: str) -> str:
    return RunId.parse(run).task
