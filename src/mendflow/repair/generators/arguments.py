"""A tool, an API or a called workflow refused a call: its error says which name it wanted."""

import re
from collections.abc import Iterator

from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.patch import Edit, put, value_at
from mendflow.model.problems import KeyPath
from mendflow.repair.candidates import Candidate
from mendflow.repair.generators.sight import Sight
from mendflow.repair.names import likeness
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed, marked

_REFUSALS = frozenset({"tool_arguments", "unknown_tool", "http", "bad_input"})
_NAMED = re.compile(
    r"""['"`]([A-Za-z_][\w-]*)\\?['"`](?!:)|\b([a-z]+_\w+)"""
    r"""|(\w+) is (?:required|missing)|(?:parameter|field|argument|missing|use):? (\w+)"""
)
_PATH = re.compile(r"(?<![\w/:.])/[\w-]+(?:/[\w-]+)*")
_MOST_NAMES = 6


def argument_candidates(scene: Scene) -> Iterator[Candidate]:
    for placed in scene.suspect_steps("tool", "http", "call"):
        failures = [
            e.failure
            for _, e in scene.executions(placed.id, scene.failing)
            if e.failure and e.failure.step == e.path
        ]
        for failure in [one for one in failures if one.type in _REFUSALS][:1]:
            for name in failure.details.get("close", ()):
                edit = put(scene.document, (*placed.path, "use"), name)
                yield Candidate(
                    [edit],
                    f"call {name} in {placed.id}",
                    "name another tool",
                    "tool_invocation",
                    placed.id,
                    1.0,
                )
            for field in ("with", "query", "json", "form"):
                given = value_at(scene.document, placed.path).get(
                    field, {} if field == "with" else None
                )
                if isinstance(given, dict):
                    yield from _arguments(scene, placed, (*placed.path, field), given, failure)
            if failure.type == "http":
                yield from _urls(scene, placed, failure)


def _wanted(failure: Failure, given: dict[str, Json]) -> list[str]:
    if schema := failure.details.get("parameters"):
        names = list(schema.get("properties", {}))
    else:
        said = failure.message.partition(" answered ")[2] or failure.message
        names = ["".join(found) for found in _NAMED.findall(said)]
        names += [
            name
            for listed in re.findall(r"it takes ([\w, ]+)", said)
            for name in listed.split(", ")
        ]
    return [name for name in dict.fromkeys(names) if name not in given][:_MOST_NAMES]


def _arguments(
    scene: Scene, placed: Placed, place: KeyPath, given: dict[str, Json], failure: Failure
) -> Iterator[Candidate]:
    def candidate(edits: list[Edit], summary: str, cost: float, is_sure: bool) -> Candidate:
        return Candidate(
            edits,
            f"{summary} in {placed.id}",
            "rename an argument",
            "tool_invocation",
            placed.id,
            cost,
            0 if is_sure else 0.9,
            cost < 2,
        )

    wanted = _wanted(failure, given)
    refused = [
        name
        for name in given
        if re.search(rf"'{re.escape(name)}'( is not (expected|declared))?", failure.message)
    ]
    accepted = failure.details.get("parameters", {}).get("properties", {})
    is_told = failure.type != "http" and not accepted
    for old in refused if is_told else (name for name in given if name not in accepted):
        for new in wanted:
            alike = likeness(old, new)
            edits = [
                Edit(operator="insert", target=(*place, new), content=given[old], position=old),
                Edit(operator="remove", target=(*place, old)),
            ]
            cost = 1.9 - 0.6 * alike - 0.4 * (old in refused)
            yield candidate(
                edits,
                f"call the argument {old} {new}",
                cost,
                alike > 0.4 or old in refused or len(given) == 1,
            )
    for old in refused:
        yield candidate(
            [Edit(operator="remove", target=(*place, old))], f"leave out {old}", 2.2, False
        )
    for new in wanted:
        for reference in Sight(scene).of(placed):
            words = re.split(r"[.\[]", reference.replace(".body", ""))
            if (alike := max(likeness(new, words[-1]), likeness(new, "_".join(words[-2:])))) > 0.4:
                edit = put(scene.document, (*place, new), marked(reference))
                yield candidate([edit], f"pass {reference} as {new}", 2.3 - alike, alike > 0.8)


def _urls(scene: Scene, placed: Placed, failure: Failure) -> Iterator[Candidate]:
    """A parameter written into the URL, or a path that the answer itself points to."""
    url, said = getattr(placed.step, "url", ""), failure.message.partition(" answered ")[2]
    urls = {}
    for old in re.findall(r"(?<=[?&])[\w-]+(?==)", url):
        for new in _wanted(failure, {old: None}):
            urls[re.sub(rf"(?<=[?&]){old}=", f"{new}=", url)] = 1.7 - 0.6 * likeness(old, new)
    written = re.search(
        r"(?:(?<=\}\})|(?<=[\w.])(?<!:/))/[\w-]+(?:/[\w-]+)*", url.replace("://", ":__")
    )
    for new in _PATH.findall(said) if written else ():
        assert written is not None
        segments = new.split("/")
        for length in range(2, len(segments) + 1):
            urls[url[: written.start()] + "/".join(segments[:length]) + url[written.end() :]] = 1.5
    for new, cost in urls.items():
        if new != url:
            edit = put(scene.document, (*placed.path, "url"), new)
            yield Candidate(
                [edit],
                f"request {new} in {placed.id}",
                "change a URL's path",
                "interface_mismatch",
                placed.id,
                cost,
                0.9,
                True,
            )
