"""Imported n8n workflows, run in the real sandbox."""

import json

import pytest

import mendflow
from mendflow.formats.platforms.files import import_document
from tests.support.mocks import MockServer, Response, ScriptedChat
from tests.support.platforms import n8n
from tests.support.running import run_yaml

START = n8n.node("manualTrigger")
PEOPLE = [{"name": "Ada", "age": 36}, {"name": "Bo", "age": 9}, {"name": "Cy", "age": 71}]


async def outputs_of(nodes, links=None, items=PEOPLE, parts=(), **provided):
    document = n8n.file({"Start": START, **nodes}, links, parts)
    return (
        await run_yaml(import_document(document).workflow, {"items": items}, **provided)
    ).outputs


def reports_of(nodes, **more):
    imported = import_document(n8n.file({"Start": START, **nodes}, **more))
    return {node.node: node for node in imported.nodes}


async def test_each_last_node_gives_its_items_and_one_without_any_an_empty_list():
    nodes = {"Adult": n8n.when("={{ $json.age }}", "number.gte", 18), "Yes": n8n.node("noOp")}
    nodes |= {
        "Old": n8n.when("={{ $json.age }}", "number.gt", 99, "filter"),
        "After": n8n.code("return [{ran: 1}]"),
    }
    outputs = await outputs_of(nodes, ["Start>Adult", "Adult>Yes", "Adult:1>Old", "Old>After"])
    assert outputs == {"Yes": [PEOPLE[0], PEOPLE[2]], "After": []}


async def test_an_item_finds_the_one_it_came_from_through_filters_splits_and_loops():
    nodes = {
        "Adult": n8n.when("={{ $json.age }}", "number.gte", 18, "filter"),
        "Twice": n8n.set(list=("array", "={{ [1, 2] }}")),
        "Split": n8n.node("splitOut", fieldToSplitOut="list"),
        "Loop": n8n.node("splitInBatches", 3),
        "Tenfold": n8n.set(n=("number", "={{ $json.list * 10 }}")),
        "Blank": n8n.set(),
        "Who": n8n.set(who="={{ $('Start').item.json.name }} {{ $('Tenfold').item.json.n }}"),
    }
    links = [
        "Start>Adult",
        "Adult>Twice",
        "Twice>Split",
        "Split>Loop",
        "Loop:1>Tenfold",
        "Tenfold>Blank",
        "Blank>Loop",
        "Loop>Who",
    ]
    assert [one["who"] for one in (await outputs_of(nodes, links))["Who"]] == [
        "Ada 10",
        "Ada 20",
        "Cy 10",
        "Cy 20",
    ]


async def test_an_item_made_of_several_has_no_one_pair():
    nodes = {
        "All": n8n.node("aggregate", aggregate="aggregateAllItemData"),
        "Who": n8n.set(who="={{ $('Start').item.json.name }}"),
    }
    ran = await run_yaml(
        import_document(n8n.file({"Start": START, **nodes})).workflow, {"items": PEOPLE}
    )
    assert "several items of 'Start' match" in ran.error.message


async def test_a_node_runs_once_for_each_link_and_so_do_those_after_it():
    nodes = {
        "Adult": n8n.when("={{ $json.age }}", "number.gte", 18),
        "Join": n8n.set(keep=True),
        "Count": n8n.code("return {n: items.length}"),
    }
    outputs = await outputs_of(nodes, ["Start>Adult", "Adult>Join", "Adult:1>Join", "Join>Count"])
    assert outputs == {"Count": [{"n": 2}, {"n": 1}]}


async def test_a_cycle_of_links_goes_round_until_no_item_comes_back():
    nodes = {
        "Add": n8n.set(n=("number", "={{ $json.n + 1 }}")),
        "Enough": n8n.when("={{ $json.n }}", "number.gte", 3),
        "Done": n8n.node("noOp"),
    }
    outputs = await outputs_of(
        nodes, ["Start>Add", "Add>Enough", "Enough>Done", "Enough:1>Add"], [{"n": 0}, {"n": 7}]
    )
    assert outputs == {"Done": [{"n": 8}, {"n": 3}]}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("{{ $json.missing.deeper }}|{{ 0 }}|{{ null }}|{{ [1, 2] }}", "|0||1,2"),
        (
            "{{ $json.name.toUpperCase().hash('sha1').slice(0, 6) }} {{ $json.values ?? 'none' }}",
            "86f956 none",
        ),
        (
            "{{ DateTime.fromISO('2027-03-13T12:00').plus({days: 1}).toISO() }}",
            "2027-03-14T12:00:00.000-04:00",
        ),
        ("{{ '2026-01-31'.toDateTime().plus(1, 'month').format('EEE d MMM') }}", "Sat 28 Feb"),
        ("{{ {a: {b: $json.age} }.a.b }} {{ $json.name.length() }}", "36 3"),
        ("{{ (1234.5).toLocaleString('de-DE') }} {{ $jmespath($json, 'name') }}", "1.234,5 Ada"),
        (
            (
                "{{ Buffer.from('é').toString('base64') }} {{ new "
                "URL('https://a.example/?q=1').searchParams.get('q') }}"
            ),
            "w6k= 1",
        ),
    ],
)
async def test_expressions_have_n8ns_helpers(expression, value):
    assert (await outputs_of({"Set": n8n.set(value=f"={expression}")}))["Set"][0] == {
        "value": value
    }


