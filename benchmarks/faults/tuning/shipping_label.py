from benchmarks.faults.world import CITIES, World, entry, new_id, record
from mendflow.model.base import Json

ZONES = {"CH": 1.4, "PL": 1.0, "BR": 2.5}
CARRIERS = [("air", 1, 9.0), ("post", 5, 2.0), ("road", 3, 4.0)]

world = World(lambda rng: {"parcel": new_id(rng, "PCL"), "max_days": rng.randint(1, 6)})


@world.http("GET depot.example/parcels/{parcel}")
def get_parcel(parcel: str) -> Json:
    rng = record("PCL", parcel)
    return {
        "grams": rng.randrange(200, 9000, 50),
        "address": {"city": rng.choice(CITIES), "country": rng.choice(list(ZONES))},
    }


@world.tool()
def carrier_quotes(country: str, kilograms: float) -> Json:
    scale = entry(ZONES, country) * (1 + kilograms / 4)
    return {
        "offers": [
            {"carrier": name, "days": days, "price": round(base * scale, 2)}
            for name, days, base in CARRIERS
        ]
    }
