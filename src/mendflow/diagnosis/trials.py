"""Counterfactuals that need an executor: they run code, or make a read that is not on record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from mendflow.diagnosis.counterfactuals import Counterfactuals, Outcome, Verdict, outcome
from mendflow.diagnosis.errors import is_impatience
from mendflow.diagnosis.fields import ABSENT, dig, replaced
from mendflow.diagnosis.flow import OUTPUTS, Flow
from mendflow.diagnosis.hypotheses import Hypothesis
from mendflow.diagnosis.inquiry import CERTAIN, WEAK, Finding, Inquiry
from mendflow.diagnosis.recorded import Recorded
from mendflow.diagnosis.replay import Replay, WhatIf
from mendflow.diagnosis.tracing import trace_of
from mendflow.engine.run import admit
from mendflow.engine.trial import Trial, TrialRunner
from mendflow.model.base import Json
from mendflow.model.events import AttemptFailed, Event, StepStarted, StepSucceeded
from mendflow.model.kinds import CODE
from mendflow.model.messages import Task
from mendflow.model.trace import Trace
from mendflow.model.workflow import Workflow

TRIALS = 200
# Trials in which a service or a model may be asked something new; the rest are offline.
LIVE_TRIALS = 16
_CONFIRMING = 3
_SECOND_TRIES = 2


@dataclass
class Trials:
    inquiry: Inquiry
    flow: Flow
    run_trial: TrialRunner
    logs: Sequence[list[Event]]
    made: int = 0
    live: int = 0

    async def outage(self) -> list[Finding]:
        """Asks again, to tell a fault that has passed from one that stays."""
        inquiry, node = self.inquiry, self.inquiry.run.raised
        if node is None or node.effect != "read":
            return []
        for _ in range(_SECOND_TRIES):
            trial = self._trial(inquiry.run).model_copy(update={"rerun": frozenset({node.path})})
            again = Recorded(trace_of(await self.run_trial(trial))).at.get(node.path)
            if again and again.status == "succeeded":
                text = f"{node.name} worked when it was tried again."
                key = inquiry.failed_key
                return [inquiry.finding("trials", key, "network_fluctuation", 1.2, text)]
            if not (again and again.error and again.error.type == inquiry.error.type):
                return []
            if is_impatience(again.error):
                return []
        text = f"{node.name} failed again in {_SECOND_TRIES} further tries."
        return [
            inquiry.finding(
                "trials", inquiry.failed_key, "service_unavailable", CERTAIN + 0.1, text
            )
        ]

    async def undoings(self, search: Counterfactuals, findings: list[Finding]) -> list[Finding]:
        """Of several changes since the last good version, which one matters?"""
        changes = {repr(one.undo): one for one in findings if one.undo and one.locates}
        if len({one.key for one in findings if one.locates}) < 2:
            return []
        proven = []
        for change in list(changes.values())[: LIVE_TRIALS // 2]:
            result = change.undo and await self._try(search, change.undo, self.inquiry.run)
            if result and result.mended and not result.harmed:
                text = f"Undoing the change to {self.inquiry.label(change.key)} puts the run right."
                finding = self.inquiry.finding("trials", change.key, change.cause, WEAK, text)
                proven.append(replace(finding, locates=2))
        return proven

    async def counterfactuals(self, search: Counterfactuals, to_beat: float) -> list[Finding]:
        findings: list[Finding] = []
        for hypothesis in sorted(search.undecided, key=lambda one: -search.promise(one)):
            if self.made >= TRIALS or search.promise(hypothesis) <= to_beat:
                break
            if verdict := await self._judge(search, hypothesis):
                findings += search.conclusions(verdict, "trials")
                to_beat = max([to_beat, *(finding.weight for finding in findings)])
        return findings

    async def _judge(self, search: Counterfactuals, hypothesis: Hypothesis) -> Verdict | None:
        edit = hypothesis.edit
        first = await self._try(search, edit, search.failing[0])
        if first is None or first.harmed or not first.mended:
            return None
        if edit.forced:
            return Verdict(hypothesis, [first], [])
        failing = [await self._try(search, edit, r) for r in search.failing[1 : 1 + _CONFIRMING]]
        passing = [await self._try(search, edit, r) for r in search.passing[: _CONFIRMING + 1]]
        return Verdict(hypothesis, [first, *filter(None, failing)], list(filter(None, passing)))

    async def _try(self, search: Counterfactuals, edit: WhatIf, run: Recorded) -> Outcome | None:
        try:
            trial = self._edited(self._trial(run), edit, run)
        except ValidationError:
            return None
        self.made += 1
        log = await self.run_trial(trial)
        after = trace_of(log, trial.workflow, trial.called)
        if after.error and after.error.type == "internal":
            return None
        self.live += _asked_anew(log)
        flow = Flow(trial.workflow, trial.called)
        return outcome(search.before(run), Replay(flow, Recorded(after, flow), None, None).ending())

    def _trial(self, run: Recorded) -> Trial:
        trace, workflow = run.trace, self.flow.workflow
        logs = list(self.logs) if run is self.inquiry.run else []
        task = Task(
            id="trial", workflow=workflow.name, inputs=trace.inputs, expected=trace.expected
        )
        if logs and (admitted := logs[-1][0]).type == "run.admitted":
            task = admitted.task.model_copy(update={"expected": trace.expected})
        return Trial(
            workflow=workflow,
            task=task,
            logs=logs or [_log_of(trace, task)],
            called=dict(self.flow.called),
            offline=self.live >= LIVE_TRIALS,
        )

    def _edited(self, trial: Trial, edit: WhatIf, run: Recorded) -> Trial:
        if edit.forced:
            nodes = [n for n in run.ran(edit.key) if dig(n.output, edit.place) is not ABSENT]
            overrides = {n.path: replaced(n.output, edit.place, edit.value) for n in nodes}
            return trial.model_copy(update={"overrides": overrides})
        part = self.flow.parts[edit.key]
        call = part.around("call")
        ids = edit.key.removeprefix(f"{call.key}." if call else "").split(".")
        place = ["outputs"] if ids == [OUTPUTS] else [key for one in ids for key in ("steps", one)]
        written: Json = replaced(part.workflow.as_written(), (*place, *edit.place), edit.value)
        workflow = Workflow.model_validate(written)
        if call:
            return trial.model_copy(update={"called": trial.called | {workflow.name: workflow}})
        return trial.model_copy(update={"workflow": workflow})


def _asked_anew(log: list[Event]) -> bool:
    kinds = {event.path: event.kind for event in log if isinstance(event, StepStarted)}
    free = CODE | {"set", "switch", "map", "loop", "call", "agent", "wait", "approval"}
    return any(
        isinstance(event, StepSucceeded | AttemptFailed)
        and not event.reused
        and kinds[event.path] not in free
        for event in log
    )


def _log_of(trace: Trace, task: Task) -> list[Event]:
    """As much of a log as a trial needs to replay a run's calls."""
    log: list[Event] = [admit(task)]
    for node in trace.nodes:
        if node.status in ("succeeded", "failed") and node.input is not None:
            at: dict[str, Json] = {"at": 0, "path": node.path}
            log.append(StepStarted(**at, kind=node.kind, effect=node.effect, request=node.input))
            value = node.details.get("answer", node.output)
            if node.error:
                answered = node.error.type == "check"
                log.append(AttemptFailed(**at, failure=node.error, answered=answered, value=value))
            else:
                log.append(StepSucceeded(**at, value=value))
    return log
