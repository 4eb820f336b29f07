from datetime import date, timedelta
from random import Random

from benchmarks.faults.world import CITIES, World, money, new_id, record, whole
from mendflow.model.base import Json


def _inputs(rng: Random) -> Json:
    arrival = date(2027, 3, 1) + timedelta(rng.randrange(90))
    departure = arrival + timedelta(whole(rng, 1, 8, 1))
    return {
        "hotel": new_id(rng, "HTL"),
        "arrival": str(arrival),
        "departure": str(departure),
        "member": new_id(rng, "MBR"),
    }


world = World(_inputs)


@world.http("GET stay.example/hotels/{hotel}")
def get_hotel(hotel: str) -> Json:
    rng = record("HTL", hotel)
    return {
        "city": rng.choice(CITIES),
        "price": money(rng, 60, 220),
        "terms": {"surcharge": rng.choice([15.0, 25.0]), "discount": 0.0},
    }


@world.tool()
def membership(member: str) -> Json:
    return {
        "terms": record("MBR", member).choice(
            [{}, {"discount": 0.1}, {"discount": 0.15, "surcharge": 0.0}]
        )
    }
