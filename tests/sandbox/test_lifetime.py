import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from mendflow.adapters.sandbox import sandboxes

pytestmark = pytest.mark.asyncio(loop_scope="module")

ENDLESS = "while True: pass"
OWN_PID = "import os\nmain = os.getpid"


def living():
    """Each process's parent, leaving out those that have ended."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


def children(pid):
    return {child for child, parent in living().items() if parent == pid}


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.02)
    return found


@pytest.fixture
def zygotes():
    before = children(os.getpid())
    return lambda: children(os.getpid()) - before


async def test_nothing_starts_before_the_first_call_or_stays_after_closing(steps_with, zygotes):
    steps = steps_with()
    assert not zygotes()
    running = asyncio.create_task(steps.failure("python", ENDLESS))
    [zygote] = await until(zygotes)
    [child] = await until(lambda: children(zygote))
    await steps.sandboxes.aclose()
    assert not {zygote, child} & living().keys()
    assert (await running).type == "sandbox"


async def test_cancelling_a_call_kills_its_process(steps_with, zygotes):
    running = asyncio.create_task(steps_with().value("python", ENDLESS, timeout=150))
    [zygote] = await until(zygotes)
    [child] = await until(lambda: children(zygote))
    running.cancel()
    assert await until(lambda: not Path(f"/proc/{child}").exists())


async def test_calls_cancelled_at_any_moment_leave_nothing_open(steps_with, zygotes):
    steps = steps_with()
    await steps.value("python", OWN_PID)
    [zygote] = zygotes()
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    for turns in range(30):
        running = asyncio.create_task(steps.value("python", ENDLESS))
        for _ in range(turns):
            await asyncio.sleep(0.0002 * (turns > 10))
        running.cancel()
        await asyncio.wait([running])
    assert await steps.value("python", OWN_PID)
    assert zygotes() == {zygote}
    await until(lambda: not children(zygote))
    await until(lambda: len(list(Path("/proc/self/fd").iterdir())) <= descriptors)


async def test_an_idle_zygote_leaves_and_the_next_call_works(steps_with, zygotes, monkeypatch):
    monkeypatch.setattr(sandboxes, "IDLE_SECONDS", 0.01)
    steps = steps_with()
    await steps.value("python", OWN_PID)
    await until(lambda: not zygotes())
    assert await steps.value("python", "main = lambda: 1") == 1


async def test_a_killed_zygote_takes_its_children_and_is_replaced(steps_with, zygotes):
    steps = steps_with()
    running = asyncio.create_task(steps.failure("python", ENDLESS))
    [zygote] = await until(zygotes)
    [child] = await until(lambda: children(zygote))
    os.kill(zygote, signal.SIGKILL)
    assert (await running).type == "sandbox"
    await until(lambda: not {zygote, child} & living().keys())
    assert await steps.value("python", "main = lambda: 1") == 1


async def test_no_process_outlives_a_killed_parent():
    script = f"""
import uvloop
from mendflow.adapters.sandbox import Sandboxes
from mendflow.model.settings import Settings
uvloop.run(Sandboxes(Settings()).run("python", {ENDLESS!r}, {{}}, 150))
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    try:
        [zygote] = await until(lambda: children(parent.pid))
        [child] = await until(lambda: children(zygote))
    finally:
        parent.kill()
        await parent.wait()
    assert await until(lambda: not {zygote, child} & living().keys())