async def test_data_that_looks_like_an_expression_stays_text():
    item = {"name": "={{ 1 + 1 }} ${{ 2 + 2 }}"}
    outputs = await outputs_of(
        {"Set": n8n.set(copy="={{ $json.name }}", own="${{ secrets.X }}")}, items=[item]
    )
    assert outputs == {"Set": [{"copy": item["name"], "own": "${{ secrets.X }}"}]}


async def test_python_code_reads_items_as_n8n_hands_them_over():
    source = "return [{'short': item.json.name[0]} for item in _input.all()]"
    outputs = await outputs_of({"Code": n8n.node("code", 2, language="python", pythonCode=source)})
    assert outputs == {"Code": [{"short": "A"}, {"short": "B"}, {"short": "C"}]}


async def test_files_and_markup_are_made_and_read_again():
    page = n8n.set(data="=<ul><li class='a'>{{ $json.name }} &amp; co</li></ul>")
    nodes = {
        "To": n8n.node("convertToFile", 1.1),
        "Zip": n8n.node("compression", 1.1, operation="compress", fileName="a.zip"),
        "Unzip": n8n.node("compression", 1.1),
        "From": n8n.node("extractFromFile", binaryPropertyName="file_0"),
        "Page": page,
        "Read": n8n.node(
            "html",
            1.2,
            operation="extractHtmlContent",
            extractionValues={"values": [{"key": "t", "cssSelector": "li.a"}]},
        ),
    }
    assert (await outputs_of(nodes))["Read"] == [
        {"t": "Ada & co"},
        {"t": "Bo & co"},
        {"t": "Cy & co"},
    ]


async def test_a_request_is_sent_for_each_item_and_failures_take_the_error_output():
    with MockServer() as shop:
        shop.on("POST", "/people/*", [{"ok": 1}, {"ok": 2}])
        shop.on("POST", "/people/Bo", Response("no", status=404))
        key = {"httpBearerAuth": {"name": "Shop key"}}
        settings = {"onError": "continueErrorOutput", "credentials": key}
        request = n8n.node(
            "httpRequest", 4.2, settings,
            method="POST", url=f"={shop.url}/people/{{{{ $json.name }}}}",
            authentication="genericCredentialType", genericAuthType="httpBearerAuth",
            sendBody=True, specifyBody="json", jsonBody='={"next": {{ $json.age + 1 }}}',
        )  # fmt: skip
        nodes = {
            "Send": request,
            "Fine": n8n.set(of="={{ $('Start').item.json.name }}"),
            "Failed": n8n.node("noOp"),
        }
        outputs = await outputs_of(
            nodes,
            ["Start>Send", "Send>Fine", "Send:1>Failed"],
            secrets={"SHOP_KEY": "s3cret-value"},
        )
    assert [one["of"] for one in outputs["Fine"]] == ["Ada", "Ada", "Cy", "Cy"]
    assert [(one["name"], "404" in one["error"]) for one in outputs["Failed"]] == [("Bo", True)]
    assert [one.json for one in shop.sent()] == [{"next": 37}, {"next": 10}, {"next": 72}]
    assert shop.sent()[0].headers["authorization"] == "Bearer s3cret-value"


async def test_a_chain_takes_its_model_and_its_schema_from_its_sub_nodes():
    nodes = {
        "Chain": n8n.node("ai.chainLlm", 1.5, promptType="define", text="=Greet {{ $json.name }}."),
        "Model": n8n.node("ai.lmChatAnthropic", model="claude-x", options={"temperature": 0.2}),
        "Parser": n8n.node("ai.outputParserStructured", 1.2, jsonSchemaExample='{"text": "hi"}'),
    }
    parts = [("Model", "ai_languageModel", "Chain"), ("Parser", "ai_outputParser", "Chain")]
    chat = ScriptedChat({"text": "Hello"})
    assert await outputs_of(nodes, items=PEOPLE[:1], parts=parts, chat=chat) == {
        "Chain": [{"output": {"text": "Hello"}}]
    }
    [request] = chat.requests
    assert (request.model, request.params) == ("anthropic/claude-x", {"temperature": 0.2})
    assert request.messages[-1]["content"].startswith("Greet Ada.")
    workflow = import_document(n8n.file({"Start": START, **nodes}, parts=parts)).data
    assert (
        workflow["steps"]["chain"]["steps"]["chain_call"]["prompt"]
        == "Greet ${{ as_text(item.json.get('name')) }}."
    )


