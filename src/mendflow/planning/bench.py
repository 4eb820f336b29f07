"""Finds out what calls give on the cases, by trials of one agent at a time.

Answers are remembered, so plans that share a beginning pay for it once. An agent that has an
effect or waits is never tried: its value, and all that follows from it, is `UNKNOWN`.
"""

import json
import math
import operator
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mendflow.engine.trial import Trial, TrialRunner
from mendflow.formats.cases import Case
from mendflow.model.base import Json
from mendflow.model.events import RunFinished
from mendflow.model.messages import Task, Usage
from mendflow.model.plans import Agent, Example, PlanBudget
from mendflow.model.values import same_json
from mendflow.model.workflow import Workflow
from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import (
    Call,
    Constant,
    Draft,
    Given,
    Note,
    Offer,
    Source,
    Test,
    are_aligned,
    calls_behind,
    offers_of,
)
from mendflow.planning.links import EACH, Path
from mendflow.planning.shapes import merged, schema_of
from mendflow.planning.writing import step_for

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_PROBE_SECONDS = 60


@dataclass(frozen=True)
class NoValue:
    failure: str | None = None
    call: Call | None = None


UNKNOWN = NoValue()


class OutOfBudgetError(Exception):
    """The search ends with what it has."""


class Score(NamedTuple):
    passed: frozenset[int]
    failed: frozenset[int]
    """A case in neither would take an effect to tell, or expects nothing."""


class Bench:
    def __init__(self, cases: Sequence[Case], trials: TrialRunner, budget: PlanBudget) -> None:
        self.cases = cases
        self.probes = 0
        self.usage = Usage()
        self.examples: dict[Entry, Example] = {}
        self.deadline = time.monotonic() + budget.seconds
        self.probe_limit: float = budget.probes
        self._remote_left, self._usd = budget.remote_probes, budget.usd
        self._trials = trials
        self._calls: dict[object, Call] = {}
        self._values: dict[tuple[Call, int], Json] = {}
        self._answers: dict[tuple[str, str], Json] = {}
        self._offers: dict[Call, tuple[Offer, ...]] = {}
        self._probe_workflows: dict[str, Workflow] = {}

    def call(self, entry: Entry, arguments: Mapping[str, Source]) -> Call:
        key = (entry.name, frozenset(arguments.items()))
        if key not in self._calls:
            ordered = {name: arguments[name] for name in entry.agent.inputs if name in arguments}
            self._calls[key] = Call(entry, ordered)
        return self._calls[key]

    @property
    def may_spend(self) -> bool:
        return self._usd is None or (self.usage.usd or 0) < self._usd

    def charge(self, usage: Usage) -> None:
        self.usage += usage

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfBudgetError

    def lift_limits(self, seconds: float) -> None:
        """For looking a found plan over, after the search has spent the budget."""
        self.deadline, self.probe_limit = time.monotonic() + seconds, math.inf

    async def run(self, call: Call, cases: Iterable[int]) -> None:
        """What it reads must have been run."""
        asked: list[dict[str, Json]] = []
        layouts = {}
        for case in cases:
            if (call, case) not in self._values:
                given = {name: self.read(source, case) for name, source in call.arguments.items()}
                gaps = [value for value in given.values() if isinstance(value, NoValue)]
                if gaps or not call.entry.agent.may_be_tried:
                    self._values[call, case] = next((g for g in gaps if g.failure), UNKNOWN)
                else:
                    layouts[case] = _lay_out(call, given, 0, asked)
        answers = await self.ask(call.entry, asked)
        for case, layout in layouts.items():
            value = _filled(layout, answers)
            is_failure = isinstance(value, NoValue) and value.failure
            self._values[call, case] = replace(value, call=call) if is_failure else value

    async def ask(self, entry: Entry, asked: Sequence[dict[str, Json]]) -> list[Json]:
        keys = [(entry.name, json.dumps(arguments, sort_keys=True)) for arguments in asked]
        new = {key: one for key, one in zip(keys, asked, strict=True) if key not in self._answers}
        if new:
            answers = await self._probe(entry.agent, list(new.values()))
            for (key, arguments), answer in zip(new.items(), answers, strict=True):
                self._answers[key] = answer
                if entry not in self.examples and not isinstance(answer, NoValue):
                    self.examples[entry] = Example(inputs=arguments, value=answer)
        return [self._answers[key] for key in keys]

    def read(self, source: Source, case: int) -> Json:
        match source.root:
            case Constant(text):
                return json.loads(text)
            case Given(name):
                value = self.cases[case].inputs.get(name)
            case call:
                value = self._values[call, case]
        try:
            return value if isinstance(value, NoValue) else _part(value, source.path)
        except (LookupError, TypeError):
            return NoValue(f"there is no {'.'.join(filter(None, source.path)) or 'list'} to read")

    def peek(self, source: Source, case: int) -> Json:
        """Like `read`, but unknown if its call has not been run on this case."""
        is_run = not isinstance(source.root, Call) or (source.root, case) in self._values
        return self.read(source, case) if is_run else UNKNOWN

    def offers(self, call: Call, cases: Iterable[int]) -> tuple[Offer, ...]:
        """Its value's parts, as it declares them and as they turned out on these cases."""
        if call in self._offers:
            return self._offers[call]
        entry, maps = call.entry, len(call.axes)
        values = [self.peek(Source(call), case) for case in cases]
        values = [value for value in values if not isinstance(value, NoValue)]
        for _ in range(maps):
            values = [item for value in values for item in value]
        seen = values or [example.value for example in entry.agent.examples]
        schema = merged(entry.agent.returns, schema_of(seen))
        offers = offers_of(call, entry.outlets_for(schema, maps))
        if values:
            self._offers[call] = offers
        return offers

    def meets(self, source: Source, output: str, case: int) -> bool | None:
        """None if the case does not say, or the value is unknown."""
        value, wanted = self.read(source, case), self.cases[case]
        if isinstance(value, NoValue):
            return False if value.failure else None
        if output not in (wanted.expected or {}):
            return None
        is_its_text = output in wanted.expected_text and value == wanted.expected_text[output]
        return is_its_text or same_json(value, (wanted.expected or {})[output])

    def holds(self, test: Test, case: int) -> bool | None:
        value = self.read(test.source, case)
        if test.operator == "==":
            return None if isinstance(value, NoValue) else same_json(value, test.value)
        is_number = type(value) in (int, float)
        return _OPERATORS[test.operator](value, test.value) if is_number else None

    def failure(self, draft: Draft, case: int) -> NoValue | None:
        values = (self._values[call, case] for call in draft.notes)
        return next((v for v in values if isinstance(v, NoValue) and v.failure), None)

    async def score(self, draft: Draft, cases: Sequence[int] | None = None) -> Score:
        """Of a draft without arms."""
        cases = range(len(self.cases)) if cases is None else cases
        for call in draft.notes:
            await self.run(call, cases)
        passed, failed = set(), set()
        for case in cases:
            met = {name: self.meets(source, name, case) for name, source in draft.outputs.items()}
            expected = self.cases[case].expected
            if False in met.values() or self.failure(draft, case):
                failed.add(case)
            elif expected and all(map(met.get, expected)):
                passed.add(case)
        return Score(frozenset(passed), frozenset(failed))

    def rewired(
        self,
        draft: Draft,
        moved: Mapping[Source, Source],
        new: Call,
        note: Note,
        *,
        only: Call | None = None,
        instead_of: Call | None = None,
    ) -> Draft | None:
        """With a new call, which every step, or `only` one, reads in place of some sources."""
        calls: dict[object, Call] = {}

        def follow(source: Source, is_moved: bool) -> Source:
            if is_moved and source in moved:
                return moved[source]
            return source._replace(root=calls.get(source.root, source.root))

        notes = {new: note}
        for call, its_note in draft.notes.items():
            arguments = {
                name: follow(one, only in (None, call)) for name, one in call.arguments.items()
            }
            if not are_aligned(arguments.values()):
                return None
            calls[call] = new if call is instead_of else self.call(call.entry, arguments)
            notes.setdefault(calls[call], its_note)
        outputs = {name: follow(one, only is None) for name, one in draft.outputs.items()}
        read = [*draft.outputs.values(), *(s for c in draft.notes for s in c.arguments.values())]
        ends = [calls[call] for call in draft.notes if all(one.root is not call for one in read)]
        alive = set(calls_behind([*ends, *(source.root for source in outputs.values())]))
        order = calls_behind(filter(alive.__contains__, [*calls.values(), new]))
        if not alive <= notes.keys():
            return None
        return replace(draft, outputs=outputs, notes={call: notes[call] for call in order})

    async def _probe(self, agent: Agent, asked: list[dict[str, Json]]) -> list[Json]:
        self.check_time()
        if self.probes >= self.probe_limit:
            raise OutOfBudgetError
        if agent.remote:
            if self._remote_left < len(asked) or not self.may_spend:
                return [UNKNOWN] * len(asked)
            self._remote_left -= len(asked)
        self.probes += len(asked)
        if agent.name not in self._probe_workflows:
            self._probe_workflows[agent.name] = _probe_workflow(agent)
        task = Task(id=f"probe-{self.probes}", workflow="probe", inputs={"asked": asked})
        last = (await self._trials(Trial(workflow=self._probe_workflows[agent.name], task=task)))[
            -1
        ]
        assert isinstance(last, RunFinished)
        self.charge(last.result.usage)
        if last.result.error:
            return [NoValue(last.result.error.message)] * len(asked)
        answers = (last.result.outputs or {}).get("answers")
        if answers is None:
            return [UNKNOWN] * len(asked)
        return [NoValue(error["message"]) if error else value for value, error in answers]


