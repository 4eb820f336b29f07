from benchmarks.faults.world import World, new_id, record
from mendflow.model.base import Json

world = World(lambda rng: {"store": new_id(rng, "STR")})


@world.http("GET depot.example/stores/{store}")
def shelf(store: str) -> Json:
    rng = record("STR", store)
    return {
        "items": [
            {
                "sku": new_id(rng, "SKU"),
                "on_hand": rng.randrange(0, 60, 10),
                "daily_sales": rng.choice([5, 10]),
            }
            for _ in range(rng.randint(1, 3))
        ]
    }


@world.tool()
def supplier_terms(sku: str) -> Json:
    rng = record("SKU", sku)
    return {"lead_days": rng.choice([2, 4, 6]), "pack_size": rng.choice([6, 10, 12])}


@world.tool("write")
def place_order(sku: str, packs: int) -> Json:
    record("SKU", sku)
    return {"accepted": packs}
