from datetime import date, timedelta
from random import Random

from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

RENEWAL = date(2027, 6, 1)
CLAUSE = "Each party shall keep the other's information confidential. "


def _notice(contract: str) -> int:
    return record("CTR", contract).choice([30, 45, 60, 90])


def _inputs(rng: Random) -> Json:
    contract = new_id(rng, "CTR")
    ahead = _notice(contract) + whole(rng, -20, 50, 0, 14)
    return {"contract": contract, "today": str(RENEWAL - timedelta(ahead))}


world = World(_inputs)


@world.http("GET docs.example/contracts/{contract}")
def document(contract: str) -> Json:
    clauses = CLAUSE * record("CTR", contract, "length").choice([2, 5, 9, 20, 240])
    text = f"It may be ended on {_notice(contract)} days' notice. {clauses}"
    return {"text": text, "signed_on": "2025-06-01", "renews_on": str(RENEWAL)}


@world.skill("notice period", hard=True)
def read(prompt: Reading) -> Json:
    return {"period": prompt.find(r"on (\d+) days' notice", int)}
