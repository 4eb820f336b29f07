from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, utterance, whole
from mendflow.model.base import Json

COMMENTS = {
    "abuse": ["Only a fool would write this.", "Go away, you naïve clown."],
    "spam": ["Cheap watches at my site!", "Earn 900 € a day from home."],
    "fine": ["Thanks, this solved it.", "Could you share the logs?"],
}

world = World(lambda rng: {"thread": new_id(rng, "THR")})


@world.http("GET forum.example/threads/{thread}")
def get_thread(thread: str) -> Json:
    rng = record("THR", thread)
    return {
        "comments": [
            {
                "id": new_id(rng, "CMT"),
                "text": utterance(rng, COMMENTS),
                "karma": whole(rng, 0, 120, 50),
                "likes": rng.randint(0, 9),
            }
            for _ in range(rng.randint(1, 3))
        ]
    }


@world.skill("moderate", hard=True)
def moderate(prompt: Reading) -> Json:
    return {"category": prompt.label(COMMENTS)}


@world.tool("idempotent")
def hide_comment(comment: str, reason: str) -> Json:
    record("CMT", comment)
    return {"hidden": comment}
