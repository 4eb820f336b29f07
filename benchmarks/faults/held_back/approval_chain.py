from random import Random

from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, record
from mendflow.model.base import Json

LEVELS = [("clerk", 200.0), ("team lead", 1000.0), ("attaché", 5000.0), ("director", 50000.0)]


def _inputs(rng: Random) -> Json:
    quantity, price = rng.choice([1, 2, 5, 10]), rng.choice([40, 100, 200, 500, 780])
    request = f"Please order {quantity} chairs at {price} each."
    return {"requester": f"EMP-{rng.randint(1000, 2999)}", "request": request}


world = World(_inputs)


@world.skill("unit price")
def read(prompt: Reading) -> Json:
    return {
        "quantity": prompt.find(r"order (\d+)", int),
        "unit_price": prompt.find(r"at (\d+) each", float),
    }


@world.tool()
def directory_entry(employee: str) -> Json:
    rng = record("EMP", employee)
    level = min(int(employee[4]), len(LEVELS))
    title, limit = LEVELS[level - 1]
    manager = f"EMP-{level + 1}{rng.randint(100, 999)}" if level < len(LEVELS) else None
    return {"title": title, "signing_limit": limit, "manager": manager}
