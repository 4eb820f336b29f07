from benchmarks.faults.world import World, entry, new_id, record, whole
from mendflow.model.base import Json

RULES = {"book": {"per_day": "0.25", "cap": 5.0}, "dvd": {"per_day": "1.00", "cap": 10.0}}

world = World(lambda rng: {"card": new_id(rng, "LIB")})


@world.http("GET library.example/readers/{card}")
def reader(card: str) -> Json:
    rng = record("LIB", card)
    loans = [
        {
            "medium": rng.choice(["book", "book", "dvd", "DVD"]),
            "days_out": whole(rng, 5, 50, 21),
            "days_allowed": rng.choice([14, 21, 21]),
        }
        for _ in range(rng.randint(0, 3))
    ]
    return {
        "group": rng.choice(["adult", "adult", "child"]),
        "balance": rng.choice([0.0, 0.0, 2.5, 5.0]),
        "loans": loans,
    }


@world.tool()
def fine_rule(medium: str) -> Json:
    return entry(RULES, medium)
