"""A run's OpenTelemetry trace. It is derived from the log, so a crash loses no span."""

from mendflow.engine.state import Attempt, Execution, RunState
from mendflow.formats.spans.content import VALUE_CHARACTERS, Attributes, put
from mendflow.formats.spans.operations import describe_chat, describe_step
from mendflow.model import spans
from mendflow.model.failures import Failure
from mendflow.model.identity import ancestors, span_id, step_id
from mendflow.model.spans import Span, SpanEvent, SpanKind
from mendflow.model.values import same_json

SERVICE = "mendflow"


def spans_of(state: RunState, *, content: bool) -> list[Span]:
    """The root, then each execution in the order in which they began.

    Only `chat` spans carry tokens and cost, so a sum over any spans counts each request once.
    Without `content` no span holds a value, nor an error's message, which may quote one.
    """
    writer = _Writer(state, content)
    writer.add_root()
    for execution in state.executions.values():
        writer.add_execution(execution)
    return writer.spans


class _Writer:
    def __init__(self, state: RunState, content: bool) -> None:
        admitted = state.admitted
        self.spans: list[Span] = []
        self._state, self._content, self._run = state, content, admitted.run
        self._ids = {"": span_id(admitted.run)}
        self._end = state.finished.at if state.finished else _latest_time(state)
        self._shared: Attributes = {
            spans.WORKFLOW: admitted.task.workflow,
            spans.RUN: admitted.run,
            spans.TASK: admitted.task.id,
        }
        if admitted.version is not None:
            self._shared[spans.VERSION] = admitted.version

    def add_root(self) -> None:
        admitted, finished = self._state.admitted, self._state.finished
        failure, task = finished.failure if finished else None, admitted.task
        attributes = self._shared | {
            spans.OPERATION: "invoke_workflow",
            spans.AGENT_NAME: task.workflow,
            spans.STATUS: finished.result.status if finished else "running",
        }
        if admitted.fork:
            attributes[spans.HEALED_FROM] = admitted.fork.of
        if failure and failure.step:
            attributes[spans.FAILED_STEP] = failure.step
        if self._content:
            put(attributes, spans.INPUT, task.inputs)
            if task.expected is not None:
                put(attributes, spans.EXPECTED, task.expected)
            if finished and finished.result.outputs is not None:
                put(attributes, spans.OUTPUT, finished.result.outputs)
        name, times = f"invoke_workflow {task.workflow}", (admitted.at, self._end)
        self._add(self._ids[""], admitted.parent_span_id, name, times, attributes, failure)

    def add_execution(self, execution: Execution) -> None:
        path, attempts = execution.path, execution.attempts
        holder, step = self._place(path)
        own_id = self._ids[path] = span_id(self._run, path)
        identity = self._shared | {spans.STEP: step, spans.PATH: path, spans.KIND: execution.kind}
        attributes = identity | {
            spans.EFFECT: execution.effect,
            spans.STATUS: execution.status,
            spans.ATTEMPTS: len(attempts),
            spans.REUSED: bool(attempts) and attempts[-1].reused,
        }
        if execution.handled:
            attributes[spans.HANDLED] = execution.handled
        if self._content:
            _put_values(attributes, execution)

        asked = execution.kind == "llm" and isinstance(execution.request, dict)
        is_chat = asked and len(attempts) == 1 and not attempts[0].reused
        if is_chat:
            name = describe_chat(execution.request, attempts[0], attributes, content=self._content)
        else:
            described = describe_step(execution, step, attributes, content=self._content)
            name = described or f"{execution.kind} {step}"
        self._add(
            own_id,
            self._ids[holder],
            name,
            (execution.started_at, execution.ended_at or self._end),
            attributes,
            execution.failure,
            kind="client" if is_chat or spans.HTTP_METHOD in attributes else "internal",
            events=self._failed_attempts(attempts),
        )
        if asked and not is_chat:
            self._add_requests(execution, identity)

    def _place(self, path: str) -> tuple[str, str]:
        """The path of the execution that holds this one, and the step that it belongs to."""
        if "." not in path:
            return "", path
        holder = next((one for one in ancestors(path) if one in self._ids), "")
        in_agent = holder and self._state.executions[holder].kind == "agent"
        return holder, step_id(holder if in_agent else path)

    def _add_requests(self, execution: Execution, identity: Attributes) -> None:
        for number, attempt in enumerate(execution.attempts, 1):
            if attempt.reused:
                continue
            attributes = identity | {spans.ATTEMPT: number}
            self._add(
                span_id(self._run, f"{execution.path}#{number}"),
                self._ids[execution.path],
                describe_chat(execution.request, attempt, attributes, content=self._content),
                (attempt.started_at, attempt.ended_at or execution.ended_at or self._end),
                attributes,
                attempt.failure,
                kind="client",
            )

    def _failed_attempts(self, attempts: list[Attempt]) -> list[SpanEvent]:
        return [
            SpanEvent(
                name=spans.FAILED_ATTEMPT,
                at=attempt.ended_at or attempt.started_at,
                attributes={
                    spans.ATTEMPT: number,
                    spans.ERROR_TYPE: attempt.failure.type,
                    "exception.message": self._message(attempt.failure),
                },
            )
            for number, attempt in enumerate(attempts, 1)
            if attempt.failure
        ]

    def _message(self, failure: Failure) -> str:
        return failure.message[:VALUE_CHARACTERS] if self._content else failure.type

    def _add(
        self,
        own_id: str,
        parent_id: str | None,
        name: str,
        times: tuple[float, float],
        attributes: Attributes,
        failure: Failure | None,
        *,
        kind: SpanKind = "internal",
        events: list[SpanEvent] | None = None,
    ) -> None:
        if failure:
            attributes[spans.ERROR_TYPE] = failure.type
            if self._content:
                put(attributes, spans.FAILURE, failure.model_dump(exclude_defaults=True))
        span = Span(
            trace_id=self._state.admitted.trace_id,
            span_id=own_id,
            parent_id=parent_id,
            name=name,
            kind=kind,
            start=times[0],
            # A run that moved between machines has met more than one clock.
            end=max(times),
            status="error" if failure else "unset",
            status_message=self._message(failure) if failure else "",
            attributes=attributes,
            events=events or [],
            service=SERVICE,
        )
        self.spans.append(span)


def _put_values(attributes: Attributes, execution: Execution) -> None:
    last = execution.attempts[-1] if execution.attempts else None
    if execution.request is not None:
        put(attributes, spans.INPUT, execution.request)
    if execution.has_value:
        put(attributes, spans.OUTPUT, execution.value)
    elif last and last.answered:
        put(attributes, spans.OUTPUT, last.value)
    details = dict(last.details) if last and isinstance(last.details, dict) else {}
    if execution.reason:
        details["reason"] = execution.reason
    reshaped = last and execution.status == "succeeded" and last.value is not execution.value
    if last and reshaped and not same_json(last.value, execution.value):
        details["answer"] = last.value
    if details:
        put(attributes, spans.DETAILS, details)


def _latest_time(state: RunState) -> float:
    times = (one.ended_at or one.started_at for one in state.executions.values())
    return max(times, default=state.admitted.at)
