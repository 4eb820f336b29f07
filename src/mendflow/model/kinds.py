"""What the kinds of step have in common, for code that reasons about workflows and runs."""

from typing import get_args

from mendflow.model.base import Effect
from mendflow.model.steps import AgentStep, CallStep, HttpStep, Step, ToolStep

CODE = frozenset({"python", "javascript", "template"})
MODELS = frozenset({"llm", "agent"})
SERVICES = frozenset({"http", "tool", "retrieve"})
# An agent is not among these: its turns and its tools are executions of their own.
OUTSIDE = SERVICES | {"llm"}

# Of a model step's `params`, those that go to the provider and not to its model.
PROVIDER_PARAMS = ("api_key", "api_base", "base_url", "extra_headers")


def strength(effect: Effect) -> int:
    """0 for a read, and the most for a write."""
    return get_args(Effect).index(effect)


def effect_of_method(method: str) -> Effect:
    return "read" if method.strip().upper() in ("GET", "HEAD") else "write"


def may_act(step: Step) -> bool:
    """Whether it could be an effect if it declared nothing."""
    if isinstance(step, HttpStep):
        return effect_of_method(step.method) != "read"
    has_tools = isinstance(step, AgentStep) and bool(step.tools)
    return has_tools or isinstance(step, ToolStep | CallStep)


def presumed_effect(step: Step) -> Effect:
    """As far as the file tells: what may act, and declares nothing, is taken for a write."""
    return step.effect or ("write" if may_act(step) else "read")
