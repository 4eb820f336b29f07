"""The steps of a workflow file, as their author wrote them."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, StrictBool, StringConstraints

from mendflow.model import limits
from mendflow.model.base import Authored, Effect, Json

Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=128)]
Seconds = Annotated[float, Field(ge=0, le=1e9, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]
Computed = Annotated[str, StringConstraints(pattern=r"\$\{\{")]
Condition = str | StrictBool
Fields = dict[str, Json] | Computed


class AnyOf(Authored):
    any: list[str] = Field(min_length=1)


class Retry(Authored):
    attempts: Count = Field(3, le=limits.ATTEMPTS, description="Attempts in all.")
    backoff: Seconds = Field(0.5, description="Seconds before the second attempt; then doubled.")


class Fallback(Authored):
    value: Json


class BaseStep(Authored):
    # The fields that make up a step's request: with their expressions evaluated, or as they are.
    rendered: ClassVar[tuple[str, ...]] = ()
    verbatim: ClassVar[tuple[str, ...]] = ()

    description: str | None = None
    after: list[str] | AnyOf | str | None = Field(None, description="The edges to wait for.")
    timeout: Seconds | None = Field(None, gt=0, description="Seconds for each attempt.")
    retry: Retry | None = None
    reshape: Json = Field(None, description="The step's value, made from its answer, `output`.")
    checks: list[Condition] = Field([], description="Conditions that `output` must meet.")
    needs: list[str] = Field([], description="Labels that the executor must have.")
    effect: Effect | None = None
    on_error: Literal["fail", "branch"] | Fallback = "fail"


class SetStep(BaseStep):
    """Computes a value."""

    rendered = ("value",)
    kind: Literal["set"]
    value: Json


class SwitchStep(BaseStep):
    """Chooses the first case whose condition holds, or `else`."""

    kind: Literal["switch"]
    cases: dict[str, Condition] = Field(min_length=1)


class TemplateStep(BaseStep):
    """Renders a Jinja2 template in a sandbox."""

    rendered = ("with_",)
    verbatim = ("template",)
    kind: Literal["template"]
    template: str
    with_: Fields = Field({}, alias="with")


class CodeStep(BaseStep):
    rendered = ("with_",)
    verbatim = ("code",)
    code: str
    with_: Fields = Field({}, alias="with")


class PythonStep(CodeStep):
    """Calls `main(**with)` in a sandbox."""

    kind: Literal["python"]


class JavaScriptStep(CodeStep):
    """Calls `main(args)` in a sandbox."""

    kind: Literal["javascript"]


class HttpStep(BaseStep):
    """Sends one HTTP request."""

    rendered = ("url", "method", "query", "headers", "json_", "form", "body")
    verbatim = ("parse", "any_status")
    kind: Literal["http"]
    url: str
    method: str = "GET"
    query: Fields | None = None
    headers: Fields | None = None
    json_: Json = Field(None, alias="json")
    form: Fields | None = None
    body: str | None = None
    parse: StrictBool | None = Field(None, description="False keeps a JSON body as text.")
    any_status: StrictBool | None = Field(None, description="True: no status is a failure.")


class ChatStep(BaseStep):
    rendered: ClassVar[tuple[str, ...]] = (
        "model",
        "prompt",
        "system",
        "messages",
        "params",
        "fallbacks",
    )
    verbatim: ClassVar[tuple[str, ...]] = ("schema_", "stream")
    model: str = Field(description="A litellm model name.")
    prompt: str | None = None
    system: str | None = None
    messages: list[Json] | Computed | None = None
    schema_: dict[str, Json] | None = Field(None, alias="schema")
    params: Fields | None = Field(None, description="Such as `temperature` and `max_tokens`.")
    fallbacks: list[str] = Field([], description="Models to try next, in order.")
    stream: StrictBool = Field(False, description="Publish tokens as they arrive.")


class LlmStep(ChatStep):
    """Asks a model."""

    kind: Literal["llm"]


class AgentStep(ChatStep):
    """Lets a model call tools until it has an answer."""

    rendered = (*ChatStep.rendered, "max_turns")
    verbatim = (*ChatStep.verbatim, "tools", "plan", "memory")
    kind: Literal["agent"]
    tools: list[str] = []
    max_turns: Count | Computed = 10
    plan: StrictBool = Field(False, description="Have the agent keep a plan and tick it off.")
    memory: Count = Field(8, description="How many recent turns the model sees in full.")


class ToolStep(BaseStep):
    """Calls a Python or MCP tool."""

    rendered = ("with_",)
    verbatim = ("use",)
    kind: Literal["tool"]
    use: str
    with_: Fields = Field({}, alias="with")


class RetrieveStep(BaseStep):
    """Finds the passages of a collection that best match a query."""

    rendered = ("query", "top")
    verbatim = ("from_",)
    kind: Literal["retrieve"]
    from_: Name = Field(alias="from")
    query: str
    top: Count | Computed = 4


class MapStep(BaseStep):
    """Runs its steps once for each item of a list."""

    rendered = ("over", "concurrency")
    kind: Literal["map"]
    over: list[Json] | Computed
    steps: "dict[str, Step]" = {}
    output: Json = Field(None, description="One item's result; by default its last step's value.")
    concurrency: Annotated[Count, Field(le=limits.MAP_CONCURRENCY)] | Computed = 16
    on_item_error: Literal["fail", "keep", "drop"] = "fail"


class LoopStep(BaseStep):
    """Repeats its steps, carrying a state from round to round."""

    rendered = ("state", "max")
    kind: Literal["loop"]
    state: Fields = {}
    steps: "dict[str, Step]" = {}
    next: Fields = {}
    until: Condition | None = None
    max: Annotated[Count, Field(le=limits.LOOP_ROUNDS)] | Computed = 100


class CallStep(BaseStep):
    """Runs another workflow."""

    rendered = ("with_",)
    verbatim = ("workflow",)
    kind: Literal["call"]
    workflow: Name
    with_: Fields = Field({}, alias="with")


class ApprovalStep(BaseStep):
    """Waits for a person to approve or reject."""

    rendered = ("ask", "expires")
    kind: Literal["approval"]
    ask: str
    expires: Seconds | Computed | None = None


class WaitStep(BaseStep):
    """Waits for some seconds, until a time, or for an event."""

    rendered = ("seconds", "until", "event")
    kind: Literal["wait"]
    seconds: Seconds | Computed | None = None
    until: str | float | None = Field(None, description="An ISO 8601 time, or Unix seconds.")
    event: str | None = None


Step = Annotated[
    SetStep
    | SwitchStep
    | TemplateStep
    | PythonStep
    | JavaScriptStep
    | HttpStep
    | LlmStep
    | AgentStep
    | ToolStep
    | RetrieveStep
    | MapStep
    | LoopStep
    | CallStep
    | ApprovalStep
    | WaitStep,
    Field(discriminator="kind"),
]
