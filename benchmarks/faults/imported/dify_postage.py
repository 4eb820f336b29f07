from benchmarks.faults.world import World, money, new_id, record, whole
from mendflow.model.base import Json
from tests.support.platforms import dify

READ = """\
import json

def main(body):
    order = json.loads(body)
    return {"total": order["total"], "kilos": order["grams"] / 1000}
"""
FEE = 'def main(kilos):\n    return {"fee": round(2.5 + kilos * 0.8, 2)}\n'
document = dify.file(
    {
        "start": dify.start(order="text-input"),
        "fetch": dify.http("https://shop.example/orders/{{#start.order#}}"),
        "read": dify.code(READ, {"total": "number", "kilos": "number"}, body="fetch.body"),
        "large": dify.when("read.total", "≥", "50"),
        "free": dify.template("Order {{ order }} ships free.", order="start.order"),
        "fee": dify.code(FEE, {"fee": "number"}, kilos="read.kilos"),
        "paid": dify.template("Postage is {{ fee }} euros.", fee="fee.fee"),
        "either": {
            "type": "variable-aggregator",
            "variables": [["free", "output"], ["paid", "output"]],
        },
        "end": dify.end(message="either.output"),
    },
    [
        *("start>fetch", "fetch>read", "read>large", "large:true>free", "large:false>fee"),
        *("fee>paid", "free>either", "paid>either", "either>end"),
    ],
)
world = World(lambda rng: {"order": new_id(rng, "ORD")})


@world.http("GET shop.example/orders/{order}")
def get_order(order: str) -> Json:
    rng = record("ORD", order)
    return {"total": money(rng, 5, 120, 50), "grams": whole(rng, 1, 60) * 100}
