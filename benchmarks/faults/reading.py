"""What the scripted model can see of a request. A skill answers from this and nothing else."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mendflow.engine.ports import ChatRequest
from mendflow.model.base import Json

# A paragraph of examples teaches words and form, but is not the question.
_EXAMPLES = re.compile(r"^[^\n]*\bexamples?\b[^\n]*:.*?(?:\n\n|\Z)", re.I | re.M | re.S)


class Use(NamedTuple):
    """A skill's answer when it wants a tool called first."""

    tool: str
    arguments: dict[str, Json]


class Reading:
    def __init__(self, request: ChatRequest) -> None:
        said = [(one["role"], str(one.get("content") or "")) for one in request.messages]
        system = [text for role, text in said if role == "system"]
        asked = [text for role, text in said if role == "user"][-1:]
        self.text = _EXAMPLES.sub("", "\n\n".join(system + asked))
        self.results = [_decoded(text) for role, text in said if role == "tool"]
        self.facts: list[str] = []
        self.alternatives: dict[str, list[str]] = {}
        self._everything = "\n".join([*(text for _, text in said), json.dumps(request.schema)])
        self._offered = [tool["function"]["name"] for tool in request.tools]

    def told(self, pattern: str) -> bool:
        return re.search(pattern, self._everything, re.IGNORECASE) is not None

    def find(self, pattern: str, cast: Callable[[str], Json] = str) -> Json:
        """The last match, as later context outweighs earlier; None if there is none."""
        found = re.findall(pattern, self.text)
        self.facts += found[-1:]
        return cast(found[-1]) if found else None

    def label(self, by_label: dict[str, list[str]]) -> str:
        """The label of the last known utterance. One that nobody named comes out in other words."""
        text = self.text.casefold()
        heard = [
            (text.rfind(words.casefold()), label, words)
            for label, utterances in by_label.items()
            for words in utterances
        ]
        place, label, words = max(heard)
        if place < 0:
            label = list(by_label)[-1]
        else:
            self.facts.append(words)
        if not self.told(rf"\b{label}\b"):
            return f"{label.replace('_', ' ').title()} related"
        self.alternatives[label] = [other for other in by_label if other != label]
        return label

    def choose(self, right: str, *, lookalike: str) -> str:
        """Of two tools that sound alike, the right one is taken only if the prompt says so."""
        return right if right in self.text or lookalike not in self._offered else lookalike


@dataclass(frozen=True)
class Skill:
    cue: re.Pattern[str]
    solve: Callable[[Reading], dict[str, Json] | Use]
    hard: bool
    """The weak model often gets it wrong."""


def _decoded(text: str) -> Json:
    try:
        return json.loads(text)
    except ValueError:
        return {}
