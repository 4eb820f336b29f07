from benchmarks.faults.world import World, entry, new_id, record, whole
from mendflow.model.base import Json

COMPANIES = {
    "ledger.example": {"employees": 200, "offices": 3, "industry": "finance"},
    "bytes.example": {"employees": 199, "offices": 1, "industry": "software"},
    "timber.example": {"employees": 900, "offices": 12, "industry": "forestry"},
    "cloud.example": {"employees": 4000, "offices": 20, "industry": "software"},
    "bakery.example": {"employees": 12, "offices": 1, "industry": "food"},
}

world = World(lambda rng: {"lead": new_id(rng, "LEAD")})


@world.tool()
def get_lead(lead: str) -> Json:
    rng = record("LEAD", lead)
    email = f"sales@{rng.choice(list(COMPANIES))}"
    return {
        "email": rng.choice([email, email, email.upper(), f"{email} "]),
        "visits": whole(rng, 0, 14, 0, 10) or None,
        "opted_out": rng.random() < 0.25,
    }


@world.http("GET enrich.example/companies")
def company(domain: str) -> Json:
    return entry(COMPANIES, domain)


@world.tool("idempotent")
def assign_lead(lead: str, queue: str) -> Json:
    record("LEAD", lead)
    return {"queue": queue}