async def test_a_classifier_sends_each_item_down_the_output_that_the_model_names():
    rows = [{"category": "Young"}, {"category": "Old"}]
    nodes = {
        "Sort": n8n.node(
            "ai.textClassifier", inputText="={{ $json.name }}", categories={"categories": rows}
        )
    }
    nodes |= {"Model": n8n.node("ai.lmChatOpenAi"), "A": n8n.node("noOp"), "B": n8n.node("noOp")}
    chat = ScriptedChat(*({"category": one} for one in ("none of these", "Young", "Old")))
    outputs = await outputs_of(
        nodes,
        ["Start>Sort", "Sort>A", "Sort:1>B"],
        parts=[("Model", "ai_languageModel", "Sort")],
        chat=chat,
    )
    assert outputs == {"A": [PEOPLE[1]], "B": [PEOPLE[2]]}


async def test_connectors_are_tools_whose_effects_keep_n8ns_order():
    calls = []

    @mendflow.tool
    async def slack_post(text: str) -> dict:
        calls.append(text)
        return {"ok": True}

    nodes = {"Slow": n8n.code("await new Promise(done => setTimeout(done, 100)); return items")}
    nodes |= {
        name: n8n.node("slack", operation="post", text=f"={name} {{{{ $json.name }}}}")
        for name in ("First", "Second")
    }
    links = ["Start>Slow", "Slow>First", "Start>Second"]
    await outputs_of(nodes, links, PEOPLE[:1], tools=[slack_post])
    assert calls == ["First Ada", "Second Ada"]
    imported = import_document(n8n.file({"Start": START, **nodes}, links))
    assert [(need.kind, need.name) for need in imported.needs] == [("tool", "slack_post")]


async def test_a_sub_workflow_gets_the_items_and_gives_those_of_its_last_node():
    callee = n8n.file(
        {"In": n8n.node("executeWorkflowTrigger"), "Count": n8n.code("return {n: items.length}")},
        name="Counter",
    )
    call = n8n.node(
        "executeWorkflow",
        1.1,
        workflowId={"__rl": True, "value": "7", "cachedResultName": "Counter"},
    )
    assert await outputs_of(
        {"Call": call}, called={"counter": import_document(callee).workflow}
    ) == {"Call": [{"n": 3}]}


async def test_an_unsupported_node_fails_with_its_reason_only_if_it_is_reached():
    nodes = {
        "Old": n8n.when("={{ $json.age }}", "number.gt", 70, "filter"),
        "Crop": n8n.node("editImage"),
    }
    assert reports_of(nodes)["Crop"].fidelity == "unsupported"
    assert await outputs_of(nodes, items=PEOPLE[:2]) == {"Crop": []}
    ran = await run_yaml(
        import_document(n8n.file({"Start": START, **nodes})).workflow, {"items": PEOPLE}
    )
    assert "Crop (editImage) is unsupported: it edits images" in ran.error.message


async def test_a_task_chooses_among_triggers_and_a_schedule_names_its_own():
    rule = {"interval": [{"field": "weeks", "triggerAtDay": [1, 5], "triggerAtHour": 9}]}
    nodes = {
        "Hook": n8n.node("webhook", 2),
        "Timer": n8n.node("scheduleTrigger", 1.2, rule=rule),
        "Seen": n8n.set(body=("object", "={{ $json.body }}")),
    }
    workflow = import_document(n8n.file(nodes, ["Hook>Seen", "Timer>Seen"])).workflow
    assert [(one.cron, one.inputs) for one in workflow.schedules] == [
        ("0 9 * * 1,5", {"trigger": "Timer"})
    ]
    assert (await run_yaml(workflow, {"body": {"a": 1}})).outputs == {"Seen": [{"body": {"a": 1}}]}
    assert (await run_yaml(workflow, {"trigger": "Timer"})).outputs == {"Seen": [{"body": None}]}


async def test_a_key_typed_into_a_node_becomes_a_secret_and_still_arrives():
    key = "sk-" + "a1B2" * 8
    nodes = {
        "Config": n8n.set(apiKey=key),
        "Length": n8n.set(n=("number", "={{ $json.apiKey.length }}")),
    }
    imported = import_document(n8n.file({"Start": START, **nodes}))
    assert key not in json.dumps(imported.data)
    ran = await run_yaml(imported.workflow, secrets=imported.credentials)
    assert ran.outputs == {"Length": [{"n": len(key)}]}


def test_a_version_written_as_text_is_that_version():
    def imported(version):
        node = n8n.node("set", version, mode="raw", jsonOutput='{"a": 1}')
        return import_document(n8n.file({"Set": node})).workflow.steps

    assert imported("3.4") == imported(3.4) != imported(1)
