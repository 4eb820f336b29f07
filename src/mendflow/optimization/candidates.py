"""A candidate is the original after some moves, with how it did on the cases that it has met."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from mendflow.model.expressions import Reference, compile_expression
from mendflow.model.optimization import Change, ChangeKind, Level
from mendflow.model.workflow import Workflow
from mendflow.optimization.rewriting import Sheet
from mendflow.optimization.runs import Run

LEVELS: Mapping[ChangeKind, Level] = {
    "demonstrations": "node",
    "instructions": "node",
    "model": "node",
    "settings": "node",
    "cascade": "node",
    "prune": "graph",
    "parallelize": "graph",
    "merge": "graph",
    "vote": "graph",
    "review": "graph",
    "route": "input",
    "skip": "input",
}


@dataclass(frozen=True, eq=False)
class Move:
    kind: ChangeKind
    step: str
    summary: str
    make: Callable[[Sheet], None]
    fitted: frozenset[str] = frozenset()
    """The training cases that it was made from, on which its scores say nothing."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """For each new step, the one that it is a copy of."""
    instead: str | None = None
    """What takes the step's place: a model, or an expression for its value."""

    @property
    def change(self) -> Change:
        return Change(kind=self.kind, level=LEVELS[self.kind], step=self.step, summary=self.summary)


@dataclass(eq=False)
class Candidate:
    number: int
    workflow: Workflow
    parent: "Candidate | None" = None
    move: Move | None = None
    runs: dict[str, Run] = field(default_factory=dict)
    """By case, of training and validation."""
    dropped: str = ""
    """Why, if it was."""
    deviates: bool = False

    @property
    def lineage(self) -> list["Candidate"]:
        """From the original to this one."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def moves(self) -> list[Move]:
        return [one.move for one in self.lineage if one.move]

    @property
    def fitted(self) -> frozenset[str]:
        return frozenset[str]().union(*(move.fitted for move in self.moves))

    @property
    def aliases(self) -> dict[str, str]:
        return {new: old for move in self.moves for new, old in move.aliases.items()}

    @property
    def stand_ins(self) -> dict[str, Reference]:
        """For each step that was removed, what is read in its place."""
        removals = (move for move in self.moves if move.kind in ("prune", "merge"))
        return {
            move.step: reference
            for move in removals
            if move.instead
            for reference in compile_expression(move.instead).references
        }
