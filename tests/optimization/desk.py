"""A help desk to optimize, with scripted models: these tests show plumbing, not quality."""

import json
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Quote
from mendflow.engine.trial import run_trial
from mendflow.formats.patching import patch_text
from mendflow.formats.workflow_file import dump_workflow
from mendflow.local import new_task
from mendflow.model.optimization import SearchOptions
from mendflow.model.settings import ModelSettings, Settings
from mendflow.model.workflow import walk
from mendflow.optimization.optimizer import optimize
from mendflow.repair import RecordedCase
from tests.support.mocks import Say
from tests.support.running import workflow_of

TOPICS = {"refund": "billing", "crash": "technical", "parcel": "shipping"}
PRICES = {"small": 1e-7, "large": 2e-6}
MODELS = {
    name: ModelSettings(input_price=price * 1e6, output_price=price * 1e6)
    for name, price in PRICES.items()
}
INPUTS = "inputs: {text: {type: string}}\n"
SORT = (
    INPUTS
    + """steps:
  sort: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text }}"}
outputs: {team: "${{ steps.sort }}"}
"""
)


def tickets(count=45):
    """Every fourth is long."""
    words, random = list(TOPICS), Random(1)
    for number in range(count):
        word = words[number % 3]
        story = " It began last week, and nobody could say why." * (number % 4 == 0)
        yield {"text": f"About my {word}, number {random.randrange(10**6)}.{story}"}, TOPICS[word]


def team_in(text):
    return next((team for word, team in TOPICS.items() if word in text), "unknown")


def is_long(text):
    return "last week" in text


def knowing(model, messages):
    """Answers what it is asked, whatever the model."""
    prompt = messages[-1]["content"]
    if prompt.startswith("Confirm"):
        return prompt.split()[-1]
    return team_in(prompt) if prompt.startswith("Team") else f"{prompt[:4]} on {len(prompt)} signs"


class Models:
    """A `ChatModel` whose answers come from `mind(model, messages)`, priced by their length."""

    def __init__(self, mind=knowing):
        self.mind, self.requests = mind, []

    async def prepare(self):
        pass

    async def quote(self, request):
        price = PRICES.get(request.model)
        return Quote(len(json.dumps(request.messages)) // 4, 20, price, price)

    async def complete(self, request):
        self.requests.append(request)
        say = Say.of(self.mind(request.model, request.messages))
        say = replace(say, input_tokens=(await self.quote(request)).input_tokens)
        price = PRICES.get(request.model)
        return say.reply(0, price and price * (say.input_tokens + say.output_tokens))


@dataclass
class Optimized:
    card: object
    text: str
    chat: Models

    @property
    def found(self):
        return self.card.optimization

    @property
    def kinds(self):
        return [change.kind for change in self.found.changes]

    @property
    def steps(self):
        return dict(walk(workflow_of(self.text).steps))


async def optimized(text, mind=knowing, *, count=45, expects=True, tools=(), models=(), **more):
    workflow, chat = workflow_of(text), more.pop("chat", None) or Models(mind)
    cases = [
        RecordedCase(new_task(workflow, inputs, {"team": team} if expects else None))
        for inputs, team in tickets(count)
    ]
    given = {name: more.pop(name) for name in ("metric", "checkpoint", "save") if name in more}
    async with open_runtime(Settings(), FolderLibrary([]), tools=tools) as runtime:
        card = await optimize(
            workflow,
            cases,
            partial(run_trial, runtime=replace(runtime, chat=chat)),
            options=SearchOptions(**more),
            models={name: MODELS[name] for name in models},
            **given,
        )
    source, patch = dump_workflow(workflow), card.optimization.patch
    return Optimized(card, patch_text(source, patch) if patch else source, chat)
