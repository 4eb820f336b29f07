from benchmarks.faults.reading import Reading, Use
from benchmarks.faults.world import World, new_id, record
from mendflow.model.base import Json

world = World(
    lambda rng: {"booking": new_id(rng, "BKG"), "budget": float(rng.choice([35, 60, 85, 135]))}
)


@world.tool()
def get_booking(booking: str) -> Json:
    """A booking's route and the fare that was paid."""
    rng = record("BKG", booking)
    return {"route": new_id(rng, "RTE"), "paid": float(rng.randrange(100, 250, 25))}


@world.tool()
def published_fare(route: str) -> Json:
    """The fare in the season's timetable."""
    return {"fare": float(record("RTE", route, "season").randrange(100, 200, 25))}


@world.tool()
def live_fare(route: str) -> Json:
    """The fare that can be booked now."""
    return {"fare": float(record("RTE", route).randrange(125, 325, 25))}


@world.http("POST air.example/changes")
def change(booking: str) -> Json:
    record("BKG", booking)
    return {"confirmed": True}


@world.skill("new fare")
def quote(prompt: Reading) -> Json:
    booking = prompt.find(r"BKG-\d+")
    match prompt.results:
        case [] if booking:
            return Use("get_booking", {"booking": booking})
        case [{"route": route}]:
            return Use(prompt.choose("live_fare", lookalike="published_fare"), {"route": route})
        case [{"paid": paid}, {"fare": fare}]:
            return {"old_fare": paid, "new_fare": fare}
    return {"old_fare": None, "new_fare": None}
