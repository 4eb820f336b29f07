"""What an agent's model is shown: the task and recent turns in full, earlier ones in brief."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from mendflow.engine.secrets import Secrets
from mendflow.model.base import Json
from mendflow.model.values import as_text

SUMMARIZED_TURNS = 32
BRIEF_CHARACTERS = 200


class Exchange(NamedTuple):
    """A call that the model asked for, and what it was told."""

    call: dict[str, Json]
    result: str


class _Turn(NamedTuple):
    number: int
    text: str | None
    exchanges: Sequence[Exchange]


class Memory:
    """A pure function of the turns so far, so a resumed agent remembers exactly the same."""

    def __init__(self, opening: list[Json], recent_turns: int, secrets: Secrets) -> None:
        self.plan: list[Json] = []
        self._opening = opening
        self._recent_turns = recent_turns
        self._secrets = secrets
        self._recent: deque[_Turn] = deque()
        self._summaries: deque[str] = deque(maxlen=SUMMARIZED_TURNS)
        self._turns = 0

    def add(self, text: str | None, exchanges: Sequence[Exchange]) -> None:
        self._turns += 1
        self._recent.append(_Turn(self._turns, text, exchanges))
        if len(self._recent) > self._recent_turns:
            self._summaries.append(self._summary(self._recent.popleft()))

    def messages(self) -> list[Json]:
        recent = [message for turn in self._recent for message in _in_full(turn)]
        if not self._summaries:
            return [*self._opening, *recent]
        # Tools' results are not the author's words, so they stay out of the system message.
        *earlier, last = self._opening
        if last["role"] == "user" and isinstance(last["content"], str):
            # Some models insist that roles alternate.
            task = {**last, "content": f"{last['content']}\n\n{self._notes()}"}
            return [*earlier, task, *recent]
        return [*self._opening, {"role": "user", "content": self._notes()}, *recent]

    def brief(self, value: Json) -> str:
        # Masked first, or half of a secret would go unrecognised.
        text = as_text(self._secrets.mask(value))
        cut = text if len(text) <= BRIEF_CHARACTERS else f"{text[:BRIEF_CHARACTERS]}…"
        return " ".join(cut.split())

    def describe(self, call: dict[str, Json]) -> str:
        return f"{call.get('use', call['name'])}({self.brief(call['arguments'])})"

    def _summary(self, turn: _Turn) -> str:
        calls = [
            f"{call['name']}({self.brief(call['arguments'])}) -> {self.brief(result)}"
            for call, result in turn.exchanges
        ]
        said = [self.brief(turn.text)] if turn.text else []
        return f"Turn {turn.number}: {'; '.join([*said, *calls])}"

    def _notes(self) -> str:
        dropped = self._turns - len(self._recent) - len(self._summaries)
        lines = ["What you have done so far, in brief:"]
        lines += [f"(Up to turn {dropped}, nothing is kept.)"] if dropped else []
        lines += self._summaries
        lines += ["Your plan:", checklist(self.plan)] if self.plan else []
        return "\n".join(lines)


def checklist(plan: list[Json]) -> str:
    return "\n".join(f"[{'x' if item.get('done') else ' '}] {item['step']}" for item in plan)


def _in_full(turn: _Turn) -> list[Json]:
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": as_text(call["arguments"])},
        }
        for call, _ in turn.exchanges
    ]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call, result in turn.exchanges
    ]
    return [{"role": "assistant", "content": turn.text, "tool_calls": calls}, *results]
