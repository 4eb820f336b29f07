import asyncio
from contextlib import aclosing

import pytest
from nats.js.errors import APIError, NoStreamResponseError

from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.requests import Requests
from mendflow.model.settings import Settings


@pytest.fixture
async def bus(cluster):
    async with aclosing(await Bus.connect(Settings(nats_url=cluster.url), "test")) as bus:
        yield bus


async def test_each_of_many_requests_gets_its_own_answer(bus):
    async def echo(message):
        await message.respond(message.data)

    await bus.client.subscribe("echo", cb=echo)
    answers = await asyncio.gather(*(bus.requests.make("echo", b"[%d]" % n) for n in range(200)))
    assert answers == [[n] for n in range(200)]


async def test_a_subject_that_no_stream_takes_is_an_error(bus):
    with pytest.raises(NoStreamResponseError):
        await bus.requests.make("nowhere", b"{}")


async def test_a_refusal_is_raised(bus):
    with pytest.raises(APIError, match="stream not found"):
        await bus.requests.make("$JS.API.STREAM.INFO.ABSENT", b"")


async def test_silence_ends_in_a_timeout_every_time(bus):
    await bus.client.subscribe("deaf")
    requests = Requests(bus.client, timeout=0)
    for _ in range(2):
        with pytest.raises(TimeoutError):
            await requests.make("deaf", b"{}")
