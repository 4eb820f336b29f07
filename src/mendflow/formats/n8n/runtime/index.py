"""What the Python Code node of a workflow imported from n8n calls, as the module `n8n_v1`.

This file runs in the sandbox. Items are as `running.js` describes them.
"""

from collections.abc import Awaitable, Callable
from datetime import datetime
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

Item = dict[str, Any]


class _Object(dict[str, Any]):
    """n8n hands Python JavaScript's objects, whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def to_py(self) -> "_Object":
        return self


def _wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: _wrapped(one) for key, one in value.items()})
    return [_wrapped(one) for one in value] if isinstance(value, list) else value


def _view(items: list[Item], item: Item | None) -> SimpleNamespace:
    return SimpleNamespace(
        all=lambda: items, first=lambda: items[0], last=lambda: items[-1], item=item
    )


def _variables(items: list[Item], index: int, given: dict[str, Any]) -> dict[str, Any]:
    def by_name(name: str) -> SimpleNamespace:
        if not (theirs := given.get("nodes", {}).get(name)):
            raise LookupError(f"the node {name!r} has not run, so there is no data from it")
        link = items[index].get("paired", {}).get(name, 0 if len(theirs) == 1 else None)
        return _view(_wrapped(theirs), _wrapped(theirs[link] if isinstance(link, int) else link))

    now = datetime.now(ZoneInfo(given["node"].get("timezone", "UTC")))
    return {
        "_": by_name,
        "_input": _view(items, items[index]),
        "_json": items[index]["json"],
        "_items": items,
        "_item": items[index],
        "items": items,
        "item": items[index],
        "_itemIndex": index,
        "_now": now,
        "_today": now.replace(hour=0, minute=0, second=0, microsecond=0),
    }


def _items(returned: Any) -> list[Item]:
    results = [] if returned is None else returned if isinstance(returned, list) else [returned]
    if not all(isinstance(one, dict) for one in results):
        raise TypeError("the code must return a dict, or a list of them")
    return [dict(one) if "json" in one else {"json": one} for one in results]


def code(body: Callable[[], Awaitable[Any]]) -> Callable[..., Awaitable[list[Item]]]:
    async def main(**given: Any) -> list[Item]:
        node, items = given["node"], _wrapped(given["input"])
        results: list[Item] = []
        for index in range(len(items))[: None if node.get("each") else 1]:
            body.__globals__.update(_variables(items, index, given))
            made = _items(await body())
            by_position = not node.get("each") and len(made) == len(items)
            for number, item in enumerate(made):
                links = item.get("paired", items[number if by_position else index].get("paired"))
                own = {"json": item["json"]} if node.get("linked") == "inline" else len(results)
                links = (links or {}) | ({node["name"]: own} if node.get("linked") else {})
                results.append(item | ({"paired": links} if links else {}))
        return results

    return main
