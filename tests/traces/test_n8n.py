import json

import pytest

from mendflow.model.base import BadInputError
from tests.traces.samples import flatted, n8n_execution, n8n_node, n8n_run

RENAMED = {"buyer": {"email": "a@shop.example"}, "total": 40}


def test_inputs_are_rebuilt_from_the_output_that_each_node_was_fed_by(read):
    trace = read(n8n_execution(RENAMED))
    _, order, branch, address = trace.nodes

    assert (trace.workflow, trace.error.step, trace.error.type) == (
        "Order mail",
        "Address",
        "TypeError",
    )
    assert (order.kind, order.output, branch.output) == ("http", [RENAMED], "false")
    assert (address.input, address.reads) == ([RENAMED], ["Large?", "Webhook", "Get order"])
    assert "sk-live" not in trace.model_dump_json()


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: {"data": data, "status": "running"},
        flatted,
        lambda data: {"data": json.dumps(flatted(data))},
        lambda data: {"data": [{"data": data}], "nextCursor": None},
    ],
    ids=["bare", "command line", "flatted", "database row", "page"],
)
def test_every_shape_gives_the_same_nodes_with_the_workflow_beside_it(read, tmp_path, saved):
    execution = n8n_execution(RENAMED)
    (tmp_path / "mail.workflow.json").write_text(json.dumps(execution["workflowData"]))
    trace, whole = read(saved(execution["data"]), "mail.run.json"), read(execution)

    assert (trace.nodes, trace.error) == (whole.nodes, whole.error)


def test_a_cycle_in_flatted_data_is_cut(read):
    order = {"customer": {}, "code": "7"}
    order["customer"]["order"] = order
    trace = read(flatted(n8n_execution(order)["data"]))

    assert trace.nodes[1].output == [{"customer": {"order": "[circular]"}, "code": "7"}]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[str(n + 2)] * 2 for n in range(60)] + [[]], "over the limit of 20,000,000 values"),
        ([[str(n + 2)] for n in range(5000)] + [[]], "deeper than the limit of 200"),
        ([{"runData": "9"}], "'9' is not the index of an item"),
    ],
    ids=["wide", "deep", "dangling"],
)
def test_flatted_data_past_a_limit_is_refused(read, table, cause):
    with pytest.raises(BadInputError, match=cause):
        read([{"resultData": "1"}, *table])


def test_a_node_that_goes_on_after_an_error_is_handled(read):
    execution = n8n_execution({"error": {"message": "Forbidden", "status": 403}})
    assert read(execution).nodes[1].status == "succeeded"

    execution["workflowData"]["nodes"][1]["onError"] = "continueRegularOutput"
    trace = read(execution)
    assert (trace.nodes[1].handled, trace.nodes[1].error.details) == (True, {"status": 403})
    assert trace.error.step == "Address"


def test_an_error_kept_only_for_the_execution_is_given_to_its_node(read):
    execution = n8n_execution(RENAMED)
    del execution["data"]["resultData"]["runData"]["Address"]

    assert read(execution).error.step == "Address"


def test_sub_nodes_run_inside_their_agent(read):
    def inside(index, connection, request, *answer, **more):
        given = {connection: [[{"json": request}]]}
        return n8n_run(index, "Agent", *answer, connection=connection, inputOverride=given, **more)

    generation = {"text": "Look it up", "generationInfo": {"finish_reason": "length"}}
    answer = {"response": {"generations": [[generation]]}, "tokenUsage": {"promptTokens": 8}}
    error = {"message": "Too many requests", "httpCode": "429"}
    runs = {
        "Model": [inside(1, "ai_languageModel", {"messages": ["Human: Hi"]}, [answer])],
        "Lookup": [inside(2, "ai_tool", {"query": {"id": 4}}, error=error)],
        "Agent": [n8n_run(0, None, error=error)],
    }
    workflow = {"nodes": [n8n_node("Agent", "agent")]}
    trace = read({"data": {"resultData": {"runData": runs}}, "workflowData": workflow})
    agent, model, tool = trace.nodes

    assert (model.parent, model.output, model.usage.input_tokens) == (agent.path, "Look it up", 8)
    assert model.details["finish_reason"] == "length"
    assert tool.input == {"use": "Lookup", "with": {"id": 4}}
    assert (trace.error.step, trace.error.details) == ("Lookup", {"status": 429})
