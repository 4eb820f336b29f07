"""Imported Dify and Coze workflows, run."""

import pytest

from mendflow.formats.platforms import UnconvertibleError
from mendflow.formats.platforms.files import import_document
from tests.support.mocks import MockServer, Response, ScriptedChat
from tests.support.platforms import coze, dify
from tests.support.running import run_yaml


async def outputs_of(document, inputs, **provided):
    return (await run_yaml(import_document(document).workflow, inputs, **provided)).outputs


async def test_a_chat_takes_and_gives_its_history_and_its_variables():
    step = {
        "variable_selector": ["conversation", "turns"],
        "operation": "+=",
        "input_type": "constant",
        "value": "1",
    }
    nodes = {
        "start": dify.start(),
        "count": {"type": "assigner", "version": "2", "items": [step]},
        "model": dify.llm("Turn {{#conversation.turns#}}", memory={"window": {"enabled": False}}),
        "say": {"type": "answer", "answer": "{{#model.text#}}!"},
    }
    variables = [{"name": "turns", "value_type": "number", "value": 0}]
    document = dify.file(nodes, mode="advanced-chat", conversation_variables=variables)
    chat = ScriptedChat("One", "Two")
    first = await outputs_of(document, {"query": "Hi"}, chat=chat)
    kept = {name: first[name] for name in ("history", "conversation")}
    second = await outputs_of(document, {"query": "More", **kept}, chat=chat)
    assert (second["answer"], second["conversation"]) == ("Two!", {"turns": 2})
    assert [one["content"] for one in chat.requests[1].messages] == ["Turn 2", "Hi", "One!", "More"]


async def test_a_loop_reads_its_constants_by_their_type_and_stops_at_its_condition():
    add = {
        "variable_selector": ["loop", "n"],
        "operation": "+=",
        "input_type": "constant",
        "value": 2,
    }
    nodes = {
        "start": dify.start(),
        "loop": {
            "type": "loop",
            "loop_count": 10,
            "start_node_id": "first",
            "loop_variables": [{"label": "n", "var_type": "number", "value": "1"}],
            "break_conditions": dify.when("loop.n", "≥", "5")["cases"][0]["conditions"],
        },
        "first": {"type": "loop-start", "loop_id": "loop"},
        "add": {"type": "assigner", "version": "2", "items": [add], "loop_id": "loop"},
        "end": dify.end(n="loop.n"),
    }
    assert await outputs_of(dify.file(nodes, ["start>loop", "first>add", "loop>end"]), {}) == {
        "n": 5
    }


async def test_an_iteration_drops_the_items_that_fail_if_it_is_told_to():
    nodes = {
        "start": dify.start(),
        "list": dify.code("def main():\n    return {'all': [4, 0, 2]}", {"all": "array[number]"}),
        "each": {
            "type": "iteration",
            "start_node_id": "first",
            "iterator_selector": ["list", "all"],
            "output_selector": ["part", "n"],
            "error_handle_mode": "remove-abnormal-output",
        },
        "first": {"type": "iteration-start", "iteration_id": "each"},
        "part": dify.code("def main(n):\n    return {'n': 8 / n}", {"n": "number"}, n="each.item")
        | {"iteration_id": "each"},
        "end": dify.end(parts="each.output"),
    }
    document = dify.file(nodes, ["start>list", "list>each", "first>part", "each>end"])
    assert await outputs_of(document, {}) == {"parts": [2, 4]}


@pytest.mark.parametrize(("status", "said"), [(200, '"fine"'), (500, "sorry")])
async def test_a_failure_takes_the_fail_branch(status, said):
    with MockServer() as shop:
        shop.on("GET", "/", Response("fine", status=status))
        nodes = {"start": dify.start(), "get": dify.http(shop.url, error_strategy="fail-branch")}
        nodes |= {
            "ok": dify.end(said="get.body"),
            "sorry": dify.template("sorry"),
            "failed": dify.end(said="sorry.output"),
        }
        document = dify.file(
            nodes, ["start>get", "get>ok", "get:fail-branch>sorry", "sorry>failed"]
        )
        assert await outputs_of(document, {}) == {"said": said}


async def test_a_template_writes_json_as_jinja_does():
    nodes = {
        "start": dify.start(text="paragraph"),
        "json": dify.template("{{ text | tojson }}", text="start.text"),
        "end": dify.end(json="json.output"),
    }
    assert await outputs_of(dify.file(nodes), {"text": "<é"}) == {"json": '"\\u003c\\u00e9"'}


async def test_a_node_of_an_unknown_type_fails_with_the_reason():
    imported = import_document(
        dify.file({"start": dify.start(), "new": {"type": "teleport"}, "end": dify.end(x="new.x")})
    )
    assert [node.fidelity for node in imported.nodes] == ["exact", "unsupported", "exact"]
    assert "New (teleport) is unsupported" in (await run_yaml(imported.workflow)).error.message


@pytest.mark.parametrize(("n", "said"), [(7, "big 14"), (1, "small")])
async def test_coze_branches_meet_again_and_typescript_runs(n, said):
    double = (
        "async function main({params}: Args): Promise<Output> { "
        "return {n: (params.n as number) * 2}; }"
    )
    nodes = {
        "start": coze.start(n="integer"),
        "big": coze.when("start.n:integer", 13, 5),
        "double": coze.code(double, {"n": "integer"}, 5, n="start.n:integer"),
        "yes": coze.text("big {{n}}", n="double.n:integer"),
        "no": coze.text("small"),
        "either": coze.merge("yes.output:string", "no.output:string"),
        "end": coze.end(said="either.value:string"),
    }
    links = [
        "start>big",
        "big:true>double",
        "double>yes",
        "big:false>no",
        "yes>either",
        "no>either",
        "either>end",
    ]
    assert await outputs_of(coze.file(nodes, links), {"n": n}) == {"said": said}


def test_what_cozes_editor_refuses_is_refused_by_name():
    nodes = {
        "start": coze.start(),
        "text": coze.text("{{a}}", a="gone.a:string"),
        "end": coze.end(),
    }
    with pytest.raises(UnconvertibleError, match=r"node 'Text'.*gone, which does not exist"):
        _ = import_document(coze.file(nodes)).workflow
