"""Pieces of a workflow, in which a platform's text stays text."""

import keyword
import unicodedata

from pydantic import TypeAdapter, ValidationError

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, as_literal
from mendflow.model.graph import formulas
from mendflow.model.steps import Step
from mendflow.model.validation.fields import field_problems

_STEP: TypeAdapter[Step] = TypeAdapter(Step)


def literal(value: Json) -> Json:
    """The value, written so that no `${{` in it is evaluated."""
    if isinstance(value, str):
        return as_literal(value)
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    return value


def key_of(expression: str, *keys: str | int) -> str:
    """The expression that reads these keys: `inputs.query`, or `inputs['sys.query']`."""
    return expression + "".join(f".{key}" if _is_name(key) else f"[{key!r}]" for key in keys)


def _is_name(key: str | int) -> bool:
    if not isinstance(key, str) or key.startswith("_") or keyword.iskeyword(key):
        return False
    return key.isidentifier() and unicodedata.is_normalized("NFKC", key)


def unsupported_step(node: str, node_type: str, why: str) -> dict[str, Json]:
    """A step that fails with the reason when it is reached. The caller adds its `after`."""
    reason = f"the node {node} ({node_type}) is unsupported: {why}; write this step by hand"
    return {"kind": "python", "code": f"def main():\n    raise NotImplementedError({reason!r})\n"}


def problem_with(written: dict[str, Json]) -> str | None:
    """One node that would make the file invalid, as by a syntax error, must not lose the rest."""
    try:
        step = _STEP.validate_python({k: v for k, v in written.items() if k != "steps"})
        for formula in formulas(step):
            formula.compile()
    except ValidationError as refusal:
        first = refusal.errors()[0]
        return f"its `{first['loc'][1]}` is wrong: {first['msg']}"
    except ExpressionError as fault:
        return f"a field is too long or too deep: {fault.message[:200]}"
    errors = (one for one in field_problems(step, ()) if one.severity == "error")
    return next((f"{one.path[0]}: {one.message.partition(';')[0]}" for one in errors), None)
