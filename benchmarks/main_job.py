"""The main job on real input: real messages, a real model, a changed API, and the heal.

A plain NATS client publishes BANKING77 messages to a triage workflow. Only the bank is a mock.
"""

import argparse
import asyncio
import json
import time
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.system import PlainClient, Up, plain_client, up
from tests.support.cluster import mendflow
from tests.support.mocks import MockServer

WORKFLOW = """\
mendflow: 1
name: triage
goal: Find a message's intent, open a ticket, and say when the right team will answer.
heal: auto
inputs:
  text: {type: string}
steps:
  classify:
    kind: llm
    model: openai/local
    system: "Name the intent of a bank customer's message. The intents are: INTENTS"
    prompt: ${{ inputs.text }}
    params: {temperature: 0, max_tokens: 40}
    schema: {type: object, properties: {intent: {enum: [INTENTS]}}, required: [intent]}
  team:
    kind: http
    url: BANK/teams/${{ steps.classify.intent }}
  ticket:
    kind: http
    method: POST
    url: BANK/tickets
    json: {text: "${{ inputs.text }}", team: "${{ steps.team.body.name }}"}
  reply:
    kind: set
    value: >-
      Ticket ${{ steps.ticket.body.id }}: we answer within ${{ steps.team.body.reply_hours }} hours.
outputs:
  intent: ${{ steps.classify.intent }}
  reply: ${{ steps.reply }}
"""
QUERIES = [
    "SELECT status, version, count(*) AS runs FROM runs GROUP BY ALL ORDER BY version, status",
    "SELECT split_part(name, ' ', 1) AS span, count(*) AS n FROM spans GROUP BY ALL ORDER BY span",
    "SELECT model, count(*) AS calls, sum(input_tokens) AS input_tokens, "
    "sum(output_tokens) AS output_tokens FROM llm_calls GROUP BY ALL",
]
# A small local server answers one request at a time.
AT_ONCE = 2


class Bank:
    def __init__(self, server: MockServer) -> None:
        self.has_changed = False
        server.on("GET", "/teams/*", self._team)
        server.on("POST", "/tickets", lambda _: {"id": len(server.sent("POST"))})

    def _team(self, request) -> dict:
        intent = request.path.rpartition("/")[2]
        hours = 2 + len(intent) % 7
        promise = {"sla": {"hours": hours}} if self.has_changed else {"reply_hours": hours}
        return {"name": intent.split("_")[0], "members": 3 + len(intent) % 4, **promise}


async def send(client: PlainClient, rows: list[dict]) -> list[dict]:
    turns, done = asyncio.Semaphore(AT_ONCE), []

    async def one(row: dict) -> dict:
        async with turns:
            done.append(await client.run("triage", {"text": row["text"]}))
        if len(done) % 20 == 0:
            print(f"  {len(done)} of {len(rows)}", flush=True)
        return done[-1]

    return await asyncio.gather(*map(one, rows))


def show(system: Up, *arguments: str) -> str:
    done = mendflow(*arguments, cwd=system.folder, env={"MENDFLOW_NATS_URL": system.url})
    if "--json" not in arguments:
        print(f"\n$ mendflow {' '.join(arguments)}\n{done.stdout}{done.stderr}", end="")
    return done.stdout


async def story(system: Up, bank: Bank, before: list[dict], after: list[dict]) -> None:
    async with plain_client(system.url) as client:
        began = time.monotonic()
        results = await send(client, before)
        right = sum(
            (result["outputs"] or {}).get("intent") == row["label"]
            for result, row in zip(results, before, strict=True)
        )
        print(
            f"{len(results)} Results in {time.monotonic() - began:.0f} s: "
            f"{dict(Counter(one['status'] for one in results))}; {right} intents match the label"
        )
        print("\nThe bank moves `reply_hours` to `sla.hours`.")
        bank.has_changed = True
        results = await send(client, after)
        print(f"{len(results)} more: {dict(Counter(one['status'] for one in results))}")
        second = [client.next_result(one["id"]) for one in results if one["may_heal"]]
        healed = await asyncio.wait_for(asyncio.gather(*second), 300)
        print(f"Second Results of the failed: {dict(Counter(one['status'] for one in healed))}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.main_job", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with dev.jsonl and categories.json")
    parser.add_argument("--url", default="http://127.0.0.1:8089/v1", help="the model's endpoint")
    parser.add_argument("--messages", type=int, default=100)
    args = parser.parse_args()

    lines = (args.data / "dev.jsonl").read_text(encoding="utf-8").splitlines()
    rows = Random(1).sample([json.loads(line) for line in lines], args.messages + 20)
    intents = json.loads((args.data / "categories.json").read_text(encoding="utf-8"))
    env = {"OPENAI_BASE_URL": args.url, "OPENAI_API_KEY": "local"}
    with MockServer() as server, up(env=env) as system:
        bank = Bank(server)
        text = WORKFLOW.replace("[INTENTS]", json.dumps(intents)).replace("BANK", server.url)
        system.deploy(text.replace("INTENTS", ", ".join(intents)))
        asyncio.run(story(system, bank, rows[: args.messages], rows[args.messages :]))
        for incident in json.loads(show(system, "incidents", "--json")):
            show(system, "incidents", incident["id"])
        for query in QUERIES:
            show(system, "sql", query)
        keys = Counter(one.headers["idempotency-key"] for one in server.sent("POST"))
        print(f"\nThe bank got {keys.total()} tickets for {len(keys)} of {len(rows)} tasks.")


if __name__ == "__main__":
    main()
