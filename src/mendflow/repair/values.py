"""Walks recorded values by path."""

from collections.abc import Callable, Iterator

from mendflow.model.base import Json

# In a path, stands for every item of a list.
EACH = ...
Path = tuple[Json, ...]


def parts(value: Json, depth: int = 4, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """The value and what it holds, by path. Of a list, only the first item is entered."""
    yield path, value
    if depth and isinstance(value, dict):
        for key in list(value)[:60]:
            yield from parts(value[key], depth - 1, (*path, key))
    elif depth and isinstance(value, list) and value:
        yield from parts(value[0], depth - 1, (*path, 0))


def leaves(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def values_at(value: Json, path: Path) -> list[Json]:
    """Whatever is there; nothing if the path leads nowhere."""
    found = [value]
    for key in path:
        if key is EACH:
            found = [item for one in found if isinstance(one, list) for item in one[:50]]
        elif isinstance(key, int):
            found = [
                one[key] for one in found if isinstance(one, list) and -len(one) <= key < len(one)
            ]
        else:
            found = [one[key] for one in found if isinstance(one, dict) and key in one]
    return found


def kind_of(value: Json) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__


def paths_in(value: Json, depth: int = 5, path: Path = ()) -> Iterator[Path]:
    """Every path in the value, with EACH for the items of a list."""
    yield path
    if depth and isinstance(value, dict):
        for key in list(value)[:100]:
            yield from paths_in(value[key], depth - 1, (*path, key))
    elif depth and isinstance(value, list):
        yield from dict.fromkeys(
            p for item in value[:5] for p in paths_in(item, depth - 1, (*path, EACH))
        )


def map_leaves(change: Callable[[Json], Json], value: Json) -> Json:
    if isinstance(value, dict):
        return {key: map_leaves(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(change, item) for item in value]
    return change(value)
