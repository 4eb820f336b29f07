"""When a schedule fires, and the task that it then sends."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from zoneinfo import ZoneInfo

from cronsim import CronSim

from mendflow.model.messages import Task
from mendflow.model.workflow import Schedule


def firings(schedule: Schedule, after: float) -> Iterator[float]:
    """A time that the clocks skip fires just after the gap; one they repeat, on its first pass."""
    start = datetime.fromtimestamp(after, ZoneInfo(schedule.timezone))
    moments = (moment.timestamp() for moment in CronSim(schedule.cron, start))
    return (moment for moment in moments if moment > after)


def scheduled_task(workflow: str, schedule: Schedule, moment: float) -> Task:
    """Every planner derives the same id, so however many send it, it runs once."""
    written = json.dumps(schedule.model_dump(), sort_keys=True).encode()
    when = datetime.fromtimestamp(moment, UTC).strftime("%Y%m%dT%H%M%SZ")
    task_id = f"cron-{when}-{blake2b(written, digest_size=4).hexdigest()}"
    return Task(id=task_id, workflow=workflow, inputs=schedule.inputs)
