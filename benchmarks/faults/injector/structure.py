"""Faults in how steps are wired and set up: edges, missing steps, limits and arguments."""

import re
from collections.abc import Iterator
from itertools import combinations

from benchmarks.faults.injector.expressions import MARKER
from benchmarks.faults.injector.fault import REMOVED, Fault, Site, Truth
from benchmarks.faults.injector.names import other_name
from benchmarks.faults.injector.survey import Survey
from mendflow.model.diagnosis import Cause

_READ = re.compile(r"\bsteps\.\w+(?:\.\w+\b(?!\())*|\binputs\.\w+")


def structure_faults(site: Site, survey: Survey) -> Iterator[Fault]:
    yield from _edges(site, survey)
    yield from _dropped_step(site, survey)
    step = site.step
    match site.kind:
        case "switch" if len(step["cases"]) > 1:
            cases = dict(reversed(step["cases"].items()))
            yield site.fault("case_order", "faulty_condition", ("cases",), cases, "reversed")
        case "loop":
            yield from _loop_bounds(site)
        case "tool":
            yield from _arguments(site, "with")
        case "http":
            yield from _request(site)
        case "retrieve":
            yield site.fault("narrow_search", "tool_invocation", ("top",), 1)
            yield site.fault("fixed_query", "tool_invocation", ("query",), "policy")
        case "call" | "python":
            yield from _swaps(site, "with", "interface_mismatch")


def _edges(site: Site, survey: Survey) -> Iterator[Fault]:
    after = site.step.get("after")
    if after is None:
        return
    yield site.fault("dropped_edge", "bad_dependency", ("after",), REMOVED)
    if isinstance(after, dict):
        yield site.fault("join", "bad_dependency", ("after",), after["any"])
        yield site.fault("dropped_edge", "bad_dependency", ("after", "any"), after["any"][:-1])
        return
    source, _, case = after[0].partition(".")
    cases = next(one for one in survey.sites if one.name == source).step.get("cases", {})
    for other in [*cases, "else"] if cases else []:
        if other != case:
            yield site.fault("wrong_edge", "bad_dependency", ("after", 0), f"{source}.{other}")


def _dropped_step(site: Site, survey: Survey) -> Iterator[Fault]:
    """A step that refines a value is left out, and its one reader gets the value unrefined."""
    mention = re.compile(rf"\bsteps\.{site.name}\b")
    workflow = survey.subject.files[str(site.place[0])]
    if mention.search(str([workflow.get("outputs"), workflow.get("checks")])):
        return
    readers = [
        (other, field, text)
        for other in survey.sites
        for field, text in other.texts()
        if mention.search(text)
    ]
    if site.kind not in ("set", "python") or len({other.name for other, _, _ in readers}) != 1:
        return
    for raw in dict.fromkeys(read for _, text in site.texts() for read in _READ.findall(text)):
        if survey.shapes_of_read(raw) & survey.shapes(site.name):
            rewired = [((*r.place, *field), mention.sub(raw, text)) for r, field, text in readers]
            yield Fault(
                "dropped_step",
                Truth(readers[0][0].name, "bad_decomposition"),
                f"the step {site.name} is gone, and `{raw}` is read in its place",
                (*rewired, (site.place, REMOVED)),
            )
            return


def _loop_bounds(site: Site) -> Iterator[Fault]:
    if isinstance(site.step.get("max"), int):
        yield site.fault("loop_limit", "loop_or_deadlock", ("max",), 2)
    for key in site.step["next"]:
        if f"state.{key}" in site.step.get("until", "") + str(site.step.get("steps")):
            yield site.fault("stuck_state", "loop_or_deadlock", ("next", key), REMOVED)


def _request(site: Site) -> Iterator[Fault]:
    url = site.step["url"]
    if (singular := re.sub(r"(?<=\w)s(?=/\$|$)", "", url, count=1)) != url:
        yield site.fault("wrong_path", "tool_invocation", ("url",), singular)
    if "method" not in site.step:
        yield site.fault("short_timeout", "network_fluctuation", ("timeout",), 1)
    yield from _arguments(site, "query")
    yield from _arguments(site, "json")


def _arguments(site: Site, field: str) -> Iterator[Fault]:
    given = site.step.get(field, {})
    for name in given:
        renamed = {other_name(key) if key == name else key: v for key, v in given.items()}
        detail = f"{name} is now called {other_name(name)}"
        yield site.fault("misnamed_argument", "tool_invocation", (field,), renamed, detail)
        yield site.fault("dropped_argument", "tool_invocation", (field, name), REMOVED)
    yield from _swaps(site, field, "tool_invocation")


def _swaps(site: Site, field: str, cause: Cause) -> Iterator[Fault]:
    given = site.step.get(field, {})
    computed = [name for name, value in given.items() if MARKER.search(str(value))]
    for one, other in combinations(computed, 2):
        swapped = given | {one: given[other], other: given[one]}
        detail = f"{one} and {other} are swapped"
        yield site.fault("swapped_arguments", cause, (field,), swapped, detail)
