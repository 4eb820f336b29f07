"""Prometheus metrics. Counters begin at zero with the process; gauges are read at each scrape."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from mendflow.model.allocation import Heartbeat
from mendflow.model.base import Json
from mendflow.model.messages import Result

SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
# One row for each series of a gauge.
OPEN_WORK = """
    SELECT 'runs' AS gauge, workflow, status, count(*) AS amount
    FROM runs WHERE ended_at IS NULL GROUP BY ALL
    UNION ALL SELECT 'incidents', workflow, status, count(*)
    FROM incidents WHERE status != 'resolved' GROUP BY ALL
"""


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "mendflow", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "mendflow", registry=registry)

        self.foreign_spans = counter("foreign_spans", "Spans received by OTLP.")
        self._runs = counter("runs", "Runs that ended.", "workflow", "status")
        self._healed = counter("healed_runs", "Successes that continued a failure.", "workflow")
        self._tokens = counter("tokens", "Tokens of ended runs.", "workflow", "direction")
        self._usd = counter("cost_usd", "Cost of the ended runs that have a price.", "workflow")
        self._unpriced = counter("unpriced_runs", "Ended runs of unknown cost.", "workflow")
        self._seconds = Histogram(
            "mendflow_run_seconds",
            "How long runs took.",
            ["workflow"],
            buckets=SECONDS,
            registry=registry,
        )
        self._open = {
            "runs": gauge("open_runs", "Runs that have not ended.", "workflow", "status"),
            "incidents": gauge("open_incidents", "Unresolved incidents.", "workflow", "status"),
        }
        self._services = gauge("services", "Live processes.", "service")
        self._slots = gauge("executor_slots", "Runs that the executors can hold.")
        self._held = gauge("executor_runs", "Runs that the executors hold.")
        self._lag = gauge("analytics_age_seconds", "Since the analytics were last up to date.")

    async def count(self, results: dict[int, Result]) -> None:
        for result in results.values():
            workflow, usage = result.workflow, result.usage
            self._runs.labels(workflow, result.status).inc()
            self._seconds.labels(workflow).observe(usage.seconds)
            if result.healed_from and result.status == "succeeded":
                self._healed.labels(workflow).inc()
            if usage.tokens:
                self._tokens.labels(workflow, "input").inc(usage.input_tokens)
                self._tokens.labels(workflow, "output").inc(usage.output_tokens)
            if usage.usd is None:
                self._unpriced.labels(workflow).inc()
            elif usage.usd > 0:
                self._usd.labels(workflow).inc(usage.usd)

    def render(self, open_work: Iterable[Json], alive: list[Heartbeat], age: float) -> bytes:
        for gauge in (*self._open.values(), self._services):
            gauge.clear()
        for row in open_work:
            self._open[row["gauge"]].labels(row["workflow"], row["status"]).set(row["amount"])
        for one in alive:
            self._services.labels(one.service).inc()
        capacities = [one.capacity for one in alive if one.capacity]
        self._slots.set(sum(one.slots for one in capacities))
        self._held.set(sum(len(one.runs) for one in capacities))
        self._lag.set(age)
        return generate_latest(self._registry)
