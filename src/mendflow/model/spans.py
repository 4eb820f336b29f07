"""An OpenTelemetry span as plain data, and the attribute names that mendflow writes."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Json, Record

SpanKind = Literal["internal", "server", "client", "producer", "consumer"]
SpanStatus = Literal["unset", "ok", "error"]

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL = "gen_ai.request.model"
FINISH_REASONS = "gen_ai.response.finish_reasons"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
AGENT_NAME = "gen_ai.agent.name"
TOOL_NAME = "gen_ai.tool.name"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
DATA_SOURCE = "gen_ai.data_source.id"
HTTP_METHOD = "http.request.method"
HTTP_STATUS = "http.response.status_code"
SERVER_ADDRESS = "server.address"
SERVER_PORT = "server.port"
URL = "url.full"
ERROR_TYPE = "error.type"
SERVICE_NAME = "service.name"

# mendflow's own, which docs/traces.md explains.
WORKFLOW = "mendflow.workflow"
VERSION = "mendflow.version"
RUN = "mendflow.run"
TASK = "mendflow.task"
STEP = "mendflow.step"
PATH = "mendflow.path"
KIND = "mendflow.kind"
EFFECT = "mendflow.effect"
STATUS = "mendflow.status"
REUSED = "mendflow.reused"
HANDLED = "mendflow.handled"
ATTEMPT = "mendflow.attempt"
ATTEMPTS = "mendflow.attempts"
COST = "mendflow.cost.usd"
FAILED_STEP = "mendflow.error.step"
HEALED_FROM = "mendflow.healed_from"
INPUT = "mendflow.input"
OUTPUT = "mendflow.output"
EXPECTED = "mendflow.expected"
DETAILS = "mendflow.details"
FAILURE = "mendflow.error"
TRUNCATED = "mendflow.truncated"
FAILED_ATTEMPT = "mendflow.attempt.failed"


class SpanEvent(Record):
    name: str
    at: float
    attributes: dict[str, Json] = Field(default_factory=dict)


class Span(Record):
    """Ids are lower-case hex, 32 digits for a trace and 16 for a span. Times are Unix seconds."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str
    kind: SpanKind = "internal"
    start: float
    end: float
    status: SpanStatus = "unset"
    status_message: str = ""
    attributes: dict[str, Json] = Field(default_factory=dict)
    events: list[SpanEvent] = Field(default_factory=list)
    service: str = ""
    resource: dict[str, Json] = Field(default_factory=dict)
