"""The `flatted` encoding, in which n8n stores executions: a list whose items name each other."""

from mendflow.formats.foreign_json import Part
from mendflow.formats.traces.json_values import MAX_DEPTH
from mendflow.model.base import Json

# Items may be shared, so a small file can stand for a value too large to walk.
MAX_VALUES = 20_000_000
CYCLE = "[circular]"


def unflatten(part: Part) -> Json:
    table = part.value
    # By index: the value, how many values it holds, and how deep it is.
    built: dict[int, tuple[Json, int, int]] = {}

    def resolve(item: Json, depth: int) -> tuple[Json, int, int]:
        if not isinstance(item, str):
            return item, 1, 0
        if not (item.isdecimal() and len(item) < 12 and int(item) < len(table)):
            raise part.fault("flatted JSON", f"{item[:40]!r} is not the index of an item")
        index = int(item)
        if index not in built and depth <= MAX_DEPTH:
            built[index] = CYCLE, 1, 0
            built[index] = build(table[index], depth)
        if depth > MAX_DEPTH or depth + built[index][2] > MAX_DEPTH:
            raise part.fault("flatted JSON", f"it is nested deeper than the limit of {MAX_DEPTH}")
        return built[index]

    def build(entry: Json, depth: int) -> tuple[Json, int, int]:
        if not isinstance(entry, dict | list):
            return entry, 1, 0
        items = entry.values() if isinstance(entry, dict) else entry
        inner = [resolve(item, depth + 1) for item in items]
        size = 1 + sum(size for _, size, _ in inner)
        if size > MAX_VALUES:
            raise part.fault("flatted JSON", f"it holds over the limit of {MAX_VALUES:,} values")
        values = [value for value, _, _ in inner]
        height = 1 + max((height for _, _, height in inner), default=0)
        whole = dict(zip(entry, values, strict=True)) if isinstance(entry, dict) else values
        return whole, size, height

    return resolve("0", 0)[0]
