from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, utterance
from mendflow.model.base import Json
from tests.support.platforms import n8n

MESSAGES = {
    "complaint": ["The parcel came broken.", "Nobody answers my calls."],
    "question": ["When do you open?", "Do you ship to Spain?"],
}
ASK = "=Is this a complaint or a question?\nAnswer with one word.\n{{ $json.body.message }}"
URGENT = "={{ $('Kind').item.json.text === 'complaint' && $json.tier === 'gold' }}"
document = n8n.file(
    {
        "Webhook": n8n.node("webhook", 2),
        "Kind": n8n.node("ai.chainLlm", 1.5, promptType="define", text=ASK),
        "Model": n8n.node("ai.lmChatOpenAi", model="small"),
        "Contact": n8n.node(
            "hubspot", 2, operation="get", contact="={{ $('Webhook').item.json.body.customer }}"
        ),
        "Ticket": n8n.set(owner="={{ $json.owner.toUpperCase() }}", urgent=("boolean", URGENT)),
    },
    parts=[("Model", "ai_languageModel", "Kind")],
)
world = World(
    lambda rng: {"body": {"customer": new_id(rng, "CUS"), "message": utterance(rng, MESSAGES)}}
)


@world.skill("complaint or a question")
def sort(prompt: Reading) -> Json:
    return {"kind": prompt.label(MESSAGES)}


@world.tool()
def hubspot_get(contact: str) -> Json:
    rng = record("CUS", contact)
    return {"tier": rng.choice(["gold", "free"]), "owner": rng.choice(["north", "south", "web"])}
