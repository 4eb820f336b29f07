"""What the system costs: to start, at rest, with many runs waiting, and on top of a model call.

The model here is a mock that answers at once or holds its answers back.
"""

import argparse
import asyncio
import os
import signal
import statistics
import threading
import time
from pathlib import Path

import aiohttp

from benchmarks.speed import TOOLS, chain
from benchmarks.system import cpu_seconds, megabytes, plain_client, up
from mendflow import BlockingClient
from tests.support.cluster import eventually, mendflow
from tests.support.mocks import CHAT_PATH, MockServer

ASK = "mendflow: 1\nname: ask\nsteps:\n  ask: {kind: llm, model: openai/mock, prompt: Hello}\n"
PARK = "mendflow: 1\nname: park\nsteps:\n  go: {kind: wait, event: go}\n"
EXAMPLE = Path(__file__).parents[1] / "services/mendflow_services/demo/support-desk.yaml"
IDLE_SECONDS = 20


def start() -> None:
    for arguments in (["--help"], ["validate", EXAMPLE]):
        times = []
        for _ in range(7):
            began = time.perf_counter()
            assert mendflow(*arguments, cwd=".").returncode == 0
            times.append(time.perf_counter() - began)
        print(f"mendflow {arguments[0]}: {statistics.median(times):.2f} s")


def idle() -> None:
    began = time.monotonic()
    with up() as system:
        print(f"up is ready after {time.monotonic() - began:.1f} s")
        pids = system.pids()
        time.sleep(5)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(IDLE_SECONDS)
        cpu = {name: (cpu_seconds(pid) - before[name]) / IDLE_SECONDS for name, pid in pids.items()}
        memory = {name: megabytes(pid) for name, pid in pids.items()}
    for name in pids:
        print(f"  {name:<10}{cpu[name]:>7.2%}{memory[name]:>6.0f} MB")
    print(f"idle: {sum(cpu.values()):.2%} of a core, {sum(memory.values()):.0f} MB resident")


def slow_model(runs: int = 1000) -> None:
    answer = threading.Event()

    async def hold(url: str, model: MockServer, executor: int) -> None:
        async with plain_client(url) as client:
            tasks = [await client.submit("ask", {}) for _ in range(runs)]
            await asyncio.to_thread(eventually, lambda: len(model.requests) == runs, 300)
            answer.set()
            results = [await client.next_result(task) for task in tasks]
        assert all(result["status"] == "succeeded" for result in results)
        print(f"{runs:,} runs on a slow model at once: {megabytes(executor, 'VmHWM'):.0f} MB peak")

    with MockServer() as model, up(env=model.env) as system:
        model.chat(lambda _: answer.wait(300) and "Hi")
        system.deploy(ASK)
        asyncio.run(hold(system.url, model, system.pids()["executor"]))


def latency(calls: int = 200) -> None:
    async def median_ms(call) -> float:
        times = []
        for _ in range(calls):
            began = time.perf_counter()
            await call()
            times.append(time.perf_counter() - began)
        return statistics.median(times) * 1000

    async def compare(url: str, model: MockServer) -> None:
        async with plain_client(url) as client, aiohttp.ClientSession() as session:

            async def direct() -> None:
                body = {"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}
                async with session.post(model.url + CHAT_PATH, json=body) as response:
                    await response.read()

            alone, through = await median_ms(direct), await median_ms(lambda: client.run("ask", {}))
        print(f"a model call: {alone:.1f} ms direct, {through:.1f} ms from publish to Result")

    with MockServer() as model, up(env=model.env) as system:
        model.chat("Hi")
        system.deploy(ASK)
        asyncio.run(compare(system.url, model))


def long_runs() -> None:
    async def seconds(url: str, length: int) -> float:
        async with plain_client(url) as client:
            results = [await client.run(f"c{length}", {"n": 0}) for _ in range(3)]
        assert all(result["outputs"] == {"n": length} for result in results)
        return statistics.median(result["usage"]["seconds"] for result in results)

    with up(TOOLS.format(kind="async def")) as system:
        times = []
        for length in (1_000, 10_000):
            system.deploy(chain(length, f"c{length}"))
            times.append(asyncio.run(seconds(system.url, length)))
    short, long = times
    print(f"1,000 steps: {short:.2f} s; 10,000 steps: {long:.2f} s ({long / short:.1f} times)")


def parked(runs: int = 10_000) -> None:
    async def send(url: str) -> list[str]:
        async with plain_client(url) as client:
            return [await client.submit("park", {}) for _ in range(runs)]

    with up() as system, BlockingClient(system.url) as client:
        system.deploy(PARK)
        tasks = asyncio.run(send(system.url))
        eventually(lambda: client.status().get("parked") == runs, 300, every=0.5)
        pids = system.pids()
        print(
            f"{runs:,} parked runs: {client.status()['running']} slots held, "
            + ", ".join(f"{name} {megabytes(pids[name]):.0f} MB" for name in pids if name != "up")
        )
        began = time.monotonic()
        for name, pid in pids.items():
            if name != "up":
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: client.status().get("parked") == runs, 300, every=0.5)
        back = time.monotonic() - began
        for task in tasks[::100]:
            client.event("park", task, "go")
            assert client.wait("park", task, timeout=60).status == "succeeded"
        print(f"  all were back {back:.0f} s after NATS and every service were killed")


PARTS = {part.__name__: part for part in (start, idle, slow_model, latency, long_runs, parked)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.footprint", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for name in parser.parse_args().only:
        PARTS[name]()


if __name__ == "__main__":
    main()
