"""Where a run should go: a proposal by affinity, and a critic that may refuse it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mendflow.model.allocation import Capacity, Ticket

# How much the latest run counts in an executor's pace.
PACE_WEIGHT = 0.3


@dataclass(eq=False)
class Executor:
    id: str
    capacity: Capacity
    capabilities: frozenset[str]
    runs: set[str] = field(default_factory=set)
    pace: dict[str, float] = field(default_factory=dict)
    """Seconds that a run of each workflow lately took here; a workflow listed here is warm."""
    paced_at: float = 0.0
    on_probation: dict[str, int] = field(default_factory=dict)
    """Runs suspected of killing executors, each with how many may be tried together with it."""
    has_stalled: bool = False

    def load_with(self, more: int) -> float:
        return (len(self.runs) + more) / self.capacity.slots

    def note_pace(self, workflow: str, seconds: float, now: float) -> None:
        self.paced_at = now
        before = self.pace.get(workflow, seconds)
        self.pace[workflow] = before + PACE_WEIGHT * (seconds - before)


def propose(ticket: Ticket, executors: Iterable[Executor]) -> list[Executor]:
    """The best first: able to do the most of the run, sound, nearby, soonest done, and warm."""
    executors = list(executors)
    # An executor that has not run this workflow yet is taken to be quick, so that it gets to try.
    paces = [one.pace[ticket.workflow] for one in executors if ticket.workflow in one.pace]
    best_pace = min(paces, default=1.0)

    def distance(executor: Executor) -> tuple[int, bool, bool, float, bool]:
        return (
            sum(want not in executor.capabilities for want in ticket.wants),
            executor.has_stalled,
            ticket.location not in (None, executor.capacity.location),
            executor.pace.get(ticket.workflow, best_pace) * executor.load_with(1),
            ticket.workflow not in executor.pace,
        )

    return sorted(executors, key=distance)


def can_serve(ticket: Ticket, executor: Executor) -> bool:
    return not ticket.needs or any(executor.capabilities.issuperset(one) for one in ticket.needs)


def objection(
    ticket: Ticket, executor: Executor, running: Mapping[str, int], *, company: int | None
) -> str | None:
    """Why the run may not go to this executor now, if there is a reason.

    A suspect is tried with at most `company` suspects, itself included.
    """
    if executor.capacity.draining or executor.capacity.blocked:
        return "the executors that could run it are stopping or blocked"
    if ticket.urgent:
        return None
    if not can_serve(ticket, executor):
        return "no executor can serve it"
    if ticket.concurrency and running.get(ticket.workflow, 0) >= ticket.concurrency:
        return f"the workflow allows {ticket.concurrency} runs at once"
    if len(executor.runs) >= executor.capacity.slots:
        return "every slot is taken"
    if company and len(executor.on_probation) >= min([company, *executor.on_probation.values()]):
        return "runs that outlived several executors are being tried in small groups"
    return None


def precedence(ticket: Ticket, sequence: int, running: Counter[str]) -> tuple[int, ...]:
    """Lowest goes first. At equal priority, a flood of one workflow cannot starve another."""
    return (not ticket.urgent, -ticket.priority, running[ticket.workflow], sequence)
