from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

MONTHS = {"toaster": 12, "freezer": 36, "blender": 24, "dryer": 18}

world = World(lambda rng: {"receipt": new_id(rng, "RCP")})
world.collections["manuals"] = {
    "claims.md": "Send warranty claims by post, with the receipt.",
    **{
        f"{name}.md": f"The {name} is covered for {months} months."
        for name, months in MONTHS.items()
    },
}


@world.tool()
def find_purchase(receipt: str) -> Json:
    rng = record("RCP", receipt)
    name = rng.choice(list(MONTHS))
    return {
        "appliance": name,
        "age_months": whole(rng, 1, 40, MONTHS[name], MONTHS[name] - 4),
        "extension_months": rng.choice([None, None, 12]),
    }


@world.skill("how many months")
def read(prompt: Reading) -> Json:
    name = prompt.find(rf"\b({'|'.join(MONTHS)})\b(?! is covered|\.md)")
    return {"months": prompt.find(rf"{name} is covered for (\d+)", int)}
