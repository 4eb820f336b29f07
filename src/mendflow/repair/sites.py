"""The places in a workflow that hold an expression, or a constant that could be one."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from mendflow.model.base import Json
from mendflow.model.expressions import Expression, compile_expression, find_markers, marked
from mendflow.model.graph import Formula, formulas
from mendflow.model.patch import Edit
from mendflow.model.problems import KeyPath, dotted
from mendflow.model.steps import LoopStep, MapStep, Step
from mendflow.model.workflow import Workflow

_FIELDS_WITH_CONSTANTS = frozenset(
    {"value", "with", "json", "form", "query", "state", "next", "output", "outputs", "top", "max"}
)
_LONGEST_CONSTANT = 60


@dataclass(frozen=True)
class Placed:
    """A step, and where it stands in its file."""

    id: str
    step: Step
    path: KeyPath

    @property
    def holders(self) -> tuple[str, ...]:
        """The blocks around it, the outermost first."""
        return tuple(map(str, self.path[1:-1:2]))

    @property
    def block(self) -> str | None:
        return self.holders[-1] if self.holders else None


@dataclass(frozen=True, eq=False)
class Site:
    owner: Placed | None
    """None for the workflow's outputs and checks."""
    path: KeyPath
    formula: Formula
    written: Json
    span: tuple[int, int] | None
    """Where the expression stands in `written`; None for a constant."""

    @property
    def step(self) -> str | None:
        return self.owner.id if self.owner else None

    @property
    def field(self) -> str:
        return str(self.formula.place[0])

    @property
    def is_check(self) -> bool:
        return self.field == "checks"

    @property
    def is_condition(self) -> bool:
        return self.formula.form == "condition"

    @property
    def place(self) -> str:
        return dotted(self.path)

    @cached_property
    def source(self) -> str:
        return str(self.written)[slice(*self.span)] if self.span else repr(self.written)

    @cached_property
    def expression(self) -> Expression:
        return compile_expression(self.source)

    def edit(self, source: str) -> Edit:
        return edits_for({self: source})[0]


def edits_for(sources: Mapping[Site, str]) -> list[Edit]:
    """The edits that give some sites new expressions. Several sites may share one text."""
    contents: dict[KeyPath, Json] = {}
    for site in sorted(sources, key=lambda site: site.span or (0, 0), reverse=True):
        if site.span:
            text, (start, end) = str(contents.get(site.path, site.written)), site.span
            contents[site.path] = text[:start] + sources[site] + text[end:]
        else:
            contents[site.path] = _as_field(sources[site])
    return [Edit(operator="replace", target=path, content=new) for path, new in contents.items()]


def _as_field(source: str) -> Json:
    try:
        return ast.literal_eval(source)
    except (ValueError, SyntaxError):
        return marked(source)


def placed_steps(steps: Mapping[str, Step], path: KeyPath = ()) -> Iterator[Placed]:
    for step_id, step in steps.items():
        placed = Placed(step_id, step, (*path, "steps", step_id))
        yield placed
        if isinstance(step, MapStep | LoopStep):
            yield from placed_steps(step.steps, placed.path)


def sites_of(workflow: Workflow) -> Iterator[Site]:
    for placed in placed_steps(workflow.steps):
        for formula in formulas(placed.step):
            if {formula.place[0], f"{formula.place[0]}_"} & placed.step.model_fields_set:
                yield from _sites(placed, (*placed.path, *formula.place), formula, formula.value)
    for name, value in workflow.outputs.items():
        place: KeyPath = ("outputs", name)
        yield from _sites(None, place, Formula(place, value, "value", "outer"), value)
    for number, check in enumerate(workflow.checks):
        place = ("checks", number)
        yield from _sites(None, place, Formula(place, check, "condition", "outer"), check)


def _sites(owner: Placed | None, path: KeyPath, formula: Formula, value: Json) -> Iterator[Site]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _sites(owner, (*path, key), formula, item)
    elif isinstance(value, str) and formula.form == "condition":
        compiled = formula.compile()
        assert isinstance(compiled, Expression)
        start = value.index(compiled.source)
        yield Site(owner, path, formula, value, (start, start + len(compiled.source)))
    elif isinstance(value, str) and (markers := find_markers(value)):
        for marker in markers:
            yield Site(owner, path, formula, value, (marker.source_start, marker.source_end))
    elif formula.place[0] in _FIELDS_WITH_CONSTANTS and len(repr(value)) <= _LONGEST_CONSTANT:
        yield Site(owner, path, formula, value, None)
