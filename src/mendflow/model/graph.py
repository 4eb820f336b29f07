"""A workflow made ready to run: expressions compiled, and the order of steps worked out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from mendflow.model.base import Json
from mendflow.model.expressions import (
    Expression,
    Template,
    compile_condition,
    compile_template,
    spell,
)
from mendflow.model.steps import (
    AgentStep,
    AnyOf,
    Fallback,
    LoopStep,
    MapStep,
    Step,
    SwitchStep,
    ToolStep,
)
from mendflow.model.workflow import Workflow, walk


class Formula(NamedTuple):
    """A field of a step that may hold expressions."""

    place: tuple[str | int, ...]
    value: Json
    form: Literal["value", "url", "condition"]
    # Beside the step; inside its block; or after its answer, which is called `output`.
    scope: Literal["outer", "inner", "answer"]

    def compile(self) -> Template | Expression:
        if self.form == "condition":
            return compile_condition(self.value)
        return compile_template(self.value, url=self.form == "url")


class Edge(NamedTuple):
    step: str
    case: str | None

    def __str__(self) -> str:
        return f"{self.step}.{self.case}" if self.case else self.step


def formulas(step: Step) -> Iterator[Formula]:
    for name, value in _given(step, step.rendered):
        yield Formula((name,), value, "url" if name == "url" else "value", "outer")
    if isinstance(step, SwitchStep):
        for case, condition in step.cases.items():
            yield Formula(("cases", case), condition, "condition", "outer")
    if isinstance(step, MapStep) and "output" in step.model_fields_set:
        yield Formula(("output",), step.output, "value", "inner")
    if isinstance(step, LoopStep):
        yield Formula(("next",), step.next, "value", "inner")
        if step.until is not None:
            yield Formula(("until",), step.until, "condition", "inner")
    if step.reshape is not None:
        yield Formula(("reshape",), step.reshape, "value", "answer")
    for number, check in enumerate(step.checks):
        yield Formula(("checks", number), check, "condition", "answer")
    if isinstance(step.on_error, Fallback):
        yield Formula(("on_error", "value"), step.on_error.value, "value", "outer")


def edges_of(step: Step) -> list[Edge]:
    after = step.after.any if isinstance(step.after, AnyOf) else step.after or []
    parts = (name.partition(".") for name in ([after] if isinstance(after, str) else after))
    return [Edge(source, case or None) for source, _, case in parts]


def choices_of(step: Step) -> list[str]:
    """The cases among which a step that succeeds chooses its edge."""
    if isinstance(step, SwitchStep):
        return [*step.cases, "else"]
    return ["approved", "rejected"] if step.kind == "approval" else []


def _given(step: Step, fields: tuple[str, ...]) -> Iterator[tuple[str, Json]]:
    for name in fields:
        value = getattr(step, name)
        means_null = name in ("value", "json_") and name in step.model_fields_set
        if value is not None or means_null:
            yield name.removesuffix("_"), value


@dataclass(eq=False)
class Node:
    id: str
    step: Step
    edges: list[Edge]
    verbatim: dict[str, Json]
    rendered: list[str]
    templates: dict[str, Template] = field(default_factory=dict)
    conditions: dict[str, list[Expression]] = field(default_factory=dict)
    inner: "Block | None" = None
    mentions: set[str] = field(default_factory=set)
    """The steps that it waits for, also on behalf of its inner steps."""
    followers: "list[Node]" = field(default_factory=list)


@dataclass(eq=False)
class Block:
    nodes: dict[str, Node]
    waits: dict[str, int]
    """For each step, how many steps of this block it waits for."""
    roots: list[Node]
    is_chain: bool


@dataclass(eq=False)
class Graph:
    workflow: Workflow
    block: Block
    outputs: dict[str, Template]
    checks: list[Expression]

    def fields_read(self, step_id: str) -> list[str]:
        """What any expression reads inside that step's value, as `steps.pay.body.id`."""
        steps = (step for _, step in walk(self.workflow.steps))
        compiled = [one.compile() for step in steps for one in formulas(step)]
        read = (
            reference
            for one in (*compiled, *self.outputs.values(), *self.checks)
            for expression in _expressions_in(one)
            for reference in expression.references
        )
        inside = (one for one in read if one.root == "steps" and one.keys[:1] == (step_id,))
        return sorted({spell("steps", one.keys) for one in inside if len(one.keys) > 1})

    @cached_property
    def wants(self) -> list[str]:
        """The capabilities that a run may come to need of an executor."""
        wants: set[str] = set()
        for _, step in walk(self.workflow.steps):
            wants.update(f"label:{label}" for label in step.needs)
            if isinstance(step, ToolStep):
                wants.add(f"tool:{step.use}")
            elif isinstance(step, AgentStep):
                wants.update(f"tool:{name}" for name in step.tools)
        return sorted(wants)


_RECENT_GRAPHS = 256
# Keyed by identity, since a workflow holds dictionaries; the graph keeps its key alive.
_graphs: dict[int, Graph] = {}


def compile_workflow(workflow: Workflow) -> Graph:
    """The graph of a valid workflow."""
    graph = _graphs.pop(id(workflow), None) or Graph(
        workflow,
        _compile_block(workflow.steps),
        {name: compile_template(value) for name, value in workflow.outputs.items()},
        [compile_condition(check) for check in workflow.checks],
    )
    _graphs[id(workflow)] = graph
    if len(_graphs) > _RECENT_GRAPHS:
        del _graphs[next(iter(_graphs))]
    return graph


def _compile_block(steps: Mapping[str, Step]) -> Block:
    nodes = {step_id: _compile_node(step_id, step) for step_id, step in steps.items()}
    waits = {}
    for node in nodes.values():
        siblings = [nodes[name] for name in node.mentions if name in nodes]
        waits[node.id] = len(siblings)
        for sibling in siblings:
            sibling.followers.append(node)
    roots = [node for node in nodes.values() if not waits[node.id]]
    is_chain = len(roots) == 1 and all(len(node.followers) <= 1 for node in nodes.values())
    return Block(nodes, waits, roots, is_chain)


def _expressions_in(compiled: Template | Expression) -> list[Expression]:
    if isinstance(compiled, Template):
        return [expression for _, expression in compiled.expressions]
    return [compiled]


def _compile_node(step_id: str, step: Step) -> Node:
    rendered = [name for name, _ in _given(step, step.rendered)]
    node = Node(step_id, step, edges_of(step), dict(_given(step, step.verbatim)), rendered)
    node.mentions.update(edge.step for edge in node.edges)
    for formula in formulas(step):
        compiled, name = formula.compile(), str(formula.place[0])
        if isinstance(compiled, Template):
            node.templates[name] = compiled
        else:
            node.conditions.setdefault(name, []).append(compiled)
        node.mentions.update(
            str(reference.keys[0])
            for expression in _expressions_in(compiled)
            for reference in expression.references
            if reference.root in ("steps", "errors")
        )
    if isinstance(step, MapStep | LoopStep):
        node.inner = _compile_block(step.steps)
        node.mentions.update(*(inner.mentions for inner in node.inner.nodes.values()))
        node.mentions -= node.inner.nodes.keys()
    return node
