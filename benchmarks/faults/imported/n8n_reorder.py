from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json
from tests.support.platforms import n8n

TOTAL = """\
const lines = $input.all().map((item) => item.json);
return { lines: lines.length, units: lines.reduce((sum, line) => sum + line.missing, 0) };
"""
document = n8n.file(
    {
        "Webhook": n8n.node("webhook", 2),
        "Stock": n8n.node(
            "httpRequest", 4.2, url="=https://depot.example/stock/{{ $json.body.depot }}"
        ),
        "Products": n8n.node("splitOut", fieldToSplitOut="products"),
        "Low": n8n.when("={{ $json.count }}", "number.lt", 10, "filter"),
        "Missing": n8n.set(sku="={{ $json.sku }}", missing=("number", "={{ 25 - $json.count }}")),
        "Total": n8n.code(TOTAL),
    }
)
world = World(lambda rng: {"body": {"depot": new_id(rng, "DEP")}})


@world.http("GET depot.example/stock/{depot}")
def get_stock(depot: str) -> Json:
    rng = record("DEP", depot)
    return {
        "products": [{"sku": new_id(rng, "SKU"), "count": whole(rng, 0, 20, 10)} for _ in range(4)]
    }
