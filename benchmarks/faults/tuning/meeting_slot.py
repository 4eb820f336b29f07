from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

world = World(
    lambda rng: {
        "host": new_id(rng, "USR"),
        "guest": new_id(rng, "USR"),
        "earliest": whole(rng, 9, 16, 9, 16),
    }
)


@world.http("GET calendar.example/calendars/{user}")
def calendar(user: str) -> Json:
    rng = record("USR", user)
    return {
        "events": [
            {"start": hour, "end": hour + rng.randint(1, 2)}
            for hour in sorted(rng.sample(range(9, 17), rng.randint(0, 3)))
        ]
    }


@world.tool("write")
def book_room(hour: int, host: str) -> Json:
    return {"room": record("USR", host, str(hour)).choice(["Atrium", "Library", "Loft"])}
