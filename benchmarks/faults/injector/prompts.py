"""Faults in what a model is asked, and in which model is asked how."""

import re
from collections.abc import Iterator

from benchmarks.faults.injector.expressions import MARKER
from benchmarks.faults.injector.fault import REMOVED, Fault, Site
from benchmarks.faults.injector.survey import Survey
from benchmarks.faults.scripted_model import STRONG, WEAK
from mendflow.model.diagnosis import Cause

_ABOUT_FORM = re.compile(r"(Answer|Reply) with")


def prompt_faults(site: Site, survey: Survey) -> Iterator[Fault]:
    if site.kind not in ("llm", "agent"):
        return
    step, params = site.step, site.step.get("params", {})
    yield from _dropped_lines(site)
    if "schema" in step:
        yield site.fault("dropped_schema", "response_format", ("schema",), REMOVED)
    if step["model"] == STRONG:
        yield site.fault("weak_model", "knowledge_limit", ("model",), WEAK)
    yield site.fault("temperature", "content_deviation", ("params",), params | {"temperature": 1.9})
    for room in (1, 4):
        yield site.fault("max_tokens", "output_limit", ("params",), params | {"max_tokens": room})
    if site.kind == "agent":
        yield site.fault("max_turns", "loop_or_deadlock", ("max_turns",), 2)
    for outer in survey.sites:
        if outer.kind == "map" and outer.place == site.place[:-2]:
            crowded = f"{step['prompt'].rstrip()}\nThe whole batch: {outer.step['over']}\n"
            detail = "every other item is in it too"
            yield site.fault("shared_context", "context_conflict", ("prompt",), crowded, detail)


def _dropped_lines(site: Site) -> Iterator[Fault]:
    lines = site.step["prompt"].splitlines(keepends=True)
    cause: Cause
    for line in lines:
        if MARKER.search(line):
            kind, cause = "dropped_input", "poor_prompt"
        elif _ABOUT_FORM.match(line):
            kind, cause = "dropped_format", "response_format"
        elif any(tool in line for tool in site.step.get("tools", [])):
            kind, cause = "dropped_guidance", "action_planning"
        else:
            kind, cause = "dropped_instruction", "poor_prompt"
        rest = "".join(other for other in lines if other != line)
        yield site.fault(kind, cause, ("prompt",), rest, f"lost the line {line.strip()!r}")
