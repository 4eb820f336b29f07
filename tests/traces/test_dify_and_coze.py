import json

from tests.traces.samples import (
    agentfail_coze,
    agentfail_dify,
    coze_result,
    coze_run,
    dify_row,
    dify_rows,
    dify_stream,
)

NOT_JSON = "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"


def test_a_node_log_names_nodes_by_title_in_whichever_order_it_lists_them(read):
    rows = dify_rows("Sure! It is A-17.", NOT_JSON)
    trace = read({"data": rows[::-1]})
    _, model, code = trace.nodes

    assert (trace.status, trace.error.step, trace.error.message) == ("failed", "Parse", NOT_JSON)
    assert (model.output, model.usage.usd) == ("Sure! It is A-17.", 0.0002)
    assert (code.input, code.reads) == ({"with": {"raw": model.output}}, ["Extract order"])
    assert trace.inputs == {"ticket": "Where is order A-17?"}


def test_a_stream_gives_the_nodes_of_the_log_for_each_of_its_runs(read, read_all):
    rows = dify_rows("Sure!", NOT_JSON)
    text = dify_stream(rows, "failed", NOT_JSON) + dify_stream(dify_rows(), run="run-2")
    failed, passed = read_all(text.replace("\n", "\r\n"))

    assert failed.nodes == read(rows).nodes
    assert (failed.error.step, passed.id, passed.status) == ("Parse", "run-2", "succeeded")


def test_a_stream_that_was_cut_off_is_unfinished(read):
    text = dify_stream(dify_rows())
    trace = read(text[: text.index("Where is order A-17?", text.index("Extract order"))])

    assert (trace.status, trace.nodes[-1].status) == ("unfinished", "unfinished")


def test_an_error_event_fails_the_node_that_was_running(read):
    text = dify_stream(dify_rows())
    text = text[: text.index("\n\n", text.index("Extract order")) + 2]
    trace = read(text + 'data: {"event": "error", "message": "quota exceeded", "status": 400}\n\n')

    assert (trace.error.step, trace.error.message) == ("Extract order", "quota exceeded")


def test_the_graph_gives_settings_and_what_each_node_read(read):
    code = {"code_language": "javascript", "variables": [{"value_selector": ["11", "ticket"]}]}
    nodes = [
        {"id": "11", "data": {}},
        {"id": "12", "data": {"authorization": {"config": {"api_key": "sk-live"}}}},
        {"id": "13", "data": code},
        {"id": "14", "data": {"answer": "{{#12.text#}}"}},
    ]
    graph = {"nodes": nodes, "edges": [{"source": "13", "target": "14"}]}
    run = {"id": "r", "status": "succeeded", "graph": graph}
    trace = read({"run": run, "node_executions": {"data": dify_rows()}})

    assert trace == read(json.dumps({"data": dify_rows()}) + json.dumps(run))
    assert (trace.nodes[2].kind, trace.nodes[2].configuration) == ("javascript", code)
    assert [node.reads for node in trace.nodes[2:]] == [
        ["Extract order", "Start"],
        ["Extract order", "Parse"],
    ]
    assert "sk-live" not in trace.model_dump_json()


def test_retries_absorbed_errors_and_truncated_values_are_marked(read):
    rows = dify_rows()
    rows[1]["outputs_truncated"] = True
    rows[2] |= {"status": "exception", "error": "boom"}
    rows.insert(1, rows[1] | {"id": "again", "status": "retry", "error": "timed out"})

    for trace in (read(rows), read(dify_stream(rows, "partial-succeeded"))):
        _, model, code, _ = trace.nodes
        assert (trace.status, model.status, model.attempts) == ("succeeded", "succeeded", 2)
        assert (model.details["retried"], model.details["abridged"]) == (["timed out"], ["output"])
        assert (code.status, code.handled) == ("failed", True)


def test_a_failure_in_an_iteration_is_its_inner_nodes(read):
    def fetch(index, status, **more):
        metadata = {"iteration_id": "20", "iteration_index": index}
        outputs = {"status_code": status, "body": '{"ok": true}'}
        return dify_row(2 + index, "21", "http-request", "Fetch", {}, outputs, **more) | {
            "execution_metadata": metadata
        }

    failed = {"status": "failed", "error": "Request failed with status code 503"}
    each = dify_row(1, "20", "iteration", "Each")
    trace = read([each | failed, fetch(0, 200), fetch(1, 503) | failed])

    assert (trace.error.step, trace.error.details) == ("Fetch#2", {"status": 503})
    assert (trace.nodes[1].parent, trace.nodes[1].output["body"]) == ("Each", {"ok": True})
    assert read([each, fetch(0, 503) | failed]).status == "succeeded"


def test_a_servers_refusal_that_dify_let_pass_is_an_absorbed_error(read):
    answer = {"status_code": 401, "body": "token expired"}
    trace = read([dify_row(1, "21", "http-request", "Fetch", {}, answer)])

    assert (trace.status, trace.nodes[0].handled) == ("succeeded", True)
    assert trace.nodes[0].error.details == {"status": 401}


def test_a_coze_run_is_wired_by_its_values(read):
    other = coze_result("5", "Text", "Greet", {}, {"output": "Hello"})
    trace = read(coze_run(other, error="plugin answered 401 Unauthorized"))
    _, model, _, search = trace.nodes

    assert (trace.error.step, trace.error.details) == ("Search", {"status": 401})
    assert (model.output, model.usage.tokens) == ("refund rules", 24)
    assert (search.input["with"], search.reads) == ({"q": "refund rules"}, ["Greet", "Rewrite"])


def test_the_rounds_of_a_coze_loop_are_put_in_order(read):
    def body(node_id, name):
        rounds = [coze_result(node_id, "Code", name, {"n": n}, {"n": n}) for n in range(2)]
        return coze_result(node_id, "Code", name, None, None, batch=json.dumps([*rounds, None]))

    loop = coze_result("6", "Loop", "Each", {"over": [0, 1]}, {})
    nodes = read(coze_run(loop, body("7", "A"), body("8", "B"))).nodes

    assert [node.path for node in nodes if node.parent == "Each"] == ["A", "B", "A#2", "B#2"]


def test_an_error_that_coze_caught_is_handled(read):
    caught = {"isSuccess": False, "errorBody": {"errorMessage": "timeout"}}
    trace = read(coze_run(coze_result("5", "Code", "Try", {}, caught), error="down"))

    assert (trace.nodes[2].error.message, trace.nodes[2].handled) == ("timeout", True)
    assert trace.error.step == "Search"


def test_agentfail_runs_are_ordered_and_typed_without_their_labels(read):
    dify, coze = read(agentfail_dify()), read(agentfail_coze())

    assert [node.kind for node in dify.nodes] == ["start", "retrieve", "llm"]
    assert [node.name for node in coze.nodes] == ["开始", "改写", "检索", "结束"]
    for trace in (dify, coze):
        assert (trace.status, trace.error.step) == ("failed", None)
        assert [node.output for node in trace.nodes if node.kind == "retrieve"] == [[]]
        assert "the label" not in trace.model_dump_json()
