"""A workflow with some candidates applied, and how each case came out under it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mendflow.model.patch import Patch
from mendflow.model.problems import errors_among
from mendflow.model.validation import problems_of
from mendflow.repair.candidates import Candidate
from mendflow.repair.outcomes import Outcome, Past
from mendflow.repair.refusals import outage, refusal
from mendflow.repair.versions import Version

# Two faults at once are less likely than one.
ANOTHER_FAULT = 0.8


@dataclass(eq=False)
class Draft:
    version: Version
    outcomes: Mapping[int, Outcome]
    parent: "Draft | None" = None
    candidate: Candidate | None = None
    penalty: float = 0
    """For passing cases that now come out otherwise."""
    support: float = 0
    children: list["Draft"] = field(default_factory=list)
    _pasts: dict[int, Past] = field(default_factory=dict)

    @cached_property
    def lineage(self) -> list["Draft"]:
        """The drafts that led here, without the unpatched one."""
        return [*self.parent.lineage, self] if self.parent else []

    @property
    def root(self) -> "Draft":
        return self.parent.root if self.parent else self

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [draft.candidate for draft in self.lineage if draft.candidate]

    @property
    def cost(self) -> float:
        costs = (draft.penalty + ANOTHER_FAULT for draft in self.lineage)
        return sum(costs) + sum(one.cost for one in self.candidates)

    @property
    def needs(self) -> float:
        return sum(one.needs for one in self.candidates)

    @property
    def patch(self) -> Patch:
        edits = [edit for one in self.candidates for edit in one.edits]
        return Patch(edits=edits, summary="; ".join(one.summary for one in self.candidates))

    @cached_property
    def is_valid(self) -> bool:
        return not any(errors_among(problems_of(one)) for one in self.version.workflows.values())

    @cached_property
    def passing(self) -> frozenset[int]:
        return frozenset(case for case, one in self.outcomes.items() if one.failure is None)

    @cached_property
    def fixed(self) -> frozenset[int]:
        return self.passing - self.root.passing

    @cached_property
    def open(self) -> frozenset[int]:
        """The failing cases that some patch might fix."""
        return frozenset(c for c, one in self.outcomes.items() if one.failure and not refusal(one))

    @cached_property
    def at_fault(self) -> frozenset[int]:
        """Those of them for which a prompt or logic may be to blame."""
        return frozenset(case for case in self.open if not outage(self.outcomes[case]))

    def past(self, case: int) -> Past:
        """The case's record, with the reads that this draft's trial added to it."""
        if case not in self._pasts:
            outcome = self.outcomes[case]
            is_known = any(log[-1] is outcome.log[-1] for log in outcome.past.logs)
            self._pasts[case] = (
                outcome.past if is_known else Past([*outcome.past.logs, outcome.replayable_log])
            )
        return self._pasts[case]
