"""A tool, an API or a called workflow refused a call: its error says which name it wanted."""

import re
from collections.abc import Iterator

from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.failures import Failure
from mendflow.model.patch import Edit, put, renaming, value_at
from mendflow.model.problems import KeyPath
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.sight import Sight
from mendflow.repair.names import likeness
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed

_REFUSALS = frozenset({"tool_arguments", "unknown_tool", "http", "bad_input"})
_NAMED = re.compile(
    r"""['"`]([A-Za-z_][\w-]*)\\?['"`](?!:)|\b([a-z]+_\w+)"""
    r"""|(\w+) is (?:required|missing)|(?:parameter|field|argument|missing|use):? (\w+)"""
)
_PATH = re.compile(r"(?<![\w/:.])/[\w-]+(?:/[\w-]+)*")
_SEGMENT = re.compile(r"(?<=[^/:]/)[A-Za-z][\w-]*(?=[/?]|$)")
_MOST_NAMES, _MOST_VALUES = 6, 16


def argument_candidates(scene: Scene) -> Iterator[Candidate]:
    for placed in scene.suspect_steps("tool", "http", "call"):
        failures = [
            e.failure
            for _, e in scene.executions(placed.id, scene.failing)
            if e.failure and e.failure.step == e.path
        ]
        if not failures and placed.step.kind != "call":
            yield from _left_out(scene, placed)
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
                    field, {} if field == _field_of(placed) else None
                )
                if isinstance(given, dict):
                    yield from _arguments(scene, placed, (*placed.path, field), given, failure)
            if failure.type == "http":
                yield from _urls(scene, placed, failure)


def _field_of(placed: Placed) -> str:
    """Where the step's arguments stand, or would."""
    if placed.step.kind != "http":
        return "with"
    return "json" if "json_" in placed.step.model_fields_set else "query"


def _left_out(scene: Scene, placed: Placed) -> Iterator[Candidate]:
    """An input, or a loop's key, that nothing reads may be an optional argument of a read."""
    if any(execution.effect != "read" for _, execution in scene.executions(placed.id)):
        return
    sight, field = Sight(scene), _field_of(placed)
    for reference in sight.of(placed):
        root, _, name = reference.partition(".")
        is_read = any(
            reference in site.source for site in scene.sites if site.path[-2:] != ("next", name)
        )
        if root in ("inputs", "state") and name.isidentifier() and not is_read:
            edit = put(scene.document, (*placed.path, field, name), marked(reference))
            summary = f"pass {reference} to {placed.id}"
            yield Candidate(
                [edit],
                summary,
                "add an argument",
                "tool_invocation",
                placed.id,
                1.3,
                needs=needs_for(1.3),
            )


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
            needs=0 if is_sure else 0.9,
            plausible=cost < 2,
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
            edits = renaming(place, old, new, given[old])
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
    in_sight = Sight(scene).of(placed) if wanted else {}
    for new in wanted:
        likenesses = {reference: _suits(new, reference) for reference in in_sight}
        for reference in sorted(in_sight, key=lambda one: -likenesses[one])[:_MOST_VALUES]:
            edit, alike = (
                put(scene.document, (*place, new), marked(reference)),
                likenesses[reference],
            )
            yield candidate([edit], f"pass {reference} as {new}", 2.3 - alike, alike > 0.8)


def _suits(argument: str, reference: str) -> float:
    words = re.split(r"[.\[]", reference.replace(".body", ""))
    return max(likeness(argument, words[-1]), likeness(argument, "_".join(words[-2:])))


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
    is_never_found = all(execution.failure for _, execution in scene.executions(placed.id))
    for segment in (
        _SEGMENT.finditer(url) if failure.details.get("status") == 404 and is_never_found else ()
    ):
        word = segment[0]
        others = (
            [f"v{int(word[1:]) + 1}"]
            if re.fullmatch(r"v\d+", word)
            else [word.removesuffix("s"), f"{word}s"]
        )
        urls |= {url[: segment.start()] + other + url[segment.end() :]: 1.8 for other in others}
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
                needs=0.9,
                plausible=cost < 1.8,
            )
