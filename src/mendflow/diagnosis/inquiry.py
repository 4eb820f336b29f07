"""One failed run with all that is known around it, and the findings made about it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from mendflow.diagnosis.fields import Keys, scalars, shortened
from mendflow.diagnosis.flow import INPUTS, OUTPUTS, Flow, Part, Reach, Site
from mendflow.diagnosis.profile import Profile
from mendflow.diagnosis.recorded import Recorded, has_value, is_abridged
from mendflow.diagnosis.replay import WhatIf
from mendflow.diagnosis.shapes import Breach
from mendflow.diagnosis.wording import asked_of_nothing, missing_key
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause, Evidence, Source
from mendflow.model.failures import Failure
from mendflow.model.identity import without_indexes
from mendflow.model.kinds import MODELS, SERVICES
from mendflow.model.trace import Trace, TraceNode

# How much a finding weighs.
CERTAIN = 0.98
CHANGED = 0.95
STRONG = 0.85
LIKELY = 0.7
PLAUSIBLE = 0.5
WEAK = 0.3

REPEATED = 3

_OTHERS = 12
_LEARNED_FROM = 100


@dataclass(frozen=True)
class Finding:
    key: str
    cause: Cause
    weight: float
    evidence: Evidence
    place: Keys = ()
    path: str | None = None
    locates: int = 0
    """It settles where the fault is, whatever it weighs as to why; the highest number wins."""
    undo: WhatIf | None = None


class Inquiry:
    def __init__(
        self,
        trace: Trace,
        profile: Profile | None = None,
        others: Sequence[Trace] = (),
        muted: Collection[str] = (),
        without: Collection[Source] = (),
    ) -> None:
        self.trace = trace
        self.flow = Flow(trace.definition, trace.called) if trace.definition else None
        self.run = Recorded(trace, self.flow)
        self.muted, self.without = muted, without
        self._profile = profile
        self._others = [one for one in others if _is_sibling(one, trace)]

    @property
    def error(self) -> Failure:
        raised = self.run.raised
        unexplained = Failure(type="unknown", message="the run failed, and recorded no error")
        return (raised.error if raised else None) or self.trace.error or unexplained

    @cached_property
    def others(self) -> list[Trace]:
        return [] if "spectrum" in self.without else self._others

    @cached_property
    def passing(self) -> list[Recorded]:
        found = [one for one in self.others if one.status == "succeeded"]
        return [Recorded(one, self.flow) for one in _spread(found)]

    @cached_property
    def failing(self) -> list[Recorded]:
        """Other runs that failed in the same way."""
        found = [one for one in self.others if _manner(one) == _manner(self.trace)]
        return [Recorded(one, self.flow) for one in _spread(found)]

    @cached_property
    def profile(self) -> Profile:
        if "invariants" in self.without:
            return Profile()
        if self._profile and self._profile.runs:
            return self._profile
        profile = Profile()
        for trace in [one for one in self._others if one.status == "succeeded"][:_LEARNED_FROM]:
            profile.learn(trace)
        return profile

    @cached_property
    def breaches(self) -> list[Breach]:
        """Those that lie behind the failure, the earliest first."""
        return [
            breach
            for breach in self.profile.breaches(self.run)
            if breach.specification.id not in self.muted
            and breach.key in self.reach
            and self.reach[breach.key].covers(breach.field)
        ]

    @cached_property
    def failed_part(self) -> Part | None:
        """The step, or the outputs, where the error was raised."""
        if self.flow is None:
            return None
        key = without_indexes(self.error.step or "")
        if self.place[:1] in (("outputs",), ("checks",)):
            outputs = self.flow.parts.get(f"{key}.{OUTPUTS}" if key else OUTPUTS)
            if outputs and (self.place[0] == "outputs" or self._checks(outputs)):
                return outputs
        while key and key not in self.flow.parts:
            key = key.rpartition(".")[0]
        return self.flow.parts.get(key)

    @property
    def failed_key(self) -> str:
        if self.failed_part:
            return self.failed_part.key
        return self.run.key(self.run.raised) if self.run.raised else OUTPUTS

    @property
    def place(self) -> Keys:
        place = self.error.details.get("place")
        return tuple(place) if isinstance(place, list) else ()

    def _checks(self, part: Part) -> list[Site]:
        source = self.error.details.get("expression")
        checks = part.node.conditions.get("checks", ())
        return [Site(part.key, ("checks",), one) for one in checks if one.source == source]

    @cached_property
    def symptoms(self) -> list[list[Site | str]]:
        """For each thing that is visibly wrong, the expressions or the step that gave it."""
        part = self.failed_part
        if self.flow is None or part is None:
            return []
        found = [self.output_sites(name) for name in self.run.wrong_outputs]
        if "expected" in self.error.details:
            return found
        source = self.error.details.get("expression")
        sites = self._checks(part) or [s for s in part.sites if s.expression.source == source]
        return [list(sites) or [part.key], *found]

    def output_sites(self, name: str) -> list[Site | str]:
        sites = self.flow.parts[OUTPUTS].sites if self.flow else []
        return [site for site in sites if site.place[0] == name]

    @cached_property
    def reach(self) -> dict[str, Reach]:
        """The steps that can have brought the failure about."""
        if self.flow and self.symptoms:
            starts = [start for symptom in self.symptoms for start in symptom]
            # A step that took its `error` edge counts as skipped to those that read it.
            lost = [n for n in self.run.absorbed if not has_value(n) and n is not self.run.raised]
            return self.flow.behind(starts, self.run.skipped | set(map(self.run.key, lost)))
        raised, nodes = self.run.raised, self.trace.nodes
        reach: dict[str, Reach] = {}
        level = [raised] if raised else nodes
        seen = {node.path for node in level}
        while level:
            depth = len(reach)
            for node in level:
                reach.setdefault(self.run.key(node), Reach(depth, {()}, steers=False))
            read = [one for node in level for one in self.read_by(node) if one.path not in seen]
            level = list({one.path: one for one in read}.values())
            seen.update(node.path for node in level)
        return reach

    @cached_property
    def has_stopped_working(self) -> bool:
        """Several runs have failed alike, and the step has not worked since the first of them."""
        return len(self.failing) + 1 >= REPEATED and not self.worked_since

    @cached_property
    def worked_since(self) -> int:
        """In how many runs the failed step worked after it had first failed."""
        began = min(run.trace.started_at or 0 for run in (self.run, *self.failing))
        later = (Recorded(one) for one in self.others if (one.started_at or 0) >= began)
        return sum(run.got_through(self.failed_key) for run in later)

    def read_by(self, node: TraceNode) -> list[TraceNode]:
        """Where a trace does not say what a node read, its error may, or else its order."""
        named = re.findall(r"\bsteps\.(\w+)", node.error.message) if node.error else []
        paths = [path for path in node.reads or named if path in self.run.at]
        sources = [self.run.at[path] for path in paths]
        if self.trace.is_foreign:
            # A span works on what the spans inside it returned, and returns what they made.
            inner = (one for holder in (node, *sources) for one in self.run.ending(holder))
            sources += [one for one in inner if one.kind in MODELS | SERVICES]
        if sources or self.flow or node is not self.run.raised:
            return sources
        earlier = self.trace.nodes[: self.trace.nodes.index(node)]
        return [one for one in earlier if one.status == "succeeded"][-3:][::-1]

    @cached_property
    def missing_key(self) -> str | None:
        """JavaScript names only what was asked of the missing value, so the code must tell."""
        child, node = asked_of_nothing(self.error), self.run.raised
        if child is None or node is None:
            return missing_key(self.error)
        code = " ".join(str(text) for _, text in scalars(node.configuration))
        holders = re.findall(rf"""[.'"](\w+)(?:['"]\])?\.{re.escape(child)}\b""", code)
        return holders[0] if len(set(holders)) == 1 and holders[0] != "json" else None

    @cached_property
    def abridged(self) -> list[TraceNode]:
        """Nodes behind the failure whose values are not all on record."""
        return [node for key in self.reach for node in self.run.ran(key) if is_abridged(node)]

    def is_written(self, key: str) -> bool:
        """Whether the failed step names a key itself, and did not take it from the data."""
        node = self.run.raised
        source = self.error.details.get("expression") or (node and node.configuration)
        return not source or key in str(source)

    def name(self, key: str) -> str | None:
        """The step to name for a key. A called workflow's outputs belong to the call."""
        if key.endswith((INPUTS, OUTPUTS)):
            key = key.rpartition(".")[0]
        nodes = self.run.executions.get(key)
        return nodes[0].name if nodes else key.rpartition(".")[2] or None

    def label(self, key: str) -> str:
        return self.name(key) or f"`{key.removeprefix('$')}`"

    def kind(self, key: str) -> str:
        nodes = self.run.executions.get(key)
        if self.flow and key in self.flow.parts:
            return self.flow.parts[key].kind
        return nodes[0].kind if nodes else ""

    def finding(
        self,
        source: Source,
        key: str,
        cause: Cause,
        weight: float,
        text: str,
        place: Keys = (),
        **shown: Json,
    ) -> Finding:
        shown["seen"] = shortened(shown.get("seen"))
        evidence = Evidence(source=source, step=self.name(key), text=text, **shown)
        return Finding(key, cause, weight, evidence, place)


def _is_sibling(other: Trace, trace: Trace) -> bool:
    is_same_run = other is trace or (other.id is not None and other.id == trace.id)
    return not is_same_run and (other.platform, other.workflow) == (trace.platform, trace.workflow)


def _manner(trace: Trace) -> tuple[str, ...]:
    error = trace.error
    if error is None:
        return (trace.status,)
    return trace.status, error.type, without_indexes(error.step or "")


def _spread(traces: list[Trace]) -> list[Trace]:
    count = min(len(traces), _OTHERS)
    return [traces[number * len(traces) // count] for number in range(count)]
