from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World
from mendflow.model.base import Json

DAYS = {"vacation": 25, "sick": 10, "parental": 90, "study": 5, "volunteer": 20, "moving": 21}
QUESTIONS = [
    "How much {} leave do I have?",
    "What is the policy on {} leave?",
    "Can I request {} leave through the portal?",
]

world = World(lambda rng: {"question": rng.choice(QUESTIONS).format(rng.choice(list(DAYS)))})
world.collections["handbook"] = {
    "portal.md": "Request leave through the portal, as the policy says.",
    **{f"{kind}.md": f"Staff get {days} days of {kind} leave." for kind, days in DAYS.items()},
}


@world.skill("number of days")
def answer(prompt: Reading) -> Json:
    kind = prompt.find(r"(\w+) leave[^.?]*\?")
    return {"days": prompt.find(rf"(\d+) days of {kind} leave", int)}
