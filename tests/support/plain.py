"""Talking to mendflow as any NATS client would: JSON on the public subjects."""

import json

from mendflow.adapters.bus import layout, reading
from tests.support.cluster import eventually


def publish(cluster, body, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    cluster.on_bus(lambda bus: bus.js.publish("mendflow.tasks.submit", data, headers=headers))


def control(cluster, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    reply = cluster.on_bus(lambda bus: bus.client.request("mendflow.tasks.control", data, 30))
    return json.loads(reply.data)


def stored(cluster, subject):
    async def read(bus):
        return await reading.scan(bus, await bus.js.find_stream_name_by_subject(subject), subject)

    return cluster.on_bus(read)


def results(cluster, workflow, task="*"):
    return [json.loads(one.data) for one in stored(cluster, f"mendflow.results.{workflow}.{task}")]


def first_result(cluster, workflow, task):
    return eventually(lambda: results(cluster, workflow, task))[0]


def events(cluster, workflow, task, number=1):
    entries = stored(cluster, f"mendflow.runs.{workflow}.{task}.{number}")
    return [event for one in entries for event in json.loads(one.data).get("events", [])]


def await_event(cluster, workflow, task, kind, count=1):
    def found():
        matches = [one for one in events(cluster, workflow, task) if one["type"] == kind]
        return matches if len(matches) >= count else None

    return eventually(found)[count - 1]


def open_runs(cluster):
    async def count(bus):
        streams = (layout.TASKS, layout.TICKETS)
        return sum([(await bus.js.stream_info(one.name)).state.messages for one in streams])

    return cluster.on_bus(count)


def everything_stored(cluster):
    """The bytes of every message in every stream, buckets and object stores included."""

    async def read(bus):
        streams = [one for one in await bus.js.streams_info() if one.config.retention == "limits"]
        return [
            entry.subject.encode() + entry.data
            for stream in streams
            for subject in stream.config.subjects
            for entry in await reading.scan(bus, stream.config.name, subject)
        ]

    return b"\n".join(cluster.on_bus(read))
