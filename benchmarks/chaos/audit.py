"""The invariants, checked against the streams and against what the mock received."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mendflow.adapters.bus import layout, reading
from mendflow.model.events import Batch, RunFinished, StepStarted, StepSucceeded
from mendflow.model.messages import Result

WRITES = ("pay[0].send", "pay[1].send")
# A crash may honestly end a run with one of these, and with nothing else.
EXCUSES = ("outcome_unknown", "quarantined")


@dataclass
class Evidence:
    acknowledged: list[str]
    results: list[Result]
    logs: dict[str, list]
    calls: list[tuple[str, str, str | None]]
    """Task, step and idempotency key of each request that the mock received."""


async def read_results(bus) -> list[Result]:
    entries = await reading.scan(bus, layout.RESULTS.name, "mendflow.results.>")
    return [await entry.read(bus, Result) for entry in entries]


async def read_logs(bus) -> dict[str, list]:
    logs = defaultdict(list)
    for entry in await reading.scan(bus, layout.RUNS.name, "mendflow.runs.>"):
        logs[entry.subject.split(".")[3]] += (await entry.read(bus, Batch)).events
    return logs


def violations(evidence: Evidence) -> list[str]:
    return [*_of_results(evidence), *_of_effects(evidence), *_of_logs(evidence)]


def _of_results(evidence: Evidence) -> Iterator[str]:
    counts = Counter(result.id for result in evidence.results)
    for task in evidence.acknowledged:
        if counts[task] != 1:
            yield f"{task} has {counts[task]} Results"
    for result in evidence.results:
        if result.status == "succeeded":
            if result.outputs != {"receipts": [f"{result.id}/{step}" for step in WRITES]}:
                yield f"{result.id} has the wrong outputs: {result.outputs}"
        elif result.error is None or result.error.type not in EXCUSES:
            yield f"{result.id} is {result.status}: {result.error}"


def _of_effects(evidence: Evidence) -> Iterator[str]:
    keys = defaultdict(list)
    for task, step, key in evidence.calls:
        keys[task, step].append(key)
    for (task, step), sent in keys.items():
        if step in WRITES and len(sent) > 1:
            yield f"{task}: the write {step} was sent {len(sent)} times"
        if step != "look" and (len(set(sent)) > 1 or None in sent):
            yield f"{task}: {step} changed its key"
        events = evidence.logs.get(task, [])
        intents = sum(isinstance(one, StepStarted) and one.path == step for one in events)
        if step != "look" and len(sent) > intents:
            yield f"{task}: {step} was sent without a logged intent"
    for result in evidence.results:
        for step in ("reserve", *WRITES) if result.status == "succeeded" else ():
            if (result.id, step) not in keys:
                yield f"{result.id} succeeded, but {step} never arrived"


def _of_logs(evidence: Evidence) -> Iterator[str]:
    for task, events in evidence.logs.items():
        finished = set()
        for event in events:
            if isinstance(event, StepStarted | StepSucceeded) and event.path in finished:
                yield f"{task}: {event.path} ran again after it had finished"
            if isinstance(event, StepSucceeded):
                finished.add(event.path)
        if (ends := sum(isinstance(event, RunFinished) for event in events)) != 1:
            yield f"{task}: its log has {ends} ends"
