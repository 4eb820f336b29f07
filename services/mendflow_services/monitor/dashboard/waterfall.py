"""A page of the spans of one run or trace, as a tree. A large one is opened a span at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mendflow.model.base import Json
from mendflow_services.monitor.deps import Deps

Scope = Literal["run", "trace_id"]
Row = dict[str, Json]

PER_PAGE = 100
PER_INNER_SPAN = 12
FAILURES_PER_SPAN = 5
MOST_ROWS = 400
DEEPEST = 12

# A span whose parent is elsewhere is a root. Failures show whichever page they belong to.
_TREE = f"""
WITH RECURSIVE own AS MATERIALIZED (
    SELECT span_id, parent_id, name, started_at, seconds, status, tokens
    FROM spans WHERE {{scope}} = $key
), placed AS MATERIALIZED (
    SELECT own.*, coalesce(parent.span_id, '') AS holder,
        row_number() OVER siblings AS place,
        count(*) FILTER (own.status = 'error') OVER siblings AS failure
    FROM own LEFT JOIN own AS parent ON own.parent_id = parent.span_id
    WINDOW siblings AS (
        PARTITION BY holder ORDER BY own.started_at, own.span_id ROWS UNBOUNDED PRECEDING
    )
), sizes AS (
    SELECT holder AS span_id, count(*) AS children FROM placed GROUP BY holder
), tree AS (
    SELECT *, 0 AS depth FROM placed WHERE span_id = $under
        OR ($under = '' AND holder = '' AND place BETWEEN $skip + 1 AND $skip + {PER_PAGE})
    UNION ALL
    SELECT placed.*, depth + 1 FROM placed JOIN tree ON placed.holder = tree.span_id
    WHERE depth < {DEEPEST} AND placed.span_id <> $under AND (
        CASE WHEN placed.holder = $under THEN placed.place BETWEEN $skip + 1 AND $skip + {PER_PAGE}
            WHEN depth = 0 AND $under = '' THEN placed.place <= {PER_PAGE}
            ELSE placed.place <= {PER_INNER_SPAN} END
        OR placed.span_id = $selected
        OR (placed.status = 'error' AND placed.failure <= {FAILURES_PER_SPAN})
    )
)
SELECT span_id, holder, name[:200] AS name, epoch(started_at) AS start, seconds, status, tokens,
    depth, place, coalesce(children, 0) AS children,
    (SELECT max(children) FROM sizes WHERE span_id = $under) AS total
FROM tree LEFT JOIN sizes USING (span_id)
ORDER BY depth, status <> 'error', place LIMIT {MOST_ROWS}
"""

_STEPS = """
SELECT span_id, path, kind, status, reused, attempts FROM steps
WHERE {scope} = $key AND span_id IN (SELECT unnest(string_split($spans, ' ')))
"""


@dataclass
class Waterfall:
    rows: list[Row]
    """Each is a span, or has `more`: how many spans inside `span_id` are left out."""
    start: float
    seconds: float
    pages: int


async def read_waterfall(
    deps: Deps, scope: Scope, key: str, under: str = "", page: int = 1, selected: str = ""
) -> Waterfall:
    """The span `under` and what is inside it, or without one the roots."""
    given = {"key": key, "under": under, "skip": (page - 1) * PER_PAGE, "selected": selected}
    spans = await deps.rows(_TREE.format(scope=scope), given)
    if not spans:
        return Waterfall([], 0, 0, pages=1)
    shown = {"key": key, "spans": " ".join(span["span_id"] for span in spans)}
    steps = {one["span_id"]: one for one in await deps.rows(_STEPS.format(scope=scope), shown)}
    inside = defaultdict[str | None, list[Row]](list)
    for span in sorted(spans, key=lambda one: one["place"]):
        span["step"] = step = steps.get(span["span_id"])
        plain = "failed" if span["status"] == "error" else "plain"
        span["outcome"] = step["status"] if step else plain
        inside[span["holder"] if span["depth"] else None].append(span)

    def walk(holder: str | None) -> Iterator[Row]:
        for span in inside[holder]:
            yield span
            yield from walk(span["span_id"])
            more = span["children"] - len(inside[span["span_id"]])
            if more and span["span_id"] != under:
                yield {"more": more, "span_id": span["span_id"], "depth": span["depth"] + 1}

    start = min(span["start"] for span in spans)
    seconds = max(span["start"] + span["seconds"] for span in spans) - start
    pages = math.ceil((spans[0]["total"] or 1) / PER_PAGE)
    return Waterfall(list(walk(None)), start, max(seconds, 1e-4), pages)
