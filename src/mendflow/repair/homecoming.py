"""A patch for a workflow that lives on another platform is of use only if it can go there."""

from collections.abc import Callable

from mendflow.model.base import BadInputError
from mendflow.model.values import same_json
from mendflow.model.workflow import Workflow
from mendflow.repair.drafts import Draft
from mendflow.repair.lab import Lab
from mendflow.repair.versions import Version

# The workflow as it is after an export and an import. Raises BadInputError if it cannot go.
RoundTrip = Callable[[Workflow], Workflow]


def why_it_stays(version: Version, round_trip: RoundTrip) -> str | None:
    try:
        round_trip(version.main)
    except BadInputError as refusal:
        return "; ".join(str(refusal).splitlines())
    return None


async def changes_on_the_way(draft: Draft, round_trip: RoundTrip, lab: Lab) -> bool:
    """Whether some case comes out otherwise with the patch as the platform is given it."""
    version = Version(round_trip(draft.version.main), draft.version.called)
    if version.main.as_written() == draft.version.main.as_written():
        return False
    for case in sorted(draft.passing):
        here = draft.outcomes[case]
        there = await lab.run(version, here.task, draft.past(case), offline=True)
        if there.failure or not same_json(here.outputs, there.outputs):
            return True
    return False
