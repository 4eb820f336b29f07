"""What someone must provide before an imported workflow runs."""

from collections.abc import Iterator
from typing import Literal

from mendflow.formats.platforms.conversion import Conversion
from mendflow.model.base import Record
from mendflow.model.patch import step_of
from mendflow.model.steps import AgentStep, CallStep, ChatStep, RetrieveStep, Step, ToolStep
from mendflow.model.validation.fields import is_computed
from mendflow.model.validation.outline import Outline
from mendflow.model.validation.references import ReferenceCheck
from mendflow.model.workflow import Workflow, walk

Kind = Literal["tool", "secret", "model", "collection", "workflow"]


class Need(Record):
    kind: Kind
    name: str
    nodes: list[str]


def needs_of(workflow: Workflow, conversion: Conversion) -> list[Need]:
    users: dict[tuple[Kind, str], dict[str, None]] = {}
    named = [(need, step_id) for step_id, step in walk(workflow.steps) for need in _named_by(step)]
    for name, place in ReferenceCheck(Outline(workflow)).secrets.items():
        named.append((("secret", name), step_of(place) or ""))
    for need, step_id in named:
        node = conversion.node_of_step.get(step_id)
        users.setdefault(need, {}).update({node.node: None} if node else {})
    return [Need(kind=kind, name=name, nodes=[*users[kind, name]]) for kind, name in sorted(users)]


def _named_by(step: Step) -> Iterator[tuple[Kind, str]]:
    if isinstance(step, ToolStep):
        yield "tool", step.use
    if isinstance(step, AgentStep):
        yield from (("tool", name) for name in step.tools)
    if isinstance(step, ChatStep):
        yield from (("model", one) for one in (step.model, *step.fallbacks) if not is_computed(one))
    if isinstance(step, RetrieveStep):
        yield "collection", step.from_
    if isinstance(step, CallStep):
        yield "workflow", step.workflow
