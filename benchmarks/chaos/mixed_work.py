"""The soak's tasks, the shop and the model that they call, and what must hold afterwards."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from benchmarks.chaos.audit import EXCUSES
from benchmarks.chaos.fleet import despite_outages
from mendflow import MendflowError
from mendflow.model.messages import Result
from tests.support.cluster import Cluster
from tests.support.mocks import MockServer, Response

PAY = """\
  pay:
    kind: http
    after: [AFTER]
    method: POST
    url: SHOP/payments/${{ inputs.n }}
"""
WORKFLOWS = {
    "double": """\
  twice: {kind: set, value: "${{ 2 * inputs.n }}"}
outputs: {total: "${{ steps.twice }}"}
""",
    "triage": """\
  mood: {kind: llm, model: openai/mock, prompt: "Mood of ${{ inputs.n }}"}
  label: {kind: llm, model: openai/mock, prompt: "Label of ${{ inputs.n }}"}
outputs: {total: "${{ 2 * int(steps.label) }}"}
""",
    "batch": """\
  parts:
    kind: map
    over: [0, 1]
    steps:
      part: {kind: call, workflow: double, with: {n: "${{ inputs.n }}"}}
  mean:
    kind: python
    with: {parts: "${{ steps.parts }}"}
    code: |
      def main(parts):
          return sum(part["total"] for part in parts) // len(parts)
  rest: {kind: wait, after: [mean], seconds: 2}
"""
    + PAY.replace("AFTER", "rest")
    + 'outputs: {total: "${{ steps.mean }}"}\n',
    "review": "  ask: {kind: approval, ask: 'Pay ${{ inputs.n }}?'}\n"
    + PAY.replace("AFTER", "ask")
    + 'outputs: {total: "${{ 2 * inputs.n }}"}\n',
}
DESK = (
    '  order: {kind: http, url: "SHOP/orders/${{ inputs.n }}"}\n'
    + PAY.replace("AFTER", "order")
    + '  receipt: {kind: set, after: [pay], value: "${{ steps.order.body.total }}"}\n'
    + 'outputs: {total: "${{ steps.receipt }}"}\n'
)
KINDS = ("double", "triage", "batch", "review", "desk")
# A round deploys a desk. Halfway, the shop moves a field that the desk reads after paying.
ROUND = 600


@dataclass(frozen=True)
class Sent:
    workflow: str
    n: int

    @property
    def pays(self) -> bool:
        return self.workflow not in ("double", "triage")


class MixedWork:
    """Task n must give a total of 2n, and those that pay must pay once."""

    def __init__(self, cluster: Cluster, shop: MockServer, random: Random) -> None:
        self.sent: list[Sent] = []
        self._cluster, self._client = cluster, cluster.client
        self._shop, self._random = shop, random
        self._unapproved: list[tuple[float, str]] = []
        shop.on("GET", "/orders/*", _order)
        shop.on("POST", "/payments/*", Response({"paid": True}, delay=0.03))
        shop.chat(lambda request: request.prompt.split()[-1])

    def deploy(self) -> None:
        for name, steps in WORKFLOWS.items():
            self._deploy(name, steps)

    def send_one(self) -> None:
        n = len(self.sent)
        desk = f"desk{n // ROUND}"
        if n % ROUND == 0:
            self._deploy(desk, DESK)
        workflow = self._random.choice(KINDS).replace("desk", desk)
        expected = {"total": 2 * n} if workflow == "triage" else None
        # Sent again after a lost ack, as a careful client would.
        despite_outages(
            lambda: self._client.submit(workflow, {"n": n}, id=str(n), expected=expected)
        )
        self.sent.append(Sent(workflow, n))
        if workflow == "review":
            self._unapproved.append((time.monotonic() + 3, str(n)))

    def experiment(self) -> None:
        """It is refused while the last one goes on."""
        with suppress(MendflowError):
            self._client.start_experiment("triage", runs=40)

    def approve_waiting(self) -> bool:
        """Whether none is left."""
        while self._unapproved and self._unapproved[0][0] < time.monotonic():
            _, task = self._unapproved.pop(0)
            try:
                self._client.approve("review", task, "ask")
            except MendflowError:
                # Either it does not wait yet, or the answer to an earlier approval was lost.
                if not despite_outages(lambda task=task: self._client.result("review", task)):
                    self._unapproved.append((time.monotonic() + 3, task))
        return not self._unapproved

    def violations(self, results: list[Result]) -> Iterator[str]:
        of_task = defaultdict(list)
        for result in results:
            of_task[int(result.id)].append(result)
        paid = Counter(_number(one.path) for one in self._shop.sent("POST", "/payments/*"))
        for task in self.sent:
            if fault := _fault(task, of_task[task.n], paid[task.n]):
                yield f"{task.workflow} {task.n} {fault}"

    def _deploy(self, name: str, steps: str) -> None:
        head = f"name: {name}\nheal: auto\ninputs: {{n: {{type: integer}}}}\nsteps:\n"
        despite_outages(lambda: self._cluster.deploy(head + steps.replace("SHOP", self._shop.url)))


def _fault(task: Sent, results: list[Result], payments: int) -> str | None:
    if payments > 1:
        return f"was paid {payments} times"
    if not results:
        return "has no Result"
    *earlier, last = results
    if len({one.run for one in results}) < len(results) or not all(one.error for one in earlier):
        return f"has {len(results)} Results"
    if last.error:
        return None if last.error.type in EXCUSES else f"ended with {last.error}"
    if last.outputs != {"total": 2 * task.n}:
        return f"has the wrong outputs: {last.outputs}"
    return "succeeded, but was never paid" if task.pays and not payments else None


def _number(path: str) -> int:
    return int(path.rpartition("/")[2])


def _order(request) -> dict:
    n = _number(request.path)
    total = {"total": 2 * n}
    return {"id": n, **(total if n % ROUND < ROUND // 2 else {"amounts": total})}
