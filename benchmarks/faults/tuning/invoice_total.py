from benchmarks.faults.world import World, entry, money, new_id, record
from mendflow.model.base import Json

RATES = {"DE": 0.19, "FR": 0.2, "SE": 0.25, "CH": 0.081}

world = World(lambda rng: {"cart": new_id(rng, "CART"), "country": rng.choice(list(RATES))})


@world.http("GET shop.example/carts/{cart}")
def get_cart(cart: str) -> Json:
    rng = record("CART", cart)
    lines = [
        {"sku": new_id(rng, "SKU"), "price": money(rng, 8, 30), "qty": rng.randint(1, 3)}
        for _ in range(rng.randint(1, 3))
    ]
    if rng.random() < 0.25:
        lines = [{"sku": new_id(rng, "SKU"), "price": money(rng, 24, 26, 25), "qty": 2}]
    return {"lines": lines} | ({"coupon": rng.choice([2.5, 5.0])} if rng.random() < 0.5 else {})


@world.tool()
def tax_rate(country: str) -> Json:
    return {"rate": entry(RATES, country), "reduced_rate": 0.07}
