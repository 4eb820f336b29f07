from benchmarks.faults.reading import Reading, Use
from benchmarks.faults.world import World, money, new_id, record, whole
from mendflow.model.base import Json

MESSAGES = ["Where is {}?", "Still waiting for {}, any news?", "My order {} has not come."]

world = World(lambda rng: {"message": rng.choice(MESSAGES).format(new_id(rng, "ORD"))})


@world.tool()
def find_order(order: str) -> Json:
    """An order's total and tracking number."""
    rng = record("ORD", order)
    return {"tracking": new_id(rng, "TRK"), "total": money(rng, 20, 260, 150)}


@world.tool()
def shop_estimate(tracking: str) -> Json:
    """The delay that was expected at dispatch."""
    return {"delay_days": record("TRK", tracking, "estimate").randint(0, 1)}


@world.tool()
def carrier_status(tracking: str) -> Json:
    """The delay as the carrier sees it now."""
    return {"delay_days": whole(record("TRK", tracking), 0, 9, 3)}


@world.skill("days late")
def trace(prompt: Reading) -> Json:
    order = prompt.find(r"ORD-\d+")
    match prompt.results:
        case [] if order:
            return Use("find_order", {"order": order})
        case [{"tracking": tracking}]:
            return Use(
                prompt.choose("carrier_status", lookalike="shop_estimate"), {"tracking": tracking}
            )
        case [{"total": total}, {"delay_days": days}]:
            return {"days_late": days, "total": total}
    return {"days_late": None, "total": None}
