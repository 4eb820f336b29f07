"""What is wrong with something that a person wrote, and where."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal, TypeAlias

from pydantic import Field

from mendflow.model.base import BadInputError, Json, Record

# The keys and indexes that lead to a value in a document.
KeyPath: TypeAlias = tuple[str | int, ...]


class Problem(Record):
    severity: Literal["error", "warning"]
    place: str = Field(description="The step or field, and its line.")
    message: str = Field(description="The cause, then the fix.")
    line: int | None = None
    path: KeyPath = Field(default=(), exclude=True)

    def on_line(self, line: int) -> "Problem":
        place = f"{dotted(self.path)} (line {line})" if self.path else f"line {line}"
        return self.model_copy(update={"line": line, "place": place})

    def shown_in(self, origin: str) -> str:
        """The problem on one line, in the form that editors turn into a link."""
        parts = [
            origin if self.line is None else f"{origin}:{self.line}",
            "warning" if self.severity == "warning" else "",
            dotted(self.path),
            self.message,
        ]
        return ": ".join(filter(None, parts))


class InvalidWorkflowError(BadInputError):
    def __init__(self, origin: str, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(problem.shown_in(origin) for problem in problems))
        self.origin = origin
        self.problems = list(problems)


def error(path: KeyPath, cause: str, fix: str) -> Problem:
    return Problem(
        severity="error", place=dotted(path) or "file", message=f"{cause}; {fix}", path=path
    )


def warning(path: KeyPath, cause: str, fix: str) -> Problem:
    return error(path, cause, fix).model_copy(update={"severity": "warning"})


def errors_among(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def dotted(path: Iterable[str | int]) -> str:
    """A path as it would be written in an expression: `steps.fetch.checks[0]`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=0.65)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    close = closest(name, known)
    return otherwise if close is None else f"did you mean {close!r}?"


def listed(names: Iterable[str], joiner: str = "or", most: int = 20) -> str:
    """Names as a sentence lists them: `a, b or c`."""
    words = list(names)
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def type_of(value: Json) -> str:
    """What a value is, without showing any of it."""
    match value:
        case None:
            return "null"
        case bool():
            return "a boolean"
        case int() | float():
            return "a number"
        case str():
            return "text"
        case list():
            return "a list"
        case dict():
            return "a mapping"
        case _:
            return f"a {type(value).__name__}"
