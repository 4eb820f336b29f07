"""Verifies the written workflow on every case, and says how far it can be trusted."""

import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from mendflow.engine.trial import Trial, TrialRunner
from mendflow.formats.cases import Case
from mendflow.model.base import BadInputError
from mendflow.model.events import Event, RunFinished
from mendflow.model.inputs import misfits, resolve_inputs
from mendflow.model.messages import Task, Usage
from mendflow.model.plans import Alternative, Plan, PlanVerdict
from mendflow.model.problems import listed
from mendflow.model.schemas import schema_problems
from mendflow.model.values import preview
from mendflow.model.workflow import Workflow
from mendflow.planning.catalogue import Entry
from mendflow.planning.drafts import Draft, Given, Source, calls_behind
from mendflow.planning.explaining import how_it_fails, may_be_chance, missing_pieces, unanswered
from mendflow.planning.rivals import Rival
from mendflow.planning.scene import Scene
from mendflow.planning.search import Findings
from mendflow.planning.shapes import Schema, schema_of
from mendflow.planning.writing import write_workflow

# Runs a task for real, and returns its log.
Perform = Callable[[Workflow, Task], Awaitable[list[Event]]]

_MOST_ALTERNATIVES = 6


@dataclass
class Examiner:
    scene: Scene
    goal: str
    name: str
    cases: Sequence[Case]
    trials: TrialRunner
    progress: Callable[[str], None]
    usage: Usage = field(default_factory=Usage)

    async def report(
        self, draft: Draft | None, rivals: list[Rival], findings: Findings, perform: Perform | None
    ) -> Plan:
        if draft is None:
            return await self._of_failure(findings)
        left_out = unanswered(self.scene, draft)
        missing = [f"no agent can {preview(text)}" for text in left_out]
        is_backed = any(
            note.mention and note.mention.recall >= 0.3 for _, note in draft.every_note()
        )
        is_unanswered = len(left_out) == len(draft.reading.clauses) or not is_backed
        if left_out and is_unanswered and not self.scene.wanted:
            return Plan(verdict="unrepaired", reason=listed(missing, "and"), missing=missing)
        workflow, entries = self._write(draft), _entries(draft)
        tied = [rival for rival in rivals if rival.is_tied]
        is_held = any(not entry.agent.may_be_tried for entry in entries)
        # A plan that is in doubt for another reason is not worth an effect.
        perform = perform if is_held and not tied else None
        passed, failures = await self._try(workflow, perform)
        doubts = list(self._doubts(draft, tied, passed, perform is not None))
        verdict: PlanVerdict = "unproven" if doubts else "verified"
        reason = "; ".join(doubts) or f"it passes {_all(passed)}"
        if failures:
            verdict = "partial" if passed else "unproven" if perform else "unrepaired"
            reason = f"it passes {passed} of {len(self.cases)} cases; {failures[0]}"
        elif left_out and not passed and not self.scene.wanted:
            verdict, reason = "partial", f"{listed(missing, 'and')}; the plan does the rest"
        else:
            missing = []
        if verdict == "unrepaired":
            return Plan(verdict=verdict, reason=reason, cases=len(self.cases))
        return Plan(
            verdict=verdict,
            reason=reason,
            workflow=workflow,
            uses=[entry.name for entry in entries],
            effects=[entry.name for entry in entries if entry.agent.effect != "read"],
            ambiguous=bool(tied),
            alternatives=self._alternatives(draft, rivals, findings),
            missing=missing,
            hypotheses=list(draft.hypotheses),
            cases=len(self.cases),
            passed=passed,
        )

    async def _of_failure(self, findings: Findings) -> Plan:
        scene = self.scene
        misses = [miss for miss in findings.misses if not miss.guesses]
        miss = misses[0] if misses else None
        if miss and 2 * len(findings.scores[miss].passed) >= len(scene.bench.cases) > 2:
            return await self.report(miss, [], Findings(), None)
        missing = missing_pieces(scene, miss)
        reasons = list(missing)
        if miss:
            fails = how_it_fails(scene, miss, min(findings.scores[miss].failed))
            steps = listed((entry.name for entry in _entries(miss)), "and")
            reasons.append(f"the closest plan uses {steps}, but {fails}")
        if not missing:
            wanted = listed((repr(need.name) for need in scene.wanted), "and")
            missing = [
                f"an agent that gives the expected {wanted}" if wanted else "an agent for it"
            ]
            reasons.append(f"it lacks {missing[0]}")
        reason = f"no plan reaches the goal: {'; '.join(reasons)}"
        return Plan(verdict="unrepaired", reason=reason, missing=missing, cases=len(self.cases))

    def _doubts(self, draft: Draft, tied: list[Rival], passed: int, is_real: bool) -> Iterator[str]:
        if tied:
            step = tied[0].instead_of
            names = [step.name, *(rival.entry.name for rival in tied if rival.instead_of is step)]
            yield (
                f"the goal may mean {listed(names)}; say which, or add a case that tells them apart"
            )
        held = [entry.name for entry in _entries(draft) if not entry.agent.may_be_tried]
        if held and not is_real:
            yield f"{listed(held, 'and')} was not run, since it has an effect or waits"
        elif not self.scene.wanted:
            yield "no case says what it should answer"
        elif passed < len(self.cases):
            yield f"only {passed} of {len(self.cases)} cases could be decided without an effect"
        elif may_be_chance(self.scene, draft):
            yield "the goal's words do not lead to it, and it may pass by chance; add cases"
        if self.scene.reading.is_conditional and not draft.arms and not passed:
            yield "no case shows the goal's condition, so every step always runs"

    async def _try(self, workflow: Workflow, perform: Perform | None) -> tuple[int, list[str]]:
        passed, failures = 0, []
        for number, case in enumerate(self.cases, 1):
            if perform or number % 200 == 0:
                self.progress(
                    f"running case {number} of {len(self.cases)}{' for real' * bool(perform)}"
                )
            try:
                inputs = resolve_inputs(workflow, case.inputs)
            except BadInputError as error:
                failures.append(f"{case.where}: {error}")
                continue
            task = Task(
                id=uuid.uuid4().hex,
                workflow=workflow.name,
                inputs=inputs,
                expected=case.expected,
                expected_text=case.expected_text,
            )
            run = (
                perform(workflow, task)
                if perform
                else self.trials(Trial(workflow=workflow, task=task))
            )
            last = (await run)[-1]
            assert isinstance(last, RunFinished)
            self.usage += last.result.usage
            if last.result.error:
                failures.append(f"{case.where}: {last.result.error.message}")
            elif not last.undecided and self.scene.wanted:
                passed += 1
        return passed, failures

    def _alternatives(
        self, draft: Draft, rivals: list[Rival], findings: Findings
    ) -> list[Alternative]:
        others = [(rival.draft, rival.is_tied) for rival in rivals]
        others += ((other, False) for other in findings.sound)
        seen, alternatives = {draft.identity}, list[Alternative]()
        for other, is_tied in others:
            if other.identity not in seen and len(alternatives) < _MOST_ALTERNATIVES:
                seen.add(other.identity)
                uses = [entry.name for entry in _entries(other)]
                alternatives.append(
                    Alternative(uses=uses, workflow=self._write(other), tied=is_tied)
                )
        return alternatives

    def _write(self, draft: Draft) -> Workflow:
        names = dict.fromkeys(name for case in self.cases for name in case.inputs)
        inputs = dict(draft.inputs) | {name: self._schema(draft, name) for name in names}
        return write_workflow(draft, self.name, self.goal.strip(), inputs)

    def _schema(self, draft: Draft, name: str) -> Schema:
        """What the agents that read an input declare, if they agree; or else its values' type."""
        values = [case.inputs[name] for case in self.cases if name in case.inputs]
        declared = [
            call.entry.agent.inputs[need]
            for call, _ in draft.every_note()
            for need, source in call.arguments.items()
            if source == Source(Given(name))
        ]
        schema = _outline(schema_of(values)) if None not in values else {}
        if declared and all(one == declared[0] for one in declared) and not draft.arms:
            is_usable = not schema_problems(declared[0]) and "type" in declared[0]
            if is_usable and not any(misfits(declared[0], value) for value in values):
                schema = declared[0]
        if len(values) < len(self.cases):
            schema = {"default": declared[0].get("default") if declared else None} | schema
        return schema


def _outline(schema: Schema) -> Schema:
    """A few examples do not show which properties every object has."""
    kept = {key: part for key, part in schema.items() if key == "type"}
    return kept | ({"items": _outline(schema["items"])} if "items" in schema else {})


def _entries(draft: Draft) -> list[Entry]:
    tested = calls_behind(test.source.root for test, _ in draft.arms)
    return list(
        dict.fromkeys(c.entry for c in [*tested, *(call for call, _ in draft.every_note())])
    )


def _all(count: int) -> str:
    return {1: "the case", 2: "both cases"}.get(count, f"all {count} cases")
