from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

world = World(lambda rng: {"service": new_id(rng, "SVC")})


@world.tool()
def cpu_samples(service: str, minutes: int) -> Json:
    rng = record("SVC", service, "load")
    level = rng.choice([whole(rng, 5, 40, 25), whole(rng, 60, 95, 75)])
    return {"percent": [] if rng.random() < 0.15 else [level - 3, level, level + 3][: minutes // 5]}


@world.http("GET cluster.example/deployments/{service}")
def deployment(service: str) -> Json:
    return {"replicas": whole(record("SVC", service), 1, 8, 1, 8), "max_replicas": 8}


@world.http("PUT cluster.example/scales/{service}")
def scale(service: str, replicas: int) -> Json:
    return {"replicas": int(replicas)}
