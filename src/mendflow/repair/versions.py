"""A workflow with those that it calls, patched or not, as a trial runs them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mendflow.engine.context import UnknownValueError
from mendflow.model.identity import without_indexes
from mendflow.model.workflow import Workflow
from mendflow.repair.outcomes import Past


@dataclass(frozen=True)
class Version:
    main: Workflow
    called: Mapping[str, Workflow] = field(default_factory=dict)
    rerun: frozenset[str] = frozenset()
    """The steps whose recorded failures say nothing about this version."""

    @property
    def workflows(self) -> dict[str, Workflow]:
        return {**self.called, self.main.name: self.main}

    def changed(self, workflow: Workflow, rerun: frozenset[str] = frozenset()) -> "Version":
        if workflow.name == self.main.name:
            return Version(workflow, self.called, self.rerun | rerun)
        return Version(self.main, {**self.called, workflow.name: workflow}, self.rerun | rerun)

    def paths_to_rerun(self, past: Past) -> frozenset[str]:
        """In a failed case: those steps' failed calls, or all of theirs if none failed."""
        if not (self.rerun and past.has_failed):
            return frozenset()
        calls = [
            call
            for call in past.recording.calls.values()
            if not self.rerun.isdisjoint(without_indexes(call.path).split("."))
        ]
        failed = [call for call in calls if call.attempt.failure]
        return frozenset(call.path for call in failed or calls)

    async def find(self, name: str, version: int | None) -> tuple[Workflow, None]:
        if name not in self.workflows:
            raise UnknownValueError(f"{name} is not at hand")
        return self.workflows[name], None
