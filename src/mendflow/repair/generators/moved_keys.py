"""Code that reads a key which its producer has renamed or moved, made to accept both shapes.

A `reshape` on the producer says the same more briefly, but Dify, n8n and Coze have none.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mendflow.model.base import Json
from mendflow.model.kinds import CODE
from mendflow.model.patch import Edit
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.names import likeness
from mendflow.repair.scene import Scene
from mendflow.repair.values import kind_of

Keys = tuple[str, ...]
_HOLDER = r"""(?<![\w.$)\]])(?P<holder>[\w$]+(?:\??\.[\w$]+|\([^()]*\)|\[[^\[\]]+\])*?)"""
_MOST_KEYS = 12


def moved_key_candidates(scene: Scene) -> Iterator[Candidate]:
    for placed in scene.suspect_steps(*CODE):
        field = "template" if placed.step.kind == "template" else "code"
        text = getattr(placed.step, field)
        given: dict[bool, list[Json]] = {True: [], False: []}
        for round_, execution in scene.executions(placed.id):
            given[round_.case in scene.failing].append((execution.request or {}).get("with"))
        for old, new, surcharge in _moves(_fields(given[False]), _fields(given[True])):
            if (changed := _reading_either(text, old, new, placed.step.kind)) != text:
                cost = 1.25 + surcharge
                yield Candidate(
                    [Edit(operator="replace", target=(*placed.path, field), content=changed)],
                    f"read {'.'.join(new)} where {old} is missing, in the {field} of {placed.id}",
                    "follow a field in code",
                    "interface_mismatch",
                    placed.id,
                    cost,
                    needs=0 if surcharge < 0.3 else needs_for(cost),
                    code=changed,
                )


def _fields(values: Iterable[Json]) -> dict[Keys, set[str]]:
    """The kinds at each path of keys, through lists and through text that is JSON."""
    kinds: dict[Keys, set[str]] = defaultdict(set)
    pending: list[tuple[Keys, Json]] = [((), value) for value in list(values)[:30]]
    while pending:
        path, value = pending.pop()
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        kinds[path].add(kind_of(value))
        if isinstance(value, dict) and len(path) < 8:
            pending += (((*path, key), one) for key, one in list(value.items())[:100])
        elif isinstance(value, list):
            pending += ((path, one) for one in value[:5])
    return kinds


def _moves(
    before: dict[Keys, set[str]], now: dict[Keys, set[str]]
) -> Iterator[tuple[str, Keys, float]]:
    """A key that is gone, a new path from its holder to a like value, and a cost by their names."""
    new = [path for path in now if path not in before]
    for gone in [path for path in before if path not in now and path[:-1] in now][:_MOST_KEYS]:
        depth = len(gone) - 1
        for path in new:
            if path[:depth] == gone[:depth] and before[gone] & now[path]:
                yield gone[-1], path[depth:], 0.6 * (1 - likeness(gone[-1], "_".join(path[depth:])))


def _reading_either(text: str, old: str, new: Keys, language: str) -> str:
    key = re.escape(old)
    if language == "python":
        pattern = rf"""{_HOLDER}(?:\[(?P<q>["']){key}(?P=q)\]|\.get\(["']{key}["'](?:,[^()]*)?\))"""
    else:
        pattern = rf"""{_HOLDER}(?:\??\.{key}\b(?!\()|\[(?P<q>["']){key}(?P=q)\])"""

    def either(found: re.Match[str]) -> str:
        holder, quote = found["holder"], found["q"] or '"'
        is_dotted = language != "python" and all(one.isidentifier() for one in new)
        steps = [f".{one}" if is_dotted else f"[{quote}{one}{quote}]" for one in new]
        if language == "javascript":
            optional = (one if one.startswith("[") else one[1:] for one in steps[1:])
            return f"({found[0]} ?? {'?.'.join([holder + steps[0], *optional])})"
        return f"({holder}{''.join(steps)} if {quote}{new[0]}{quote} in {holder} else {found[0]})"

    return re.sub(pattern + r"(?!\s*[-+*/]?=[^=])", either, text)
