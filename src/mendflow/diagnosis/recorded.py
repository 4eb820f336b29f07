"""A trace with what is needed to read it: its steps by key, and what their expressions saw."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from mendflow.diagnosis.fields import ABSENT, Keys, dig
from mendflow.diagnosis.flow import Flow, Site
from mendflow.diagnosis.tracing import key_of, visible
from mendflow.engine.secrets import MASKS
from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, Lookup, Namespace, Reference, Skipped
from mendflow.model.identity import without_indexes
from mendflow.model.kinds import MODELS
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.values import same_json

Names = dict[str, object]

_ROUND = re.compile(r"(.*)\[(\d+)\]$")


def has_value(node: TraceNode) -> bool:
    fell_back = node.handled and isinstance(node.configuration.get("on_error"), dict)
    return node.status == "succeeded" or fell_back


def is_abridged(node: TraceNode) -> bool:
    """The platform kept only a part of its value, so what the record lacks proves nothing."""
    return "output" in node.details.get("abridged", ())


def _is_retry(later: TraceNode, failed: TraceNode) -> bool:
    is_same_work = later.input == failed.input or later.kind in ("llm", "tool")
    return later.status == "succeeded" and is_same_work


class Recorded:
    def __init__(self, trace: Trace, flow: Flow | None = None) -> None:
        self.trace, self.flow = trace, flow
        self.at = {node.path: node for node in trace.nodes}
        self.executions: dict[str, list[TraceNode]] = {}
        for node in trace.nodes:
            self.executions.setdefault(key_of(trace, node), []).append(node)
        self._states: dict[str, list[Json]] = {}

    def key(self, node: TraceNode) -> str:
        return key_of(self.trace, node)

    def ran(self, key: str) -> list[TraceNode]:
        return [node for node in self.executions.get(key, ()) if node.status != "skipped"]

    def got_through(self, key: str) -> bool:
        nodes = self.ran(key)
        return bool(nodes) and all(node.status == "succeeded" for node in nodes)

    @cached_property
    def skipped(self) -> set[str]:
        return {key for key in self.executions if not self.ran(key)}

    @cached_property
    def raised(self) -> TraceNode | None:
        """The node whose error ended the run: of several that share it, the innermost."""
        error = self.trace.error
        if error and not self.trace.is_foreign:
            return self.at.get(error.step or "")
        named = self.at.get(error.step or "") if error else None
        failed = [node for node in self._unrecovered if not node.handled]
        last_inside = {node.parent: node for node in failed}
        node = named or next(iter(failed), None)
        seen = set()
        while node and node.path not in seen:
            seen.add(node.path)
            node = last_inside.get(node.path, node)
        return node

    @cached_property
    def _unrecovered(self) -> list[TraceNode]:
        failed = [node for node in self.trace.nodes if node.status == "failed"]
        if not self.trace.is_foreign:
            return failed
        # Other platforms log each attempt as a node of its own.
        last = {(node.parent, node.name): node for node in self.trace.nodes}
        return [node for node in failed if not _is_retry(last[node.parent, node.name], node)]

    @cached_property
    def absorbed(self) -> list[TraceNode]:
        """Failures that no retry made good and that ended nothing. An agent deals with its own."""
        found = []
        for node in self._unrecovered:
            holder = self.at.get(node.parent or "")
            was_item = holder is not None and holder.kind == "map" and holder.status == "succeeded"
            if node.error and (node.handled or was_item) and not (holder and holder.kind in MODELS):
                found.append(node)
        return found

    def nearest(self, key: str) -> TraceNode | None:
        """Of a step's executions, the last in the item or round in which the run failed."""
        block = self.raised.path.rpartition(".")[0] if self.raised else ""
        return max(reversed(self.ran(key)), key=lambda n: n.path.startswith(block), default=None)

    def ending(self, node: TraceNode) -> list[TraceNode]:
        """What succeeded last inside a node, then what did inside that, and so on."""
        found: dict[str, TraceNode] = {}
        while (inner := self._last_inside.get(node.path)) and inner.path not in found:
            node = found[inner.path] = inner
        return list(found.values())

    @cached_property
    def _last_inside(self) -> dict[str | None, TraceNode]:
        return {node.parent: node for node in self.trace.nodes if node.status == "succeeded"}

    @cached_property
    def wrong_outputs(self) -> list[str]:
        outputs, expected = self.trace.outputs or {}, self.trace.expected or {}
        return [n for n in expected if n in outputs and not same_json(outputs[n], expected[n])]

    def names(self, path: str) -> Names:
        """What the expressions of the execution at `path` could read."""

        def value(name: str) -> Json:
            node = self.at.get(visible(path, name, self.at) or "")
            if node is None or not has_value(node):
                raise Skipped(name)
            return node.output

        def error(name: str) -> Json:
            node = self.at.get(visible(path, name, self.at) or "")
            return node.error.as_error().model_dump() if node and node.error else None

        names: Names = {"inputs": self.trace.inputs, "outputs": self.trace.outputs or {}}
        for dot in re.finditer(r"\.", path):
            names |= self._given_by(path[: dot.start()])
        if path in self.at:
            node = self.at[path]
            names["output"] = node.details.get("answer", node.output)
        return names | {"steps": Lookup(value), "errors": Lookup(error), "secrets": MASKS}

    def _given_by(self, block: str) -> Names:
        round_ = _ROUND.match(block)
        node = self.at.get(round_[1] if round_ else block)
        request = node.input if node and isinstance(node.input, dict) else {}
        if node is None or round_ is None:
            return {"inputs": request.get("with", {})}
        index = int(round_[2])
        if node.kind == "loop":
            return {"index": index, "state": self._state(node, index)}
        item = dig(request, ("over", index))
        return {"index": index} | ({} if item is ABSENT else {"item": item})

    def _state(self, loop: TraceNode, index: int) -> Json:
        states = self._states.setdefault(loop.path, [(loop.input or {}).get("state", {})])
        part = self.flow.parts.get(without_indexes(loop.path)) if self.flow else None
        with suppress(ExpressionError, Skipped, TypeError):
            while part and len(states) <= index:
                names = self.names(f"{loop.path}[{len(states) - 1}].")
                states.append(states[-1] | part.node.templates["next"].render(names))
        return states[min(index, len(states) - 1)]

    def scopes(self, site: Site, most: int = 3) -> Iterator[Names]:
        """The names that an expression saw, the failed execution's first."""
        nodes = sorted(self.ran(site.key), key=lambda node: node.status != "failed")
        paths = [node.path for node in nodes[:most]]
        if not paths:
            holder = site.key.rpartition(".")[0]
            paths = [f"{node.path}." for node in self.ran(holder)[:most]] if holder else [""]
        if site.is_inner:
            paths = [f"{path}[{index}]." for path in paths for index in range(most)]
        return map(self.names, paths[:most])


def read(names: Names, reference: Reference) -> tuple[Keys, Json]:
    """As much of a reference as can be read: the keys that are there, and the value at them."""
    value, keys = names.get(reference.root, ABSENT), reference.keys
    done = 0
    if isinstance(value, Namespace):
        try:
            value, done = value.lookup(str(keys[0])), 1
        except Skipped:
            return (), ABSENT
    while done < len(keys) and (part := dig(value, keys[done : done + 1])) is not ABSENT:
        value, done = part, done + 1
    return keys[:done], value
