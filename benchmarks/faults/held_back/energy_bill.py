from benchmarks.faults.world import CITIES, World, entry, money, new_id, record, whole
from mendflow.model.base import Json

TARIFFS = {
    "FIX": {"base_rate": 0.24, "peak_rate": 0.31, "standing_charge": 9.5},
    "ECO": {"base_rate": 0.19, "peak_rate": 0.42, "standing_charge": 12.0},
}

world = World(lambda rng: {"meter": new_id(rng, "MTR"), "tariff": rng.choice(list(TARIFFS))})


@world.tool()
def meter_readings(meter: str) -> Json:
    rng = record("MTR", meter)
    start, used = rng.randrange(10**6, 10**7, 500), whole(rng, 40, 520, 250) * 1000
    solar = {"solar_kwh": money(rng, 10, 120)} if rng.random() < 0.4 else {}
    return {
        "city": rng.choice(CITIES),
        "watt_hours": [start, start + used // 2, start + used],
    } | solar


@world.http("GET grid.example/tariffs/{tariff}")
def get_tariff(tariff: str) -> Json:
    return entry(TARIFFS, tariff)
