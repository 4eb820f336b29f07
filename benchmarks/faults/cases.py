"""Chooses the broken cases: faults that really make a run fail, spread over the causes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random

from benchmarks.faults.corpus import (
    Files,
    Log,
    Subject,
    passed,
    run_all,
    with_expected,
    workflows_of,
)
from benchmarks.faults.injector import Edit, Fault, Survey, edited, harmless_edits, possible_faults
from benchmarks.faults.stage import Stage
from mendflow.engine.ports import Sandbox
from mendflow.local import result_of
from mendflow.model.identity import step_id
from mendflow.model.messages import Task
from mendflow.model.problems import errors_among
from mendflow.model.validation import examine
from mendflow.model.workflow import Workflow

SEEN_TASKS = 12
# A rare fault may spare the first dozen. The task that then reveals it takes the last one's place.
SEARCHED_TASKS = 36
HISTORY_RUNS = 30
SPOILED_TASKS = (3, 8)

FAULTS_OF_THE_WORKFLOW = 12
OTHER_FAULTS = 3
TRIES_PER_FAULT = 8
UPSTREAM_CHANGE = "an upstream change of shape"
# These have many more forms than the others, so each gets a second turn.
COMMON = (UPSTREAM_CHANGE, "code_defect", "faulty_condition")
# Few workflows can have these, so they go first.
RARE = ("context_overflow", "action_planning", "knowledge_limit", "loop_or_deadlock")


@dataclass(frozen=True)
class Broken:
    """A workflow with one or two faults, and the tasks on which somebody noticed."""

    subject: Subject
    faults: tuple[Fault, ...]
    tasks: list[Task]
    history: list[Log]
    """Passing runs from before the fault."""
    name: str = ""
    harmless: tuple[Edit, ...] = ()
    """What else changed in the version that brought the fault."""

    @cached_property
    def files(self) -> Files:
        faulty = (edit for fault in self.faults for edit in fault.edits)
        return edited(self.subject.files, [*self.harmless, *faulty])

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        return workflows_of(self.files)

    @property
    def workflow(self) -> Workflow:
        return self.workflows[self.subject.name]

    @property
    def called(self) -> dict[str, Workflow]:
        return {name: one for name, one in self.workflows.items() if name != self.subject.name}

    @property
    def previous(self) -> Workflow | None:
        healthy = self.subject.workflows[self.subject.name]
        return healthy if healthy.as_written() != self.workflow.as_written() else None

    @property
    def is_the_workflows(self) -> bool:
        return all(fault.is_the_workflows for fault in self.faults)

    @property
    def group(self) -> str:
        return self.faults[0].truth.cause if len(self.faults) == 1 else "(two faults)"

    def stage(self, sandbox: Sandbox, patched: Mapping[str, Workflow] | None = None) -> Stage:
        upsets = [fault.upset for fault in self.faults if fault.upset]
        return self.subject.stage(sandbox, {**self.workflows, **(patched or {})}, upsets)

    def __str__(self) -> str:
        faults = (f"{f.truth.step} {f.truth.cause} [{f.kind}] {f.description}" for f in self.faults)
        return f"{self.name}: {' AND '.join(faults)}"


async def broken_cases(subject: Subject, sandbox: Sandbox, seed: int = 0) -> list[Broken]:
    chooser = await _Chooser.of(subject, sandbox, seed)
    return [
        chooser.case(faults, tasks, f"{subject.name}/{number}")
        for number, (faults, tasks) in enumerate(await chooser.choose())
    ]


# The numbers of a case's faults, and of its tasks.
_Choice = tuple[list[int], list[int]]


@dataclass
class _Chooser:
    subject: Subject
    sandbox: Sandbox
    rng: Random
    history: list[Log]
    tasks: list[Task]
    faults: list[Fault]
    harmless: list[Edit]

    @classmethod
    async def of(cls, subject: Subject, sandbox: Sandbox, seed: int) -> "_Chooser":
        stage = subject.stage(sandbox)
        history = await run_all(stage, subject.tasks("earlier", HISTORY_RUNS, seed))
        tasks = await with_expected(stage, subject.tasks("seen", SEARCHED_TASKS, seed))
        survey, rng = Survey(subject, history), Random(f"{subject.name}:{seed}")
        harmless = [edit for site in survey.sites for edit in harmless_edits(site)]
        return cls(subject, sandbox, rng, history, tasks, list(possible_faults(survey)), harmless)

    def case(self, faults: Sequence[int], tasks: Sequence[int], name: str = "") -> Broken:
        chosen = tuple(self.faults[number] for number in faults)
        spoiled = dict(fault.spoiled_input for fault in chosen if fault.spoiled_input)
        given = [self.tasks[number] for number in tasks]
        for place in SPOILED_TASKS if spoiled else ():
            inputs = given[place].inputs | spoiled
            given[place] = given[place].model_copy(update={"inputs": inputs, "expected": None})
        return Broken(self.subject, chosen, given, self.history, name, self._beside(chosen))

    def _beside(self, faults: Sequence[Fault]) -> tuple[Edit, ...]:
        """For a fault that is an edit, a harmless one in a step that it does not touch."""
        touched = {key for fault in faults for place, _ in fault.edits for key in place}
        apart = [
            edit for edit in self.harmless if edit[0][0] in touched and edit[0][2] not in touched
        ]
        return (Random(faults[0].description).choice(apart),) if apart else ()

    async def choose(self) -> list[_Choice]:
        own = await self._spread(True, FAULTS_OF_THE_WORKFLOW)
        return [*own, *await self._double(own), *await self._spread(False, OTHER_FAULTS)]

    async def _spread(self, is_the_workflows: bool, wanted: int) -> list[_Choice]:
        """Causes take turns, and within a cause so do the kinds of fault."""
        untried: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, fault in enumerate(self.faults):
            if fault.is_the_workflows == is_the_workflows:
                upstream = fault.upset and fault.truth.cause == "interface_mismatch"
                untried[UPSTREAM_CHANGE if upstream else fault.truth.cause][fault.kind].append(
                    number
                )
        turns = [*untried, *(cause for cause in COMMON if cause in untried)]
        chosen: list[_Choice] = []
        while len(chosen) < wanted and any(untried.values()):
            self.rng.shuffle(turns)
            for cause in sorted(turns, key=lambda cause: cause not in RARE):
                if len(chosen) < wanted and (choice := await self._harmful(untried[cause])):
                    chosen.append(choice)
        return chosen

    async def _harmful(self, by_kind: dict[str, list[int]]) -> _Choice | None:
        for _ in range(TRIES_PER_FAULT):
            if not by_kind:
                break
            kind = self.rng.choice(sorted(by_kind))
            number = by_kind[kind].pop(self.rng.randrange(len(by_kind[kind])))
            if not by_kind[kind]:
                del by_kind[kind]
            if tasks := await self._revealing_tasks([number]):
                return [number], tasks
        return None

    async def _double(self, singles: list[_Choice]) -> list[_Choice]:
        """Two faults in different steps, each of which the same dozen tasks reveal."""
        pairs = list(combinations(singles, 2))
        self.rng.shuffle(pairs)
        for (one, tasks), (other, same_tasks) in pairs:
            first, second = self.faults[one[0]], self.faults[other[0]]
            apart = first.truth.step != second.truth.step
            fit = apart and tasks == same_tasks and "dropped_step" not in (first.kind, second.kind)
            if fit and await self._revealing_tasks(one + other) == tasks:
                return [(one + other, tasks)]
        return []

    async def _revealing_tasks(self, faults: list[int]) -> list[int] | None:
        dozen = list(range(SEEN_TASKS))
        case = self.case(faults, dozen)
        for data in case.files.values():
            if errors_among(examine(data)[1]):
                return None
        stage = case.stage(self.sandbox)
        errors = [result_of(log).error for log in await run_all(stage, case.tasks)]
        failed_at = {step_id(error.step or "") for error in errors if error}
        if case.faults[0].spoiled_input:
            return dozen if failed_at == {case.faults[0].truth.step} else None
        if failed_at:
            return dozen
        later = await run_all(stage, self.tasks[SEEN_TASKS:])
        revealing = [SEEN_TASKS + number for number, log in enumerate(later) if not passed(log)]
        return [*dozen[:-1], revealing[0]] if revealing else None
