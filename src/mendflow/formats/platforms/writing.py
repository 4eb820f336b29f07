"""Pieces of a workflow, in which a platform's text stays text."""

import keyword
import unicodedata

from mendflow.model.base import Json


def literal(value: Json) -> Json:
    """The value, written so that no `${{` in it is evaluated."""
    if isinstance(value, str):
        return value.replace("${{", "${{ '${{' }}")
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
