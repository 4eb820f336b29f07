"""The names that an expression reads from outside itself."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from mendflow.model.base import Json

NAMESPACES = frozenset({"steps", "errors", "secrets"})


class Namespace(ABC):
    """Values that are read one at a time, by a name that is written out in the expression."""

    @abstractmethod
    def lookup(self, name: str) -> Json:
        """Whatever this raises reaches the caller of `evaluate`, unless `first` catches a skip."""


@dataclass(frozen=True)
class Reference:
    """A free name, and the longest constant path that is read from it."""

    root: str
    keys: tuple[str | int, ...]
