"""A patch that a generator proposes, with how much it asks us to believe."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from mendflow.model.diagnosis import STRATEGIES, Cause, Strategy
from mendflow.model.patch import Edit, Patch
from mendflow.repair.sites import Site

# Two patches whose costs are closer than this fit equally.
MARGIN = 0.3
_GUESSES_WAIT = 0.9


@dataclass(eq=False)
class Candidate:
    """`cost` is how unlikely the patch is before any trial: 1 for a slip of one operator or a
    plain rename, 2 for a constant taken from the data, 3 for a term that was left out.

    `needs` is how many bits the cases must tell in its favour. A patch that follows from the
    failure needs none; one that was found by trying needs enough to rule out chance.
    """

    edits: list[Edit]
    summary: str
    tactic: str
    cause: Cause
    step: str | None
    cost: float
    _: KW_ONLY
    needs: float = 0
    plausible: bool = False
    """Worth showing as unproven even if no case tells anything in its favour."""
    doubt: str | None = None
    """Why no trial can verify it."""
    rerun: frozenset[str] = frozenset()
    sources: Mapping[Site, str] = field(default_factory=dict)
    """If it only rewrites expressions: those, so that they can be screened where they stand."""
    code: str | None = None
    """If it only rewrites its step's code: that."""
    neighbours: Sequence[list[Edit]] = ()
    """The same with a bound nearby. If the cases allow those too, they do not fix the bound."""
    workflow: str = ""
    from_model: bool = False

    @property
    def patch(self) -> Patch:
        return Patch(edits=self.edits, summary=self.summary)

    @property
    def is_guess(self) -> bool:
        return bool(self.needs) and not self.plausible

    @property
    def turn(self) -> float:
        """What follows from the failure is tried before the guesses of the same cost."""
        return self.cost + _GUESSES_WAIT * (self.needs > 0.5)

    @property
    def strategy(self) -> Strategy:
        return STRATEGIES.get(self.cause, "edit_code")


def needs_for(cost: float) -> float:
    """There are more patches at each higher cost, so more of them fit by chance."""
    return max(0.9, 2.5 * (cost - 0.8))
