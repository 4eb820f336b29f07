"""Where each step of a workflow stands."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from mendflow.model.problems import KeyPath, did_you_mean
from mendflow.model.steps import LoopStep, MapStep, Step
from mendflow.model.workflow import Workflow

# Comparing names is slow, and a huge file may have as many slips as steps.
_MOST_COMPARISONS = 50_000


@dataclass(eq=False)
class Site:
    id: str
    step: Step
    path: KeyPath
    block: "Site | None"
    inner: "dict[str, Site]" = field(default_factory=dict)


class Outline:
    def __init__(self, workflow: Workflow, unsure_steps: Set[KeyPath] = frozenset()) -> None:
        self.workflow = workflow
        self.unsure_steps = unsure_steps
        self.sites: list[Site] = []
        self.top = self._survey(workflow.steps, (), None)
        self.by_id = {site.id: site for site in reversed(self.sites)}
        self._comparisons = 0

    def find(self, step_id: str, block: Site | None) -> Site | None:
        """The step of that id, if it can be seen from inside `block`."""
        while block is not None:
            if step_id in block.inner:
                return block.inner[step_id]
            block = block.block
        return self.top.get(step_id)

    def suggest(self, name: str, known: Iterable[str], otherwise: str) -> str:
        if self._comparisons > _MOST_COMPARISONS:
            return otherwise
        candidates = list(known)
        self._comparisons += len(candidates)
        return did_you_mean(name, candidates, otherwise)

    def _survey(
        self, steps: Mapping[str, Step], at: KeyPath, block: Site | None
    ) -> dict[str, Site]:
        sites = {}
        for step_id, step in steps.items():
            site = sites[step_id] = Site(step_id, step, (*at, "steps", step_id), block)
            self.sites.append(site)
            if isinstance(step, MapStep | LoopStep):
                site.inner = self._survey(step.steps, site.path, site)
        return sites
