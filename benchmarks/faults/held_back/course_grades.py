from benchmarks.faults.world import World, new_id, record
from mendflow.model.base import Json

world = World(lambda rng: {"student": new_id(rng, "STU")})


@world.http("GET school.example/students/{student}")
def coursework(student: str) -> Json:
    rng = record("STU", student)
    level = rng.choice([10, 12, 16, 18])
    pieces = [{"score": level + rng.randint(-2, 2), "pages": rng.randint(2, 12)} for _ in range(4)]
    return {
        "submissions": [
            piece | {"days_late": rng.randint(1, 5)} if rng.random() < 0.25 else piece
            for piece in pieces
        ]
    }


@world.tool("idempotent")
def publish_grade(student: str, grade: str) -> Json:
    record("STU", student)
    return {"published": True}
