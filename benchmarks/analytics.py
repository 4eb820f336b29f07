"""How fast the monitor takes in runs and spans, and how fast it answers once it holds a million.

    python -m benchmarks.analytics [--runs 20000] [--spans 760000]

The runs are copies of the log of one real run of eleven steps, written straight to the stream while
the monitor is paused. The other spans are made up, and sent by OTLP/HTTP in protobuf batches,
which a diagnoser reads too.
"""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import httpx2 as httpx
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from benchmarks.system import cpu_seconds, megabytes
from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import Bus, encode
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.model.events import Batch, Event
from mendflow_services.monitor.dashboard import PAGES
from tests.support.cluster import Cluster, eventually

STEPS = 11
BATCH_SPANS = 1000
TRACE_SPANS = 10
SENDERS = 3
REPEATS = 5
IDLE_SECONDS = 10
ID_MARK, START_MARK, END_MARK = b"\xaa" * 6, 2**64 - 2, 2**64 - 3
TASK = "task-to-copy"
TOOLS = """
@mendflow.tool(effect="idempotent")
def add(n: int) -> int:
    assert n >= 0
    return n + 1
"""
WORKFLOW = """name: chain
inputs: {start: {type: integer, default: 0}}
steps:
  s0: {kind: tool, use: add, with: {n: "${{ inputs.start }}"}}
""" + "".join(
    f"  s{n}: {{kind: tool, use: add, with: {{n: '${{{{ steps.s{n - 1} }}}}'}}}}\n"
    for n in range(1, STEPS)
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--spans", type=int, default=760_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        cluster.start("planner", "executor", "optimizer", "diagnoser", "monitor", tools=TOOLS)
        url = f"http://127.0.0.1:{cluster.http_port}"
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
            measure_idle(cluster)
            measure_runs(cluster, args.runs)
            measure_spans(cluster, http, args.spans)
            measure_pages(cluster, http)
    print(f"load average at the end: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def measure_idle(cluster: Cluster) -> None:
    say("idle")
    cluster.deploy(WORKFLOW)
    cluster.client.run("chain", id=TASK)
    cluster.client.run("chain", {"start": -1})
    eventually(cluster.client.incidents)
    cluster.client.report("chain")
    time.sleep(2)
    pids = {name: cluster.services[name][0].pid for name in ("monitor", "optimizer")}
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(IDLE_SECONDS)
    for name, pid in pids.items():
        share = (cpu_seconds(pid) - before[name]) / IDLE_SECONDS
        print(f"idle {name}: {share:.2%} of a core, {megabytes(pid):.0f} MB")


def measure_runs(cluster: Cluster, runs: int) -> None:
    say(f"writing {runs:,} runs")
    monitor = cluster.services["monitor"][0]
    monitor.send_signal(signal.SIGSTOP)
    cluster.on_bus(partial(copy_run, runs))
    began, cpu = time.monotonic(), cpu_seconds(monitor.pid)
    monitor.send_signal(signal.SIGCONT)
    eventually(lambda: count(cluster, "runs WHERE status = 'succeeded'") == runs + 1, 600)
    seconds, cpu = time.monotonic() - began, cpu_seconds(monitor.pid) - cpu
    print(f"runs: {runs / seconds:,.0f} a second, {1000 * cpu / runs:.2f} ms of CPU each")


async def copy_run(runs: int, bus: Bus) -> None:
    log = await Runs(bus, Versions(bus)).read(f"chain.{TASK}.1")
    assert log
    trace_id, bodies = log.state.admitted.trace_id.encode(), list(messages_of(log.events))
    for number in range(runs):
        task = f"copy-{number}"
        subject = channels.LOG.to(run=f"chain.{task}.1")
        *others, last = (
            body.replace(TASK.encode(), task.encode()).replace(trace_id, b"f%031x" % number)
            for body in bodies
        )
        for body in others:
            await bus.client.publish(subject, body)
        await bus.store(subject, last)


def messages_of(events: list[Event]) -> Iterator[bytes]:
    """As a chain of effects is logged: a message ends wherever the next step must wait for it."""
    pending: list[Event] = []
    for event in events:
        pending.append(event)
        if event.type in ("run.admitted", "step.started", "run.finished"):
            yield encode(Batch(events=pending))
            pending = []


def measure_spans(cluster: Cluster, http: httpx.Client, spans: int) -> None:
    say(f"sending {spans:,} spans")
    monitor, template, batches = cluster.services["monitor"][0], export(), spans // BATCH_SPANS

    def send(number: int) -> None:
        body, now = (
            template.replace(ID_MARK, Random(number).randbytes(len(ID_MARK))),
            time.time_ns(),
        )
        for mark, moment in ((START_MARK, now - 10**9), (END_MARK, now)):
            body = body.replace(mark.to_bytes(8, "little"), moment.to_bytes(8, "little"))
        protobuf = {"content-type": "application/x-protobuf"}
        http.post("/v1/traces", content=body, headers=protobuf).raise_for_status()

    began, cpu = time.monotonic(), cpu_seconds(monitor.pid)
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, range(batches)))
    sent = batches * BATCH_SPANS
    eventually(lambda: count(cluster, "spans WHERE run IS NULL") == sent, 600)
    seconds, cpu = time.monotonic() - began, cpu_seconds(monitor.pid) - cpu
    print(
        f"spans: {sent / seconds:,.0f} a second from the first request until SQL sees the last, "
        f"{1e6 * cpu / sent:.0f} µs of CPU each; it then has {megabytes(monitor.pid):.0f} MB"
    )


