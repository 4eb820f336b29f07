from benchmarks.faults.world import World, money, new_id, record, whole
from mendflow.model.base import Json

world = World(lambda rng: {"payment": new_id(rng, "PAY")})


@world.http("GET pay.example/payments/{payment}")
def get_payment(payment: str) -> Json:
    rng = record("PAY", payment)
    return {
        "card": new_id(rng, "CARD"),
        "amount_cents": whole(rng, 500, 32000, 12500),
        "ip_country": rng.choice(["NL", "US"]),
        "card_country": "NL",
    }


@world.tool()
def card_usage(card: str) -> Json:
    rng = record("CARD", card)
    return {
        "recent": [money(rng, 20, 120) for _ in range(rng.randint(0, 3))],
        "chargebacks": rng.choice([0, 0, 0, 1, 2]),
    }


@world.http("POST pay.example/captures")
def capture(payment: str, amount: float) -> Json:
    record("PAY", payment)
    return {"amount": float(amount)}
