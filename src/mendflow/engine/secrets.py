"""Keeps secrets out of everything that is stored or shown.

A secret is replaced by `***`, and a `Redaction` beside the value says which one stood where. So
readers of a log need do nothing, an executor can restore the value, and no text that arrives
as data can pass itself off as a reference to a secret.
"""

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from urllib.parse import quote, quote_plus

from mendflow.model.base import Json
from mendflow.model.events import Redaction
from mendflow.model.expressions import Lookup
from mendflow.model.failures import StepError

PREFIX = "MENDFLOW_SECRET_"
MASK = "***"
# What `secrets` holds where an expression is evaluated on a log's values.
MASKS = Lookup(lambda name: MASK)
# Part of a shorter secret's base64 would turn up in harmless text.
_SHORTEST_IN_BASE64 = 8
# A mask that stands for no text, and keeps apart two keys that would otherwise be equal.
_PADDING = "padding"


def _within_base64(text: str, offset: int) -> str:
    """What a text becomes when it is encoded with others around it, as in Basic authentication."""
    data = bytes(offset) + text.encode()
    if len(text) < _SHORTEST_IN_BASE64:
        return ""
    return base64.b64encode(data).decode()[(offset * 4 + 2) // 3 : len(data) * 4 // 3]


SPELLINGS: Mapping[str, Callable[[str], str]] = {
    "plain": str,
    "url": lambda text: quote(text, safe=""),
    "url_lower": lambda text: re.sub("%..", lambda code: code[0].lower(), quote(text, safe="")),
    "path": quote,
    "query": lambda text: quote(text, safe="/?:@!$'()*,"),
    "form": quote_plus,
    "json": lambda text: json.dumps(text)[1:-1],
    "json_unicode": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "repr": lambda text: repr(text)[1:-1],
    "html": html.escape,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    **{f"base64_{offset}": partial(_within_base64, offset=offset) for offset in range(3)},
    _PADDING: lambda text: "",
}


class Secrets:
    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._values = dict(values or {})
        self._origins = {
            spell(value): (name, spelling)
            for name, value in self._values.items()
            for spelling, spell in reversed(list(SPELLINGS.items()))
            if spell(value)
        }
        longest_first = sorted(self._origins, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Secrets":
        return cls(
            {k.removeprefix(PREFIX): v for k, v in environment.items() if k.startswith(PREFIX)}
        )

    def __bool__(self) -> bool:
        return bool(self._origins)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self._values)

    def lookup(self, name: str) -> str:
        if name not in self._values:
            raise StepError(
                "missing_secret",
                f"the secret {name} is not set; set {PREFIX}{name} where the workflow runs",
            )
        return self._values[name]

    def mask(self, value: Json) -> Json:
        return self.redact(value)[0]

    def redact(self, value: Json) -> tuple[Json, list[Redaction]]:
        if not self:
            return value, []
        redactions: list[Redaction] = []

        def hide(number: int, text: str, taken: Container[str]) -> str:
            removed = 0
            for found in self._pattern.finditer(text):
                name, spelling = self._origins[found[0]]
                redactions.append(Redaction(number, found.start() - removed, name, spelling))
                removed += len(found[0]) - len(MASK)
            masked = self._pattern.sub(MASK, text)
            while masked in taken:
                redactions.append(Redaction(number, len(masked), redactions[-1].secret, _PADDING))
                masked += MASK
            return masked

        return _rewrite_texts(value, hide, count()), redactions

    def restore(self, value: Json, redactions: Sequence[Redaction]) -> Json:
        by_text = defaultdict(list)
        for redaction in redactions:
            by_text[redaction.text].append(redaction)

        def reveal(number: int, text: str, taken: Container[str]) -> str:
            pieces, start = [], 0
            for _, offset, name, spelling in by_text.get(number, ()):
                pieces += [text[start:offset], SPELLINGS[spelling](self.lookup(name))]
                start = offset + len(MASK)
            return "".join([*pieces, text[start:]])

        return _rewrite_texts(value, reveal, count())


class StandIns(Secrets):
    """Made-up values for every secret, so that a log can be replayed where none is set."""

    def __init__(self, masked: Iterable[str]) -> None:
        super().__init__({name: self.lookup(name) for name in masked})

    def lookup(self, name: str) -> str:
        # Letters and digits only, which read the same in a URL.
        return f"standin{name.encode().hex()}x"


def _rewrite_texts(
    value: Json, rewrite: Callable[[int, str, Container[str]], str], numbers: Iterator[int]
) -> Json:
    """`rewrite` gets each text's number, the text, and for a key the keys before it."""
    if isinstance(value, str):
        return rewrite(next(numbers), value, ())
    if isinstance(value, list):
        return [_rewrite_texts(item, rewrite, numbers) for item in value]
    if isinstance(value, dict):
        rewritten: dict[str, Json] = {}
        for key, item in value.items():
            new_key = rewrite(next(numbers), key, rewritten)
            rewritten[new_key] = _rewrite_texts(item, rewrite, numbers)
        return rewritten
    return value
