"""How a run's cost grows with its size, and how fast each limit refuses.

    python benchmarks/scaling.py

Times are the process's CPU time, the best of three. Exits with 1 if ten times the work costs
more than twelve times as much, or a refusal takes a second.
"""

import asyncio
import gc
import sys
import time
import tracemalloc
from collections.abc import Callable

import mendflow
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Runtime
from mendflow.formats.workflow_file import parse_workflow
from mendflow.local import new_task, result_of, run_task
from mendflow.model import limits
from mendflow.model.base import BadInputError
from mendflow.model.messages import Result
from mendflow.model.settings import Settings
from mendflow.model.workflow import Workflow

SMALL, LARGE, MOST_GROWTH = 1_000, 10_000, 12
HEAD = "mendflow: 1\nname: bench\n"


@mendflow.tool(effect="idempotent")
async def add(n: int) -> int:
    return n + 1


def _add(source: str) -> str:
    return f"{{kind: tool, use: add, with: {{n: '${{{{ {source} }}}}'}}}}"


def _chain(size: int) -> str:
    lines = (f"  s{n}: {_add(f'steps.s{n - 1}' if n else '0')}" for n in range(size))
    return "steps:\n" + "\n".join(lines)


def _one(step: str) -> str:
    return f"steps: {{a: {step}}}"


def _map(size: int, fields: str) -> str:
    return _one(f"{{kind: map, over: '${{{{ list(range({size})) }}}}', {fields}}}")


def _nested(depth: int) -> str:
    steps = "{a: {kind: set, value: 1}}"
    for level in range(depth):
        steps = f"{{b{level}: {{kind: loop, max: 1, steps: {steps}}}}}"
    return f"steps: {steps}"


SHAPES: dict[str, Callable[[int], str]] = {
    "map": lambda size: _map(size, f"steps: {{b: {_add('item')}}}"),
    "chain": _chain,
    "loop": lambda size: _one(f"{{kind: loop, max: {size}, steps: {{b: {_add('index')}}}}}"),
}
ALIASES = ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))
REFUSALS = {
    "file size": "#" * (limits.WORKFLOW_BYTES + 1),
    "steps in a file": _chain(limits.WORKFLOW_STEPS + 1),
    "nested blocks": _nested(limits.BLOCK_DEPTH + 1),
    "YAML alias bomb": _one(f"{{kind: set, value: [&a0 [x], {ALIASES}]}}"),
    "9**9**9": _one("{kind: set, value: '${{ 9**9**9 }}'}"),
    "value size": _one(f"{{kind: set, value: '${{{{ str(1) * {limits.VALUE_BYTES} }}}}'}}"),
    "map items": _map(limits.MAP_ITEMS + 1, "output: 1"),
    "map outputs": _map(limits.MAP_ITEMS, "output: '${{ str(1) * 10**6 }}'"),
    "loop rounds": _one(f"{{kind: loop, max: '${{{{ {limits.LOOP_ROUNDS} + 1 }}}}'}}"),
    "call depth": _one("{kind: call, workflow: bench}"),
}


class _Recursive:
    async def find(self, name: str, version: int | None) -> tuple[Workflow, None]:
        return parse_workflow(HEAD + REFUSALS["call depth"], name), None


async def _run(workflow: Workflow, runtime: Runtime) -> Result:
    return result_of(await run_task(workflow, new_task(workflow, {}), runtime))


async def _seconds(workflow: Workflow, runtime: Runtime, repeats: int) -> float:
    gc.collect()
    began = time.process_time()
    for _ in range(repeats):
        if error := (await _run(workflow, runtime)).error:
            sys.exit(error.message)
    return (time.process_time() - began) / repeats


async def _peak_bytes(workflow: Workflow, runtime: Runtime) -> int:
    tracemalloc.start()
    await _run(workflow, runtime)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


async def _growth(name: str, runtime: Runtime) -> bool:
    small, large = (parse_workflow(HEAD + SHAPES[name](size), name) for size in (SMALL, LARGE))
    rounds = [
        (await _seconds(small, runtime, LARGE // SMALL), await _seconds(large, runtime, 1))
        for _ in range(3)
    ]
    short, long = map(min, zip(*rounds, strict=True))
    little, much = await _peak_bytes(small, runtime), await _peak_bytes(large, runtime)
    print(
        f"{name:<6} {short:.3f} s -> {long:.3f} s (x{long / short:.1f})   "
        f"{little / 1e6:.1f} MB -> {much / 1e6:.1f} MB (x{much / little:.1f})",
        flush=True,
    )
    return max(long / short, much / little) <= MOST_GROWTH


async def _refusal(name: str, runtime: Runtime) -> bool:
    began = time.process_time()
    try:
        error = (await _run(parse_workflow(HEAD + REFUSALS[name], "bench.yaml"), runtime)).error
        cause = error.message if error else None
    except BadInputError as refusal:
        cause = str(refusal)
    seconds = time.process_time() - began
    print(f"{name:<16} {seconds:.3f} s  {(cause or 'NOT REFUSED')[:90]}", flush=True)
    return cause is not None and seconds < 1


async def main() -> int:
    async with open_runtime(Settings(), _Recursive(), tools=[add]) as runtime:
        print(f"From {SMALL:,} to {LARGE:,} idempotent tool steps")
        met = [await _growth(name, runtime) for name in SHAPES]
        print("\nRefusals")
        met += [await _refusal(name, runtime) for name in REFUSALS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
