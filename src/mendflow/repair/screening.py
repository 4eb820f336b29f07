"""Evaluates a candidate where it stands, on the recorded values, before anything is run.

Most candidates end here: they change nothing in a failing case, fail in a passing one, or give the
very values that a cheaper one gave.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from pydantic_core import to_json

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, compile_expression
from mendflow.repair.candidates import Candidate
from mendflow.repair.code_batches import run_variants
from mendflow.repair.lab import Lab
from mendflow.repair.rounds import NoValue, answer_of, value_of
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed

_DODGING = 1.0
_VARIANTS_PER_BATCH = 120
_CALLS_PER_BATCH = 100


@dataclass
class Screened:
    affected: set[int] | None = None
    """The cases in which it changes a value; None if that is not known."""
    behaviour: Hashable | None = None
    """Equal for candidates that no recorded case can tell apart."""
    answers: dict[int, dict[str, Json]] = field(default_factory=dict)
    """By case and path, what its code returns."""
    penalty: float = 0


class Screen:
    def __init__(self, scene: Scene, candidates: Sequence[Candidate], lab: Lab) -> None:
        self._scene = scene
        self._lab = lab
        self._with_code = [candidate for candidate in candidates if candidate.code is not None]
        self._results: dict[Candidate, list[Json] | None] = {}

    async def __call__(self, candidate: Candidate) -> Screened | None:
        """None if the candidate is hopeless."""
        self._lab.screened += 1
        if candidate.code is not None:
            return await self._code(candidate)
        if len(candidate.sources) != 1:
            return Screened()
        [(site, source)] = candidate.sources.items()
        try:
            expression = compile_expression(source)
        except ExpressionError:
            return None
        sightings = self._scene.sightings(site)
        pairs = [(one.value, value_of(expression, one.names)) for one in sightings]
        if site.is_condition:
            pairs = [(_truth(old), _truth(new)) for old, new in pairs]
        cases = [one.round.case for one in sightings]
        return self._compare(site.owner, site, zip(cases, pairs, strict=True))

    def _compare(
        self, owner: Placed | None, where: Hashable, seen: Iterable[tuple[int, tuple[Json, Json]]]
    ) -> Screened | None:
        affected, values, hopeful, mends_an_error = set(), [], False, False
        for case, (old, new) in seen:
            values.append(key := _key(new))
            if key == _key(old):
                continue
            if new is NoValue.ERROR and case in self._scene.passing:
                return None
            affected.add(case)
            mends_an_error |= old is NoValue.ERROR
            hopeful |= new is not NoValue.ERROR and case in self._scene.failing
        if not hopeful:
            return None
        # In a loop, a changed value changes what the next round sees.
        is_settled = not self._is_in_loop(owner) and NoValue.UNKNOWN not in values
        # To get round an error in some cases is no reason to compute something else in the others.
        penalty = _DODGING * (mends_an_error and not affected.isdisjoint(self._scene.passing))
        return Screened(affected, (where, *values) if is_settled else None, penalty=penalty)

    def _is_in_loop(self, owner: Placed | None) -> bool:
        around = (*owner.holders, owner.id) if owner else ()
        return any(self._scene.steps[step].step.kind == "loop" for step in around)

    async def _code(self, candidate: Candidate) -> Screened | None:
        placed = self._scene.steps[str(candidate.step)]
        calls = [pair for pair in self._scene.executions(placed.id) if pair[1].attempts]
        # The cases that are tried first get all their answers, and so need no trial.
        calls.sort(key=lambda pair: (pair[0].case not in self._scene.failing, pair[0].case))
        is_complete, calls = len(calls) <= _CALLS_PER_BATCH, calls[:_CALLS_PER_BATCH]
        if candidate not in self._results:
            later = self._with_code[self._with_code.index(candidate) :]
            batch = [one for one in later if one.step == placed.id][:_VARIANTS_PER_BATCH]
            arguments = [execution.request.get("with", {}) for _, execution in calls]
            sources = [str(one.code) for one in batch]
            results = await run_variants(self._lab, placed.step.kind, sources, arguments)
            self._results |= dict(zip(batch, results, strict=True))
        values = self._results[candidate]
        if values is None:
            return Screened()
        olds = [answer_of(execution) for _, execution in calls]
        olds = [NoValue.ERROR if old is NoValue.UNKNOWN else old for old in olds]
        if any(new is NoValue.ERROR is not old for old, new in zip(olds, values, strict=True)):
            return None
        cases = [round_.case for round_, _ in calls]
        screened = self._compare(
            placed, placed.id, zip(cases, zip(olds, values, strict=True), strict=True)
        )
        if screened and screened.affected:
            # There it still fails, or never ends, and a trial would only wait for that.
            screened.affected -= {cases[n] for n, new in enumerate(values) if new is NoValue.ERROR}
        if screened and not is_complete:
            screened.affected = None
        if screened and screened.behaviour:
            for (round_, execution), value in zip(calls, values, strict=True):
                if value is not NoValue.ERROR:
                    screened.answers.setdefault(round_.case, {})[execution.path] = value
        return screened


def _truth(value: Json) -> Json:
    return value if isinstance(value, NoValue) else bool(value)


def _key(value: Json) -> Hashable:
    return value if isinstance(value, NoValue) else to_json(value)
