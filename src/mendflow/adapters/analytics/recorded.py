"""The queries that sum up one version's recorded runs for its report card."""

import asyncio
from collections.abc import Awaitable, Callable

from mendflow.model.base import Json
from mendflow.model.report_card import (
    FailureExample,
    ModelUse,
    Online,
    RealizedGraph,
    ToolUse,
    TraceStatistics,
)
from mendflow.optimization.baseline import Recorded

Ask = Callable[[str], Awaitable[list[dict[str, Json]]]]
"""Answers a query, given `$workflow` and `$version`."""

FAILURE_KINDS = 5
MESSAGE_CHARACTERS = 500

_OF_VERSION = "workflow = $workflow AND version = $version"
_ENDED = f"{_OF_VERSION} AND run NOT IN (SELECT run FROM runs WHERE ended_at IS NULL)"
_FIGURES = f"SELECT * FROM figures WHERE {_OF_VERSION}"
_MODELS = f"""
    SELECT step, model, count(*) AS calls, count(error_type) AS failures,
        sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
        total_usd(usd) AS usd
    FROM llm_calls WHERE {_ENDED} GROUP BY step, model ORDER BY step, calls DESC, model
"""
_TOOLS = f"""
    SELECT tool, sum(attempts) AS calls,
        sum(attempts) - count(*) FILTER (status != 'failed') AS failures,
        median(seconds) AS median_seconds
    FROM steps WHERE {_ENDED} AND tool IS NOT NULL AND NOT reused GROUP BY tool ORDER BY tool
"""
_EXECUTIONS = f"""
    SELECT count(*) FILTER (attempts > 0) AS executions,
        coalesce(sum(greatest(attempts - 1, 0)), 0) AS retries,
        count(*) FILTER (reused) AS reused,
        (SELECT count(handled) FROM steps WHERE {_ENDED} AND status = 'failed') AS handled_errors
    FROM steps WHERE {_ENDED}
"""
_FALLBACKS = f"""
    SELECT count(*) AS fallbacks FROM (
        SELECT model != first_value(model) OVER (PARTITION BY run, path ORDER BY started_at)
            AS later
        FROM llm_calls WHERE {_ENDED}
    ) WHERE later
"""
_ENDINGS = f"""
    SELECT CASE WHEN status = 'failed' THEN error_type ELSE status END AS ending, count(*) AS runs
    FROM runs WHERE {_OF_VERSION} AND ended_at IS NOT NULL
    GROUP BY ending ORDER BY runs DESC, ending
"""
# An answer that a check or a schema turns down is a failed attempt, and so an event of its span.
_REFUSALS = f"""
    SELECT step, kind, count(*) AS refusals FROM (
        SELECT step, unnest(events ->> '$[*].attributes."error.type"') AS kind
        FROM spans WHERE {_ENDED} AND events != '[]'
        UNION ALL SELECT step, 'approval' FROM steps
        WHERE {_ENDED} AND kind = 'approval' AND (output ->> 'approved') = 'false'
        UNION ALL SELECT NULL, error_type FROM runs WHERE {_OF_VERSION} AND error_step IS NULL
    ) GROUP BY step, kind
"""
_FAILURES = f"""
    SELECT regexp_replace(error_step, '\\[\\d+\\]', '', 'g') AS step, error_type AS type,
        count(*) AS runs, arg_max(run, ended_at) AS run,
        left(arg_max(error, ended_at), {MESSAGE_CHARACTERS}) AS message
    FROM runs WHERE {_OF_VERSION} AND status = 'failed'
    GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT {FAILURE_KINDS}
"""


async def read_recorded(ask: Ask) -> Recorded:
    queries = (_FIGURES, _MODELS, _TOOLS, _EXECUTIONS, _FALLBACKS, _ENDINGS, _REFUSALS, _FAILURES)
    rows = dict(zip(queries, await asyncio.gather(*map(ask, queries)), strict=True))
    figures = next(iter(rows[_FIGURES]), {})
    models = [ModelUse(**row) for row in rows[_MODELS]]
    tools = [ToolUse(**row) for row in rows[_TOOLS]]
    trace = TraceStatistics(
        **rows[_EXECUTIONS][0],
        **rows[_FALLBACKS][0],
        rounds=sum(one.calls for one in models),
        tool_calls=sum(one.calls for one in tools),
        tool_failures=sum(one.failures for one in tools),
        endings={row["ending"]: row["runs"] for row in rows[_ENDINGS]},
    )
    return Recorded(
        online=Online(**figures),
        graph=RealizedGraph(**figures),
        trace=trace,
        models=models,
        tools=tools,
        refusals={(row["step"], row["kind"]): row["refusals"] for row in rows[_REFUSALS]},
        failures=[FailureExample(**row) for row in rows[_FAILURES]],
    )
