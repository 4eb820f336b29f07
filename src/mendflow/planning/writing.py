"""Writes a draft as a workflow that a person could have written."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mendflow.formats.platforms.naming import StepIds
from mendflow.formats.platforms.writing import literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked, spell
from mendflow.model.plans import Agent
from mendflow.model.workflow import Workflow
from mendflow.planning.drafts import Call, Constant, Draft, Given, Source, Test, calls_behind
from mendflow.planning.links import EACH
from mendflow.planning.shapes import Schema


def step_for(agent: Agent, arguments: Json) -> dict[str, Json]:
    step = {"kind": "tool", "use": agent.name}
    if agent.kind == "workflow":
        step = {"kind": "call", "workflow": agent.name}
    return step | ({"with": arguments} if arguments else {})


def write_workflow(draft: Draft, name: str, goal: str, inputs: Mapping[str, Schema]) -> Workflow:
    writer = _Writer(draft)
    # Only once all is written is it known what each map must hand out.
    writer.write()
    steps, outputs = writer.write()
    head = {"mendflow": 1, "name": name, "goal": goal, "inputs": inputs}
    return Workflow.model_validate(head | {"steps": steps, "outputs": outputs})


@dataclass(eq=False)
class _Step:
    """A call, or with an `axis` a map."""

    id: str
    arm: str | None
    maps: "tuple[_Step, ...]"
    """Those around it, outermost first."""
    call: Call | None = None
    axis: Source | None = None
    after: list[str] = field(default_factory=list)
    inner: "list[_Step]" = field(default_factory=list)
    handed_out: dict[str, str] = field(default_factory=dict)
    """The name of each expression in its `output`."""
    kept: dict[str, str] = field(default_factory=dict)
    """Steps that keep `item` and `index` for inner maps, which have their own."""

    @property
    def lineage(self) -> "tuple[_Step, ...]":
        return (*self.maps, self)


class _Writer:
    def __init__(self, draft: Draft) -> None:
        self._ids = StepIds()
        self._top: list[_Step] = []
        self._steps: dict[tuple[Call, str | None], _Step] = {}
        self._switch = self._ids.new("route") if draft.arms else ""
        cases = StepIds(["else", "error"])
        self._tests = {cases.new(_title(test), "case"): test for test, _ in draft.arms}
        self._arms = dict(zip(self._tests, (arm for _, arm in draft.arms), strict=True))
        self._arms["else"] = draft
        tested = calls_behind(test.source.root for test in self._tests.values())
        shared = (c for c in draft.notes if all(c in arm.notes for arm in self._arms.values()))
        self._place_all(dict.fromkeys([*tested, *shared]), None)
        self._shared = len(self._top)
        for case, arm in self._arms.items():
            self._place_all([call for call in arm.notes if (call, None) not in self._steps], case)

    def write(self) -> tuple[dict[str, Json], dict[str, Json]]:
        steps = self._write_all(self._top[: self._shared])
        if self._tests:
            cases = {case: self._condition(test) for case, test in self._tests.items()}
            steps[self._switch] = {"kind": "switch", "cases": cases}
        steps |= self._write_all(self._top[self._shared :])
        return steps, {name: self._output(name) for name in self._arms["else"].outputs}

    def _step_of(self, call: Call, arm: str | None) -> _Step:
        return self._steps.get((call, None)) or self._steps[call, arm]

    def _place_all(self, calls: Iterable[Call], arm: str | None) -> None:
        unread: list[Call] = []
        for call in calls:
            step = self._steps[call, arm] = self._place(call, arm)
            unread = [one for one in unread if one not in calls_behind([call])]
            if call.entry.agent.effect != "read":
                # Effects keep the goal's order, and wait for whatever could still fail.
                for earlier in unread:
                    self._order(self._step_of(earlier, arm), step)
                unread = []
            unread.append(call)

    def _place(self, call: Call, arm: str | None) -> _Step:
        maps: tuple[_Step, ...] = ()
        siblings = self._top
        for axis in call.axes:
            same = (one for one in reversed(siblings) if one.axis == axis and one.arm == arm)
            block = next(same, None)
            if block is None or not self._may_join(call, block, siblings):
                keys = [key for key in axis.path if key] or [getattr(axis.root, "name", "items")]
                block = _Step(self._ids.new(f"for {keys[-1]}"), arm, maps, axis=axis)
                siblings.append(block)
            maps, siblings = block.lineage, block.inner
        siblings.append(_Step(self._ids.new(call.entry.name), arm, maps, call))
        return siblings[-1]

    def _may_join(self, call: Call, block: _Step, siblings: list[_Step]) -> bool:
        """Not if it reads the map's whole result, or a step that comes after the map."""
        later, level = siblings[siblings.index(block) + 1 :], len(block.maps)
        for source in call.arguments.values():
            if isinstance(source.root, Call):
                lineage = self._step_of(source.root, block.arm).lineage
                if set(lineage) & set(later) or (block in lineage and source.depth <= level):
                    return False
        return True

    def _order(self, first: _Step, second: _Step) -> None:
        siblings = self._top
        for one, other in zip(first.lineage, second.lineage, strict=False):
            if one is not other:
                if siblings.index(one) < siblings.index(other) and one.id not in other.after:
                    other.after.append(one.id)
                return
            siblings = one.inner

    def _write_all(self, steps: Sequence[_Step]) -> dict[str, Json]:
        return {step.id: self._write(step) for step in steps}

    def _write(self, step: _Step) -> dict[str, Json]:
        after = [f"{self._switch}.{step.arm}"] if step.arm and not step.maps else []
        written = {"after": after + step.after} if after or step.after else {}
        if step.call:
            sources = step.call.arguments.items()
            arguments = {name: self._value(source, step.maps, step.arm) for name, source in sources}
            return written | step_for(step.call.entry.agent, arguments)
        assert step.axis
        inner = self._write_all(step.inner)
        kept = {id_: {"kind": "set", "value": marked(name)} for name, id_ in step.kept.items()}
        over = self._value(step.axis, step.maps, step.arm)
        block = {"kind": "map", "over": over, "steps": kept | inner}
        output = {name: marked(expression) for expression, name in step.handed_out.items()}
        if output:
            block["output"] = output if len(output) > 1 else next(iter(output.values()))
        return written | block

    def _output(self, name: str) -> Json:
        sources = {case: arm.outputs[name] for case, arm in self._arms.items()}
        read = {case: self._expression(source, (), case) for case, source in sources.items()}
        if len(set(read.values())) == 1:
            return marked(read["else"])
        roots = [source.root for source in sources.values()]
        if all(isinstance(root, Call) and (root, None) not in self._steps for root in roots):
            return marked(f"first({', '.join(read.values())})")
        chosen = (f"{read[case]} if steps.{self._switch} == {case!r} else " for case in self._tests)
        return marked("".join(chosen) + read["else"])

    def _condition(self, test: Test) -> str:
        value = self._expression(test.source, (), None)
        if isinstance(test.value, bool):
            return marked(value if test.value else f"not {value}")
        return marked(f"{value} {test.operator} {test.value!r}")

    def _value(self, source: Source, maps: tuple[_Step, ...], arm: str | None) -> Json:
        if isinstance(source.root, Constant):
            return literal(json.loads(source.root.json))
        return marked(self._expression(source, maps, arm))

    def _expression(self, source: Source, maps: tuple[_Step, ...], arm: str | None) -> str:
        if isinstance(source.root, Call):
            text, path, level = self._reach(self._step_of(source.root, arm), source, maps)
            own_lists = len(source.root.axes)
        else:
            assert isinstance(source.root, Given)
            text, path, level, own_lists = spell("inputs", [source.root.name]), source.path, 0, 0
        for at, key in enumerate(path):
            if key is not EACH:
                text = spell(text, [key])
            elif level >= source.depth:
                return _gathered(text, path[at:], 1)
            elif level >= own_lists:
                text, level = self._of_map("item", maps, level), level + 1
            else:
                text, level = f"{text}[{self._of_map('index', maps, level)}]", level + 1
        return text

    def _reach(
        self, step: _Step, source: Source, maps: tuple[_Step, ...]
    ) -> tuple[str, tuple[str | None, ...], int]:
        """The outermost step around `step` that a reader in `maps` sees, and the path from it."""
        shared = sum(one is other for one, other in zip(step.maps, maps, strict=False))
        path, inner = source.path[len(step.maps) :], step
        for block in reversed(step.maps[shared:]):
            keys = [key for key in path[:1] if key is not EACH]
            expression = spell(f"steps.{inner.id}", keys)
            if expression not in block.handed_out:
                taken = StepIds(block.handed_out.values())
                block.handed_out[expression] = taken.new(keys[0] if keys else inner.id)
            named = [block.handed_out[expression]] if len(block.handed_out) > 1 else []
            path, inner = (EACH, *named, *path[len(keys) :]), block
        return f"steps.{inner.id}", path, shared

    def _of_map(self, name: str, maps: tuple[_Step, ...], level: int) -> str:
        block = maps[level]
        if block is maps[-1]:
            return name
        if name not in block.kept:
            block.kept[name] = self._ids.new(f"{block.id.removeprefix('for_')} {name}")
        return f"steps.{block.kept[name]}"


def _gathered(text: str, path: Sequence[str | None], nesting: int) -> str:
    for at, key in enumerate(path):
        if key is EACH:
            item = "one" if nesting == 1 else f"one_{nesting}"
            part = _gathered(item, path[at + 1 :], nesting + 1)
            return text if part == item else f"[{part} for {item} in {text}]"
        text = spell(text, [key])
    return text


def _title(test: Test) -> str:
    if isinstance(test.value, str):
        return test.value
    keys = [key for key in test.source.path if key] or [getattr(test.source.root, "name", "case")]
    if isinstance(test.value, bool):
        return keys[-1] if test.value else f"not {keys[-1]}"
    return {">": "high", "<": "low"}.get(test.operator[0], "same") + f" {keys[-1]}"
