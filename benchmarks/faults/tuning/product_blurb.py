from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, entry, money, new_id, record, whole
from mendflow.model.base import Json

NAMES = {
    "kettle": {"German": "Wasserkocher", "French": "bouilloire", "Polish": "czajnik"},
    "frying pan": {"German": "Bratpfanne", "French": "poêle", "Polish": "patelnia"},
    "crème brûlée torch": {"German": "Küchenbrenner", "French": "chalumeau", "Polish": "palnik"},
}
MARKETS = {
    "CH": {"language": "German", "symbol": "Fr.", "rate": 0.94},
    "FR": {"language": "French", "symbol": "€", "rate": 1.0},
    "PL": {"language": "Polish", "symbol": "zł", "rate": 4.3},
}

world = World(lambda rng: {"sku": new_id(rng, "SKU"), "market": rng.choice(list(MARKETS))})


@world.tool()
def get_product(sku: str) -> Json:
    rng = record("SKU", sku)
    return {
        "name": rng.choice(list(NAMES)),
        "price": money(rng, 9, 70),
        "stock": whole(rng, 0, 40, 5),
    }


@world.http("GET shop.example/markets/{market}")
def get_market(market: str) -> Json:
    return entry(MARKETS, market)


@world.skill("translate", hard=True)
def translate(prompt: Reading) -> Json:
    name, language = prompt.find("|".join(NAMES)), prompt.find("German|French|Polish")
    return {"translation": NAMES.get(name, {}).get(language, name)}
