import asyncio
import math

import pytest

from mendflow.engine import strands

BUSY = "steps: {all: {kind: loop, max: 200, state: {}, steps: {one: {kind: set, value: 1}}}}"


@pytest.mark.parametrize(("seconds", "gives_way"), [(-1, True), (math.inf, False)])
async def test_steps_that_never_wait_give_way_when_their_slice_ends(
    run, monkeypatch, seconds, gives_way
):
    monkeypatch.setattr(strands, "TIME_SLICE_SECONDS", seconds)
    running, turns = asyncio.ensure_future(run(BUSY)), 0
    while not running.done():
        turns += 1
        await asyncio.sleep(0)
    assert (turns > 200) == gives_way
