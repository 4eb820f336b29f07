"""One case, and the problems of a file of them."""

from dataclasses import dataclass, field

from mendflow.model.base import BadInputError, Json

_MOST_SHOWN = 50


@dataclass(frozen=True)
class Case:
    inputs: dict[str, Json]
    """As given: defaults are not filled in."""
    expected: dict[str, Json] | None
    where: str
    """The file and the line."""
    expected_text: dict[str, str] = field(default_factory=dict)
    """The CSV cells whose type had to be guessed: an output that is this text is right too."""


class Faults:
    """Gathers a file's problems, so that one edit can clear them all."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.lines: set[int] = set()
        self._found: list[tuple[int, str]] = []

    def add(self, line: int, message: str) -> None:
        self.lines.add(line)
        self._found += ((line, sentence) for sentence in message.splitlines())
        if len(self._found) > _MOST_SHOWN:
            self.raise_any()

    def raise_any(self) -> None:
        self._found.sort(key=lambda fault: fault[0])
        shown = [f"{self.origin}:{line}: {text}" for line, text in self._found[:_MOST_SHOWN]]
        if len(self._found) > _MOST_SHOWN:
            shown.append(f"{self.origin}: stopped after {_MOST_SHOWN} problems")
        if shown:
            raise BadInputError("\n".join(shown))
