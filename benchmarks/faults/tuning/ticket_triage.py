from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, entry, new_id, record, utterance, whole
from mendflow.model.base import Json

MESSAGES = {
    "billing": ["I was charged twice.", "My invoice has the wrong address."],
    "technical": ["The app crashes at login.", "Exports time out."],
    "general": ["Are you hiring?", "When do you open?"],
}

world = World(lambda rng: {"customer": new_id(rng, "CUS"), "message": utterance(rng, MESSAGES)})


@world.skill("which team")
def sort(prompt: Reading) -> Json:
    return {"team": prompt.label(MESSAGES)}


@world.http("GET crm.example/customers/{customer}")
def get_customer(customer: str) -> Json:
    rng = record("CUS", customer)
    return {
        "tier": rng.choice(["gold", "silver", "free", "free"]),
        "region": rng.choice(["emea", "apac"]),
        "open_tickets": whole(rng, 0, 6, 3),
        "seats": rng.randint(1, 80),
    }


@world.tool("write")
def file_ticket(team: str, hours: int) -> Json:
    entry(MESSAGES, team)
    return {"filed": True}
