"""The values that an expression could have read in place of, or besides, those that it does."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mendflow.diagnosis.fields import ABSENT, overlap, type_of, walk, words
from mendflow.diagnosis.flow import INPUTS, Flow, Site
from mendflow.diagnosis.recorded import Names, read
from mendflow.model.base import Json
from mendflow.model.expressions import Reference
from mendflow.model.values import is_number

_STAND_INS = 8
_UNREAD = 5
_FIELDS = 150


class StandIn(NamedTuple):
    reference: Reference
    likelihood: float
    is_elsewhere: bool
    """It belongs to another step."""
    is_namesake: bool
    """It has the very name of the field that it would fill, and what is there now has not."""


class InScope:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._fields: dict[tuple[str, Reference], list[tuple[Reference, Json]]] = {}

    def _values(self, site: Site, names: Names) -> Iterator[tuple[Reference, Json]]:
        part = self._flow.parts[site.key]
        roots = [Reference(root, ()) for root in ("inputs", "item", "state") if root in names]
        holder = block = part if site.is_inner else part.parent
        later = part.followers
        while True:
            siblings = self._flow.inside[holder.key if holder else ""]
            ids = [one.node.id for one in siblings if not one.is_outputs]
            roots += [Reference("steps", (one,)) for one in ids if one not in later]
            if holder is None or holder.kind == "call":
                break
            later, holder = later | holder.followers, holder.parent
        for root in roots:
            known = (block.key if block else "", root)
            if known not in self._fields:
                value = read(names, root)[1]
                found = islice(walk(value, 2), _FIELDS) if value is not ABSENT else ()
                self._fields[known] = [(Reference(root.root, root.keys + k), v) for k, v in found]
            yield from self._fields[known]

    def stand_ins(self, site: Site, names: Names, reference: Reference) -> list[StandIn]:
        keys, value = read(names, reference)
        wanted = type_of(value) if keys == reference.keys and value is not ABSENT else None
        own, purpose = _last_name(reference), _last_name(Reference("", site.place))
        if purpose in ("value", "url", "output", "over"):
            purpose = site.key.rpartition(".")[2]
        meant = words(purpose)
        shared = len(meant & words(own))
        is_related = bool(meant & words(reference.source))
        found = []
        for other, candidate in self._values(site, names):
            name, is_elsewhere = _last_name(other), _owner(other) != _owner(reference)
            is_beside = (
                not is_elsewhere and other.keys[:-1] == reference.keys[: len(other.keys) - 1]
            )
            is_fit = wanted in (None, type_of(candidate))
            if other == reference or not (is_fit or (is_beside and len(other.keys) == len(keys))):
                continue
            if is_elsewhere:
                likelihood = 0.75 if other.keys[1:] == reference.keys[1:] or name == own else 0.45
            else:
                likelihood = 0.8 if is_fit and (name == own or is_beside) else 0.5
            likelihood += 0.2 * ((is_elsewhere or not wanted) and self._is_idle(site, other))
            likelihood += 0.17 * (len(meant & words(name)) > shared)
            is_namesake = name == purpose and not is_related and site.copied is not None
            found.append(StandIn(other, min(likelihood, 1), is_elsewhere, is_namesake))
        return sorted(found, key=lambda one: -one.likelihood)[:_STAND_INS]

    def unread_numbers(self, site: Site, names: Names) -> list[Reference]:
        """Those that no expression reads, the ones that were plainly meant to be read first."""
        found = []
        for reference, value in self._values(site, names):
            if is_number(value) and reference.root in ("inputs", "steps"):
                source, keys = self._source(site, reference)
                if keys != ("status",) and not any(
                    overlap(keys, one) for one in self._flow.reads.get(source, ())
                ):
                    found.append(reference)
        return sorted(found, key=lambda one: not self._is_idle(site, one))[:_UNREAD]

    def _source(self, site: Site, reference: Reference) -> tuple[str, tuple[str | int, ...]]:
        if reference.root == "steps":
            return self._flow.named(site.key, str(reference.keys[0])), reference.keys[1:]
        call = self._flow.parts[site.key].around("call")
        return f"{call.key}.{INPUTS}" if call else INPUTS, reference.keys

    def _is_idle(self, site: Site, reference: Reference) -> bool:
        """Whether it belongs to an input or a step of which nothing at all is read."""
        if reference.root == "steps":
            return self._source(site, reference)[0] in self._flow.unread_steps
        is_input = reference.root == "inputs" and bool(reference.keys)
        return is_input and reference.keys[0] in self._flow.unread_inputs(
            self._flow.parts[site.key]
        )


def _last_name(reference: Reference) -> str:
    return next((key for key in reversed(reference.keys) if isinstance(key, str)), reference.root)


def _owner(reference: Reference) -> str:
    return str(reference.keys[0]) if reference.root == "steps" else f"${reference.root}"
