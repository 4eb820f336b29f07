from benchmarks.faults.world import World, money, new_id, record, whole
from mendflow.model.base import Json
from tests.support.platforms import coze

POINTS = """\
async def main(args: Args) -> Output:
    spent, years = args.params["spent"], args.params["years"]
    bonus = 50 if years >= 3 else 0
    return {"points": int(spent * 2) + bonus}
"""
document = coze.file(
    {
        "start": coze.start(member="string"),
        "member": coze.plugin(
            "member", {"spent": "float", "years": "integer"}, card="start.member:string"
        ),
        "points": coze.code(
            POINTS, {"points": "integer"}, spent="member.spent:float", years="member.years:integer"
        ),
        "note": coze.text("You have {{points}} points.", points="points.points:integer"),
        "end": coze.end(points="points.points:integer", note="note.output:string"),
    }
)
world = World(lambda rng: {"member": new_id(rng, "MEM")})


@world.tool()
def member(card: str) -> Json:
    rng = record("MEM", card)
    return {"spent": money(rng, 10, 400), "years": whole(rng, 0, 8, 3)}
