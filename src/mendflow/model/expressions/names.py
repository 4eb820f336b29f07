"""The names that an expression reads from outside itself."""

import keyword
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mendflow.model.base import Json

NAMESPACES = frozenset({"steps", "errors", "secrets"})


class Namespace(ABC):
    """Values that are read one at a time, by a name that is written out in the expression."""

    @abstractmethod
    def lookup(self, name: str) -> Json:
        """Whatever this raises reaches the caller of `evaluate`, unless `first` catches a skip."""


@dataclass(slots=True)
class Lookup(Namespace):
    read: Callable[[str], Json]

    def lookup(self, name: str) -> Json:
        return self.read(name)


@dataclass(frozen=True)
class Reference:
    """A free name, and the longest constant path that is read from it."""

    root: str
    keys: tuple[str | int, ...]

    @property
    def source(self) -> str:
        return spell(self.root, self.keys)


def spell(base: str, keys: Iterable[str | int]) -> str:
    """The expression that reads `keys` from `base`: `inputs.query`, or `inputs['from']`."""
    return base + "".join(f".{key}" if _may_follow_a_dot(key) else f"[{key!r}]" for key in keys)


def _may_follow_a_dot(key: str | int) -> bool:
    if not isinstance(key, str) or key.startswith("__") or keyword.iskeyword(key):
        return False
    # Python's parser would read another key than one that is not in this form.
    return key.isidentifier() and unicodedata.is_normalized("NFKC", key)
