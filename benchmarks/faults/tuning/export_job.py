from benchmarks.faults.world import World, new_id, record
from mendflow.model.base import Json

world = World(lambda rng: {"job": new_id(rng, "JOB")})


@world.tool()
def job_progress(job: str, cursor: int) -> Json:
    rng = record("JOB", job)
    parts, end = rng.randint(1, 6), rng.choice(["done", "done", "failed"])
    return {
        "status": end if cursor + 1 >= parts else "running",
        "next_cursor": cursor + 1,
        "written_kb": record("JOB", job, str(cursor)).randint(100, 9000),
    }
