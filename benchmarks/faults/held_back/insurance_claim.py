from random import Random

from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, money, new_id, record, utterance
from mendflow.model.base import Json

REPORTS = {
    "water": ["A pipe burst upstairs.", "The dishwasher flooded the floor."],
    "theft": ["My bicycle was taken from the shed.", "Someone forced the door."],
    "wear": ["The sofa has gone thin."],
}


def _inputs(rng: Random) -> Json:
    report = (
        f"{utterance(rng, REPORTS)} It will cost {money(rng, 50, 2200, 1150):.2f} to put right."
    )
    return {"policy": new_id(rng, "POL"), "report": report}


world = World(_inputs)


@world.skill("kind of damage", hard=True)
def read(prompt: Reading) -> Json:
    return {"peril": prompt.label(REPORTS), "loss": prompt.find(r"cost ([\d.]+) to", float)}


@world.http("GET insurer.example/contracts/{policy}")
def cover(policy: str) -> Json:
    rng = record("POL", policy)
    return {
        "active": rng.random() < 0.85,
        "perils": rng.choice([["water"], ["water", "theft"], ["water", "theft"]]),
        "deductible": rng.choice([150.0, 150.0, 300.0]),
        "ceiling": rng.choice([800.0, 1500.0, 5000.0]),
    }


@world.tool("write")
def pay_claim(policy: str, amount: float) -> Json:
    return {"reference": new_id(record("POL", policy, "payment"), "CLM")}
