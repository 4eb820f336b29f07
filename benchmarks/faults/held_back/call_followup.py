from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, utterance, whole
from mendflow.model.base import Json

CLOSINGS = {
    "committed": ["Send the papers over.", "Voilà, we have a deal."],
    "hesitant": ["I must ask my board.", "Ring me after the summer."],
    "lost": ["We have signed elsewhere.", "Please stop calling."],
}
SMALL_TALK = "We went through the features and the plans. "

world = World(lambda rng: {"call": new_id(rng, "CALL")})


@world.tool()
def get_transcript(call: str) -> Json:
    rng = record("CALL", call)
    return {
        "text": SMALL_TALK * rng.choice([2, 4, 10, 30, 320]) + utterance(rng, CLOSINGS),
        "seconds": whole(rng, 120, 1500, 600),
    }


@world.skill("buyer stands", hard=True)
def judge(prompt: Reading) -> Json:
    return {"stance": prompt.label(CLOSINGS)}


@world.http("POST crm.example/reminders")
def remind(call: str, days: int) -> Json:
    record("CALL", call)
    return {"days": int(days)}
