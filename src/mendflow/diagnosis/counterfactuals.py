"""Blames the step in which one small change puts the failed runs right and harms no other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean, median

from mendflow.diagnosis.flow import Flow, Part, Site
from mendflow.diagnosis.hypotheses import Hypotheses, Hypothesis, rewriting, rewritten
from mendflow.diagnosis.inquiry import Finding, Inquiry
from mendflow.diagnosis.mutations import numbers_in, written
from mendflow.diagnosis.recorded import Recorded, read
from mendflow.diagnosis.replay import NO_ERROR, Ending, Replay, WhatIf, edited
from mendflow.diagnosis.suspicion import Suspicion, usual_cause
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause, Source
from mendflow.model.expressions import ExpressionError, compile_expression
from mendflow.model.kinds import MODELS, SERVICES
from mendflow.model.values import is_number, same_json

# Work is counted in steps evaluated, not in time, so that a diagnosis is the same on any machine.
QUICK = 6_000
THOROUGH = 60_000
_COMPILING = 6
_GUESSING = 4
# A hypothesis that promises this much less than a proven one is not worth trying.
_MARGIN = 0.15
_UNKNOWN = 0.55
_CONFIRMING = 6
# A hypothesis that fits this many runs badly is given up.
_GLANCE = 3
# Values of one field differ by less than this, unless its unit has changed.
_SCALE = 12


@dataclass(frozen=True)
class Outcome:
    """What an edit did to one run."""

    mended: float
    """The share of what was wrong that is now right."""
    open: float
    """The share of which nothing is known any more."""
    harmed: bool
    disturbed: bool
    """Outputs that nobody has judged are different, or unknown."""


def outcome(before: Ending, after: Ending) -> Outcome:
    crashed = before.goals[NO_ERROR] is False
    wrong = [g for g, met in before.goals.items() if met is False or (crashed and met is None)]
    now = [after.goals.get(goal) for goal in wrong]
    harmed = any(met and after.goals.get(goal) is False for goal, met in before.goals.items())
    disturbed = any(
        name not in after.outputs or not same_json(value, after.outputs[name])
        for name, value in before.outputs.items()
    )
    if crashed and (False in now or now.count(True) < 2):
        # Many edits merely silence an error; only what is then right counts for one.
        return Outcome(0, 0 if False in now else 1, harmed, disturbed)
    count = len(now) or 1
    return Outcome(now.count(True) / count, now.count(None) / count, harmed, disturbed)


@dataclass(frozen=True)
class Verdict:
    hypothesis: Hypothesis
    failing: list[Outcome]
    passing: list[Outcome]

    def credit(self, one: Outcome) -> float:
        if one.harmed:
            return 0
        if one.mended + one.open < 0.999:
            return one.mended**2
        # Right as far as can be told, if anything can be.
        return one.mended + one.open * (
            0.85 if one.mended else _UNKNOWN * self.hypothesis.is_telling
        )

    @property
    def fit(self) -> float:
        first, *others = map(self.credit, self.failing)
        return first * (0.35 + 0.65 * fmean(others)) if others else first

    @property
    def safety(self) -> float:
        if any(one.harmed for one in self.passing):
            return 0.15
        return 0.75 if any(one.disturbed for one in self.passing) else 1


class Counterfactuals:
    def __init__(self, inquiry: Inquiry, flow: Flow, suspicion: Suspicion, work: int) -> None:
        self._inquiry, self._flow, self._shares = inquiry, flow, suspicion.shares
        self._guesses = Hypotheses(inquiry, flow)
        self._work = work
        self._best = 0.0
        self.failing = [inquiry.run, *inquiry.failing[:_CONFIRMING]]
        self.passing = inquiry.passing[: _CONFIRMING + 2]
        self._before: dict[Recorded, Ending] = {}
        self.undecided: list[Hypothesis] = []
        """Those that only a trial can judge, the likeliest first."""

    def before(self, run: Recorded) -> Ending:
        if run not in self._before:
            self._before[run] = Replay(self._flow, run, None, None).ending()
        return self._before[run]

    def findings(self) -> Iterator[Finding]:
        if False not in self.before(self._inquiry.run).goals.values():
            return
        keys = sorted(self._inquiry.reach.keys() & self._flow.parts.keys(), key=self._rank)
        guesses = [one for key in keys[: self._work // 40] for one in self._guesses.about(key)]
        yield from self._tested(guesses, spare=self._work // 3)
        guesses, spare = [], self._work // 2
        for key in keys:
            if self._work > spare:
                self._work -= _GUESSING * len(self._flow.parts)
                guesses += [*self._guesses.about_reading(key), *self._solved(self._flow.parts[key])]
        yield from self._tested(guesses, spare=0)

    def _tested(self, hypotheses: list[Hypothesis], spare: int) -> Iterator[Finding]:
        distinct = {repr(one.edit): one for one in sorted(hypotheses, key=self.promise)}
        forced: dict[str, list[Verdict]] = {}
        for one in sorted(
            distinct.values(), key=lambda one: (not one.edit.forced, -self.promise(one))
        ):
            if self._work <= spare or (
                not one.edit.forced and self.promise(one) < self._best - _MARGIN
            ):
                break
            verdict = self._judge(one)
            if verdict and one.edit.forced:
                forced.setdefault(one.edit.key, []).append(verdict)
            elif verdict:
                yield from self.conclusions(verdict, "flow")
                self._best = max(self._best, self.promise(one) * verdict.fit * verdict.safety)
        for verdicts in forced.values():
            yield from self.conclusions(best_for_each_run(verdicts), "flow")

    def _rank(self, key: str) -> tuple[float, int, str]:
        return -self._shares[key], self._inquiry.reach[key].depth, key

    def promise(self, hypothesis: Hypothesis) -> float:
        """The weight of its finding, should it explain everything."""
        edit = hypothesis.edit
        # An unlikely edit can put a single run right by chance.
        floor = 0.4 if len(self.failing) > 1 or edit.forced else 0.2
        weight = floor + (0.95 - floor) * hypothesis.likelihood
        discount = 0.8 if self._flow.parts[edit.key].is_outputs else 1
        return weight * discount * (0.9 + 0.1 * self._shares[edit.key])

    def _endings(self, edit: WhatIf, runs: Sequence[Recorded]) -> Iterator[Ending]:
        self._work -= _COMPILING
        try:
            node = edited(self._flow.parts[edit.key], edit)
        except ExpressionError:
            return
        for run in runs:
            ending = Replay(self._flow, run, edit, node).ending()
            self._work -= ending.work + len(run.executions) // 2
            yield ending

    def _judge(self, hypothesis: Hypothesis) -> Verdict | None:
        forced = hypothesis.edit.forced
        runs = self.failing if forced else [*self.failing, *self.passing]
        outcomes: list[Outcome] = []
        for run, ending in zip(runs, self._endings(hypothesis.edit, runs), strict=False):
            outcomes.append(outcome(self.before(run), ending))
            first = outcomes[0]
            if len(outcomes) == 1 and first.open and not first.harmed:
                self.undecided.append(hypothesis)
            if not forced and not Verdict(hypothesis, [first], []).fit:
                return None
            if len(outcomes) > len(self.failing) and outcomes[-1].harmed:
                break
            if (
                not forced
                and len(outcomes) == _GLANCE <= len(self.failing)
                and Verdict(hypothesis, outcomes, []).fit < 0.4
            ):
                return None
        split = len(self.failing)
        return Verdict(hypothesis, outcomes[:split], outcomes[split:]) if outcomes else None

    def _solved(self, part: Part) -> Iterator[Hypothesis]:
        """Constants that would give the expected number, found by taking it as linear in them."""
        run = self._inquiry.run
        expected, seen = run.trace.expected or {}, run.trace.outputs or {}
        name = next((n for n in run.wrong_outputs if is_number(expected[n])), None)
        if name is None or not is_number(seen[name]):
            return
        for site in self._guesses.sites(part.key):
            for start, old, end in islice(numbers_in(site.expression.source), 6):
                step = old or 1
                probe = rewritten(part, site, start + written(old + step) + end)
                for ending in self._endings(probe, [run]):
                    moved = ending.outputs.get(name)
                    if is_number(moved) and moved != seen[name]:
                        new = old + step * (expected[name] - seen[name]) / (moved - seen[name])
                        yield self._constant(part, site, f"{start}{new:.3g}{end}")

    def _constant(self, part: Part, site: Site, source: str) -> Hypothesis:
        # Some constant fits any one run.
        likelihood = 0.75 if len(self.failing) > 1 else 0.4
        return rewriting(part, site, source, usual_cause(self._inquiry, part.key, site), likelihood)

    def conclusions(self, verdict: Verdict, source: Source) -> Iterator[Finding]:
        inquiry, hypothesis = self._inquiry, verdict.hypothesis
        edit, weight = hypothesis.edit, self.promise(hypothesis) * verdict.fit
        if hypothesis.is_apparent and verdict.failing[0].open:
            text = f"By their names, {inquiry.label(edit.key)} should have {hypothesis.text}."
            yield inquiry.finding("workflow", edit.key, hypothesis.cause, 0.55, text, edit.place)
        if weight < 0.15:
            return
        mended = sum(one.mended == 1 and not one.harmed for one in verdict.failing)
        does = f"would put {mended} of {len(verdict.failing)} failing runs right"
        if not mended:
            does = "would change how the failing runs end"
        text = f"In {inquiry.label(edit.key)}, {hypothesis.text} {does}"
        if producer := self._changed_producer(verdict):
            # The reader suits the passing runs, so it is the value that comes in another form.
            text += f": passing runs had that value from {inquiry.label(producer)} in another form."
            is_model = inquiry.kind(producer) in MODELS
            cause: Cause = "response_format" if is_model else "interface_mismatch"
            yield inquiry.finding(source, producer, cause, 0.9 * verdict.fit, text)
            return
        if verdict.passing and verdict.safety > 0.5:
            text += f" and break none of {len(verdict.passing)} passing ones"
        place = () if edit.forced else edit.place
        weight *= verdict.safety
        yield inquiry.finding(source, edit.key, hypothesis.cause, weight, f"{text}.", place)

    def _changed_producer(self, verdict: Verdict) -> str | None:
        """The call whose value an edit converts, if it is unlike those in the passing runs."""
        inquiry, hypothesis = self._inquiry, verdict.hypothesis
        if hypothesis.adapts is None or hypothesis.cause != "interface_mismatch":
            return None
        site, reference = hypothesis.adapts
        source = compile_expression(reference.source)
        origin = self._flow.origin(Site(site.key, site.place, source))
        if origin is None or inquiry.kind(origin) not in SERVICES | MODELS:
            return None
        for breach in inquiry.breaches:
            is_read = breach.key == origin and breach.field[-1:] == reference.keys[-1:]
            if is_read and breach.departure in ("range", "type") and verdict.fit == 1:
                return origin
        failing, passing = (
            [read(names, reference)[1] for run in runs for names in run.scopes(site)]
            for runs in (self.failing, self.passing)
        )
        return origin if verdict.safety < 0.5 and _are_unlike(failing, passing) else None


def _are_unlike(failing: list[Json], passing: list[Json]) -> bool:
    sizes = [
        [abs(one) for one in values if is_number(one) and one] for values in (failing, passing)
    ]
    if all(sizes):
        return not 1 / _SCALE < median(sizes[0]) / median(sizes[1]) < _SCALE
    texts = [{one for one in values if isinstance(one, str)} for values in (failing, passing)]
    return bool(texts[0]) and texts[0].isdisjoint(texts[1])


def best_for_each_run(verdicts: list[Verdict]) -> Verdict:
    """Each failed run may need another value of the same step."""
    first = max(verdicts, key=lambda one: one.credit(one.failing[0]))
    columns = zip(*(one.failing for one in verdicts), strict=False)
    return replace(first, failing=[max(column, key=first.credit) for column in columns])
