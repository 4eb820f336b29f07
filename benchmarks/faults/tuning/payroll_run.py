from benchmarks.faults.world import World, money, new_id, record
from mendflow.model.base import Json

world = World(lambda rng: {"employee": new_id(rng, "EMP")})


@world.tool()
def get_contract(employee: str) -> Json:
    rng = record("EMP", employee)
    return {"hourly_rate": money(rng, 14, 45), "tax_share": rng.choice([0.2, 0.28, 0.35])}


@world.http("GET time.example/timesheets/{employee}")
def timesheet(employee: str) -> Json:
    rng = record("EMP", employee, "shifts")
    shifts = [{"minutes": rng.randrange(420, 620, 15)} for _ in range(rng.randint(4, 6))]
    return {"shifts": [s | {"break_minutes": 30} if s["minutes"] > 570 else s for s in shifts]}


@world.tool("write")
def pay_salary(employee: str, amount: float) -> Json:
    record("EMP", employee)
    return {"paid": amount}
