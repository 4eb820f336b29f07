"""Small runs as each platform writes them. Each gives a passing run, or one that fails."""

import json

TRACE = "0af7651916cd43dd8448eb211c80319c"
BEGAN = 1_760_000_000


def span(number, name, parent=None, error=None, events=(), until=None, **attributes):
    """The SDK's console shape. It begins at the second `number`, and `a__b` means `a.b`."""
    return {
        "name": name,
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{number:016x}"},
        "kind": "SpanKind.INTERNAL",
        "parent_id": parent and f"0x{parent:016x}",
        "start_time": f"2025-10-09T08:53:{20 + number}.000000Z",
        "end_time": f"2025-10-09T08:53:{20 + (until or number)}.500000Z",
        "status": {"status_code": "ERROR", "description": error}
        if error
        else {"status_code": "UNSET"},
        "attributes": {key.replace("__", "."): value for key, value in attributes.items()},
        "events": list(events),
        "resource": {"attributes": {"service.name": "trip-planner"}, "schema_url": ""},
    }


def chat_span(number, says=None, calls=None, error=None, finish="stop"):
    parts = [{"type": "text", "content": says}] if says else []
    parts += [
        {"type": "tool_call", "id": "c1", "name": calls, "arguments": {"city": "Oslo"}}
    ] * bool(calls)
    asked = [{"role": "user", "parts": [{"type": "text", "content": "Weather in Oslo?"}]}]
    return span(
        number,
        "chat gpt-4o",
        1,
        error,
        gen_ai__operation__name="chat",
        gen_ai__request__model="gpt-4o",
        gen_ai__input__messages=json.dumps(asked),
        gen_ai__output__messages=json.dumps([{"role": "assistant", "parts": parts}]),
        gen_ai__response__finish_reasons=[finish],
        gen_ai__usage__input_tokens=12,
        gen_ai__usage__output_tokens=3,
    )


def tool_span(number, error=None):
    return span(
        number,
        "execute_tool get_weather",
        1,
        error,
        gen_ai__operation__name="execute_tool",
        gen_ai__tool__name="get_weather",
        gen_ai__tool__call__arguments='{"city": "Oslo"}',
        **({} if error else {"gen_ai__tool__call__result": '{"celsius": 4}'}),
    )


def agent_spans(*inner, error=None):
    inner = inner or [chat_span(2, calls="get_weather"), tool_span(3), chat_span(4, "It is 4°C.")]
    root = span(
        1, "invoke_agent trips", None, error, until=9, gen_ai__operation__name="invoke_agent"
    )
    return [*inner, root]


def _nanoseconds(time):
    return str(int((BEGAN + float(time[17:-1]) - 20) * 1000) * 10**6)


