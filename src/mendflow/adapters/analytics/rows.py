"""Runs and spans as rows of the tables in schema.sql, with times as Unix seconds."""

from dataclasses import dataclass, field

from pydantic_core import to_json

from mendflow.engine.state import Execution, RunState
from mendflow.formats.spans import spans_of
from mendflow.model import spans
from mendflow.model.base import Json
from mendflow.model.events import Event, RunClaimed
from mendflow.model.incidents import Incident
from mendflow.model.spans import Span
from mendflow.model.values import as_text, is_number
from mendflow.optimization.graphs import GraphFigures, Outline

Row = tuple[Json, ...]

# Each fact under its current name, its older ones, and OpenInference's.
_MODEL = (spans.REQUEST_MODEL, "gen_ai.response.model", "llm.model_name")
_PROVIDER = (spans.PROVIDER, "gen_ai.system", "llm.provider", "llm.system")
_INPUT_TOKENS = (spans.INPUT_TOKENS, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = (
    spans.OUTPUT_TOKENS,
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_COST = (spans.COST, "gen_ai.usage.cost", "llm.cost.total")
# An agent's span may repeat the model and the tokens of the calls inside it.
_CALLS = (None, "chat", "text_completion", "generate_content", "embeddings", "LLM", "EMBEDDING")
_LARGEST_AMOUNT = 10**12
# The year 9999, past which a time cannot be read back.
_LAST_MOMENT = 253_370_764_800

_NO_STEP: Row = (None,) * 9
_NO_CALL: Row = (None,) * 5
_NO_GRAPH: Row = (None,) * len(GraphFigures._fields)


@dataclass(slots=True)
class LoggedRun:
    """A run's state, with what its log says beyond that."""

    state: RunState
    origin: int
    admitted_at: float
    """By the broker's clock, as the times of erasures are."""
    takeovers: list[dict[str, Json]] = field(default_factory=list)

    def apply(self, event: Event) -> None:
        state = self.state
        if type(event) is RunClaimed and state.claim and not state.parked:
            takeover = {"at": event.at, "from": state.claim.executor, "to": event.executor}
            self.takeovers.append(takeover)
        state.apply(event)

    @property
    def status(self) -> str:
        state = self.state
        if state.finished:
            return state.finished.result.status
        return "waiting" if state.parked else "running" if state.claim else "queued"


def run_row(run: LoggedRun, outline: Outline | None) -> Row:
    state = run.state
    admitted, finished = state.admitted, state.finished
    task, result = admitted.task, finished.result if finished else None
    usage, error = result.usage if result else state.usage, result.error if result else None
    return (
        *(run.origin, run.admitted_at),
        *(admitted.run, task.id, task.workflow, admitted.version, run.status, admitted.trace_id),
        *(admitted.at, finished.at if finished else None, usage.seconds if finished else None),
        *(usage.input_tokens, usage.output_tokens, usage.usd),
        *((error.message, error.type, error.step) if error else (None, None, None)),
        bool(result and result.may_heal and not state.cancelled),
        admitted.fork.of if admitted.fork else None,
        *map(_json, (task.inputs, result and result.outputs, task.expected, state.feedback)),
        state.claim.executor if state.claim else None,
        _json(run.takeovers or None),
        state.steps_started,
        *(outline.realized(state) if outline and finished else _NO_GRAPH),
    )


def own_span_rows(run: LoggedRun) -> list[Row]:
    state = run.state
    admitted, rows = state.admitted, []
    whose = (run.origin, admitted.run, admitted.task.workflow, admitted.version)
    for span in spans_of(state, content=True):
        attributes = span.attributes
        path = attributes.get(spans.PATH)
        is_step = path is not None and spans.ATTEMPT not in attributes
        rows.append(
            _span(span, None)
            + (_own_call(span) if spans.REQUEST_MODEL in attributes else _NO_CALL)
            + whose
            + (attributes.get(spans.STEP), path)
            + (_step(state, state.executions[str(path)], span) if is_step else _NO_STEP)
        )
    return rows


def foreign_span_row(span: Span, received_at: float) -> Row:
    return _span(span, received_at) + _call(span)


def incident_row(incident: Incident) -> Row:
    diagnosis, repair, tally = incident.diagnosis, incident.repair, incident.tally
    return (
        *(incident.id, incident.workflow, incident.version, incident.platform, incident.status),
        *(tally.runs, tally.healed, incident.opened_at, tally.last_failed_at or None),
        *((diagnosis.step, diagnosis.cause, diagnosis.summary) if diagnosis else (None,) * 3),
        *((repair.verdict, repair.version) if repair else (None, None)),
        _json(diagnosis),
    )


def _span(span: Span, received_at: float | None) -> Row:
    return (
        received_at,
        span.trace_id,
        span.span_id,
        span.parent_id,
        span.name,
        span.kind,
        span.start,
        span.end,
        span.end - span.start,
        span.status,
        span.status_message,
        span.service,
        _json(span.attributes),
        _json(span.events) if span.events else None,
        _json(span.resource) if span.resource else None,
        _text(span, (spans.ERROR_TYPE,)),
    )


def _step(state: RunState, execution: Execution, span: Span) -> Row:
    waiting = execution.waiting if execution.path in state.waiting else None
    # Adding up Usage is slow, and most steps have none.
    usage = execution.usage if any(one.usage for one in execution.attempts) else None
    return (
        execution.kind,
        execution.status,
        len(execution.attempts),
        span.attributes[spans.REUSED],
        span.attributes.get(spans.TOOL_NAME),
        waiting.ask if waiting else None,
        min(waiting.until, _LAST_MOMENT) if waiting and waiting.until else None,
        usage.tokens if usage else 0,
        usage.usd if usage else 0.0,
    )


def _own_call(span: Span) -> Row:
    if spans.INPUT_TOKENS in span.attributes:
        return _call(span)
    # No answer came, so the run was charged nothing, and the sums of both views agree.
    return (span.attributes[spans.REQUEST_MODEL], span.attributes[spans.PROVIDER], 0, 0, 0.0)


def _call(span: Span) -> Row:
    model = _text(span, _MODEL)
    if model is None or _text(span, (spans.OPERATION, "openinference.span.kind")) not in _CALLS:
        return _NO_CALL
    tokens = [_amount(span, _INPUT_TOKENS), _amount(span, _OUTPUT_TOKENS)]
    counts = tokens if tokens == [None, None] else [int(one or 0) for one in tokens]
    return (model, _text(span, _PROVIDER), *counts, _amount(span, _COST))


def _text(span: Span, names: tuple[str, ...]) -> str | None:
    for name in names:
        if (value := span.attributes.get(name)) is not None:
            return as_text(value)
    return None


def _amount(span: Span, names: tuple[str, ...]) -> float | None:
    for name in names:
        value = span.attributes.get(name)
        if isinstance(value, str) and value.replace(".", "", 1).isdecimal():
            value = float(value)
        if value is not None and is_number(value) and 0 <= value < _LARGEST_AMOUNT:
            return float(value)
    return None


def _json(value: Json) -> str | None:
    return None if value is None else to_json(value, inf_nan_mode="strings").decode()
