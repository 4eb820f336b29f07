from random import Random

from benchmarks.faults.reading import Reading, Use
from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json


def _stock(sku: str) -> int:
    return record("SKU", sku).randint(0, 30)


def _inputs(rng: Random) -> Json:
    sku = new_id(rng, "SKU")
    return {"sku": sku, "quantity": whole(rng, 1, 30, _stock(sku))}


world = World(_inputs)


@world.tool()
def locate(sku: str) -> Json:
    """The warehouse that keeps a product."""
    return {"warehouse": record("SKU", sku, "place").choice(["north", "south"])}


@world.tool()
def catalog_stock(sku: str, warehouse: str) -> Json:
    """The stock as of last month's catalog."""
    return {"units": _stock(sku) + record("SKU", sku, "catalog").randint(0, 12)}


@world.tool()
def warehouse_stock(sku: str, warehouse: str) -> Json:
    """The stock on the shelves now."""
    return {"units": _stock(sku)}


@world.http("POST depot.example/reservations")
def reserve(sku: str, quantity: int) -> Json:
    record("SKU", sku)
    return {"sku": sku, "quantity": int(quantity)}


@world.skill("units are available")
def look_up(prompt: Reading) -> Json:
    sku = prompt.find(r"SKU-\d+")
    match prompt.results:
        case [] if sku:
            return Use("locate", {"sku": sku})
        case [{"warehouse": warehouse}]:
            tool = prompt.choose("warehouse_stock", lookalike="catalog_stock")
            return Use(tool, {"sku": sku, "warehouse": warehouse})
        case [_, {"units": units}]:
            return {"available": units}
    return {"available": None}
