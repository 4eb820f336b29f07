"""How each step of a workflow fared in one run, as marks for its graph."""

from urllib.parse import quote

from mendflow.model.graph import Block, compile_workflow
from mendflow_services.monitor.dashboard.drawing.graph import Mark, places
from mendflow_services.monitor.dashboard.wording import duration
from mendflow_services.monitor.deps import Deps

# Of a step's executions, the one that most needs looking at stands for all.
_BY_STEP = r"""
WITH ranked AS (
    SELECT regexp_replace(path, '\[\d+\]', '', 'g') AS place, status, span_id, seconds, reused,
        (list_position(['failed', 'waiting', 'running', 'cancelled', 'succeeded'], status),
            started_at) AS rank
    FROM steps WHERE run = $run
)
SELECT place, count(*) AS executions, count(*) FILTER (status = 'failed') AS failures,
    arg_min(status, rank) AS status, arg_min(span_id, rank) AS span_id,
    max(seconds) AS seconds, bool_and(reused) AS reused
FROM ranked GROUP BY place
"""


async def block_of(deps: Deps, workflow: str, version: int) -> Block:
    return compile_workflow(await deps.versions.workflow(workflow, version)).block


async def read_marks(deps: Deps, run: str, block: Block) -> dict[str, Mark]:
    found = {row["place"]: row for row in await deps.rows(_BY_STEP, {"run": run})}
    marks = {}
    for place, step in places(block):
        row = found.get(place)
        if row is None:
            marks[step] = Mark("pending")
            continue
        if row["executions"] > 1:
            failed = f"{row['failures']:,} failed of " if row["failures"] else "×"
            note = f"{failed}{row['executions']:,}"
        elif row["status"] == "succeeded":
            note = "reused" if row["reused"] else duration(row["seconds"])
        else:
            note = row["status"]
        marks[step] = Mark(row["status"], note, href=f"/runs/{quote(run)}?span={row['span_id']}")
    return marks
