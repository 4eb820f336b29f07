"""What passing runs looked like, learned one run at a time, and how a run departs from it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from mendflow.diagnosis import shapes
from mendflow.diagnosis.fields import ABSENT, Keys, dig, scalars
from mendflow.diagnosis.flow import EXPRESSIONS, INPUTS
from mendflow.diagnosis.recorded import Recorded, is_abridged
from mendflow.diagnosis.shapes import Breach, Shape
from mendflow.diagnosis.specs import specification
from mendflow.model.base import Json
from mendflow.model.diagnosis import Evidence, Specification
from mendflow.model.expressions import ExpressionError, Skipped, compile_expression, spell
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.values import same_json

# How many runs must bear an assertion out before it is shown or raises a warning.
SUPPORT = 20
# Rare values are normal, so most assertions warn only when this many runs in a row break them.
STREAK = 3
MAX_BYTES = 250_000

_EXECUTIONS = 5
_EQUALITIES = 3
_DOUBTS = 40


class Equality(BaseModel):
    """A field of a step's value that repeats one of the run's inputs."""

    field: Keys
    input: Keys
    support: int = 1


class StepProfile(BaseModel):
    name: str | None
    runs: int = 0
    optional: bool = False
    """It has `after`, so the workflow alone does not say that it always runs."""
    shape: Shape = Shape()
    equalities: list[Equality] = []
    tools: dict[str, int] = {}


class Doubt(BaseModel):
    """An assertion that the latest runs broke."""

    key: str
    specification: Specification
    evidence: Evidence
    streak: int = 1


class Profile(BaseModel):
    """Store it with `model_dump_json`. It holds a few short values from each field."""

    format: Literal[1] = 1
    runs: int = 0
    steps: dict[str, StepProfile] = {}
    doubts: list[Doubt] = []
    size: int = 0

    def learn(self, trace: Trace) -> None:
        """Take in a run, in place. Any but a succeeded one is ignored."""
        if trace.status != "succeeded":
            return
        run = Recorded(trace)
        self._note_doubts(run)
        self.runs += 1
        for key, nodes in _observed(run, _EXECUTIONS):
            if key not in self.steps and self._reserve(200 + 2 * len(key.encode())):
                self.steps[key] = StepProfile(name=None if key == INPUTS else nodes[0].name)
            if step := self.steps.get(key):
                self._learn_step(step, nodes, run)

    def _learn_step(self, step: StepProfile, nodes: list[TraceNode], run: Recorded) -> None:
        first, inputs = nodes[0], run.trace.inputs
        step.runs += 1
        step.optional = "after" in first.configuration and first.parent is None
        shapes.learn(step.shape, [node.output for node in nodes], self._reserve)
        if step.runs == 1 and step.name and first.parent is None and first.kind not in EXPRESSIONS:
            found = islice(_equalities(first.output, inputs), _EQUALITIES)
            step.equalities = [one for one in found if self._reserve(len(one.model_dump_json()))]
        else:
            step.equalities = [one for one in step.equalities if _holds(one, first.output, inputs)]
            for equality in step.equalities:
                equality.support += 1
        for tool in tools_called(run, first) if first.kind == "agent" else ():
            if tool in step.tools or self._reserve(len(tool.encode()) + 16):
                step.tools[tool] = step.tools.get(tool, 0) + 1

    def _reserve(self, size: int) -> bool:
        fits = self.size + size <= MAX_BYTES
        self.size += size * fits
        return fits

    def _note_doubts(self, run: Recorded) -> None:
        kept = []
        for doubt in self.doubts:
            broken = _is_broken(doubt, run)
            doubt.streak += bool(broken)
            if broken is not False and doubt.streak < STREAK:
                kept.append(doubt)
        for breach in self.breaches(run, _EXECUTIONS):
            if breach.specification.support >= SUPPORT and not breach.is_stark:
                evidence = breach.evidence.model_copy(update={"seen": None})
                doubt = Doubt(key=breach.key, specification=breach.specification, evidence=evidence)
                kept += [doubt] if len(doubt.model_dump_json().encode()) < 2000 else []
        self.doubts = kept[:_DOUBTS]

    def breaches(self, run: Recorded, executions: int = 50) -> Iterator[Breach]:
        """How a run differs from the passing ones, however few those were."""
        for key, nodes in _observed(run, executions):
            if step := self.steps.get(key):
                found = (one for node in nodes for one in self._breaches(key, step, node, run))
                yield from {one.specification.id: one for one in reversed(list(found))}.values()
        for key in sorted(run.skipped & self.steps.keys()):
            if ran := self._always_runs(key):
                node = run.executions[key][0]
                text = f"{node.name} was skipped, but it ran in all {self.runs} passing runs."
                yield Breach(key, node, (), "skipped", ran, text)

    def _breaches(
        self, key: str, step: StepProfile, node: TraceNode, run: Recorded
    ) -> Iterator[Breach]:
        yield from shapes.breaches(step.shape, key, step.name, node)
        for equality in step.equalities:
            seen, wanted = dig(node.output, equality.field), dig(run.trace.inputs, equality.input)
            if seen is not ABSENT and wanted is not ABSENT and not same_json(seen, wanted):
                text = (
                    f"{spell(node.name, equality.field)} differs from "
                    f"{spell('inputs', equality.input)}, which it equalled in every passing run."
                )
                equal = _equal(step, equality)
                yield Breach(key, node, equality.field, "unequal", equal, text, seen)

    def _always_runs(self, key: str) -> Specification | None:
        step = self.steps[key]
        if not step.optional or step.runs < self.runs:
            return None
        return specification(None, f"bool(first([steps.{key}]))", "temporal", "learned", self.runs)

    def specifications(self) -> list[Specification]:
        """The learned assertions that have enough support."""
        found: list[Specification | None] = []
        for key, step in self.steps.items():
            found += shapes.specifications(step.shape, key, step.name)
            found += [_equal(step, equality) for equality in step.equalities]
            found.append(self._always_runs(key))
        return [one for one in found if one and one.support >= SUPPORT]

    def drift(self, trace: Trace, muted: Collection[str] = ()) -> list[Evidence]:
        """What a succeeded run breaks. Ask before learning from it."""
        if trace.status != "succeeded":
            return []
        run = Recorded(trace)
        found = [
            breach.evidence
            for breach in self.breaches(run, _EXECUTIONS)
            if breach.is_stark and breach.specification.support >= SUPPORT
        ]
        found += [
            doubt.evidence
            for doubt in self.doubts
            if doubt.streak + 1 >= STREAK and _is_broken(doubt, run)
        ]
        return [evidence for evidence in found if evidence.specification not in muted]


def tools_called(run: Recorded, agent: TraceNode) -> list[str]:
    calls = (node for node in run.trace.nodes if node.parent == agent.path and node.kind == "tool")
    uses = (dig(node.input, ("use",)) for node in calls)
    return list(dict.fromkeys(use for use in uses if isinstance(use, str)))


def _observed(run: Recorded, most: int) -> Iterator[tuple[str, list[TraceNode]]]:
    yield INPUTS, [TraceNode(path=INPUTS, name="inputs", kind="inputs", output=run.trace.inputs)]
    for key, executions in run.executions.items():
        holder = run.at.get(executions[0].parent or "")
        # Each turn of an agent is another call, so together they have no shape.
        if not (holder and holder.kind == "agent" and holder.name == executions[0].name):
            nodes = [n for n in executions if n.status == "succeeded" and not is_abridged(n)]
            if nodes:
                yield key, nodes[:most]


def _equalities(output: Json, inputs: Json) -> Iterator[Equality]:
    given = {value: keys for keys, value in scalars(inputs, 0) if len(str(value)) > 1}
    for keys, value in scalars(output, 0):
        if value in given and not isinstance(value, bool) and value is not None:
            yield Equality(field=keys, input=given[value])


def _holds(equality: Equality, output: Json, inputs: Json) -> bool:
    value = dig(output, equality.field)
    return value is not ABSENT and same_json(value, dig(inputs, equality.input))


def _equal(step: StepProfile, equality: Equality) -> Specification:
    predicate = f"{spell('output', equality.field)} == {spell('inputs', equality.input)}"
    return specification(step.name, predicate, "causal", "learned", equality.support)


def _is_broken(doubt: Doubt, run: Recorded) -> bool | None:
    """None if this run does not put it to the test."""
    nodes = [node for node in run.ran(doubt.key) if node.status == "succeeded"]
    if doubt.specification.step and not nodes:
        return None
    names = run.names("") | {"output": nodes[0].output if nodes else None}
    with suppress(ExpressionError, Skipped):
        return not compile_expression(doubt.specification.predicate).evaluate(names)
    return None
