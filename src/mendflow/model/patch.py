"""A change to a workflow, as a list of edits to its steps and their settings."""

from collections.abc import Iterator
from typing import Literal, assert_never

from pydantic import Field, ValidationError
from pydantic_core import from_json, to_json

from mendflow.model.base import Json, MendflowError, Record
from mendflow.model.problems import KeyPath, dotted
from mendflow.model.workflow import Workflow

Operator = Literal["insert", "remove", "replace", "append", "swap"]


class PatchError(MendflowError):
    """An edit does not fit the workflow that it was applied to."""


class Edit(Record):
    """`target` leads through the file, as `("steps", "orders", "steps", "review", "prompt")`.

    insert: a new key after the sibling `position` (or first), or a list item at its index.
    remove: a key or an item. replace: the value of one that exists.
    append: a new last key, or a new last item if `target` is a list.
    swap: `target` and its sibling `position` change places.

    When a step is inserted, removed or swapped, the `after` edges around it follow.
    """

    operator: Operator
    target: KeyPath = Field(min_length=1)
    content: Json = None
    position: str | int | None = None


class Patch(Record):
    format: Literal[1] = 1
    edits: list[Edit]
    summary: str = ""

    def apply(self, workflow: Workflow) -> Workflow:
        """The result has a workflow's shape; `problems_of` says whether it also makes sense."""
        data = self.apply_to_data(workflow.as_written())
        try:
            return Workflow.model_validate(data | {"origin": workflow.origin})
        except ValidationError as refusal:
            first = refusal.errors()[0]
            raise PatchError(f"{dotted(first['loc'])}: {first['msg']}") from None

    def apply_to_data(self, written: dict[str, Json]) -> dict[str, Json]:
        # Unlike deepcopy, this parts the values that a YAML alias shares.
        data: dict[str, Json] = from_json(to_json(written))
        for edit in self.edits:
            try:
                _apply(data, edit)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise PatchError(
                    f"{dotted(edit.target)}: cannot {edit.operator} here; "
                    "the patch was made for another version of the workflow"
                ) from None
        return data


def put(data: Json, target: KeyPath, content: Json) -> Edit:
    """The edit that gives `target` this content, whether or not it is there yet."""
    try:
        value_at(data, target)
    except (LookupError, TypeError):
        return Edit(operator="append", target=target, content=content)
    return Edit(operator="replace", target=target, content=content)


def renaming(holder: KeyPath, old: str, new: str, content: Json) -> list[Edit]:
    """The edits that give a key another name, and leave it in its place."""
    return [
        Edit(operator="insert", target=(*holder, new), content=content, position=old),
        Edit(operator="remove", target=(*holder, old)),
    ]


def value_at(data: Json, path: KeyPath) -> Json:
    for key in path:
        data = data[key]
    return data


def differences(old: Json, new: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json, Json]]:
    """Each place where two documents differ, with `...` for a key that one of them lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, ...), new.get(key, ...), (*path, key))
    elif type(old) is not type(new) or old != new:
        yield path, old, new


def changed_leaves(
    old: Json, new: Json, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, Json, Json]]:
    """As `differences`, but also inside lists of one length, and inside a mapping that is new."""
    for place, was, now in differences(old, new, path):
        if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
            for number, pair in enumerate(zip(was, now, strict=True)):
                yield from changed_leaves(*pair, (*place, number))
        elif was is ... and isinstance(now, dict) and now:
            yield from changed_leaves({}, now, place)
        else:
            yield place, was, now


def step_of(path: KeyPath) -> str | None:
    """The innermost step that the path leads into."""
    return next((str(path[n - 1]) for n in range(len(path), 0, -1) if is_step(path[:n])), None)


def is_step(path: KeyPath) -> bool:
    return bool(path) and len(path) % 2 == 0 and set(path[::2]) == {"steps"}


def _apply(data: dict[str, Json], edit: Edit) -> None:
    *parents, key = edit.target
    parent: Json = data
    for name in parents:
        may_create = edit.operator == "append" and isinstance(parent, dict)
        parent = parent.setdefault(name, {}) if may_create else parent[name]
    if not isinstance(parent, dict | list) or isinstance(parent, dict) != isinstance(key, str):
        raise TypeError
    content = from_json(to_json(edit.content))
    match edit.operator:
        case "replace":
            parent[key]  # type: ignore[index]  # Raises if there is nothing to replace.
            parent[key] = content  # type: ignore[index]
        case "append":
            _append(parent, key, content)
        case "insert":
            _insert(parent, edit, content)
        case "remove":
            removed = parent.pop(key)  # type: ignore[arg-type]
            if is_step(edit.target):
                redirect(parent, str(key), edges_in(removed), cases=True)
        case "swap":
            _swap(parent, edit)
        case _:
            assert_never(edit.operator)


def _append(parent: Json, key: str | int, content: Json) -> None:
    if isinstance(parent, dict) and key not in parent:
        parent[key] = content
    else:
        parent[key].append(content)


def _insert(parent: Json, edit: Edit, content: Json) -> None:
    key = edit.target[-1]
    if isinstance(parent, list):
        parent.insert(int(key), content)
        return
    if key in parent:
        raise ValueError
    keys = list(parent)
    keys.insert(0 if edit.position is None else keys.index(edit.position) + 1, key)
    follows_a_step = is_step(edit.target) and edit.position is not None
    if follows_a_step and redirect(parent, str(edit.position), [str(key)], cases=False):
        content.setdefault("after", [edit.position])
    parent[key] = content
    reorder(parent, keys)


def _swap(parent: Json, edit: Edit) -> None:
    first, second = edit.target[-1], edit.position
    if isinstance(parent, list):
        i, j = int(first), int(second)  # type: ignore[arg-type]
        parent[i], parent[j] = parent[j], parent[i]
        return
    keys = list(parent)
    i, j = keys.index(first), keys.index(second)
    keys[i], keys[j] = second, first
    reorder(parent, keys)
    if is_step(edit.target):
        one, other = parent[first], parent[second]
        afters = [step.pop("after", None) for step in (one, other)]
        for step, after in zip((other, one), afters, strict=True):
            if after is not None:
                step["after"] = after
        renamed = {first: second, second: first}
        for step in parent.values():
            set_edges(step, [str(renamed.get(edge, edge)) for edge in edges_in(step)])


def reorder(mapping: dict[str, Json], keys: list[str]) -> None:
    for key in keys:
        mapping[key] = mapping.pop(key)


def redirect(steps: Json, old: str, new: list[str], *, cases: bool) -> bool:
    """Have what came after `old` come after `new`, and say whether anything did."""
    changed = False
    for step in steps.values():
        edges = [
            redirected
            for edge in edges_in(step)
            for redirected in (
                new if (edge.partition(".")[0] if cases else edge) == old else [edge]
            )
        ]
        changed |= set_edges(step, list(dict.fromkeys(edges)))
        changed |= redirect(step.get("steps", {}), old, new, cases=cases)
    return changed


def edges_in(step: dict[str, Json]) -> list[str]:
    after = step.get("after") or []
    edges: list[str] = after["any"] if isinstance(after, dict) else after
    return [after] if isinstance(after, str) else edges


def set_edges(step: dict[str, Json], edges: list[str]) -> bool:
    if edges == edges_in(step):
        return False
    if not edges:
        del step["after"]
    else:
        step["after"] = {"any": edges} if isinstance(step.get("after"), dict) else edges
    return True
