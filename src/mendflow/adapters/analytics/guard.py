"""Refuses a query that would do anything but read the views.

The database also has files, the network and its settings shut off, and a query runs in a read-only
transaction. This adds what those leave open: functions with side effects, and DuckDB's own state.
"""

import re

import duckdb
from pydantic_core import from_json

from mendflow.model.base import BadInputError, Json

VIEWS = ("runs", "steps", "spans", "llm_calls", "incidents", "approvals", "takeovers", "figures")

_TABLE_FUNCTIONS = frozenset({"range", "generate_series", "unnest", "json_each", "json_tree"})
_FORBIDDEN_FUNCTIONS = frozenset(
    {"current_setting", "getvariable", "json_serialize_plan", "sleep_ms", "pg_sleep", "write_log"}
)
# DuckDB takes a name with a dot for a file, and keeps its own state under these prefixes.
_FORBIDDEN_TABLE = re.compile(r"[./\\]|^(duckdb|pg|pragma|sqlite)_")
_WRITES = re.compile(r"(INSERT|UPDATE|DELETE|MERGE|COPY)\w*_NODE")
_FIX = f"select from {', '.join(VIEWS)}"


def require_reading(cursor: duckdb.DuckDBPyConnection, query: str) -> None:
    statements = cursor.extract_statements(query)
    if len(statements) != 1:
        raise BadInputError(f"the query has {len(statements)} statements; send exactly one")
    ((serialized,),) = cursor.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    try:
        tree = from_json(serialized)
    except ValueError:
        raise BadInputError("the query is nested too deeply; flatten it") from None
    if statements[0].type != duckdb.StatementType.SELECT or tree["error"]:
        raise BadInputError(f"SQL is read-only, and takes one SELECT statement; {_FIX}")
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        if isinstance(node, dict) and (refused := _refused(node)):
            raise BadInputError(f"SQL can only read the views, so {refused} is refused; {_FIX}")
        children = node.values() if isinstance(node, dict) else node
        nodes += (child for child in children if isinstance(child, dict | list))


def _refused(node: dict[str, Json]) -> str | None:
    kind = str(node.get("type"))
    if kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "").lower()
        return None if name in _TABLE_FUNCTIONS else f"{name}()"
    if kind == "BASE_TABLE":
        *schemas, name = (part.lower() for part in node["qualified_name"]["path"])
        is_ours = schemas in ([], ["main"], ["information_schema"])
        is_fine = is_ours and not _FORBIDDEN_TABLE.search(name)
        return None if is_fine else repr(".".join([*schemas, name]))
    if (name := str(node.get("function_name")).lower()) in _FORBIDDEN_FUNCTIONS:
        return f"{name}()"
    return "a change of data" if _WRITES.fullmatch(kind) else None
