from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

world = World(lambda rng: {"repository": new_id(rng, "REPO"), "idle_days": rng.choice([30, 90])})


@world.http("GET git.example/repos/{repository}/branches")
def branches(repository: str, offset: str = "0", limit: str = "2") -> Json:
    rng = record("REPO", repository)
    every = [
        {
            "name": f"topic-{number}",
            "protected": rng.random() < 0.2,
            "merged": rng.random() < 0.25,
            "idle": whole(rng, 0, 130, 30, 90),
        }
        for number in range(whole(rng, 1, 13, 4, 8))
    ]
    return {"count": len(every), "results": every[int(offset) : int(offset) + int(limit)]}
