"""Turns a platform's log of a run into a log of mendflow's, which trials can replay.

The imported workflow is run on the logged inputs. Each call to the outside gets the answer that
the platform logged for its node; code and templates run again; nothing is sent anywhere.
"""

import re
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import uuid4

from mendflow.engine.ports import Runtime
from mendflow.engine.recording import Question, Recording, Rehearsal, Verdict
from mendflow.engine.run import admit, run_in_memory
from mendflow.engine.state import Attempt
from mendflow.formats.platforms.changes import steps_in
from mendflow.formats.platforms.conversion import Answer, Conversion, NodeReport
from mendflow.formats.platforms.imported import Imported, blaming_the_file
from mendflow.model.base import Json
from mendflow.model.events import Event
from mendflow.model.failures import Failure
from mendflow.model.identity import step_id
from mendflow.model.messages import Task
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.workflow import Workflow, walk

_BY_WORDING = {
    "timeout": re.compile(r"timed? ?out|ETIMEDOUT", re.IGNORECASE),
    "connection": re.compile(
        r"ECONN|ENOTFOUND|EAI_AGAIN|connection (error|refused|reset|aborted)"
        r"|reached maximum retries|socket hang up",
        re.IGNORECASE,
    ),
}
_OF_A_MODEL = {401: "access_denied", 402: "quota", 403: "access_denied", 429: "rate_limit"}


def node_of(node: TraceNode, conversion: Conversion) -> NodeReport | None:
    """Titles may repeat, so the platform's own id counts first."""
    by_id = (one for one in conversion.nodes if one.id and one.id == node.details.get("id"))
    by_title = (one for one in conversion.nodes if node.name in (one.node, one.id))
    return next(by_id, None) or next(by_title, None)


def is_run_of(trace: Trace, imported: Imported) -> bool:
    nodes = {node.name: node for node in trace.nodes if node.parent is None}.values()
    known = sum(node_of(node, imported.conversion) is not None for node in nodes)
    return trace.platform == imported.platform.name and 3 * known > 2 * len(nodes)


async def play_back(
    trace: Trace, imported: Imported, workflow: Workflow, runtime: Runtime
) -> list[Event]:
    """`workflow` is the imported one, perhaps edited since."""
    platform, conversion = imported.platform, imported.conversion
    answers: dict[str, deque[Answer]] = defaultdict(deque)
    with blaming_the_file(platform):
        given = platform.inputs_of(trace, conversion)
        for node in trace.nodes:
            for answer in platform.answers_of(node, trace, conversion):
                answers[answer.step].append(answer)
    # The platform took these inputs, so they are not held against the schemas again.
    inputs = {name: given.get(name, one.get("default")) for name, one in workflow.inputs.items()}
    task = Task(id=uuid4().hex, workflow=workflow.name, inputs=inputs)
    kinds = {name: step.kind for name, step in walk(workflow.steps)}
    past = _Playback(Recording(), offline=True, logged=answers, kinds=kinds)
    return await run_in_memory(_one_item_at_a_time(workflow), admit(task), runtime, past=past)


@dataclass(frozen=True)
class _Playback(Rehearsal):
    logged: Mapping[str, deque[Answer]] = field(default_factory=dict)
    kinds: Mapping[str, str] = field(default_factory=dict)

    def decide(self, question: Question) -> Verdict:
        step, holder = step_id(question.path), step_id(question.path.rpartition(".")[0])
        # An agent's first turn gives its final answer: its turns are not mendflow's.
        is_turn = self.kinds.get(holder) == "agent" and step == "model"
        waiting = self.logged.get(holder if is_turn else step)
        if not waiting:
            return super().decide(question)
        answer = waiting.popleft()
        if answer.failure:
            failure = _in_our_terms(answer.failure, "llm" if is_turn else self.kinds[step])
            return Attempt(0, 0, failure=failure)
        value = {"answer": answer.value} if is_turn else answer.value
        return Attempt(0, 0, answered=True, value=value, details=answer.details)


def _in_our_terms(failure: Failure, kind: str) -> Failure:
    """Repair tells an outage or a refused key from a fault of the workflow by the error's type."""
    status, name = failure.details.get("status") or 0, failure.type
    worded = next(
        (one for one, words in _BY_WORDING.items() if words.search(failure.message)), None
    )
    if kind == "tool":
        name = "tool"
    elif kind == "llm" and status:
        name = "model_unavailable" if status >= 500 else _OF_A_MODEL.get(status, "model_rejected")
    elif kind in ("http", "llm"):
        name = "http" if status else worded or name
    is_passing = status == 429 or status >= 500 or name in _BY_WORDING
    changes = {"type": name, "retryable": is_passing, "outcome": "failed", "step": None}
    return failure.model_copy(update=changes)


def _one_item_at_a_time(workflow: Workflow) -> Workflow:
    """So that the items of a map ask for their answers in the order in which they were logged."""
    data: Json = workflow.as_written()
    for _, step, _ in steps_in(data):
        step.update({"concurrency": 1} if step["kind"] == "map" else {})
    return Workflow.model_validate(data)
