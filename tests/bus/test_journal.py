"""The fenced log and the rules of delivery, on a real server."""

import asyncio
import time
from contextlib import aclosing

import pytest
from nats.js import JetStreamContext

from mendflow import MendflowError
from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.journal import StreamJournal
from mendflow.adapters.bus.provision import provision
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.engine.context import JournalError
from mendflow.engine.run import admit
from mendflow.model.events import Batch, RunClaimed, Signalled
from mendflow.model.messages import DeadLetter, FeedbackGiven, Task
from mendflow.model.settings import Settings
from mendflow_services.service import Service

RUN = "w.t.1"


@pytest.fixture
async def bus(cluster):
    async with aclosing(await Bus.connect(Settings(nats_url=cluster.url), "test")) as bus:
        await provision(bus.js, 1)
        await bus.store(f"mendflow.runs.{RUN}", _batch(admit(Task(id="t", workflow="w"))))
        yield bus


def _batch(event):
    return Batch(events=[event]).model_dump_json().encode()


def journal_of(bus, was_silent_since=lambda moment: False):
    return StreamJournal(bus, RUN, 1, was_silent_since)


def claim(epoch):
    return RunClaimed(at=0, executor="e", epoch=epoch)


async def epochs(bus):
    log = await Runs(bus, Versions(bus)).read(RUN)
    return [event.epoch for event in log.events if isinstance(event, RunClaimed)]


async def test_events_that_gather_share_a_message_and_keep_their_order(bus):
    journal = journal_of(bus)
    for epoch in range(100):
        journal.append(claim(epoch))
    await journal.durable()
    assert (await bus.js.stream_info(layout.RUNS.name)).state.messages == 2
    for epoch in range(100, 160):
        journal.append(claim(epoch))
        await journal.durable()
    assert await epochs(bus) == list(range(160))


async def test_an_owner_is_fenced_by_anothers_claim(bus):
    old, new = journal_of(bus), journal_of(bus)
    new.append(claim(2))
    await new.durable()
    old.append(claim(1))
    with pytest.raises(JournalError):
        await old.durable()
    assert await epochs(bus) == [2]


async def test_an_old_acknowledgement_does_not_vouch_for_an_effect(bus):
    pauses = []
    old = journal_of(bus, lambda moment: any(pause > moment for pause in pauses))
    old.append(claim(1))
    await old.durable()
    await bus.store(f"mendflow.runs.{RUN}", _batch(claim(2)))
    await old.durable()
    pauses.append(time.monotonic())
    with pytest.raises(JournalError):
        await old.durable()


async def test_a_signal_is_taken_in_and_fences_nobody(bus):
    journal, signals = journal_of(bus), []
    journal.on_signal = signals.append
    cancel = Signalled(at=time.time(), action="cancel")
    await Runs(bus, Versions(bus)).signal(RUN, cancel)
    journal.append(claim(1))
    await journal.durable()
    assert (signals, await epochs(bus)) == ([cancel], [1])


async def test_an_append_whose_acknowledgement_was_lost_is_stored_once(bus, monkeypatch):
    store, losses = bus.store, [TimeoutError()]

    async def lossy(*arguments, **options):
        sequence = await store(*arguments, **options)
        if losses:
            raise losses.pop()
        return sequence

    monkeypatch.setattr(bus, "store", lossy)
    journal = journal_of(bus)
    for epoch in (1, 2):
        journal.append(claim(epoch))
        await journal.durable()
    assert await epochs(bus) == [1, 2]


async def test_streams_of_a_later_format_are_refused(bus):
    config = (await bus.js.stream_info(layout.RUNS.name)).config
    await bus.js.update_stream(config, description=f"mendflow format {layout.FORMAT + 1}")
    with pytest.raises(MendflowError, match="upgrade mendflow"):
        await provision(bus.js, 1)


async def test_handlers_still_get_messages_after_a_start_that_failed_halfway(
    cluster, bus, monkeypatch
):
    handled, calls = asyncio.Queue(), []
    subscribe = JetStreamContext.subscribe

    async def fail_once(self, subject, **options):
        calls.append(subject)
        if len(calls) == 2:
            raise TimeoutError
        return await subscribe(self, subject, **options)

    monkeypatch.setattr(JetStreamContext, "subscribe", fail_once)
    service = Service("tester", Settings(nats_url=cluster.url))
    await service.connect()
    service.consume(channels.FEEDBACK, handled.put, workers=2)
    service.consume(channels.SUBMIT, handled.put, workers=2)
    running = asyncio.create_task(service.run())
    while service.why_not_ready():
        await asyncio.sleep(0.01)
    await bus.send(channels.SUBMIT, Task(id="t", workflow="w"))
    assert (await handled.get()).id == "t"
    await bus.send(channels.FEEDBACK, FeedbackGiven(run=RUN))
    assert (await handled.get()).run == RUN
    service.stopping.set()
    await running


async def test_a_message_that_always_fails_is_buried_and_blocks_nothing(cluster, bus):
    handled = asyncio.Queue()

    async def handle(given):
        if given.run == "poison":
            raise RuntimeError("cannot")
        handled.put_nowait(given.run)

    service = Service("tester", Settings(nats_url=cluster.url))
    await service.connect()
    service.consume(channels.FEEDBACK, handle)
    running = asyncio.create_task(service.run())
    for run in ("poison", "sound"):
        await bus.send(channels.FEEDBACK, FeedbackGiven(run=run))
    assert await handled.get() == "sound"
    [entry] = await reading.scan(bus, layout.REJECTED.name, "mendflow.dead.tester")
    assert "poison" in (await entry.read(bus, DeadLetter)).body
    service.stopping.set()
    await running
