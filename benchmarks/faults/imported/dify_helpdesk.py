from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, utterance, whole
from mendflow.model.base import Json
from tests.support.platforms import dify

MESSAGES = {
    "billing": ["I was charged twice.", "My invoice has the wrong address."],
    "technical": ["The app crashes at login.", "Exports time out."],
}
ASK = (
    "Which team should handle this: billing or technical?\nAnswer "
    "with one word.\n{{#start.message#}}"
)
DEADLINE = """\
def main(accounts, team):
    hours = 8 if accounts[0]["seats"] > 20 else 48
    return {"hours": hours // 2 if team == "technical" else hours}
"""
LOOK_UP = {"customer": {"type": "mixed", "value": "{{#start.customer#}}"}}
document = dify.file(
    {
        "start": dify.start(customer="text-input", message="paragraph"),
        "team": dify.llm(ASK),
        "account": {
            "type": "tool",
            "provider_name": "crm",
            "tool_name": "find",
            "tool_parameters": LOOK_UP,
        },
        "deadline": dify.code(
            DEADLINE, {"hours": "number"}, accounts="account.json", team="team.text"
        ),
        "end": dify.end(team="team.text", hours="deadline.hours"),
    }
)
world = World(lambda rng: {"customer": new_id(rng, "CUS"), "message": utterance(rng, MESSAGES)})


@world.skill("which team")
def sort(prompt: Reading) -> Json:
    return {"team": prompt.label(MESSAGES)}


@world.tool()
def crm_find(customer: str) -> Json:
    return {"seats": whole(record("CUS", customer), 1, 60, 20), "region": "emea"}
