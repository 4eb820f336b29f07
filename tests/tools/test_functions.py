from __future__ import annotations

import asyncio
import datetime
import functools
import subprocess
import sys
import threading
from enum import Enum
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from mendflow.adapters.tools import ToolError, as_tool, idempotency_key, tool
from mendflow.adapters.tools.threads import in_thread
from mendflow.model.failures import StepError


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(BaseModel):
    sku: str
    count: int = 1


@tool(effect="idempotent", name="ship")
def ship_order(
    order: str,
    /,
    amount: Annotated[float, Field(gt=0, description="In euros.")],
    lines: tuple[Line, ...] = (),
    on: datetime.date | None = None,
    speed: Speed = Speed.SLOW,
    gift: bool = False,
):
    """Ship an order."""
    return order, amount, lines, on, speed


async def call(function, **arguments):
    return await as_tool(function).call(arguments, "key")


async def failure(function, **arguments):
    with pytest.raises(StepError) as raised:
        await call(function, **arguments)
    return raised.value.failure


def test_a_tool_is_described_by_its_function():
    ship = as_tool(ship_order)
    assert (ship.name, ship.effect, ship.description) == ("ship", "idempotent", "Ship an order.")
    assert ship.parameters["required"] == ["order", "amount"]
    assert ship.parameters["properties"]["amount"]["description"] == "In euros."
    assert ship_order("a", 2)[:2] == ("a", 2)


@pytest.mark.parametrize("mark", [tool, tool(), lambda function: function])
def test_a_tool_is_a_write_unless_it_says_otherwise(mark):
    assert as_tool(mark(lambda: None)).effect == "write"


async def test_methods_partials_and_second_names_are_tools_too():
    class Till:
        def add(self, a: int, b: int):
            return a + b

    assert await call(tool(Till().add, effect="read"), a=1, b=2) == 3
    assert await call(functools.partial(Till().add, 5), b=2) == 7
    assert as_tool(tool(name="send")(ship_order)).name == "send"
    assert as_tool(ship_order).name == "ship"


async def test_arguments_arrive_as_their_annotated_types():
    lines = [{"sku": "x", "count": 2.0}]
    assert await call(ship_order, order="a", amount=3, lines=lines, on="2030-01-02") == (
        "a",
        3.0,
        (Line(sku="x", count=2),),
        datetime.date(2030, 1, 2),
        Speed.SLOW,
    )


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"amount": "12.5"}, "'amount' must be number, not string"),
        ({"amount": True}, "'amount' must be number, not boolean"),
        ({"amount": None}, "'amount' must be number, not null"),
        ({"amount": -1}, "'amount' is not valid (Input should be greater than 0)"),
        ({"order": 501}, "'order' must be string, not integer"),
        ({"gift": "no"}, "'gift' must be boolean, not string"),
        ({"on": 0}, "'on' must be string or null, not integer"),
        ({"lines": [{"sku": "x", "count": 1.5}]}, "'lines[0].count' is not valid"),
        ({"lines": [{}]}, "'lines[0].sku' is missing"),
        ({"sped": "fast"}, "'sped' is not expected (did you mean 'speed'?)"),
    ],
)
async def test_unfit_arguments_are_refused_before_the_call(arguments, told):
    failed = await failure(ship_order, **{"order": "a", "amount": 1, **arguments})
    assert (failed.type, failed.outcome, failed.retryable) == ("tool_arguments", "none", False)
    assert told in failed.message


async def test_a_refusal_gives_types_and_no_values():
    failed = await failure(ship_order, amount="hunter2" * 40, speed="hunter2")
    assert "hunter2" not in failed.model_dump_json()
    assert [(m["argument"], m["expected"], m["given"]) for m in failed.details["arguments"]] == [
        ("order", "string", None),
        ("amount", "number", "string"),
        ("speed", "string", "string"),
    ]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(json_values)
def test_an_unannotated_parameter_takes_any_value_unchanged(value):
    assert repr(asyncio.run(call(lambda json: json, json=value))) == repr(value)


async def test_a_tool_cannot_change_the_run_s_values():
    items = [1]
    await call(lambda items: items.append(2), items=items)
    assert items == [1]


@pytest.mark.parametrize(
    "error", [ValueError("no"), SystemExit(3), TimeoutError(), asyncio.CancelledError()]
)
async def test_any_exception_is_a_retryable_failure(error):
    def blocking():
        raise error.with_traceback(None)

    async def awaiting():
        raise error.with_traceback(None)

    for function in (blocking, awaiting):
        failed = await failure(function)
        assert (failed.type, failed.outcome, failed.retryable) == ("tool", "failed", True)
        assert failed.details["exception"] == type(error).__name__
        assert failed.details["line"] == function.__code__.co_firstlineno + 1


async def test_an_exhausted_iterator_does_not_hang_the_call():
    failed = await failure(lambda: next(iter([])))
    assert (failed.type, failed.details["exception"]) == ("tool", "StopIteration")


@pytest.mark.parametrize("retryable", [False, True])
async def test_a_tool_error_says_that_nothing_happened(retryable):
    def pay():
        raise ToolError("the till is closed", retryable=retryable)

    failed = await failure(pay)
    assert (failed.type, failed.outcome, failed.retryable) == ("tool", "none", retryable)
    assert failed.message == "pay refused: the till is closed"


async def test_each_call_sees_its_own_key():
    async def awaiting():
        await asyncio.sleep(0)
        return idempotency_key()

    for function in (awaiting, idempotency_key, lambda: awaiting()):
        calls = [as_tool(function).call({}, key) for key in "abc"]
        assert await asyncio.gather(*calls) == ["a", "b", "c"]
    with pytest.raises(RuntimeError, match="only inside a tool"):
        idempotency_key()


async def test_generators_give_lists():
    def blocking():
        yield threading.current_thread() is threading.main_thread()

    async def awaiting():
        yield 1

    assert await call(blocking) == [False]
    assert await call(awaiting) == [1]


async def test_cancelling_an_async_tool_is_no_failure():
    started = asyncio.Event()

    async def wait():
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(call(wait))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_hundreds_of_tools_block_at_once():
    barrier = threading.Barrier(300, timeout=60)
    meet = as_tool(lambda: barrier.wait())
    assert sorted(await asyncio.gather(*(meet.call({}, "") for _ in range(300)))) == [*range(300)]


async def test_threads_are_reused():
    await in_thread(lambda: None)
    before = set(threading.enumerate())
    assert {await in_thread(threading.current_thread) for _ in range(50)} <= before


def test_a_hung_tool_does_not_keep_the_process_alive():
    script = """
import asyncio, sys, threading
from mendflow.adapters.tools import tool
assert "pydantic" not in sys.modules
from mendflow.adapters.tools import as_tool, open_tools
assert "mcp" not in sys.modules

async def main():
    started = threading.Event()
    hang = as_tool(lambda: (started.set(), threading.Event().wait()))
    task = asyncio.create_task(hang.call({}, ""))
    await asyncio.to_thread(started.wait)

asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
