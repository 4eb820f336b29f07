"""Names that mendflow accepts, made from the titles that people gave."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_LONGEST = 48
_WORD_START = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def identifier(title: str, otherwise: str = "step") -> str:
    """`Get Orders (v2) 🚚` gives `get_orders_v2`. Letters of any script are kept."""
    text = unicodedata.normalize("NFKC", _WORD_START.sub(" ", title[:500]).lower())
    kept = "".join(c if f"a{c}".isidentifier() and not _is_decoration(c) else " " for c in text)
    name = "_".join(kept.replace("_", " ").split())
    if len(name) > _LONGEST:
        name = name[: _LONGEST + 1].rpartition("_")[0] or name[:_LONGEST]
    if not name:
        return identifier(otherwise)
    if keyword.iskeyword(name):
        return f"{name}_step"
    name = unicodedata.normalize("NFKC", name)
    return name if name.isidentifier() else f"step_{name}"


def _is_decoration(character: str) -> bool:
    """Python allows the invisible parts of an emoji in a name."""
    return character in "\u200c\u200d" or "VARIATION SELECTOR" in unicodedata.name(character, "")


class StepIds:
    """Hands out ids that are unique in one workflow: `llm`, `llm_2`, `llm_3`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = Counter(taken)

    def new(self, title: str, otherwise: str = "step") -> str:
        step_id = name = identifier(title, otherwise)
        while self._uses[step_id]:
            self._uses[name] += 1
            step_id = f"{name}_{self._uses[name]}"
        self._uses[step_id] += 1
        return step_id


def slug(title: str, otherwise: str = "imported") -> str:
    """A name for a workflow or a collection."""
    name = "-".join(_ascii_words(title)).lower()[:64].rstrip("-")
    return f"{otherwise}-{name}" if name.isdigit() else name or otherwise


def secret_name(title: str, otherwise: str = "KEY") -> str:
    """A name that can follow `MENDFLOW_SECRET_` in any shell."""
    name = "_".join(_ascii_words(_WORD_START.sub(" ", title))).upper()[:64].rstrip("_")
    return f"{otherwise}_{name}" if name[:1].isdigit() else name or otherwise


def _ascii_words(title: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    return re.findall(r"[A-Za-z0-9]+", "".join(letters))
