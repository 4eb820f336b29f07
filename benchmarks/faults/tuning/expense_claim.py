from random import Random

from benchmarks.faults.reading import Reading
from benchmarks.faults.world import CITIES, World, entry, money, new_id, record
from mendflow.model.base import Json

RATES = {"USD": 0.92, "GBP": 1.17, "EUR": 1.0}


def _inputs(rng: Random) -> Json:
    paid = f"{money(rng, 10, 600, 100, 400):.2f} {rng.choice(list(RATES))}"
    return {
        "receipt": f"Hotel in {rng.choice(CITIES)}. Paid {paid} by card.",
        "employee": new_id(rng, "EMP"),
    }


world = World(_inputs)


@world.skill("amount paid", hard=True)
def read(prompt: Reading) -> Json:
    return {
        "amount": prompt.find(r"Paid ([\d.]+)", float),
        "currency": prompt.find(r"(\w+) by card"),
    }


@world.tool()
def spending_limits(employee: str) -> Json:
    return {
        "soft_limit": record("EMP", employee).choice([100.0, 100.0, 200.0]),
        "hard_limit": 400.0,
    }


@world.http("GET fx.example/rates")
def rates(base: str, target: str = "USD") -> Json:
    rate = entry(RATES, base) / entry(RATES, target)
    return {"rate": round(rate, 4), "inverse": round(1 / rate, 4)}
