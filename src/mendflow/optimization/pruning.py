"""Moves that take work away: an idle step, a step that its input can stand in for, a context."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mendflow.model.expressions import Reference, find_markers, marked
from mendflow.model.graph import Node
from mendflow.model.kinds import OUTSIDE
from mendflow.model.patch import edges_in
from mendflow.model.steps import ChatStep
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.candidates import Move
from mendflow.optimization.order import Order
from mendflow.optimization.rewriting import Sheet, reading_of
from mendflow.repair.sites import sites_of

_MOST_STAND_INS = 4
_COSTLY = OUTSIDE | {"agent", "call"}


@dataclass
class Pruning:
    order: Order
    ran: set[str]

    def moves(self) -> Iterator[Move]:
        """Idle steps first, then later ones: where one goes, those that only fed it go too."""
        steps = [name for name in reversed(self.order.nodes) if self.may_go(name)]
        for name in sorted(steps, key=lambda name: not self._is_idle(name)):
            yield from self.without(name)

    def may_go(self, name: str) -> bool:
        return name in self.ran and name not in self.order.fixed

    def without(self, name: str) -> Iterator[Move]:
        node, workflow = self.order.nodes[name], self.order.workflow
        if self._is_idle(name):
            yield Move("prune", name, f"remove {name}, which nothing reads", self._tidily(name))
        if node.step.kind == "switch" or name not in _read(workflow):
            return
        if self._saves(name) and _is_only_context(workflow, name):
            summary = f"remove {name}, and leave it out of the prompts that quote it"
            yield Move("prune", name, summary, partial(self._unquote, name))
        if self._saves(name):
            for source in _stand_ins(node):
                summary = f"remove {name}, and read {source} in its place"
                yield Move("prune", name, summary, self._tidily(name, source), instead=source)

    def _is_idle(self, name: str) -> bool:
        """Code that nothing reads may be there to raise, and so may a call that others follow."""
        node = self.order.nodes[name]
        may_guard = node.followers and not isinstance(node.step, ChatStep)
        return _is_costly(node) and not may_guard and name not in _read(self.order.workflow)

    def _saves(self, name: str) -> bool:
        nodes = self.order.nodes
        feeders = (nodes[one] for one in nodes[name].mentions if len(nodes[one].followers) == 1)
        return _is_costly(nodes[name]) or sum(map(_is_costly, feeders)) > 1

    def _tidily(self, name: str, source: str | None = None) -> "partial[None]":
        return partial(self._remove, name, source)

    def _remove(self, name: str, source: str | None, sheet: Sheet) -> None:
        was_read = _read(sheet.workflow())
        if source and any("." in edge for edge in edges_in(sheet[name])):
            # Its readers are skipped when it is, and must stay so.
            passed = sheet.free_name(f"{name}_passed")
            step = {"kind": "set", "after": sheet[name]["after"], "value": marked(source)}
            sheet.add(passed, step, beside=name)
            sheet.redirect(name, [passed])
            source = reading_of(passed)
        if source:
            sheet.read_instead(name, source)
        sheet.remove(name)
        self._remove_orphans(sheet, was_read)

    def _unquote(self, name: str, sheet: Sheet) -> None:
        was_read = _read(sheet.workflow())
        for reader, step in walk(sheet.workflow().steps):
            for field in ("system", "prompt"):
                if isinstance(step, ChatStep) and (text := getattr(step, field)):
                    sheet[reader][field] = _without_quotes_of(name, text)
        sheet.remove(name)
        self._remove_orphans(sheet, was_read)

    def _remove_orphans(self, sheet: Sheet, was_read: set[str]) -> None:
        while True:
            workflow = sheet.workflow()
            present = {name for name, step in walk(workflow.steps) if step.kind != "switch"}
            orphans = (was_read & present) - _read(workflow) - self.order.fixed
            if not orphans:
                return
            sheet.remove(min(orphans))


def _is_costly(node: Node) -> bool:
    inner = (step for _, step in walk(getattr(node.step, "steps", {})))
    return any(step.kind in _COSTLY for step in (node.step, *inner))


def _read(workflow: Workflow) -> set[str]:
    """The steps whose value or error is used, as is that of a map's last step."""
    references = (one for site in sites_of(workflow) for one in site.expression.references)
    read = {str(one.keys[0]) for one in references if one.root in ("steps", "errors") and one.keys}
    for _, step in walk(workflow.steps):
        if step.kind == "map" and "output" not in step.model_fields_set:
            read.update(list(step.steps)[-1:])
    return read


def _stand_ins(node: Node) -> list[str]:
    """What it reads, in part or whole; a step's value before an input."""
    expressions = (one for template in node.templates.values() for _, one in template.expressions)
    references = [one for expression in expressions for one in expression.references]
    references = [one for one in references if one.root in ("steps", "inputs", "item", "state")]
    wholes = [Reference("steps", one.keys[:1]) for one in references if one.root == "steps"]
    inner = set(node.inner.nodes) if node.inner else set()
    outer = [one for one in (*references, *wholes) if not inner.intersection(one.keys[:1])]
    ranked = sorted(outer, key=lambda one: (one.root != "steps", one.source))
    return list(dict.fromkeys(one.source for one in ranked))[:_MOST_STAND_INS]


def _is_only_context(workflow: Workflow, name: str) -> bool:
    return all(
        site.owner and isinstance(site.owner.step, ChatStep) and site.field in ("prompt", "system")
        for site in sites_of(workflow)
        if any(one.keys[:1] == (name,) for one in site.expression.references)
    )


def _without_quotes_of(name: str, text: str) -> str:
    for marker in reversed(find_markers(text)):
        if any(
            one.root == "steps" and one.keys[:1] == (name,) for one in marker.expression.references
        ):
            # With its label, such as `Notes:`, if that is all there is before it on its line.
            head = re.sub(r"(^|\n)[\w ]{1,40}:\s*$", "", text[: marker.start])
            text = head + text[marker.end :]
    return text
