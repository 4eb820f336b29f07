"""Faults that leave the workflow as it is: a service changes or fails, or a task is bad.

The true step is the one that calls the service, even where a later one raises the error.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.faults.injector.fault import Fault, Site, Truth
from benchmarks.faults.injector.names import other_name
from benchmarks.faults.injector.survey import Survey, records
from benchmarks.faults.stage import MODEL_PROVIDER, Upset
from benchmarks.faults.troubles import Trouble
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause

FLAKY_SHARE = 0.4

_LASTING: dict[Trouble, tuple[str, Cause]] = {
    "down": ("outage", "service_unavailable"),
    "refused": ("outage", "service_unavailable"),
    "spent": ("quota", "quota"),
    "unpaid": ("quota", "quota"),
    "expired": ("expired_key", "access_denied"),
    "revoked": ("expired_key", "access_denied"),
}
_PASSING: tuple[Trouble, ...] = ("reset", "bad_gateway", "down")

# Gives what takes the place of one key and its value.
Rewrite = Callable[[str, Json], dict[str, Json]]


def world_faults(survey: Survey) -> Iterator[Fault]:
    for service, callers in sorted(survey.callers.items()):
        sites = [site for site in survey.sites if site.name in callers]
        # With several callers there would be no one true step.
        if len(sites) == 1:
            yield from _troubles(service, sites[0])
            if service != MODEL_PROVIDER:
                yield from _changes(service, sites[0], survey)
    yield from _bad_inputs(survey)


def _troubles(service: str, site: Site) -> Iterator[Fault]:
    for trouble, (kind, cause) in _LASTING.items():
        upset = Upset(service, trouble)
        yield Fault(kind, Truth(site.name, cause), f"{service}: {trouble}", upset=upset)
    for trouble in _PASSING:
        upset = Upset(service, trouble, FLAKY_SHARE)
        truth = Truth(site.name, "network_fluctuation")
        yield Fault("flaky", truth, f"{service}: now and then {trouble}", upset=upset)


def _changes(service: str, site: Site, survey: Survey) -> Iterator[Fault]:
    def fault(kind: str, cause: Cause, detail: str, change: Callable[[Json], Json]) -> Fault:
        upset = Upset(service, change=change)
        return Fault(kind, Truth(site.name, cause), f"{service}: {detail}", upset=upset)

    answers = [v["body"] if site.kind == "http" else v for v in survey.values[site.name]]
    yield fault("envelope", "interface_mismatch", "wrapped in `data`", lambda a: {"data": a})
    if not str(answers).isascii():
        for detail, garble in _GARBLINGS.items():
            yield fault("garbled", "encoding", detail, partial(_each_text, garble))
    examples = {k: v for record in records(answers) for k, v in record.items() if v is not None}
    for key, example in examples.items():
        for kind, detail, rewrite in _rewrites(key, example):
            change = partial(_each_field, key, rewrite)
            yield fault(kind, "interface_mismatch", f"{key} {detail}", change)


def _rewrites(key: str, example: Json) -> Iterator[tuple[str, str, Rewrite]]:
    yield "renamed", f"is now {other_name(key)}", lambda k, v: {other_name(k): v}
    yield "moved", "moved into `details`", lambda k, v: {"details": {k: v}}
    if isinstance(example, bool):
        yield "retyped", "is now yes or no", _unless_null(lambda v: "yes" if v else "no")
    elif isinstance(example, int | float):
        yield "retyped", "is now text", _unless_null(str)
    elif isinstance(example, str) and example.isalpha() and example.islower():
        yield "respelt", "is now in capitals", _unless_null(str.upper)
    if isinstance(example, float):
        yield "rescaled", "is now in hundredths", _unless_null(lambda v: round(v * 100, 6))
        yield "rescaled", "is now in thousandths", _unless_null(lambda v: round(v * 1000, 6))


def _unless_null(convert: Callable[[Json], Json]) -> Rewrite:
    return lambda key, value: {key: None if value is None else convert(value)}


def _each_field(key: str, rewrite: Rewrite, value: Json) -> Json:
    if isinstance(value, list):
        return [_each_field(key, rewrite, item) for item in value]
    if not isinstance(value, dict):
        return value
    changed: dict[str, Json] = {}
    for name, item in value.items():
        changed |= rewrite(name, item) if name == key else {name: _each_field(key, rewrite, item)}
    return changed


_GARBLINGS: dict[str, Callable[[str], str]] = {
    "UTF-8 read as Latin-1": lambda text: text.encode().decode("latin-1"),
    "UTF-8 read as Windows-1252": lambda text: text.encode().decode("cp1252", "replace"),
    "HTML entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
}


def _each_text(garble: Callable[[str], str], value: Json) -> Json:
    if isinstance(value, list):
        return [_each_text(garble, item) for item in value]
    if isinstance(value, dict):
        return {key: _each_text(garble, item) for key, item in value.items()}
    return garble(value) if isinstance(value, str) else value


def _bad_inputs(survey: Survey) -> Iterator[Fault]:
    """Values that meet the input's schema and still mean nothing. The first reader is the step."""
    for name, example in survey.inputs[0].items():
        if not isinstance(example, str):
            continue
        if re.fullmatch(r"[A-Z]+-\d+", example):
            nonsense = ["undefined", "", f"{example}0"]
        elif re.fullmatch(r"\d{4}-\d\d-\d\d", example):
            nonsense = ["2026-02-30", "soon"]
        elif re.fullmatch(r"[A-Z]{2,3}", example):
            nonsense = ["XXX", "??"]
        else:
            continue
        mention = re.compile(rf"\binputs\.{name}\b")
        readers = (s for s in survey.sites if any(mention.search(text) for _, text in s.texts()))
        if reader := next(readers, None):
            for value in nonsense:
                truth, detail = Truth(reader.name, "bad_input"), f"the input {name} is {value!r}"
                yield Fault("bad_input", truth, detail, spoiled_input=(name, value))
