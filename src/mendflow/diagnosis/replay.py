"""Works out, from a trace alone, how a run would have ended had one thing been different.

A trial tells more, but needs an executor. Here only expressions are evaluated: a call keeps its
recorded answer while its request is the same, and is otherwise unknown.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from mendflow.diagnosis.fields import ABSENT, Keys, dig, replaced, scalars
from mendflow.diagnosis.flow import Flow, Part
from mendflow.diagnosis.recorded import Names, Recorded, has_value
from mendflow.engine.secrets import MASKS
from mendflow.model.base import Json
from mendflow.model.expressions import (
    ExpressionError,
    Lookup,
    Skipped,
    compile_condition,
    compile_template,
)
from mendflow.model.graph import Edge, Node, edges_of
from mendflow.model.inputs import defaults_of
from mendflow.model.kinds import CODE
from mendflow.model.steps import AnyOf, Fallback, SwitchStep
from mendflow.model.trace import TraceNode
from mendflow.model.values import same_json

ROUNDS = 200
MAX_WORK = 3_000
NO_ERROR = "no error"

_SKIPPED: Json = object()
_UNKNOWN: Json = object()
_DIVERTED: Json = object()


class _UnknownError(Exception):
    pass


class _FailedError(Exception):
    pass


@dataclass(frozen=True)
class WhatIf:
    """Another value for one place in a step's settings or, if `forced`, in its value.

    It names the step by its key in a run, which may lead into a called workflow, and is never
    written to a file: that is what a `Patch` is for.
    """

    key: str
    place: Keys
    value: Json
    forced: bool = False


@dataclass
class Ending:
    goals: dict[str, bool | None]
    """Whether the run had no error, met each check and gave each expected output; None: unknown."""
    outputs: dict[str, Json]
    work: int = 0


def edited(part: Part, edit: WhatIf) -> Node:
    """Raises ExpressionError if the edit leaves no valid expression."""
    node, name = part.node, str(edit.place[0]) if edit.place else ""
    if edit.forced:
        return node
    value = replaced(part.settings, edit.place, edit.value)[name]
    if part.is_outputs or name in node.templates:
        template = compile_template(value, url=name == "url" and not part.is_outputs)
        return replace(node, templates=node.templates | {name: template})
    if name == "after":
        step = node.step.model_copy(
            update={name: AnyOf(**value) if isinstance(value, dict) else value}
        )
        return replace(node, step=step, edges=edges_of(step))
    if name == "cases":
        conditions = [compile_condition(one) for one in value.values()]
        step = node.step.model_copy(update={name: value})
        return replace(node, step=step, conditions=node.conditions | {name: conditions})
    if name == "until":
        return replace(node, conditions=node.conditions | {name: [compile_condition(value)]})
    return replace(node, verbatim=node.verbatim | {name: value})


@dataclass
class _Scope:
    parts: Mapping[str, Part]
    prefix: str
    names: Names
    outer: "_Scope | None"
    shifted: bool
    """Its item, state or inputs may not be the recorded ones."""
    values: dict[str, Json] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)


class Replay:
    def __init__(self, flow: Flow, run: Recorded, edit: WhatIf | None, node: Node | None) -> None:
        """`node` is the edited step, compiled once for all the runs that it is tried on."""
        self._flow, self._run, self._edit, self._node = flow, run, edit, node
        self._failed = False
        self._unsure = False
        self._work = 0

    def ending(self) -> Ending:
        trace = self._run.trace
        outputs, checks = self._workflow("", "", trace.inputs, shifted=False)
        goals: dict[str, bool | None] = {NO_ERROR: not self._failed}
        if self._unsure and not self._failed:
            goals[NO_ERROR] = None
        goals |= {f"check {number}": held for number, held in enumerate(checks)}
        for name, wanted in (trace.expected or {}).items():
            goals[f"output {name}"] = same_json(outputs[name], wanted) if name in outputs else None
        return Ending(goals, outputs, self._work)

    def _workflow(
        self, key: str, prefix: str, inputs: Json, *, shifted: bool
    ) -> tuple[dict[str, Json], list[bool | None]]:
        scope = self._block(key, prefix, {"inputs": inputs, "secrets": MASKS}, None, shifted)
        node = self._node_of(self._flow.inside[key][-1])
        outputs = {}
        for name, template in node.templates.items():
            value = self._attempt(template.render, scope.names)
            if value is not _UNKNOWN:
                outputs[name] = None if value is _SKIPPED else value
        checks: list[bool | None] = []
        for check in node.conditions["checks"]:
            wanted = {one.keys[:1] for one in check.references if one.root == "outputs"}
            is_known = all(keys and keys[0] in outputs for keys in wanted)
            names = scope.names | {"outputs": outputs}
            held = self._attempt(check.evaluate, names) if is_known else _UNKNOWN
            checks.append(None if held is _UNKNOWN or held is _SKIPPED else bool(held))
        return outputs, checks

    def _attempt(self, evaluate: Callable[[Names], Json], names: Names) -> Json:
        self._work += 1
        try:
            return evaluate(names)
        except Skipped:
            return _SKIPPED
        except _UnknownError:
            return _UNKNOWN
        except ExpressionError:
            self._failed = True
            return _UNKNOWN

    def _node_of(self, part: Part) -> Node:
        return self._node if self._node and self._edit and self._edit.key == part.key else part.node

    def _block(
        self, key: str, prefix: str, names: Names, outer: _Scope | None, shifted: bool
    ) -> _Scope:
        parts = {part.node.id: part for part in self._flow.inside[key] if not part.is_outputs}
        scope = _Scope(parts, prefix, names, outer, shifted)
        scope.changed = set(outer.changed) if outer else set()

        def value(name: str) -> Json:
            found = self._settled(scope, name)
            if found is _UNKNOWN:
                raise _UnknownError
            if found is _SKIPPED or found is _DIVERTED:
                raise Skipped(name)
            return found

        errors = Lookup(lambda name: self._error(scope, name))
        scope.names = (outer.names if outer else {}) | names
        scope.names |= {"steps": Lookup(value), "errors": errors}
        for name in parts:
            self._settled(scope, name)
        return scope

    def _error(self, scope: _Scope, name: str) -> Json:
        if self._settled(scope, name) is _UNKNOWN or name in scope.changed:
            raise _UnknownError
        errors = self._run.names(scope.prefix)["errors"]
        return errors.lookup(name) if isinstance(errors, Lookup) else None

    def _settled(self, scope: _Scope, name: str) -> Json:
        while name not in scope.parts and scope.outer:
            scope = scope.outer
        if name not in scope.values:
            # An edit may close a cycle, in which the step stays unknown to itself.
            scope.values[name] = _UNKNOWN
            if name in scope.parts:
                scope.values[name] = self._step(scope, scope.parts[name])
        return scope.values[name]

    def _step(self, scope: _Scope, part: Part) -> Json:
        node, edit = self._node_of(part), self._edit
        recorded = self._run.at.get(scope.prefix + node.id)
        before = _value_of(recorded)
        holds_edit = edit is not None and f"{edit.key}.".startswith(f"{part.key}.")
        is_touched = holds_edit or scope.shifted or not scope.changed.isdisjoint(node.mentions)
        if not is_touched and before is not _UNKNOWN:
            return before
        self._work += 1
        if self._work > MAX_WORK:
            return _UNKNOWN
        try:
            value = self._execute(scope, part, node, recorded)
        except _UnknownError:
            value = _UNKNOWN
            self._unsure |= recorded is not None and recorded.status == "failed"
        except (_FailedError, ExpressionError):
            value = self._handled(scope, node)
        if value is not before and not same_json(value, before):
            scope.changed.add(node.id)
        return value

    def _handled(self, scope: _Scope, node: Node) -> Json:
        if isinstance(node.step.on_error, Fallback):
            return self._attempt(node.templates["on_error"].render, scope.names)
        if node.step.on_error == "branch":
            return _DIVERTED
        self._failed = True
        return _UNKNOWN

    def _execute(self, scope: _Scope, part: Part, node: Node, recorded: TraceNode | None) -> Json:
        if node.edges and not self._is_met(scope, node):
            return _SKIPPED
        edit = self._edit
        try:
            if edit and edit.forced and edit.key == part.key and recorded:
                if dig(recorded.output, edit.place) is ABSENT:
                    raise _UnknownError
                value = replaced(recorded.output, edit.place, edit.value)
            else:
                value = self._answer(scope, part, node, recorded)
                if "reshape" in node.templates:
                    value = node.templates["reshape"].render(scope.names | {"output": value})
        except Skipped:
            if node.edges:
                raise _FailedError from None
            return _SKIPPED
        for check in node.conditions.get("checks", ()):
            if not self._attempt(check.evaluate, scope.names | {"output": value}):
                raise _FailedError
        return value

    def _is_met(self, scope: _Scope, node: Node) -> bool:
        taken = [_is_taken(edge, self._settled(scope, edge.step)) for edge in node.edges]
        decisive = isinstance(node.step.after, AnyOf)
        if decisive in taken:
            return decisive
        if None in taken:
            raise _UnknownError
        return not decisive

    def _answer(self, scope: _Scope, part: Part, node: Node, recorded: TraceNode | None) -> Json:
        if isinstance(node.step, SwitchStep):
            cases = zip(node.step.cases, node.conditions["cases"], strict=True)
            return next((case for case, test in cases if test.evaluate(scope.names)), "else")
        rendered = {name: node.templates[name].render(scope.names) for name in node.rendered}
        request, path = node.verbatim | rendered, scope.prefix + node.id
        is_same = recorded is not None and same_json(recorded.input, request)
        if part.kind == "set":
            return request["value"]
        if part.kind == "map":
            return self._map(scope, part, node, request["over"], scope.shifted or not is_same)
        if part.kind == "loop":
            return self._loop(scope, part, node, request)
        if part.kind == "call" and part.key in self._flow.inside:
            return self._call(part, path, request["with"])
        if recorded is None or recorded.status not in ("succeeded", "failed"):
            raise _UnknownError
        if "abridged" in recorded.details:
            raise _UnknownError
        if recorded.status == "failed":
            raise _FailedError if is_same or recorded.input is None else _UnknownError
        answer = recorded.details.get("answer", recorded.output)
        return answer if is_same else _echoed(part.kind, recorded, request, answer)

    def _map(self, scope: _Scope, part: Part, node: Node, items: Json, shifted: bool) -> Json:
        if not isinstance(items, list):
            raise _FailedError
        if len(items) > ROUNDS:
            raise _UnknownError
        policy, outputs = part.settings.get("on_item_error", "fail"), []
        for index, item in enumerate(items):
            failed_before, self._failed = self._failed, False
            prefix, names = f"{scope.prefix}{node.id}[{index}].", {"item": item, "index": index}
            inner = self._block(part.key, prefix, names, scope, shifted)
            last = next(reversed(node.inner.nodes), "") if node.inner else ""
            template = node.templates.get("output")
            value = self._attempt(template.render, inner.names) if template else inner.values[last]
            absorbed = self._failed and policy != "fail"
            self._failed = failed_before or (self._failed and not absorbed)
            if not (absorbed and policy == "drop"):
                is_none = absorbed or value is _SKIPPED or value is _DIVERTED
                outputs.append(None if is_none else value)
        if any(value is _UNKNOWN for value in outputs):
            raise _UnknownError
        return outputs

    def _loop(self, scope: _Scope, part: Part, node: Node, request: Json) -> Json:
        state, rounds = request["state"], request["max"]
        if not isinstance(state, dict) or not isinstance(rounds, int):
            raise _FailedError
        until = next(iter(node.conditions.get("until", ())), None)
        for index in range(min(rounds, ROUNDS)):
            prefix = f"{scope.prefix}{node.id}[{index}]."
            inner = self._block(part.key, prefix, {"state": state, "index": index}, scope, True)
            self._work += 2
            changes = node.templates["next"].render(inner.names)
            if not isinstance(changes, dict):
                raise _FailedError
            state = state | changes
            if until and until.evaluate(inner.names | {"state": state}):
                return state
        if rounds > ROUNDS:
            raise _UnknownError
        if until:
            raise _FailedError
        return state

    def _call(self, part: Part, path: str, given: Json) -> Json:
        callee = self._flow.inside[part.key][-1].workflow
        if not isinstance(given, dict):
            raise _FailedError
        inputs = defaults_of(callee) | given
        outputs, checks = self._workflow(part.key, f"{path}.", inputs, shifted=True)
        if False in checks:
            raise _FailedError
        if len(outputs) < len(callee.outputs):
            raise _UnknownError
        return outputs


def _value_of(recorded: TraceNode | None) -> Json:
    if recorded is None or "abridged" in recorded.details:
        return _UNKNOWN
    if has_value(recorded):
        return recorded.output
    if recorded.handled:
        return _DIVERTED
    return _SKIPPED if recorded.status == "skipped" else _UNKNOWN


def _is_taken(edge: Edge, value: Json) -> bool | None:
    if value is _UNKNOWN:
        return None
    if edge.case == "error" or value is _DIVERTED or value is _SKIPPED:
        return edge.case == "error" and value is _DIVERTED
    if isinstance(value, dict) and value.keys() == {"approved", "note"}:
        return bool(value["approved"]) == (edge.case != "rejected")
    return edge.case is None or bool(edge.case == value)


def _echoed(kind: str, recorded: TraceNode, request: Json, answer: Json) -> Json:
    """An effect's receipt repeats its arguments, so it is taken to repeat other ones as well."""
    if recorded.effect == "read" or kind in CODE:
        raise _UnknownError
    for keys, old in scalars(recorded.input):
        new = dig(request, keys)
        if new is ABSENT:
            raise _UnknownError
        if not same_json(old, new):
            echoes = [at for at, value in scalars(answer) if same_json(value, old)]
            if not echoes:
                raise _UnknownError
            for at in [at for at in echoes if at[-1:] == keys[-1:]] or echoes:
                answer = replaced(answer, at, new)
    return answer
