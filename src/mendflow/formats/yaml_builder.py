"""Builds JSON values from a parser's events, keeping their lines and holding them to limits."""

from dataclasses import dataclass, field

from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.problems import KeyPath, Problem, error

# Room for the deepest value inside the deepest block.
MOST_DEPTH = limits.VALUE_DEPTH + 2 * limits.BLOCK_DEPTH + 4
MOST_VALUES = 1_000_000
MOST_CHARACTERS = 4 * limits.WORKFLOW_BYTES


class UnreadableError(Exception):
    """Reading cannot go on past the last of these problems."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = list(problems)


def unreadable(line: int, cause: str, fix: str, path: KeyPath = ()) -> UnreadableError:
    return UnreadableError(error(path, cause, fix).on_line(line))


def too_deep(line: int) -> UnreadableError:
    return unreadable(
        line, f"values are nested deeper than the limit of {MOST_DEPTH}", "flatten them"
    )


@dataclass(frozen=True)
class Document:
    data: Json
    problems: list[Problem]
    # By the id of each list and mapping in `data`: the line of each index or key.
    lines: dict[int, dict[str | int, int]]

    def line_of(self, path: KeyPath) -> int:
        """The line of `path`, or of as much of it as was written."""
        value, line = self.data, 1
        for part in path:
            if part not in self.lines.get(id(value), ()):
                break
            value, line = value[part], self.lines[id(value)][part]
        return line


@dataclass(slots=True)
class Node:
    """A finished value, measured with its aliases written out."""

    value: Json
    values: int = 1
    characters: int = 0
    depth: int = 0


@dataclass(slots=True)
class _Open:
    node: Node
    line: int
    lines: dict[str | int, int]
    key: str | None = None
    key_line: int = 0
    merging: bool = False
    merged: set[str] = field(default_factory=set)


class DocumentBuilder:
    def __init__(self) -> None:
        self._open: list[_Open] = []
        self._data: Json = None
        self._lines: dict[int, dict[str | int, int]] = {}
        # A value that a merge or a duplicate drops must stay alive, or its id could be reused.
        self._containers: list[Json] = []
        self._problems: list[Problem] = []
        self._values = self._characters = 0

    @property
    def wants_key(self) -> bool:
        top = self._open[-1] if self._open else None
        return top is not None and top.key is None and isinstance(top.node.value, dict)

    @property
    def path(self) -> KeyPath:
        """Where the next value will go."""
        parts = (
            len(level.node.value) if isinstance(level.node.value, list) else level.key
            for level in self._open
        )
        return tuple(part for part in parts if part is not None)

    def note(self, problem: Problem, line: int) -> None:
        self._problems.append(problem.on_line(line))

    def key(self, text: str, line: int, *, merging: bool = False) -> None:
        top = self._open[-1]
        top.key, top.key_line, top.merging = text, line, merging
        top.node.characters += len(text)
        if text in top.lines and text not in top.merged:
            cause = f"duplicate key {text!r}, first written on line {top.lines[text]}"
            self.note(error(self.path, cause, "rename or remove one of the two"), line)
        top.merged.discard(text)

    def open(self, container: list[Json] | dict[str, Json], line: int) -> None:
        self._check_depth(1, line)
        self._containers.append(container)
        lines = self._lines[id(container)] = {}
        self._open.append(_Open(Node(container, depth=1), line, lines))

    def close(self) -> Node:
        top = self._open.pop()
        self._values += 1
        self._place(top.node, top.line)
        return top.node

    def add(self, node: Node, line: int) -> None:
        """Add a scalar, or what an alias stands for."""
        self._values += node.values
        self._characters += node.characters
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise unreadable(
                line,
                f"with its aliases written out, the file is over the limit of {MOST_VALUES:,} "
                f"values or {MOST_CHARACTERS:,} characters",
                "use fewer aliases, or pass large data as an input",
            )
        self._check_depth(node.depth, line)
        self._place(node, line)

    def finish(self) -> Document:
        return Document(self._data, self._problems, self._lines)

    def _check_depth(self, more: int, line: int) -> None:
        if len(self._open) + more > MOST_DEPTH:
            raise too_deep(line)

    def _place(self, node: Node, line: int) -> None:
        if not self._open:
            self._data = node.value
            return
        top = self._open[-1]
        parent = top.node
        parent.values += node.values
        parent.characters += node.characters
        parent.depth = max(parent.depth, node.depth + 1)
        if top.key is None:
            top.lines[len(parent.value)] = line
            parent.value.append(node.value)
        elif top.merging:
            self._merge(top, node.value)
        else:
            top.lines[top.key] = top.key_line
            parent.value[top.key] = node.value
        top.key = None

    def _merge(self, into: _Open, sources: Json) -> None:
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                cause = "`<<` merges only mappings"
                self.note(error(self.path, cause, "give it one, or a list of them"), into.key_line)
                continue
            for key, value in source.items():
                if key not in into.lines:
                    into.node.value[key] = value
                    into.lines[key] = self._lines[id(source)][key]
                    into.merged.add(key)
