from datetime import date, timedelta
from random import Random

from benchmarks.faults.world import CITIES, World, money
from mendflow.model.base import Json

world = World(lambda rng: {"day": str(date(2026, 1, 1) + timedelta(rng.randrange(365)))})


@world.http("GET till.example/exports")
def export(day: str) -> Json:
    rng = Random(date.fromisoformat(day).toordinal())
    lines = [
        f"{city}{rng.choice(['', '', ' '])};{money(rng, 50, 900)}" for city in rng.sample(CITIES, 3)
    ]
    extra = rng.choice([[], [], [""], [f"Leeds;-{money(rng, 5, 80)}"]])
    return {"csv": "\n".join(["branch;amount", *extra, *lines])}
