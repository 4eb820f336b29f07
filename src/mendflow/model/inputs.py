"""A task's inputs and expectations, held against what its workflow declares."""

from collections.abc import Iterator, Mapping

from mendflow.model.base import BadInputError, Json
from mendflow.model.problems import did_you_mean, listed
from mendflow.model.schemas import violations
from mendflow.model.values import UnfitValueError, as_json
from mendflow.model.workflow import Workflow

_MOST_UNDECLARED = 20


def resolve_inputs(workflow: Workflow, given: Mapping[str, Json]) -> dict[str, Json]:
    """Every declared input, with defaults filled in."""
    resolved = {}
    faults = list(undeclared("input", given, workflow.inputs))
    for name, schema in workflow.inputs.items():
        if name not in given and "default" not in schema:
            faults.append(f"the input {name!r} is missing; give it, or declare a default")
            continue
        try:
            resolved[name] = as_json(given[name] if name in given else schema["default"])
        except UnfitValueError as error:
            faults.append(f"the input {name!r} cannot be used: {error}")
            continue
        faults += (f"the input {name!r} is wrong: {why}" for why in misfits(schema, resolved[name]))
    if faults:
        raise BadInputError("\n".join(faults))
    return resolved


def defaults_of(workflow: Workflow) -> dict[str, Json]:
    return {name: one["default"] for name, one in workflow.inputs.items() if "default" in one}


def misfits(schema: Mapping[str, Json], value: Json) -> list[str]:
    """How a value misses an input's schema. `default: null` makes an input of any type optional."""
    if value is None and schema.get("default", ...) is None:
        return []
    return violations(schema, value)


def check_expected(workflow: Workflow, expected: Mapping[str, Json] | None) -> None:
    if faults := list(undeclared("expected output", expected or {}, workflow.outputs)):
        raise BadInputError("\n".join(faults))


def undeclared(noun: str, given: Mapping[str, Json], declared: Mapping[str, Json]) -> Iterator[str]:
    strangers = [name for name in given if name not in declared]
    for name in strangers[:_MOST_UNDECLARED]:
        known = f"the workflow has {listed(declared, 'and') or 'none'}"
        yield f"the {noun} {name!r} is not declared; {did_you_mean(str(name), declared, known)}"
    if len(strangers) > _MOST_UNDECLARED:
        yield f"{len(strangers) - _MOST_UNDECLARED:,} more {noun}s are not declared"
