"""The two things that the demo stages: a shop, and an endpoint that replays a model's answers."""

import json
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files

from aiohttp import web

from mendflow.model.base import Json

WORKFLOW_FILE = files(__package__) / "support-desk.yaml"
RECORDINGS_FILE = files(__package__) / "recordings.json"


@dataclass(frozen=True)
class Ticket:
    order: str
    name: str
    total: float
    message: str


BEFORE = [
    Ticket("A-101", "ada", 24.5, "The mug arrived in pieces. Please refund me."),
    Ticket("A-102", "bo", 61.0, "Wrong size, and I have sent it back. I want my money back."),
    Ticket("A-103", "cleo", 18.0, "When will my parcel arrive?"),
    Ticket("A-104", "dev", 39.9, "The kettle leaks. I would like a refund."),
    Ticket("A-105", "eli", 12.75, "Half of the order is missing, please refund it."),
]
AFTER = [
    Ticket("B-201", "fay", 45.0, "The lamp does not switch on. Refund, please."),
    Ticket("B-202", "gus", 8.2, "I was sent the wrong book and want a refund."),
    Ticket("B-203", "hana", 73.4, "The coat is torn. Please give me my money back."),
    Ticket("B-204", "ivo", 29.0, "My parcel never came. I need a refund."),
]


class Shop:
    """It honours no idempotency key: a refund that is sent twice is paid twice."""

    def __init__(self) -> None:
        self.has_changed = False
        self.refunds: Counter[str] = Counter()
        self._orders = {ticket.order: ticket for ticket in (*BEFORE, *AFTER)}

    async def order(self, request: web.Request) -> web.Response:
        ticket = self._orders.get(request.match_info["id"])
        if ticket is None:
            return web.json_response({"error": "no such order"}, status=404)
        contact = {"name": ticket.name.title(), "email": f"{ticket.name}@example.com"}
        order = {"id": ticket.order, "total": ticket.total, "status": "shipped"}
        return web.json_response(order | ({"customer": contact} if self.has_changed else contact))

    async def refund(self, request: web.Request) -> web.Response:
        asked = await request.json()
        self.refunds[asked["order"]] += 1
        return web.json_response({"id": f"R-{self.refunds.total()}", "amount": asked["amount"]})


class RecordedModel:
    """Answers in OpenAI's format with what a real model said to the very same messages."""

    def __init__(self) -> None:
        recordings = json.loads(RECORDINGS_FILE.read_text(encoding="utf-8"))
        self.name: str = recordings["model"]
        self._calls: list[Json] = recordings["calls"]

    async def complete(self, request: web.Request) -> web.Response:
        messages = (await request.json())["messages"]
        call = next((one for one in self._calls if one["messages"] == messages), None)
        if call is None:
            message = "the demo has no recorded answer to this; start it with --model"
            return web.json_response({"error": {"message": message}}, status=400)
        answer = {"role": "assistant", "content": call["answer"]}
        choice = {"index": 0, "finish_reason": "stop", "message": answer}
        return web.json_response({"model": self.name, "choices": [choice], "usage": call["usage"]})


@asynccontextmanager
async def serve_stage(shop: Shop, model: RecordedModel) -> AsyncIterator[str]:
    app = web.Application()
    app.router.add_get("/orders/{id}", shop.order)
    app.router.add_post("/refunds", shop.refund)
    app.router.add_post("/v1/chat/completions", model.complete)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
