"""A refund desk that pays and then writes a receipt, and a shop whose API can change under it."""

from collections import Counter
from itertools import count

from mendflow import Notice
from mendflow.adapters.bus import channels, layout, reading
from tests.support.cluster import PATIENCE, eventually
from tests.support.mocks import Response

SECRET = "made-up-key-7731"
WORKFLOW = """\
mendflow: 1
name: NAME
heal: HEAL
inputs:
  order: {type: integer}
steps:
  order:
    kind: http
    url: SHOP/orders/${{ inputs.order }}
    headers: {Authorization: "Bearer ${{ secrets.SHOP }}"}
  pay:
    kind: http
    method: POST
    url: SHOP/payments
    json: {order: "${{ steps.order.body.id }}"}
  receipt:  # What the customer is told.
    kind: set
    after: [pay]
    value: ${{ steps.order.body.total }}
outputs:
  refunded: ${{ steps.receipt }}
"""


def total_of(order):
    return 10.5 + 3 * order


def original(order):
    return {"id": order, "total": total_of(order), "currency": "EUR"}


def moved(order):
    return {"id": order, "amounts": {"total": total_of(order)}, "currency": "EUR"}


def refused(order):
    return Response({"error": f"the key {SECRET} has expired"}, 401)


class Desk:
    def __init__(self, cluster, shop, name):
        self.cluster, self.client, self.shop, self.name = cluster, cluster.client, shop, name
        self.answer = original
        self._orders = count(1)
        shop.on("GET", "/orders/*", lambda sent: self.answer(int(sent.path.rpartition("/")[2])))
        shop.on("POST", "/payments", {"paid": True})

    def deploy(self, heal="propose", text=WORKFLOW):
        text = text.replace("NAME", self.name).replace("HEAL", heal)
        return self.cluster.deploy(text.replace("SHOP/", f"{self.shop.url}/"))

    def submit(self, many, **options):
        orders = [next(self._orders) for _ in range(many)]
        return [self.client.submit(self.name, {"order": n}, id=str(n), **options) for n in orders]

    def run(self, many, status, **options):
        """Send tasks at once, and return their ids when each has ended with `status`."""
        tasks = self.submit(many, **options)
        results = [self.client.wait(self.name, task, timeout=PATIENCE) for task in tasks]
        assert {result.status for result in results} == {status}, results
        return tasks

    def break_after_passing(self, failures, heal="propose", text=WORKFLOW):
        self.deploy(heal, text)
        self.run(6, "succeeded")
        self.answer = moved
        return self.run(failures, "failed")

    def healed(self, tasks):
        results = [self.client.wait(self.name, t, healing=True, timeout=PATIENCE) for t in tasks]
        assert [one.outputs for one in results] == [{"refunded": total_of(int(t))} for t in tasks]
        return results

    def incidents(self):
        return self.client.incidents(self.name)

    def incident(self, **wanted):
        """Wait for the incident that has these fields."""

        def found():
            seen[:] = self.incidents()
            return next((one for one in seen if wanted.items() <= one.items()), None)

        seen = []
        try:
            return eventually(found, every=0.1)
        except AssertionError:
            raise AssertionError(f"none has {wanted}: {seen}\n{self.cluster.log}") from None

    def live(self):
        return next(one["version"] for one in self.client.versions(self.name) if one["live"])

    def latest(self, task):
        return self.client.result(self.name, task)

    def payments(self):
        return Counter(str(sent.json["order"]) for sent in self.shop.sent("POST", "/payments"))

    def notice(self, kind):
        """Wait for the first notice of a kind."""
        return eventually(lambda: [one for one in self.notices() if one.kind == kind])[0]

    def notices(self):
        async def read(bus):
            subject = channels.NOTICE.to(workflow=self.name)
            entries = await reading.scan(bus, layout.NOTICES.name, subject)
            return [await entry.read(bus, Notice) for entry in entries]

        return self.cluster.on_bus(read)
