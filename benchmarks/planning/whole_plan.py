"""The baseline that shows a model the whole catalogue and asks for the whole plan."""

import json

from benchmarks.planning.real_goals import Goal, Graph
from mendflow.engine.ports import ChatModel, ChatRequest

_MOST_STEPS = 6
_DESCRIPTION_CHARACTERS = 70


async def ask(chat: ChatModel, model: str, goal: Goal) -> Graph:
    try:
        steps = json.loads((await chat.complete(_request(model, goal))).text)["steps"]
    except ValueError:
        steps = []
    tools = [step["tool"] for step in steps]
    follows = (at for at, step in enumerate(steps) if at and step["needs_previous"])
    return Graph(frozenset(tools), frozenset((tools[at - 1], tools[at]) for at in follows))


def _request(model, goal):
    catalogue = "\n".join(f"{a.name}: {a.goal[:_DESCRIPTION_CHARACTERS]}" for a in goal.agents)
    step = {
        "type": "object",
        "properties": {
            "tool": {"enum": [agent.name for agent in goal.agents]},
            "needs_previous": {"type": "boolean"},
        },
        "required": ["tool", "needs_previous"],
        "additionalProperties": False,
    }
    steps = {"type": "array", "items": step, "minItems": 1, "maxItems": _MOST_STEPS}
    schema = {"type": "object", "properties": {"steps": steps}, "required": ["steps"]}
    task = (
        "List, in order, the tools that carry out the user's request. For each, say whether it "
        "needs the step before it. Answer in JSON."
    )
    messages = [
        {"role": "system", "content": f"Tools:\n{catalogue}\n\n{task}"},
        {"role": "user", "content": goal.text},
    ]
    return ChatRequest(model, messages, 3600, {"temperature": 0, "max_tokens": 220}, schema)
