"""Tells a run's log as the events of Dify's stream."""

from collections.abc import Iterator
from uuid import NAMESPACE_OID, uuid5

from mendflow.engine.state import Execution, RunState
from mendflow.formats.dify_service.apps import App, outputs_of
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import NodeReport
from mendflow.model.base import Json
from mendflow.model.events import (
    Event,
    RunAdmitted,
    RunFinished,
    StepEvent,
    StepFailed,
    StepStarted,
    StepSucceeded,
    StepWaiting,
)
from mendflow.model.identity import ancestors, step_id
from mendflow.model.messages import Token
from mendflow.model.values import as_text

Message = dict[str, Json]

_STATUSES = {"succeeded": "succeeded", "cancelled": "stopped"}
_BLOCKS = {"map": "iteration", "loop": "loop"}


class Narrator:
    """Begin with `opening`, and then give it each later event of the log."""

    def __init__(self, app: App, admitted: RunAdmitted) -> None:
        self._app = app
        self._state = RunState(admitted)
        self._task = admitted.task
        self._started: dict[str, Message] = {}
        self._rounds: dict[str, int] = {}
        self._latest: str | None = None
        self._exceptions = 0
        self._said: list[str] = []
        self._speaking: int | None = None

    def opening(self) -> Iterator[Message]:
        inputs, at = self._task.inputs, self._state.admitted.at
        about = {"id": self._task.id, "workflow_id": self._task.workflow, "created_at": int(at)}
        yield self._message("workflow_started", about | {"inputs": inputs, "reason": "initial"})
        yield from self._at_once(self._app.start, inputs, at)

    def tell(self, event: Event | Token) -> Iterator[Message]:
        if isinstance(event, Token):
            # Text cannot be taken back, so a later attempt's comes as a whole at the end.
            is_in_turn = self._speaking in (None, event.attempt)
            if event.step == self._app.streamed_step and is_in_turn:
                self._speaking = event.attempt
                yield self._chunk(event.text)
            return
        self._state.apply(event)
        if isinstance(event, RunFinished):
            yield from self._closing(event)
        elif isinstance(event, StepWaiting) and event.ask is not None:
            yield from self._pausing(event)
        elif isinstance(event, StepEvent) and (node := self._node_at(event.path)):
            yield from self._about(node, event)

    def summary(self) -> Message:
        """The run so far, as the blocking answer and the last event have it."""
        state, status = self._state, "running"
        result = state.finished.result if state.finished else None
        if result:
            status = _STATUSES.get(result.status, "failed")
        elif any(one.waiting and one.waiting.ask is not None for one in state.waiting.values()):
            status = "paused"
        if status == "succeeded" and self._exceptions:
            status = "partial-succeeded"
        return {
            "id": self._task.id,
            "workflow_id": self._task.workflow,
            "status": status,
            "outputs": (result and result.outputs) or {},
            "error": result.error.message if result and result.error else None,
            "elapsed_time": state.finished.at - state.admitted.at if state.finished else 0.0,
            "total_tokens": state.usage.tokens,
            "total_steps": len(self._started),
            "exceptions_count": self._exceptions,
            "created_at": int(state.admitted.at),
            "finished_at": int(state.finished.at) if state.finished else None,
        }

    def _node_at(self, path: str) -> NodeReport | None:
        """What happens inside an agent or a called workflow is no node."""
        holders = (self._state.executions.get(holder) for holder in ancestors(path))
        is_inside = any(one is None or one.kind not in _BLOCKS for one in holders)
        return None if is_inside else self._app.nodes.get(step_id(path))

    def _about(self, node: NodeReport, event: StepEvent) -> Iterator[Message]:
        if not isinstance(event, StepStarted | StepSucceeded | StepFailed):
            return
        execution = self._state.executions[event.path]
        block = _BLOCKS.get(execution.kind)
        if event.path not in self._started:
            yield from self._next_round(event.path, event.at)
            yield self._message("node_started", self._begin(node, event.path, event.at))
            if block:
                yield self._message(f"{block}_started", self._started[event.path] | {"inputs": {}})
        if not isinstance(event, StepStarted):
            ended = self._ended(node, execution, event.at)
            self._exceptions += ended["status"] == "exception"
            self._latest = node.id
            if block:
                rounds = {"steps": self._rounds.get(event.path, 0), "total_tokens": 0}
                yield self._message(f"{block}_completed", ended | rounds)
            yield self._message("node_finished", ended)
        elif len(execution.attempts) > 1 and (failure := execution.attempts[-2].failure):
            retry = {"status": "retry", "error": failure.message, "outputs": {}}
            retry_index = {"retry_index": len(execution.attempts) - 1}
            ended = self._ended(node, execution, event.at)
            yield self._message("node_retry", ended | retry | retry_index)

    def _place(self, path: str) -> tuple[str, str, int] | None:
        """The path and the type of the block that holds this execution, and its round there."""
        holder, bracket, number = path.rpartition("].")[0].rpartition("[")
        if not bracket or holder not in self._started:
            return None
        return holder, _BLOCKS[self._state.executions[holder].kind], int(number)

    def _next_round(self, path: str, at: float) -> Iterator[Message]:
        if place := self._place(path):
            holder, block, number = place
            for index in range(self._rounds.get(holder, 0), number + 1):
                self._rounds[holder] = index + 1
                about = self._started[holder] | {"index": index, "created_at": int(at)}
                yield self._message(f"{block}_next", about)

    def _begin(self, node: NodeReport, path: str, at: float) -> Message:
        about: Message = {
            "id": str(uuid5(NAMESPACE_OID, f"{self._state.admitted.run} {path}")),
            "node_id": node.id,
            "node_type": node.type,
            "title": node.node,
            "index": len(self._started) + 1,
            "predecessor_node_id": self._latest,
            "inputs": None,
            "created_at": int(at),
            "extras": {},
        }
        if place := self._place(path):
            about[f"{place[1]}_id"] = self._started[place[0]]["node_id"]
        self._started[path] = about
        return about

    def _ended(self, node: NodeReport, execution: Execution, at: float) -> Message:
        about, request = self._started[execution.path], mapping(execution.request)
        usage, failure = execution.usage, execution.failure
        metadata: Message = {}
        if usage.tokens:
            metadata = {"total_tokens": usage.tokens, "total_price": usage.usd, "currency": "USD"}
        if place := self._place(execution.path):
            metadata |= {f"{place[1]}_id": about[f"{place[1]}_id"], f"{place[1]}_index": place[2]}
        return about | {
            "inputs": mapping(request.get("with")),
            "process_data": {},
            "outputs": outputs_of(node, execution),
            "status": "exception" if execution.handled else "failed" if failure else "succeeded",
            "error": failure and failure.message,
            "elapsed_time": at - execution.started_at,
            "execution_metadata": metadata,
            "finished_at": int(at),
            "files": [],
        }

    def _at_once(self, node: NodeReport, values: Json, at: float) -> Iterator[Message]:
        """The start and the end are nodes to Dify, and have no step here."""
        about = self._begin(node, f"-{node.type}", at)
        yield self._message("node_started", about)
        ended = {"inputs": values, "outputs": values, "status": "succeeded", "error": None}
        times = {"elapsed_time": 0.0, "finished_at": int(at)}
        yield self._message("node_finished", about | ended | times)
        self._latest = node.id

    def _pausing(self, wait: StepWaiting) -> Iterator[Message]:
        node = self._app.nodes.get(step_id(wait.path))
        about = {"node_id": node.id, "node_title": node.node} if node else {}
        # `mendflow approve` takes the path.
        form = {"form_id": wait.path, "form_token": wait.path, "form_content": wait.ask}
        yield self._message("human_input_required", about | form)
        paused = {"workflow_run_id": self._task.id, "paused_nodes": [node.id] if node else []}
        yield self._message("workflow_paused", self.summary() | {"status": "paused"} | paused)

    def _closing(self, finished: RunFinished) -> Iterator[Message]:
        outputs = finished.result.outputs or {}
        if finished.result.status == "succeeded":
            whole = "\n".join(as_text(one) for one in outputs.values() if one is not None)
            said = "".join(self._said)
            if not whole.startswith(said):
                yield self._message("text_replace", {"text": whole})
            elif rest := whole.removeprefix(said):
                yield self._chunk(rest)
            if self._app.end:
                yield from self._at_once(self._app.end, outputs, finished.at)
        yield self._message("workflow_finished", self.summary() | {"files": []})

    def _chunk(self, text: str) -> Message:
        self._said.append(text)
        node = self._app.nodes.get(self._app.streamed_step or "")
        source = [node.id, "text"] if node else None
        return self._message("text_chunk", {"text": text, "from_variable_selector": source})

    def _message(self, name: str, data: Message) -> Message:
        task_id = self._task.id
        return {"event": name, "task_id": task_id, "workflow_run_id": task_id, "data": data}