def _probe_workflow(agent: Agent) -> Workflow:
    step = step_for(agent, "${{ item }}") | {"on_error": "branch", "timeout": _PROBE_SECONDS}
    each = {"kind": "map", "over": "${{ inputs.asked }}", "steps": {"agent": step}}
    return Workflow.model_validate(
        {
            "mendflow": 1,
            "name": "probe",
            "inputs": {"asked": {"type": "array"}},
            "steps": {"each": each | {"output": "${{ [first(steps.agent), errors.agent] }}"}},
            "outputs": {"answers": "${{ steps.each }}"},
        }
    )


def _part(value: Json, path: Path) -> Json:
    for at, key in enumerate(path):
        if key is not EACH:
            value = value[key]
        elif isinstance(value, list):
            return [_part(item, path[at + 1 :]) for item in value]
        else:
            raise TypeError
    return value


def _lay_out(call: Call, given: dict[str, Json], level: int, asked: list[dict[str, Json]]) -> Json:
    """Adds each item's arguments to `asked`, and returns their numbers, nested as the items are."""
    if level == len(call.axes):
        asked.append(given)
        return len(asked) - 1
    mapped = [name for name, source in call.arguments.items() if source.depth > level]
    rows = zip(*(given[name] for name in mapped), strict=True)
    items = (given | dict(zip(mapped, row, strict=True)) for row in rows)
    return [_lay_out(call, item, level + 1, asked) for item in items]


def _filled(layout: Json, answers: Sequence[Json]) -> Json:
    if isinstance(layout, int):
        return answers[layout]
    items = [_filled(one, answers) for one in layout]
    return next(_gaps(items), items)


def _gaps(values: Iterable[Json]) -> Iterator[NoValue]:
    return (value for value in values if isinstance(value, NoValue))
