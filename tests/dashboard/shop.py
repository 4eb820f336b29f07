"""A refund desk whose shop changes its API, and another program's trace.

The model is scripted; everything of mendflow's is real.
"""

import json
import secrets
import time
from urllib.request import Request, urlopen

from tests.support.cluster import eventually
from tests.support.mocks import Response, Say

REFUND_DESK = """\
mendflow: 1
name: refund-desk
goal: Decide a refund request, pay it, and answer the customer.
inputs:
  ticket: {type: string}
  order: {type: string}
steps:
  triage:
    kind: llm
    model: gpt-4o-mini
    system: You sort a shop's support tickets.
    prompt: "What does the customer want? ${{ inputs.ticket }}"
    retry: {attempts: 3, backoff: 0.1}
    schema: {type: object, properties: {intent: {enum: [refund, other]}}, required: [intent]}
  order:
    kind: http
    url: SHOP/orders/${{ inputs.order }}
  route:
    kind: switch
    cases:
      pay: ${{ steps.triage.intent == 'refund' }}
  refund:
    kind: http
    after: [route.pay]
    method: POST
    url: SHOP/refunds
    json: {order: "${{ steps.order.body.id }}"}
  receipt:
    kind: set
    after: [refund]
    value: We have refunded ${{ steps.order.body.total }} EUR.
  hand_over:
    kind: set
    after: [route.else]
    value: A colleague will write to you today.
  reply:
    kind: set
    value: ${{ first(steps.receipt, steps.hand_over) }}
outputs:
  reply: ${{ steps.reply }}
"""
TICKETS = (
    "The kettle arrived with a cracked lid. I would like a refund.",
    "These boots are two sizes too small, please refund them.",
    "I was sent the wrong lamp and want a refund.",
    "When will my parcel arrive?",
)


class Shop:
    def __init__(self, cluster, server):
        self.cluster, self.server, self.client = cluster, server, cluster.client
        self.has_changed = False
        self._orders = 1040
        server.on("GET", "/orders/*", self._order)
        server.on("POST", "/refunds", Response({"accepted": True}, delay=0.04))
        server.chat(self._triage)

    def open(self):
        self.cluster.deploy(REFUND_DESK.replace("SHOP", self.server.url))

    def serve(self, tickets, status):
        """Run a task for each ticket, and return their ids."""
        tasks = []
        for ticket in tickets:
            self._orders += 1
            order = f"A-{self._orders}"
            inputs = {"ticket": ticket, "order": order}
            tasks.append(self.client.submit("refund-desk", inputs, id=f"order-{order}"))
        for task in tasks:
            result = self.client.wait("refund-desk", task, timeout=120)
            assert result.status == status, result
        return tasks

    def proposed_repair(self, runs):
        """The id of the incident, once it has that many runs and a repair."""

        def found():
            listed = self.client.incidents("refund-desk")
            return [one for one in listed if (one["status"], one["runs"]) == ("proposed", runs)]

        return eventually(found, every=0.3)[0]["id"]

    def _order(self, request):
        order = request.path.rpartition("/")[2]
        total = 19.5 + int(order[2:]) * 7 % 60
        price = {"payment": {"total": total}} if self.has_changed else {"total": total}
        return Response({"id": order, "status": "delivered", **price}, delay=0.03)

    def _triage(self, request):
        intent = "refund" if "refund" in request.prompt else "other"
        words = len(request.prompt.split())
        return Say(json.dumps({"intent": intent}), input_tokens=60 + words, output_tokens=7)


def send_trace(origin, *, service="trip-planner", question, error=None, token=None):
    """An agent asks a model and calls a tool, which fails if there is an `error`."""
    trace, began = secrets.token_hex(16), time.time() - 3

    def span(number, name, start, end, attributes, failure=None):
        return {
            "traceId": trace,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": name,
            "startTimeUnixNano": int((began + start) * 1e9),
            "endTimeUnixNano": int((began + end) * 1e9),
            "attributes": _attributes({f"gen_ai.{key}": one for key, one in attributes.items()}),
            "status": {"code": 2, "message": failure} if failure else {},
        }

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    chat = {
        "operation.name": "chat",
        "request.model": "house-model",
        "usage.input_tokens": 412,
        "usage.output_tokens": 38,
        "input.messages": said("user", question),
        "output.messages": said("assistant", f"Let me look that up: {question}"),
    }
    tool = {
        "operation.name": "execute_tool",
        "tool.name": "find_trains",
        "tool.call.arguments": json.dumps({"query": question}),
    }
    agent = {"operation.name": "invoke_agent", "agent.name": service}
    spans = [
        span(1, f"invoke_agent {service}", 0, 2.4, agent, error),
        span(2, "chat house-model", 0.05, 1.3, chat),
        span(3, "execute_tool find_trains", 1.32, 2.35, tool, error),
    ]
    resource = {"attributes": _attributes({"service.name": service})}
    body = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    urlopen(Request(f"{origin}/v1/traces", json.dumps(body).encode(), headers)).close()
    return trace


def _attributes(values):
    return [
        {"key": key, "value": {"intValue" if isinstance(one, int) else "stringValue": one}}
        for key, one in values.items()
    ]
