from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

PAGE = 3

world = World(lambda rng: {"account": new_id(rng, "ACC")})


@world.http("GET bank.example/accounts/{account}/transactions")
def transactions(account: str, page: str = "1") -> Json:
    rng = record("ACC", account)
    rows = [
        {
            "cents": rng.randint(100, 20000),
            "fee_cents": rng.randint(0, 90),
            "status": rng.choice(["settled", "settled", "pending"]),
        }
        for _ in range(whole(rng, 0, 11, 0, PAGE))
    ]
    end = int(page) * PAGE
    return {"items": rows[end - PAGE : end], "has_more": end < len(rows)}
