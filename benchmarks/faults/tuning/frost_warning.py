from random import Random

from benchmarks.faults.world import CITIES, World, money, new_id, record, whole
from mendflow.model.base import Json

world = World(lambda rng: {"farm": new_id(rng, "FARM"), "nights": rng.randint(1, 4)})


@world.http("GET farms.example/farms/{farm}")
def get_farm(farm: str) -> Json:
    rng = record("FARM", farm)
    return {"city": rng.choice(CITIES), "lat": money(rng, 40, 60), "lon": money(rng, -9, 25)}


@world.http("GET weather.example/forecasts")
def forecast(lat: str, lon: str) -> Json:
    rng = Random(f"{float(lat)}:{float(lon)}")
    lows = [whole(rng, 26, 48, 32) for _ in range(5)]
    return {"days": [{"low_f": low, "high_f": low + rng.randint(8, 20)} for low in lows]}
