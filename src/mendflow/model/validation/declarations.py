"""What a workflow declares: its steps' ids, its inputs and its schedules."""

import keyword
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime

from mendflow.model import limits
from mendflow.model.base import BadInputError, Json
from mendflow.model.inputs import misfits, resolve_inputs
from mendflow.model.problems import KeyPath, Problem, closest, did_you_mean, dotted, error, warning
from mendflow.model.schemas import schema_problems
from mendflow.model.steps import LoopStep, MapStep
from mendflow.model.validation.outline import Outline, Site
from mendflow.model.workflow import Schedule, Workflow

_COMMON_KEYWORDS = (
    *("type", "default", "description", "enum", "format", "properties", "required", "items"),
    *("minimum", "maximum", "minLength", "maxLength", "pattern", "additionalProperties"),
)
# Keywords too, though they are spelt much like the common ones.
_RARE_KEYWORDS = {
    *("minItems", "maxItems", "minProperties", "maxProperties", "patternProperties"),
    *("exclusiveMinimum", "exclusiveMaximum", "propertyNames", "unevaluatedProperties"),
    *("additionalItems", "dependentRequired", "definitions", "title"),
}
_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC)


def declaration_problems(outline: Outline) -> Iterator[Problem]:
    workflow = outline.workflow
    for site in outline.sites:
        yield from _site_problems(site, outline.by_id[site.id])
    of_inputs = [p for name in workflow.inputs for p in _input_problems(workflow, name)]
    yield from of_inputs
    inputs_are_sound = all(problem.severity == "warning" for problem in of_inputs)
    for number, schedule in enumerate(workflow.schedules):
        yield from timing_problems(schedule, ("schedules", number))
        try:
            if inputs_are_sound:
                resolve_inputs(workflow, schedule.inputs)
        except BadInputError as refusal:
            for line in str(refusal).splitlines():
                cause, _, fix = line.partition("; ")
                yield error(("schedules", number, "inputs"), cause, fix or "correct it")


def problems_of_schema(schema: dict[str, Json], path: KeyPath) -> Iterator[Problem]:
    for why in schema_problems(schema):
        cause, _, fix = why.partition("; ")
        yield error(path, f"not a valid JSON Schema: {cause}", fix or "correct it")
    for key in schema:
        known = key in _COMMON_KEYWORDS or key in _RARE_KEYWORDS
        if not known and (meant := closest(key, _COMMON_KEYWORDS)):
            cause = f"JSON Schema ignores the unknown key {key!r}"
            yield warning((*path, key), cause, f"did you mean {meant!r}?")


def _site_problems(site: Site, first: Site) -> Iterator[Problem]:
    if not site.id.isidentifier():
        cause = f"the step id {site.id!r} is not an identifier"
        yield error(site.path, cause, "use letters, digits and `_`, and start with a letter")
    elif keyword.iskeyword(site.id):
        yield error(site.path, f"the step id {site.id!r} is a Python keyword", "rename the step")
    elif (normal := unicodedata.normalize("NFKC", site.id)) != site.id:
        cause = f"expressions read the step id {site.id!r} as {normal!r}, in other characters"
        yield error(site.path, cause, "write it that way")
    if first is not site:
        cause = f"duplicate step id {site.id!r}, also at {dotted(first.path)}"
        yield error(site.path, cause, "rename one: ids are unique in the whole file")
    is_block = isinstance(site.step, MapStep | LoopStep)
    if is_block and len(site.path) == 2 * (limits.BLOCK_DEPTH + 1):
        cause = f"maps and loops are nested deeper than the limit of {limits.BLOCK_DEPTH}"
        yield error(site.path, cause, "move the inner ones to a workflow, and `call` it")


def _input_problems(workflow: Workflow, name: str) -> Iterator[Problem]:
    schema = workflow.inputs[name]
    yield from problems_of_schema(schema, ("inputs", name))
    if "default" in schema and not schema_problems(schema):
        fix = "quote it" if schema.get("type") == "string" else "change the default or the schema"
        for why in misfits(schema, schema["default"]):
            yield error(("inputs", name, "default"), f"the default misses its schema: {why}", fix)


def timing_problems(schedule: Schedule, path: KeyPath) -> Iterator[Problem]:
    from zoneinfo import ZoneInfo, available_timezones

    from cronsim import CronSim, CronSimError

    example = "write minute, hour, day, month and weekday, as in '30 9 * * mon-fri'"
    try:
        next(CronSim(schedule.cron, _ANY_DAY))
    except (CronSimError, ValueError) as fault:
        yield error((*path, "cron"), f"not a valid cron expression ({fault})", example)
    except StopIteration:
        yield error((*path, "cron"), "this cron expression never fires", example)
    try:
        ZoneInfo(schedule.timezone)
    except (KeyError, ValueError, OSError):
        otherwise = "use a name such as Europe/Paris"
        fix = did_you_mean(schedule.timezone, sorted(available_timezones()), otherwise)
        yield error((*path, "timezone"), f"unknown time zone {schedule.timezone!r}", fix)
