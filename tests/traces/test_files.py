import copy
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mendflow.formats.traces import read_traces, reader
from mendflow.model.base import BadInputError
from mendflow.model.trace import Trace
from tests.traces import samples

SHARED = Path(__file__).parents[3] / "shared/data/traces"
EVENTS = [
    json.loads(line.removeprefix("data: "))
    for line in samples.dify_stream(samples.dify_rows()).splitlines()
    if line.startswith("data: ")
]
SAMPLES = [
    samples.agent_spans(),
    samples.as_otlp(samples.agent_spans()),
    samples.as_jaeger(samples.agent_spans()),
    {"data": samples.dify_rows(error="boom")},
    EVENTS,
    samples.n8n_execution({"total": 1}),
    samples.flatted(samples.n8n_execution()["data"]),
    samples.coze_run(error="boom"),
    samples.openai_talk("Error: boom"),
    samples.agentfail_dify(),
    samples.agentfail_coze(),
]
ODD = [None, True, -1, 1e300, 10**30, "", "x", "7", "{}", [], [None], [[]], [{}], {}, {"a": {}}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no run"),
        ("name,status\n", "line 1, column 1: not JSON"),
        ('{"spans": [\n{"name": }]}', "line 2, column 10: not JSON"),
        ("[" * 100_000, "line 1: nested deeper than the limit of 200"),
        ("[" * 300 + "]" * 300, "line 1: nested deeper than the limit of 200"),
        ({"hello": 1}, "found a mapping with the keys hello, and no run in it"),
        ({"nodes": [], "connections": {}}, "this is a workflow, not a run"),
        ({"workflowId": "1", "startedAt": None}, "fetch it with ?includeData=true"),
        ({"status": "failed", "total_steps": 3}, "this Dify run has no node log"),
        ({"data": [*samples.dify_rows(), {"id": 1}]}, "data[4]: found a mapping"),
        ({"data": [{"node_id": [], "title": "A"}]}, "data[0].node_id: not valid as a Dify run"),
        ("data: {}\n\nnoise\n\ndata: {}\n", "line 3, column 1: not JSON"),
        ([{"node_id": "1", "status": "faild"}], "[0].status: not valid as a Dify run: 'faild'"),
        ([{"name": "a", "span_id": "1", "status": "bad"}], "'bad' is not one of unset, ok or"),
        ([{"role": "user"}, {"content": "Hi"}], "message 2: not valid as a chat transcript"),
        (
            {"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "zz"}]}]}]},
            "resourceSpans[0].scopeSpans[0].spans[0].traceId: not valid as OTLP: an id must be 32",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_named_with_the_place_and_cause(read, content, message):
    with pytest.raises(BadInputError) as raised:
        read(content, "bad.json")

    assert "bad.json: " in str(raised.value)
    assert message in str(raised.value)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 100)
    with pytest.raises(BadInputError, match="over the limit of 100 bytes"):
        read(SAMPLES[0])


def test_half_a_character_is_replaced_and_whole_ones_are_kept(read):
    trace = read("\ufeff" + json.dumps([{"role": "user", "content": "😀 \\ud83d \ud83d"}]))

    assert trace.nodes[0].output == "😀 \\ud83d \ufffd"


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) * isinstance(value, list))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(sample=st.sampled_from(SAMPLES), odd=st.sampled_from(ODD), data=st.data())
def test_a_damaged_file_is_refused_or_gives_a_sound_trace(read_all, sample, odd, data):
    damaged = copy.deepcopy(sample)
    holder, key = data.draw(st.sampled_from(list(places(damaged))))
    holder[key] = odd

    with suppress(BadInputError):
        for trace in read_all(damaged):
            assert_sound(trace)


def assert_sound(trace):
    earlier = set()
    for node in trace.nodes:
        assert node.path not in earlier
        assert {*node.reads, node.parent} - {None} <= earlier
        earlier.add(node.path)
    assert (trace.status == "failed") == (trace.error is not None)
    assert trace.error is None or trace.error.step in {*earlier, None}
    assert Trace.model_validate_json(trace.model_dump_json()).status == trace.status


@pytest.mark.shared
def test_every_public_trace_reads_with_its_known_outcome():
    files = [
        file
        for file in SHARED.glob("*/*.json")
        if not file.name.endswith((".workflow.json", "labels.json"))
    ]
    assert len(files) == 74
    for file in files:
        for trace in read_traces(file):
            assert_sound(trace)
            assert trace.nodes, file
            assert trace.status == ("failed" if "tau" in file.parent.name else "succeeded"), file
