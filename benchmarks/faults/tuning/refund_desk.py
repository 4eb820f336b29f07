from random import Random

from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, money, new_id, record, whole
from mendflow.model.base import Json

TICKETS = {
    "refund": [
        "I want my money back.",
        "It arrived broken, please reimburse me.",
        "Undo the charge.",
    ],
    "other": ["Where is my parcel?", "Do you sell gift cards?"],
}


def _inputs(rng: Random) -> Json:
    ticket = rng.choice(TICKETS["refund"] * 2 + TICKETS["other"])
    return {"ticket": ticket, "order": new_id(rng, "ORD")}


world = World(_inputs)


@world.skill("customer wants", hard=True)
def triage(prompt: Reading) -> Json:
    return {"intent": prompt.label(TICKETS)}


@world.http("GET shop.example/orders/{order}")
def get_order(order: str) -> Json:
    rng = record("ORD", order)
    return {
        "id": order,
        "total": money(rng, 5, 160, 100),
        "shipping": money(rng, 0, 9),
        "age_days": whole(rng, 0, 40, 30),
    }


@world.tool("write")
def refund_order(order: str, amount: float) -> Json:
    record("ORD", order)
    return {"order": order, "amount": amount}
