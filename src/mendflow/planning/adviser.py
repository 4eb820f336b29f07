"""The model's part: it splits a goal into steps, and chooses among plans. The search does the rest.

Its answers are only read as clauses and as a number, so it cannot put an agent into a plan that
does not fit there, nor a value that the goal does not spell out.
"""

import re
import time
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from mendflow.engine.asking import MeteredChat, ask
from mendflow.engine.ports import ChatModel
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.lexical import LexicalIndex
from mendflow.model.sampling import in_turns
from mendflow.planning.bench import Bench
from mendflow.planning.catalogue import Entry
from mendflow.planning.clauses import clauses_of
from mendflow.planning.scene import Scene
from mendflow.planning.words import terms_of

_AGENTS_SHOWN = 40
_MOST_PARTS = 16
_DEEPEST = 3
_SECONDS_TO_ANSWER = 120
# A part whose best agent is covered less than this is split again.
_RECALL = 0.5

_SPLIT = (
    "Split the goal into the steps that reach it, in order. For each step give `does`, a short "
    "sentence; `agent`, the name of the listed agent that does it, or an empty text if none does; "
    "and `arguments`, the values for that agent's inputs which the goal itself spells out, copied "
    "exactly. Answer in JSON."
)
_CHOOSE = (
    "Each plan lists its steps in order. Give the number of the plan that does what the goal asks, "
    "or 0 if the goal does not say which. Answer in JSON."
)


class _Argument(BaseModel, extra="forbid"):
    name: str
    value: str


class _Part(BaseModel, extra="forbid"):
    does: str
    agent: str
    arguments: list[_Argument]


class _Parts(BaseModel, extra="forbid"):
    steps: list[_Part]


class _Choice(BaseModel, extra="forbid"):
    plan: int


A = TypeVar("A", bound=BaseModel)


class Adviser:
    def __init__(self, chat: ChatModel, model: str, calls: int, bench: Bench) -> None:
        self.failure: str | None = None
        self._chat = MeteredChat(chat, bench.charge)
        self._model, self._calls_left, self._bench = model, calls, bench

    async def decompose(self, scene: Scene, goal: str) -> list[str]:
        """Clauses in the agents' own words, as far as agents were found for them."""
        started = time.monotonic()
        entries = scene.catalogue.entries
        index = LexicalIndex(f"{entry.name} {entry.agent.goal}" for entry in entries)
        clauses = await self._split(scene, index, goal, goal, 1)
        self._bench.deadline += time.monotonic() - started
        return clauses

    async def choose(self, goal: str, plans: Sequence[Sequence[Entry]]) -> int | None:
        shown = {
            number: [f"{entry.name}: {entry.agent.goal}" for entry in plan]
            for number, plan in enumerate(plans, 1)
        }
        choice = await self._ask(_CHOOSE, {"goal": goal, "plans": shown}, _Choice)
        return choice.plan - 1 if choice and choice.plan in shown else None

    async def _split(
        self, scene: Scene, index: LexicalIndex, whole: str, goal: str, depth: int
    ) -> list[str]:
        entries = scene.catalogue.entries
        said = in_turns(scene.reading.shortlists)
        found = [entries[number] for number, _ in index.search(goal, _AGENTS_SHOWN // 2)]
        shown = list(dict.fromkeys([*found, *said, *entries]))[:_AGENTS_SHOWN]
        question = {
            "agents": [
                {"name": one.name, "goal": one.agent.goal[:200], "inputs": list(one.agent.inputs)}
                for one in shown
            ],
            "inputs at hand": list(scene.given),
            "outputs wanted": [need.name for need in scene.wanted],
            "goal": goal,
        }
        parts = await self._ask(_SPLIT, question, _Parts)
        clauses: list[str] = []
        for part in parts.steps[:_MOST_PARTS] if parts else ():
            does = part.does[:300]
            if entry := scene.catalogue.by_name.get(part.agent):
                clauses += _in_own_words(entry, part.arguments, whole)
            elif _is_known(scene, does) or depth == _DEEPEST or does == goal:
                clauses += clauses_of(does)
            else:
                inner = await self._split(scene, index, whole, does, depth + 1)
                clauses += inner or clauses_of(does)
        return clauses

    async def _ask(self, instructions: str, question: Json, shape: type[A]) -> A | None:
        if self._calls_left <= 0 or self.failure or not self._bench.may_spend:
            return None
        self._calls_left -= 1
        try:
            return await ask(
                self._chat, self._model, instructions, question, shape, _SECONDS_TO_ANSWER
            )
        except (StepError, ValidationError) as error:
            self.failure = f"the model {self._model} gave no usable answer ({error})"
            return None


def _is_known(scene: Scene, text: str) -> bool:
    reading = scene.reread(clauses_of(text)).reading
    best = (reading.mentions(at, reading.everything)[:1] for at in range(len(reading.clauses)))
    return all(found and found[0].recall >= _RECALL for found in best)


def _in_own_words(entry: Entry, arguments: Sequence[_Argument], goal: str) -> list[str]:
    *others, last = clauses_of(entry.agent.goal) or [""]
    for argument in arguments:
        name, value = argument.name, argument.value
        if name in entry.agent.inputs and value and value.casefold() in goal.casefold():
            is_text = entry.agent.inputs[name].get("type") == "string"
            last += f" {name} “{value}”" if is_text else f" {name} {value}"
    first, *rest = *others, last
    # A word that stood twice would ask for the agent twice.
    unsaid = [
        part for part in re.split(r"[\W_]+", entry.name) if not terms_of(part) <= entry.goal_terms
    ]
    return [" ".join([*unsaid, first]), *rest]
