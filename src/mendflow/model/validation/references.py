"""The names that expressions and edges mention: do they exist, in scope, and with no cycle?"""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from mendflow.model.expressions import ExpressionError, Reference, Template
from mendflow.model.graph import Edge, Formula, choices_of, edges_of, formulas
from mendflow.model.problems import KeyPath, Problem, dotted, error, listed, warning
from mendflow.model.steps import ChatStep, LoopStep, MapStep
from mendflow.model.validation.outline import Outline, Site

_EVERYWHERE = ("inputs", "steps", "errors", "secrets")
_HOMES = {
    "item": "in the inner steps and the `output` of a map",
    "index": "inside a map or a loop",
    "state": "in the inner steps, `next` and `until` of a loop",
    "output": "in a step's `checks`",
    "outputs": "in the workflow's `checks`",
}
_SENT_TO_MODEL = ("prompt", "system", "messages")
_MOST_CYCLES = 10
_LONGEST_CYCLE_SHOWN = 30


class ReferenceCheck:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._found: dict[Problem, None] = {}
        # For each step: the steps of its block that it waits for, with who says so and where.
        self._waits: dict[Site, dict[Site, tuple[Site, KeyPath]]] = defaultdict(dict)
        self.secrets: dict[str, KeyPath] = {}

        for site in outline.sites:
            for edge in edges_of(site.step):
                self._check_edge(site, edge)
            for formula in formulas(site.step):
                self._check_formula(formula, site)
        for name, value in outline.workflow.outputs.items():
            self._check_formula(Formula(("outputs", name), value, "value", "outer"), None)
        for number, check in enumerate(outline.workflow.checks):
            self._check_formula(Formula(("checks", number), check, "condition", "answer"), None)
        self.problems = [*self._found, *self._cycles()]

    def _error(self, path: KeyPath, cause: str, fix: str) -> None:
        self._found[error(path, cause, fix)] = None

    def _check_edge(self, site: Site, edge: Edge) -> None:
        path = (*site.path, "after")
        source = self._wait_for(edge.step, site, site.block, path)
        if source is None or edge.case is None or source.path in self._outline.unsure_steps:
            return
        step = source.step
        cases = choices_of(step)
        cases += ["error"] if step.on_error == "branch" else []
        if edge.case in cases:
            return
        if edge.case == "error":
            fix = f"give {edge.step!r} `on_error: branch`"
        else:
            offered = listed([edge.step, *(f"{edge.step}.{case}" for case in cases[:20])])
            fix = self._outline.suggest(edge.case, cases, f"use {offered}")
        self._error(path, f"there is no edge '{edge.step}.{edge.case}'", fix)

    def _check_formula(self, formula: Formula, site: Site | None) -> None:
        path = (*site.path, *formula.place) if site else formula.place
        try:
            compiled = formula.compile()
        except ExpressionError as fault:
            if formula.form != "condition" and (parts := list(_parts(formula))):
                for part in parts:
                    self._check_formula(part, site)
            else:
                bad = Problem(
                    severity="error", place=dotted(path), message=fault.message, path=path
                )
                self._found[bad] = None
            return
        found = compiled.expressions if isinstance(compiled, Template) else [((), compiled)]
        for place, expression in found:
            for reference in expression.references:
                self._check_reference(reference, formula, site, (*path, *place))

    def _check_reference(
        self, reference: Reference, formula: Formula, site: Site | None, path: KeyPath
    ) -> None:
        block = site if site is None or formula.scope == "inner" else site.block
        root, key = reference.root, str(reference.keys[0]) if reference.keys else None
        if root not in _EVERYWHERE:
            names = list(_names_inside(block))
            names += ["output" if site else "outputs"] if formula.scope == "answer" else []
            if root not in names:
                self._unknown_name(root, names, path)
                return
        if key is None:
            return
        workflow = self._outline.workflow
        if root in ("steps", "errors"):
            self._wait_for(key, site, block, path)
        elif root == "secrets":
            self.secrets.setdefault(key, path)
            if site and isinstance(site.step, ChatStep) and formula.place[0] in _SENT_TO_MODEL:
                cause = f"secrets.{key} is masked before it is sent, so the model will read ***"
                self._found[warning(path, cause, "use it in an http or tool step")] = None
        elif root in ("inputs", "outputs"):
            declared = workflow.inputs if root == "inputs" else workflow.outputs
            if key not in declared:
                fix = self._outline.suggest(key, declared, f"declare it under `{root}`")
                self._error(path, f"unknown {root[:-1]} {key!r}", fix)

    def _unknown_name(self, name: str, local: list[str], path: KeyPath) -> None:
        if name in _HOMES and not (name == "outputs" and "output" in local):
            fix = "did you mean 'outputs'?" if "outputs" in local and name == "output" else None
            self._error(path, f"`{name}` exists only {_HOMES[name]}", fix or "move or replace it")
            return
        known = [*_EVERYWHERE, *local]
        if name in self._outline.by_id:
            fix = f"did you mean 'steps.{name}'?"
        elif name in self._outline.workflow.inputs:
            fix = f"did you mean 'inputs.{name}'?"
        else:
            fix = self._outline.suggest(name, known, f"use {listed(known)}, or quote it if text")
        self._error(path, f"unknown name {name!r}", fix)

    def _wait_for(
        self, step_id: str, site: Site | None, block: Site | None, path: KeyPath
    ) -> Site | None:
        source = self._outline.find(step_id, block)
        if source is None:
            self._unknown_step(step_id, site, path)
        if source is None or site is None or source.block is site:
            return source
        waiter = site
        while waiter.block is not source.block and waiter.block is not None:
            waiter = waiter.block
        if source is site:
            fix = "read `output` in its checks" if "checks" in path else "repeat with a `loop`"
            self._error(path, f"{step_id!r} waits for itself, which is a cycle", fix)
        elif source is waiter:
            cause = f"{site.id!r} waits for {step_id!r}, which holds it, and that is a cycle"
            self._error(path, cause, "read `item` or `state` instead")
        else:
            self._waits[waiter].setdefault(source, (site, path))
        return source

    def _unknown_step(self, step_id: str, site: Site | None, path: KeyPath) -> None:
        hidden = self._outline.by_id.get(step_id)
        if hidden and hidden.block:
            block = hidden.block
            way_out = "`output`" if isinstance(block.step, MapStep) else "`next`"
            cause = f"the step {step_id!r} is inside {block.id!r}, and cannot be seen from here"
            self._error(path, cause, f"pass it out with {way_out}, and read steps.{block.id}")
            return
        others = (name for name in self._outline.by_id if site is None or name != site.id)
        fix = self._outline.suggest(step_id, others, "add that step, or correct the name")
        self._error(path, f"unknown step {step_id!r}", fix)

    def _cycles(self) -> Iterator[Problem]:
        for _ in range(_MOST_CYCLES):
            try:
                TopologicalSorter(self._waits).prepare()
            except CycleError as found:
                links = list(pairwise(reversed(found.args[1])))
            else:
                return
            mentions = [self._waits[waiter].pop(source) for waiter, source in links]
            names = [
                waiter.id if by is waiter else f"{waiter.id} (its step {by.id})"
                for (waiter, _), (by, _) in zip(links, mentions, strict=True)
            ]
            if len(names) > _LONGEST_CYCLE_SHOWN:
                names[_LONGEST_CYCLE_SHOWN - 1 : -1] = ["…"]
            ring = " -> ".join([*names, links[0][0].id])
            cause = f"these steps wait for one another in a cycle: {ring}"
            yield error(mentions[0][1], cause, "remove one of the links, or repeat with a `loop`")


def _names_inside(block: Site | None) -> Iterator[str]:
    while block is not None:
        yield from ("index", "state" if isinstance(block.step, LoopStep) else "item")
        block = block.block


def _parts(formula: Formula) -> Iterator[Formula]:
    """A list or mapping taken apart, so that one bad expression in it hides no other."""
    value = formula.value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            for part in (key, item):
                yield formula._replace(place=(*formula.place, key), value=part)
