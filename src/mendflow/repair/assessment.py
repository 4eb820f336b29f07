"""Drops hopeless patches before they are run, on four grounds, and those that a guard forbids."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, compile_expression
from mendflow.model.patch import PatchError, differences
from mendflow.model.problems import errors_among
from mendflow.model.repair import Ground
from mendflow.model.validation import problems_of
from mendflow.model.values import as_text
from mendflow.model.workflow import Workflow, walk
from mendflow.repair.candidates import Candidate
from mendflow.repair.drafts import Draft
from mendflow.repair.guards import forbidden
from mendflow.repair.sites import sites_of
from mendflow.repair.values import leaves
from mendflow.repair.versions import Version

_SETTINGS = frozenset({"retry", "timeout", "fallbacks", "concurrency", "model"})
_SILENCERS = re.compile(r"\b(?:min|max|abs)\s*\(|\b(?:except|catch)\b")
_LITERAL = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|(?<![\w.])(\d+(?:\.\d+)?)""")
_MOST_STEPS_CHANGED = 0.5
_LEAST_TEXT_KEPT = 0.15


class Rejection(NamedTuple):
    ground: Ground
    why: str


Judge = Callable[[Draft, Workflow], Awaitable[Rejection | None]]


@dataclass(frozen=True)
class Assessor:
    models: Iterable[str] = ()
    enabled: bool = True
    """Without it, only the structure and the guards are held to, which any trial relies on."""
    judge: Judge | None = None
    """A model's view of what a model proposed."""

    async def assess(self, draft: Draft, candidate: Candidate) -> Version | Rejection:
        before = draft.version.workflows[candidate.workflow]
        try:
            after = candidate.patch.apply(before)
        except PatchError as error:
            return Rejection("structure", str(error))
        if not _keeps_the_structure(candidate) and (errors := errors_among(problems_of(after))):
            return Rejection("structure", f"{errors[0].place}: {errors[0].message}")
        if why := forbidden(before, after, self.models):
            return Rejection("guard", why)
        is_generated = candidate.sources or candidate.code is not None
        if not is_generated and (why := next(_fakes(draft, candidate, before, after), None)):
            return Rejection("guard", why)
        rejection = None
        if self.enabled and not is_generated:
            rejection = (
                _offset(before, after)
                or _consistency(draft, before, after)
                or _semantics(before, after)
            )
        if self.enabled and self.judge and candidate.from_model and not rejection:
            rejection = await self.judge(draft, after)
        return rejection or draft.version.changed(after, candidate.rerun)


def _keeps_the_structure(candidate: Candidate) -> bool:
    """Whether it can be run unchecked, which saves most of the time. A winner is checked later."""
    try:
        return candidate.code is not None or (
            bool(candidate.sources)
            and all(
                set(compile_expression(source).references) == set(site.expression.references)
                for site, source in candidate.sources.items()
            )
        )
    except ExpressionError:
        return False


def _changes(before: Workflow, after: Workflow) -> list[tuple[tuple[Json, ...], Json, Json]]:
    return list(differences(before.as_written(), after.as_written()))


def _offset(before: Workflow, after: Workflow) -> Rejection | None:
    if before.model_dump_json() == after.model_dump_json():
        return Rejection("offset", "it changes nothing")
    old, new = dict(walk(before.steps)), dict(walk(after.steps))
    rewritten = [name for name in old if _is_rewritten(old[name], new.get(name))]
    if len(rewritten) > max(2, _MOST_STEPS_CHANGED * len(old)):
        return Rejection("offset", f"it rewrites {len(rewritten)} of {len(old)} steps")
    return None


def _is_rewritten(old: Json, new: Json) -> bool:
    if new is None or old.kind != new.kind:
        return True
    texts = [
        one.model_dump_json(exclude_unset=True, exclude={"steps"}).split() for one in (old, new)
    ]
    return old != new and SequenceMatcher(None, *texts).quick_ratio() < _LEAST_TEXT_KEPT


def _consistency(draft: Draft, before: Workflow, after: Workflow) -> Rejection | None:
    is_settings = all(not _SETTINGS.isdisjoint(path) for path, _, _ in _changes(before, after))
    if not draft.at_fault and not is_settings:
        return Rejection("consistency", "it changes a prompt or logic, and the fault is an outage")
    return None


def _semantics(before: Workflow, after: Workflow) -> Rejection | None:
    """A step or an output that took its value from the task must still do so."""
    old, new = _readers(before), _readers(after)
    kept = {f"steps.{name}" for name, _ in walk(after.steps)} | {
        f"outputs.{n}" for n in after.outputs
    }
    if deaf := sorted((old - new) & kept):
        return Rejection("semantics", f"{deaf[0]} would no longer read anything")
    return None


def _readers(workflow: Workflow) -> set[str]:
    return {
        f"steps.{site.step}" if site.owner else f"outputs.{site.path[1]}"
        for site in sites_of(workflow)
        if site.expression.references and not site.is_check
    }


def _fakes(draft: Draft, candidate: Candidate, before: Workflow, after: Workflow) -> Iterator[str]:
    """What a model might write to make the cases pass without repairing anything."""
    if not candidate.from_model:
        return
    outcomes = [draft.outcomes[case] for case in draft.open]
    known = before.model_dump_json()
    usual = {"0", "1", "2", "100", *re.findall(r"[\w.]+", known)}
    told = {as_text(v) for one in outcomes for _, v in leaves([one.task.inputs, one.expected])}
    told = {text for text in told - usual if len(text) < 4 or text not in known}
    for path, old, new in _changes(before, after):
        was, now = (
            " ".join(as_text(v) for _, v in leaves("" if one is ... else one)) for one in (old, new)
        )
        is_prose = not {"prompt", "system", "messages"}.isdisjoint(path)
        literals = set() if is_prose else {"".join(found) for found in _LITERAL.findall(now)}
        if any(len(text) > 20 and text in now for text in told) or len(literals & told) > 1:
            yield "it memorizes the cases"
        silences = not is_prose and len(_SILENCERS.findall(now)) > len(_SILENCERS.findall(was))
        if silences and (
            re.search(r"except|catch", now) or not all(one.expected for one in outcomes)
        ):
            yield "it clamps a value or swallows an error"
        if "reshape" in path and re.search(r"[:,]\s*(-?[\d.]+|True|False|'[^']*')\s*[,})]", now):
            yield "it puts a constant in place of a step's answer"
