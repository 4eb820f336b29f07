"""Where nats-py or the server does not do what one would expect."""

import asyncio
import os
import signal
from contextlib import aclosing
from zipfile import ZipFile

import pytest
from nats.js.errors import APIError, ObjectNotFoundError

from mendflow.adapters.bus import backups, layout, storage
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, patiently
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.provision import provision, provision_bucket, readable_streams
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.incidents import Done
from mendflow.model.settings import Settings
from tests.support.cluster import PATIENCE, Cluster

SEVERAL_CHUNKS = os.urandom(300_000)


async def connected(url):
    settings = Settings(nats_url=url)
    return aclosing(await Bus.connect(settings, "test", PATIENCE))


@pytest.fixture
async def bus(cluster):
    async with await connected(cluster.url) as bus:
        yield bus


@pytest.fixture
async def store(bus):
    return await bus.js.create_object_store("things")


def after_first_chunk(bus, change):
    get = bus.js.get_msg

    async def get_and_change(*arguments, **options):
        message = await get(*arguments, **options)
        if options.get("next"):
            bus.js.get_msg = get
            await change()
        return message

    bus.js.get_msg = get_and_change


async def test_an_object_is_read_whole(bus, store):
    for data in (b"", b"x", SEVERAL_CHUNKS):
        await store.put("one", data)
        assert await bus.js.read_object("things", "one") == data


async def test_an_object_that_is_replaced_while_read_is_read_anew(bus, store):
    await store.put("one", SEVERAL_CHUNKS)
    after_first_chunk(bus, lambda: store.put("one", b"new"))
    assert await bus.js.read_object("things", "one") == b"new"


async def test_an_object_whose_chunks_expire_while_read_is_missing(bus, store):
    info = await store.put("one", SEVERAL_CHUNKS)
    chunks = f"$O.things.C.{info.nuid}"
    after_first_chunk(bus, lambda: bus.js.purge_stream("OBJ_things", subject=chunks))
    with pytest.raises(ObjectNotFoundError):
        await bus.js.read_object("things", "one")


async def test_streams_that_can_never_be_made_are_not_waited_for(bus):
    with pytest.raises(BadInputError, match=r"MENDFLOW_TASKS.*MENDFLOW_REPLICAS"):
        await patiently(lambda: provision(bus.js, 3), "creating")
    with pytest.raises(BadInputError, match="MENDFLOW_REPLICAS"):
        await provision_bucket(bus.js, "mendflow_any", 3)
    await bus.js.add_stream(name="THEIRS", subjects=["mendflow.results.>"])
    with pytest.raises(BadInputError, match=r"MENDFLOW_RESULTS.*overlap"):
        await provision(bus.js, 1)


async def test_a_snapshot_that_the_server_cannot_read_is_explained(bus, tmp_path):
    await provision(bus.js, 1)
    path = tmp_path / "backup.zip"
    with path.open("wb") as file:
        manifest = await backups.back_up(bus, file, print)
    with ZipFile(path, "w") as archive:
        archive.writestr(layout.TASKS.name, b"of a layout to come")
    await bus.js.add_stream(name=backups.RESTORING, subjects=["mendflow.restoring"])
    with pytest.raises(MendflowError, match=r"MENDFLOW_TASKS.*no older"):
        await backups.restore(bus, path, manifest, print)


async def test_a_full_queue_is_known_as_full_and_says_so(bus):
    await bus.js.add_stream(name="SMALL", subjects=["small"], max_msgs=1, discard="new")
    await bus.store("small", b"{}")
    with pytest.raises(APIError) as refused:
        await bus.store("small", b"{}")
    assert storage.is_full(refused.value)
    assert "maximum messages" in cause_of(refused.value)


async def test_a_subject_that_is_too_long_does_not_cost_the_connection(bus):
    with pytest.raises(BadInputError, match="too long"):
        await bus.store("é" * 2500, b"{}")
    await bus.client.flush()


async def test_a_stream_with_no_leader_is_not_left_out_of_the_list(tmp_path):
    with Cluster(tmp_path, nodes=3) as cluster:
        async with await connected(cluster.url) as bus:
            await patiently(lambda: provision(bus.js, 3), "creating")
            assert len(await patiently(lambda: readable_streams(bus.js), "listing")) > 9
            lone = await patiently(lambda: bus.js.add_stream(name="MENDFLOW_LONE"), "creating")
            cluster.kill(cluster.brokers[int(lone.cluster.leader.removeprefix("n"))])
            names = await patiently(bus.js.stream_names, "listing")
            assert {"MENDFLOW_LONE", layout.RUNS.name} <= set(names)
            with pytest.raises(BUS_ERRORS):
                await readable_streams(bus.js)


async def test_a_silent_server_is_left_though_it_takes_no_more_data(tmp_path):
    with Cluster(tmp_path / "a") as first, Cluster(tmp_path / "b") as second:
        async with await connected(f"{first.url},{second.url}") as bus:
            port = bus.client.connected_url.port
            silent = first if port in first.ports else second

            async def flood():
                for _ in range(100):
                    await bus.tell("nobody", b"x" * 1_000_000)

            silent.brokers[0].send_signal(signal.SIGSTOP)
            flooding = asyncio.create_task(flood())
            try:
                async with asyncio.timeout(PATIENCE):
                    while not bus.client.is_connected or bus.client.connected_url.port == port:
                        await asyncio.sleep(0.1)
                await bus.js.account_info()
            finally:
                silent.kill(silent.brokers[0])
                flooding.cancel()
                await asyncio.gather(flooding, return_exceptions=True)


async def test_a_large_value_that_is_replaced_leaves_no_copy_and_fails_no_reader(bus, monkeypatch):
    await provision(bus.js, 1)
    bucket = Bucket(bus, "notes", Done)
    await bucket.provision()

    async def write(letter):
        await bucket.update("key", lambda _: Done(message=letter * bus.client.max_payload))

    for letter in "aba":
        await write(letter)
    assert len(await (await bus.js.object_store(layout.BLOBS)).list(ignore_deletes=True)) == 1

    async def replace_first(*blob):
        monkeypatch.undo()
        await write("c")
        return await bus.js.read_object(*blob)

    monkeypatch.setattr(bus.js, "read_object", replace_first)
    assert set((await bucket.get("key")).message) == {"c"}