def _typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_typed(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def as_otlp(spans, encode=lambda digits: digits):
    written = [
        {
            "traceId": encode(TRACE),
            "spanId": encode(one["context"]["span_id"][2:]),
            "parentSpanId": encode(one["parent_id"][2:]) if one["parent_id"] else "",
            "name": one["name"],
            "kind": 1,
            "startTimeUnixNano": _nanoseconds(one["start_time"]),
            "endTimeUnixNano": _nanoseconds(one["end_time"]),
            "attributes": [{"key": k, "value": _typed(v)} for k, v in one["attributes"].items()],
            "status": {"code": 2, "message": one["status"]["description"]}
            if "description" in one["status"]
            else {},
        }
        for one in spans
    ]
    resource = {"attributes": [{"key": "service.name", "value": _typed("trip-planner")}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": written}]}]}


def as_jaeger(spans):
    def tags(one):
        error = one["status"].get("description")
        failed = {"error": True, "otel.status_description": error} if error else {}
        return [
            {"key": key, "value": json.dumps(value) if isinstance(value, list) else value}
            for key, value in (one["attributes"] | failed).items()
        ]

    written = [
        {
            "traceID": TRACE.lstrip("0"),
            "spanID": one["context"]["span_id"][2:],
            "operationName": one["name"],
            "references": [{"refType": "CHILD_OF", "spanID": one["parent_id"][2:]}]
            if one["parent_id"]
            else None,
            "startTime": int(_nanoseconds(one["start_time"])) // 1000,
            "duration": 500_000,
            "tags": tags(one),
            "processID": "p1",
        }
        for one in spans
    ]
    return {"data": [{"spans": written, "processes": {"p1": {"serviceName": "trip-planner"}}}]}


def dify_row(index, node_id, node_type, title, inputs=None, outputs=None, **more):
    return {
        "id": f"row-{index}",
        "index": index,
        "node_id": node_id,
        "node_type": node_type,
        "title": title,
        "inputs": inputs,
        "outputs": outputs,
        "status": "succeeded",
        "error": None,
        "created_at": BEGAN + index,
        "execution_metadata": None,
    } | more


def dify_rows(answer='{"order": "A-17"}', error=None, finish="stop"):
    ticket = {"ticket": "Where is order A-17?"}
    usage = {"prompt_tokens": 31, "completion_tokens": 9, "total_price": "0.0002"}
    prompts = [{"role": "user", "text": "Give the order as JSON: Where is order A-17?"}]
    parsed = {"status": "failed", "error": error} if error else {"outputs": {"order": "A-17"}}
    rows = [
        dify_row(1, "11", "start", "Start", ticket, ticket),
        dify_row(
            2,
            "12",
            "llm",
            "Extract order",
            outputs={"text": answer, "usage": usage, "finish_reason": finish},
            process_data={"prompts": prompts, "model_name": "gpt-4o-mini"},
            predecessor_node_id="11",
        ),
        dify_row(3, "13", "code", "Parse", {"raw": answer}, predecessor_node_id="12") | parsed,
        dify_row(4, "14", "end", "End", {"order": "A-17"}, {"order": "A-17"}),
    ]
    return rows[:3] if error else rows


def dify_stream(rows, status="succeeded", error=None, run="run-1"):
    events = [("workflow_started", {"id": run, "workflow_id": "desk", "inputs": rows[0]["inputs"]})]
    for row in rows:
        if row["status"] == "retry":
            events.append(("node_retry", row))
            continue
        known = {key: row[key] for key in ("id", "index", "node_id", "node_type", "title")}
        events += [("node_started", known), ("text_chunk", {"text": "…"}), ("node_finished", row)]
    events.append(("workflow_finished", {"id": run, "status": status, "error": error}))
    bodies = ({"event": name, "workflow_run_id": run, "data": data} for name, data in events)
    return "event: ping\n\n" + "".join(f"data: {json.dumps(body)}\n\n" for body in bodies)


def n8n_run(index, source, *outputs, connection="main", **more):
    """`source` is a node's name, or its name, output and run."""
    name, output, run = source if isinstance(source, tuple) else (source, 0, 0)
    came = {"previousNode": name, "previousNodeOutput": output, "previousNodeRun": run}
    items = [[{"json": value} for value in values] for values in outputs]
    return {
        "startTime": BEGAN * 1000 + index,
        "executionIndex": index,
        "executionStatus": "error" if "error" in more else "success",
        "source": [came] if name else [],
        **({"data": {connection: items}} if outputs else {}),
        **more,
    }


def n8n_node(name, node_type, parameters=None, **more):
    return {
        "name": name,
        "type": f"n8n-nodes-base.{node_type}",
        "parameters": parameters or {},
    } | more


def n8n_execution(order=None):
    order = order or {"customer": {"email": "a@shop.example"}, "total": 40}
    code = "return [{json: {to: $json.customer.email, ticket: $('Webhook').item.json.ticket}}]"
    message = "Cannot read properties of undefined (reading 'email') [line 1]"
    error = None if "customer" in order else {"name": "TypeError", "message": message}
    mailed = [{"to": "a@shop.example", "ticket": "T-9"}]
    headers = {"parameters": [{"name": "Authorization", "value": "Bearer sk-live"}]}
    runs = {
        "Webhook": [n8n_run(0, None, [{"ticket": "T-9"}])],
        "Get order": [n8n_run(1, "Webhook", [order])],
        "Large?": [n8n_run(2, "Get order", [], [order])],
        "Address": [
            n8n_run(3, ("Large?", 1, 0), error=error)
            if error
            else n8n_run(3, ("Large?", 1, 0), mailed)
        ],
    }
    nodes = [
        n8n_node("Webhook", "webhook"),
        n8n_node("Get order", "httpRequest", {"url": "=/orders", "headerParameters": headers}),
        n8n_node("Large?", "if"),
        n8n_node("Address", "code", {"jsCode": code}),
    ]
    return {
        "id": 412,
        "workflowId": "w1",
        "status": "error" if error else "success",
        "startedAt": "2025-10-09T08:53:20.000Z",
        "data": {"resultData": {"runData": runs, "error": error, "lastNodeExecuted": "Address"}},
        "workflowData": {"name": "Order mail", "nodes": nodes, "connections": {}},
    }


def flatted(root):
    table, indexes = [], {}

    def refer(value):
        if not isinstance(value, str | list | dict):
            return value
        key = value if isinstance(value, str) else id(value)
        if key not in indexes:
            index = indexes[key] = len(table)
            table.append(value)
            if isinstance(value, dict):
                table[index] = {name: refer(item) for name, item in value.items()}
            elif isinstance(value, list):
                table[index] = [refer(item) for item in value]
        return str(indexes[key])

    refer(root)
    return table


def coze_result(node_id, node_type, name, given, value, **more):
    return {
        "nodeId": node_id,
        "NodeType": node_type,
        "NodeName": name,
        "nodeStatus": 3,
        "errorInfo": "",
        "errorLevel": "",
        "input": json.dumps(given) if given is not None else "",
        "output": json.dumps(value) if value is not None else "",
    } | more


def coze_run(*middle, error=None):
    asked = {"question": "How do refunds work?"}
    failed = {"nodeStatus": 4, "errorInfo": error, "errorLevel": "Error"} if error else {}
    tokens = {"inputTokens": "20 Tokens", "outputTokens": "4 Tokens"}
    results = [
        coze_result("100001", "Start", "开始", asked, asked),
        coze_result("2", "LLM", "Rewrite", asked, {"output": "refund rules"}, tokenAndCost=tokens),
        *middle,
        coze_result("3", "Api", "Search", {"q": "refund rules"}, None if error else {"hits": 2})
        | failed,
        *([] if error else [coze_result("900001", "End", "结束", {"hits": 2}, {"hits": 2})]),
    ]
    run = {"workFlowId": "7", "executeId": "8", "executeStatus": 3 if error else 2, "reason": error}
    return {"code": 0, "msg": "", "data": run | {"nodeResults": results}}


def openai_talk(*results):
    """One turn that calls the tool for each of its results."""
    messages = [
        {"role": "system", "content": "Help with orders."},
        {"role": "user", "content": "Cancel A-17."},
    ]
    for number, result in enumerate(results):
        function = {"name": "cancel_order", "arguments": '{"order": "A-17"}'}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": result},
        ]
    return [*messages, {"role": "assistant", "content": "That is all."}]


def agentfail_dify():
    steps = {
        "1": ({"sys.workflow_run_id": "r", "sys.query": "Reset the lock?"},) * 2,
        "2": ({"query": "Reset the lock?"}, {"result": []}),
        "3": ({}, {"text": "Hold the button.", "usage": {"prompt_tokens": 5}}),
    }
    run = [{k: {"inputs": json.dumps(i), "outputs": json.dumps(o)}} for k, (i, o) in steps.items()]
    return [{"traj": {"r": run}, "evaluation": {"ErrorOriginLocation": "the label"}}]


def agentfail_coze():
    run = [
        [7001, "100001", "开始", '{"q": "费用是多少"}', '{"q": "费用是多少"}'],
        [7003, "103", "检索", '{"Query": "知识库的费用"}', '{"outputList": null}'],
        [7002, "116", "改写", '{"input": "费用是多少"}', '{"output": "知识库的费用"}', "text"],
        [7004, "900001", "结束", "{}", "{}"],
    ]
    return [{"traj": {"75": run}, "evaluation": {"ErrorOriginLocation": "the label"}}]
