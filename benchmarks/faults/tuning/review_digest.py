from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, utterance
from mendflow.model.base import Json

REVIEWS = {
    "positive": ["Works like a charm.", "Best purchase this year.", "Café quality at home."],
    "negative": ["Broke after a week.", "Great, if you enjoy leaks.", "The décor peeled off."],
    "neutral": ["It came on Tuesday.", "Does what the box says."],
}

world = World(lambda rng: {"product": new_id(rng, "SKU")})


@world.tool()
def list_reviews(product: str) -> Json:
    rng = record("SKU", product)
    return {
        "results": [
            {"id": new_id(rng, "REV"), "text": utterance(rng, REVIEWS)}
            for _ in range(rng.randint(0, 4))
        ]
    }


@world.skill("sentiment", hard=True)
def judge(prompt: Reading) -> Json:
    return {"sentiment": prompt.label(REVIEWS)}
