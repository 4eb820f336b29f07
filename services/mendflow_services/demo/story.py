"""The demo's four acts. It only sends tasks and reports; the running system does the rest."""

import asyncio
import os
import sys
import textwrap
import time
from pathlib import Path

from mendflow.client import Client
from mendflow.model.base import Json, MendflowError
from mendflow.model.incidents import IncidentDetail
from mendflow.model.messages import Result
from mendflow.model.values import preview
from mendflow_services.cli.console import printable
from mendflow_services.demo.stage import AFTER, BEFORE, Shop, Ticket

WORKFLOW = "support-desk"
PATIENCE_SECONDS = 180
WIDTH = 100
BOLD, DIM, RED, GREEN = "1", "2", "31", "32"


class Narrator:
    def __init__(self, *, to_stderr: bool) -> None:
        self._out = sys.stderr if to_stderr else sys.stdout
        self._has_colour = self._out.isatty() and not os.environ.get("NO_COLOR")
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def paint(self, text: str, style: str) -> str:
        return f"\033[{style}m{text}\033[0m" if self._has_colour else text

    def say(self, text: str = "") -> None:
        print(text, file=self._out, flush=True)

    def act(self, title: str) -> None:
        self.say(f"\n{self.paint(title, BOLD)} {self.paint(f'[{self.seconds:.0f} s]', DIM)}")

    def fact(self, label: str, text: str) -> None:
        lines = textwrap.wrap(printable(text), WIDTH - 13)
        self.say(f"   {self.paint(f'{label:<10}', DIM)}" + f"\n{'':13}".join(lines))


class Story:
    def __init__(self, client: Client, shop: Shop, narrator: Narrator) -> None:
        self._client = client
        self._shop = shop
        self._narrator = narrator

    async def tell(self, workflow_file: Path) -> dict[str, Json]:
        narrator = self._narrator
        await self._client.deploy(workflow_file)
        narrator.act("1. A support desk: a model reads each message, and refunds are paid")
        good = await self._serve(BEFORE)
        if any(result.status != "succeeded" for result in good):
            raise MendflowError("the desk did not work to begin with; the lines above say why")

        narrator.act("2. The shop changes its API, and tells nobody")
        self._shop.has_changed = True
        failed = [result for result in await self._serve(AFTER) if result.may_heal]
        if not failed:
            raise MendflowError("the model refunded nobody, so nothing broke; try another model")

        narrator.act("3. mendflow finds the cause, and proves a patch without paying anyone")
        healed = [await self._wait(result.id, healing=True) for result in failed]
        incidents = await self._client.incidents()
        for incident in incidents:
            self._explain(
                IncidentDetail.model_validate(await self._client.incident(incident["id"]))
            )

        narrator.act("4. The failed runs finish on the patched version")
        for result in healed:
            self._show(result)
        return self._audit(healed, incidents)

    async def _serve(self, tickets: list[Ticket]) -> list[Result]:
        async def send(ticket: Ticket) -> None:
            inputs = {"order": ticket.order, "message": ticket.message}
            await self._client.submit(WORKFLOW, inputs, id=ticket.order)

        await asyncio.gather(*map(send, tickets))
        results = []
        for ticket in tickets:
            results.append(await self._wait(ticket.order))
            self._show(results[-1], ticket.message)
        return results

    async def _wait(self, task: str, *, healing: bool = False) -> Result:
        try:
            return await self._client.wait(
                WORKFLOW, task, healing=healing, timeout=PATIENCE_SECONDS
            )
        except TimeoutError:
            raise MendflowError(f"{task} got no Result in {PATIENCE_SECONDS} s") from None

    def _show(self, result: Result, message: str | None = None) -> None:
        narrator = self._narrator
        if result.error:
            paid = ", after paying" if self._shop.refunds[result.id] else ""
            outcome = narrator.paint(f"failed at {result.error.step}{paid}", RED)
        else:
            reply = (result.outputs or {})["reply"]
            said = f"{reply['to']}: {reply['text']}" if isinstance(reply, dict) else reply
            outcome = narrator.paint(printable(said), GREEN)
        about = preview(message, 42) if message else f"version {result.version}"
        narrator.say(f"   {result.id}  {about:<{42 if message else 0}}  {outcome}")
        if result.error and not self._shop.has_changed:
            narrator.fact("", result.error.message)

    def _explain(self, detail: IncidentDetail) -> None:
        narrator, incident = self._narrator, detail.incident
        narrator.fact("Incident", f"{incident.id}, with {incident.tally.runs} failed runs")
        if diagnosis := incident.diagnosis:
            narrator.fact("Diagnosis", f"step {diagnosis.step}, {diagnosis.cause}")
            narrator.fact("", diagnosis.summary)
        if repair := detail.repair:
            narrator.fact("Repair", f"{repair.verdict}: {repair.reason}")
        narrator.say()
        for line in (detail.diff or "").splitlines()[3:]:
            style = {"+": GREEN, "-": RED}.get(line[:1], DIM)
            narrator.say(f"   {narrator.paint(line, style)}")

    def _audit(self, healed: list[Result], incidents: list[dict[str, Json]]) -> dict[str, Json]:
        narrator, refunds = self._narrator, self._shop.refunds
        twice = sorted(order for order, count in refunds.items() if count > 1)
        finished = sum(result.status == "succeeded" for result in healed)
        verdict = f"Paid twice: {', '.join(twice)}." if twice else "Nobody was paid twice."
        narrator.say(
            f"\nThe shop's books show {refunds.total()} refunds for {len(refunds)} orders. "
            + narrator.paint(verdict, RED if twice else f"{BOLD};{GREEN}")
        )
        return {
            "failed": len(healed),
            "healed": finished,
            "incidents": incidents,
            "refunds": dict(refunds),
            "paid_twice": twice,
        }
