from benchmarks.faults.world import World, money, new_id, record
from mendflow.model.base import Json

world = World(
    lambda rng: {"loan": new_id(rng, "LOAN"), "payment": rng.choice([250.0, 300.0, 500.0])}
)


@world.tool()
def get_loan(loan: str) -> Json:
    rng = record("LOAN", loan)
    return {
        "principal": money(rng, 200, 1500, 500),
        "annual_percent": rng.choice([0.0, 4.5, 7.9, 12.0, 18.5]),
    }
