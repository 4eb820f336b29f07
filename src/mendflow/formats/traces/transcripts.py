"""A conversation with tool calls: a node for each message, and one for each call."""

from pydantic import AliasChoices, Field

from mendflow.formats.foreign_json import Foreign, Part, mapping, sequence
from mendflow.formats.traces.assembly import Paths, assemble, count, failure, handled
from mendflow.formats.traces.messages import (
    Message,
    ToolResult,
    finish_reason,
    is_message,
    read_message,
    reported_error,
)
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.problems import listed
from mendflow.model.trace import RunStatus, Trace, TraceNode

_WHAT = "a chat transcript"
_ROLES = ("system", "user", "assistant", "tool")
_LISTS = ("messages", "traj", "trajectory", "conversation", "history")


class _Transcript(Foreign):
    id: str | None = Field(default=None, validation_alias=AliasChoices("task_id", "id"))
    messages: list[Json] = Field(validation_alias=AliasChoices(*_LISTS))
    system: Json = None
    model: str | None = None
    reward: float | None = None
    success: bool | None = None
    error: Json = None


def is_transcript(value: Json) -> bool:
    lists = [value, *(mapping(value).get(name) for name in _LISTS)]
    return any(is_message(first) for messages in lists for first in sequence(messages)[:1])


def trace_of_transcript(part: Part) -> Trace:
    if isinstance(part.value, list):
        part = Part(part.place, {"messages": part.value})
    transcript = part.read(_Transcript, _WHAT)
    talk = _Talk(transcript.model)
    if transcript.system:
        talk.add(read_message({"content": transcript.system}, "system"), {}, 0)
    for number, fields in enumerate(transcript.messages, 1):
        if mapping(fields).get("type") == "reasoning":
            continue
        message = read_message(fields) if is_message(fields) else None
        if message is None or message.role not in _ROLES:
            where = Part((*part.place, f"message {number}"), fields)
            raise where.fault(_WHAT, f"its `role` must be {listed(_ROLES)}")
        talk.add(message, fields, count(fields.get("index", number)))
    nodes = _with_recoveries(talk.nodes)
    said = [node for node in nodes if node.kind == "llm" and isinstance(node.output, str)]
    asked = [node.output for node in nodes if node.kind == "user"]
    status, error = _verdict(transcript)
    is_cut_short = bool(nodes) and nodes[-1].kind == "tool" and nodes[-1].status != "failed"
    if status is None and is_cut_short and all(n.handled or not n.error for n in nodes):
        status = "unfinished"
    return assemble(
        "chat",
        nodes,
        status,
        error,
        id=transcript.id,
        inputs={"request": asked[0]} if asked else {},
        outputs={"answer": said[-1].output} if said else None,
    )


def _verdict(transcript: _Transcript) -> tuple[RunStatus | None, Failure | None]:
    if transcript.error:
        return "failed", failure(transcript.error)
    if transcript.reward is None and transcript.success is None:
        return None, None
    if transcript.success or (transcript.reward or 0) >= 1:
        return "succeeded", None
    return "failed", Failure(type="check", message="the conversation is marked as a failure")


def _with_recoveries(nodes: list[TraceNode]) -> list[TraceNode]:
    """An agent got past a tool's error if a call that it made in a later turn succeeded."""
    done = (node.index or 0 for node in nodes if node.kind == "tool" and node.status == "succeeded")
    last = max(done, default=-1)
    return [handled(node) if node.error and (node.index or 0) < last else node for node in nodes]


class _Talk:
    def __init__(self, model: str | None) -> None:
        self.nodes: list[TraceNode] = []
        self._model, self._paths = model, Paths()
        # The positions of the calls that have no result yet, by id and by the tool's name.
        self._open: dict[str, list[int]] = {}
        self._unread: list[Json] = []
        self._since_turn = 0

    def add(self, message: Message, fields: dict[str, Json], index: int) -> None:
        for result in message.results:
            self._answer(result, index)
        if message.role == "assistant":
            self._add_turn(message, fields, index)
            return
        self._unread += message.as_input()
        if message.text or not message.results:
            kind = "system" if message.role == "system" else "user"
            self._append(message.role, kind, output=message.text, index=index)

    def _add_turn(self, message: Message, fields: dict[str, Json], index: int) -> None:
        reason = fields.get("finish_reason") or fields.get("stop_reason")
        # Only what is new to the model, or a long talk would be stored once for each turn.
        request = {"model": fields.get("model", self._model), "messages": self._unread}
        reads = [node.path for node in self.nodes[self._since_turn :]]
        self._unread, self._since_turn = [], len(self.nodes)
        turn = self._append(
            str(fields.get("name") or "assistant") if "role" in fields else "assistant",
            "llm",
            input=request,
            output=message.as_output(),
            details={"finish_reason": finish_reason(reason)} if reason else {},
            reads=reads,
            index=index,
        )
        for call in message.calls:
            for key in dict.fromkeys([call["id"], call["name"], ""]):
                self._open.setdefault(key, []).append(len(self.nodes))
            request = {"use": call["name"], "with": call["arguments"]}
            self._append(
                call["name"], "tool", status="unfinished", input=request, reads=[turn], index=index
            )

    def _answer(self, result: ToolResult, index: int) -> None:
        error = reported_error(result.content, is_error=result.is_error)
        outcome = {
            "status": "failed" if error else "succeeded",
            "output": result.content,
            "error": error,
            "details": {"result_index": index},
        }
        for key in (result.call, result.name, ""):
            waiting = self._open.get(key, []) if key or not result.call else []
            while waiting:
                position = waiting.pop(0)
                if self.nodes[position].status == "unfinished":
                    self.nodes[position] = self.nodes[position].model_copy(update=outcome)
                    return
        self._append(result.name or "tool", "tool", index=index, **outcome)

    def _append(self, name: str, kind: str, **fields: Json) -> str:
        self.nodes.append(TraceNode(path=self._paths.new(name), name=name, kind=kind, **fields))
        return self.nodes[-1].path