def export() -> bytes:
    """One batch, with marks where each copy has ids and times of its own."""
    data = trace_pb2.TracesData()
    group = data.resource_spans.add()
    group.resource.attributes.extend(attributes({"service.name": "support-bot"}))
    scope = group.scope_spans.add()
    for number in range(BATCH_SPANS):
        trace, place = divmod(number, TRACE_SPANS)
        is_call = place % 2
        facts: dict[str, str | int] = {
            "gen_ai.operation.name": "chat" if is_call else "execute_tool",
            "gen_ai.conversation.id": f"conversation-{trace}",
            "gen_ai.request.model" if is_call else "gen_ai.tool.name": f"name-{place}",
            "gen_ai.usage.input_tokens" if is_call else "result.rows": number,
            "gen_ai.usage.output_tokens" if is_call else "result.bytes": place,
        }
        scope.spans.add(
            trace_id=Random(trace).randbytes(10) + ID_MARK,
            span_id=number.to_bytes(2) + ID_MARK,
            parent_span_id=(number - place).to_bytes(2) + ID_MARK if place else b"",
            name=f"step {place}",
            start_time_unix_nano=START_MARK,
            end_time_unix_nano=END_MARK,
            attributes=attributes(facts),
        )
    return data.SerializeToString()


def attributes(facts: dict[str, str | int]) -> list[KeyValue]:
    return [
        KeyValue(
            key=key,
            value=AnyValue(string_value=v) if isinstance(v, str) else AnyValue(int_value=v),
        )
        for key, v in facts.items()
    ]


def measure_pages(cluster: Cluster, http: httpx.Client) -> None:
    (incident,) = cluster.client.incidents()
    (foreign,) = cluster.client.sql("SELECT trace_id FROM spans WHERE run IS NULL LIMIT 1")
    examples = {
        "workflow": "chain",
        "run": "chain.copy-0.1",
        "incident": incident["id"],
        "trace": foreign["trace_id"],
    }
    print(f"pages at {count(cluster, 'spans'):,} spans, median and slowest of {REPEATS}:")
    for page in PAGES:
        path, times = page.format(**examples), []
        for _ in range(REPEATS):
            began = time.monotonic()
            http.get(path).raise_for_status()
            times.append(1000 * (time.monotonic() - began))
        print(f"  {statistics.median(times):6.0f} ms {max(times):6.0f} ms  {page}")


def count(cluster: Cluster, rows: str) -> int:
    return int(cluster.client.sql(f"SELECT count(*) AS n FROM {rows}")[0]["n"])


def say(text: str) -> None:
    print(f"{text}…", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
