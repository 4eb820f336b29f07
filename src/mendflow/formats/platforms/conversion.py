"""What a platform's converter gives, and is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from mendflow.model.base import BadInputError, Json
from mendflow.model.failures import Failure
from mendflow.model.problems import KeyPath
from mendflow.model.trace import Trace, TraceNode

Fidelity = Literal["exact", "approximate", "tool", "unsupported"]
# What a converter raises when a field is not of the shape that the platform writes.
MISSHAPEN = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    SyntaxError,
    RecursionError,
)


@dataclass(frozen=True)
class NodeReport:
    node: str
    """The title that the platform's editor shows."""
    type: str
    fidelity: Fidelity = "exact"
    why: str = ""
    id: str = ""
    """The platform's own key for the node."""
    steps: tuple[str, ...] = ()
    """The ids of the steps made from it, the one that does its work first."""
    outputs: tuple[str, ...] = ()
    """The workflow's outputs that are written in this node."""


@dataclass(frozen=True)
class Conversion:
    workflow: dict[str, Json]
    nodes: list[NodeReport]
    notes: list[str] = field(default_factory=list)
    """What the user should know about the workflow as a whole."""
    memo: Json = None
    """Whatever the converter keeps for writing back and for reading logs."""

    @cached_property
    def node_of_step(self) -> dict[str, NodeReport]:
        return {step: node for node in self.nodes for step in node.steps}


class Credential(NamedTuple):
    """The text at `place` is a credential, or holds the credential `value`."""

    place: KeyPath
    name: str
    value: str | None = None


class Answer(NamedTuple):
    """What one call of a step got, before any `reshape`."""

    step: str
    value: Json = None
    failure: Failure | None = None
    details: Json = None


class Refusal(NamedTuple):
    place: str
    why: str


class UnsupportedError(Exception):
    """Why a node cannot become steps that do its work."""


class UnconvertibleError(BadInputError):
    """The document is the platform's, but damaged, or no workflow."""


class InexpressibleError(BadInputError):
    """The platform has no way to say these edits."""

    def __init__(self, *refusals: Refusal) -> None:
        super().__init__("\n".join(f"{one.place}: {one.why}" for one in refusals))
        self.refusals = list(refusals)


@dataclass(frozen=True)
class Platform:
    """No function but `credentials` sees a credential: the others find a marker in its place."""

    name: str
    title: str
    recognizes: Callable[[Json], bool]
    credentials: Callable[[Json], Iterable[Credential]]
    convert: Callable[[Json], Conversion]
    write_back: Callable[[Json, Conversion, dict[str, Json]], Json]
    """From a copy of the document, its conversion and the edited workflow: the new document."""
    inputs_of: Callable[[Trace, Conversion], dict[str, Json]]
    answers_of: Callable[[TraceNode, Trace, Conversion], Iterable[Answer]]
    """A step's answers are used in the order given, one for each of its executions."""
