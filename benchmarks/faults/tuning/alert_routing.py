from benchmarks.faults.world import World, entry, new_id, record, whole
from mendflow.model.base import Json

ROTA = {"payments": 1100, "search": 1200, "storage": 1300}

world = World(lambda rng: {"service": new_id(rng, "SVC")})


@world.http("GET metrics.example/services/{service}")
def metrics(service: str, window: str = "1h") -> Json:
    rng = record("SVC", service, window)
    requests = rng.choice([0, 1000, 1000, 1000, 2000, 2000])
    return {
        "team": rng.choice(list(ROTA)),
        "requests": requests,
        "errors": min(requests, whole(rng, 0, 60, 50)),
        "p99_ms": whole(rng, 100, 2200, 800, 2000),
    }


@world.tool()
def on_call(team: str) -> Json:
    return {"primary": f"PGR-{entry(ROTA, team)}", "backup": f"PGR-{entry(ROTA, team) + 1}"}


@world.tool("write")
def send_page(pager: str, service: str) -> Json:
    record("PGR", pager)
    return {"delivered": True}
