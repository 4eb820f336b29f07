"""The specifications that a workflow's own text implies."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal

from mendflow.diagnosis.fields import Keys
from mendflow.diagnosis.flow import INPUTS, Flow, Part
from mendflow.model.diagnosis import Specification
from mendflow.model.expressions import spell
from mendflow.model.steps import AnyOf
from mendflow.model.workflow import Workflow


def specification(
    step: str | None,
    predicate: str,
    kind: Literal["existence", "temporal", "causal"],
    source: Literal["workflow", "learned", "check", "model"],
    support: int = 0,
    about: str | None = None,
) -> Specification:
    """`about` names what it is about, where the predicate changes as more is learned."""
    digest = blake2b((about or f"{step} {predicate}").encode(), digest_size=4).hexdigest()
    return Specification(
        id=digest, step=step, predicate=predicate, kind=kind, source=source, support=support
    )


def has_field(step: str | None, keys: Keys) -> Specification:
    holder = spell("output" if step else "inputs", keys[:-1])
    last = keys[-1]
    if isinstance(last, int):
        predicate = f"len({holder}) > {last if last >= 0 else -last - 1}"
    else:
        predicate = f"{last!r} in {holder}"
    return specification(step, predicate, "existence", "workflow")


def written_in(workflow: Workflow) -> list[Specification]:
    flow = Flow(workflow, {})
    found = [one for part in flow.parts.values() for one in _of_step(flow, part)]
    inner = sorted((keys for keys in flow.reads.get(INPUTS, ()) if len(keys) > 1), key=str)
    found += [has_field(None, keys) for keys in inner]
    return list({one.id: one for one in found}.values())


def _of_step(flow: Flow, part: Part) -> Iterator[Specification]:
    step = None if part.is_outputs else part.node.id
    for check in part.node.conditions.get("checks", ()):
        yield specification(step, check.source, "causal", "check")
    if step is None:
        return
    for keys in sorted(filter(None, flow.reads.get(part.key, ())), key=str):
        yield has_field(step, keys)
    schema = {} if "reshape" in part.settings else part.settings.get("schema") or {}
    for name in schema.get("required", ()):
        yield has_field(step, (name,))
        field = schema.get("properties", {}).get(name)
        if isinstance(field, dict) and "enum" in field:
            predicate = f"{spell('output', (name,))} in {field['enum']!r}"
            yield specification(step, predicate, "causal", "workflow")
    if tests := [_taken(flow, part, edge.step, edge.case) for edge in part.node.edges]:
        joint = " or " if isinstance(part.node.step.after, AnyOf) else " and "
        yield specification(step, joint.join(tests), "temporal", "workflow")


def _taken(flow: Flow, part: Part, source: str, case: str | None) -> str:
    if case == "error":
        return f"errors.{source} is not None"
    if flow.parts[flow.named(part.key, source)].kind == "approval":
        return f"first(steps.{source}.approved) == {case != 'rejected'}"
    return f"first(steps.{source}) == {case!r}" if case else f"bool(first([steps.{source}]))"
