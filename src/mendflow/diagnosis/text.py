"""What can be told from a piece of text without understanding it."""

import re
import unicodedata
from collections import Counter

# UTF-8 read as Latin-1 or Windows-1252, lost characters, and escapes that were never undone.
_GARBLED = re.compile(
    "\ufffd|[ÂÃÄÅÐÑ][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
    "|[à-ï][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{2}"
    r"|\\u[0-9a-fA-F]{4}|&#x?[0-9a-fA-F]{2,6};|&(?:amp|lt|gt|quot|[a-z](?:acute|uml|grave));"
)
_UNSURE = re.compile(
    r"\b(i (do not|don't|cannot|can't|am unable to) (know|say|tell|answer|determine|have)"
    r"|i('m| am) not (sure|certain|aware)|(no|not enough|insufficient) (information|knowledge)"
    r"|knowledge cut-?off|my training data)\b|^\W*(unknown|n/a|unsure)\W*$",
    re.IGNORECASE,
)
_SAMPLE = 2000


def garbled(text: str) -> str | None:
    """The first stretch that looks wrongly decoded."""
    found = _GARBLED.search(text, 0, _SAMPLE)
    return text[max(found.start() - 12, 0) : found.end() + 12] if found else None


def is_spoilt_copy(text: str, original: str) -> bool:
    """Whether the two differ only in how characters beyond ASCII came through."""
    if text == original or (text.isascii() and original.isascii() and not garbled(text)):
        return False
    if garbled(text) and not garbled(original):
        return True
    forms = [
        {re.sub(r"[^\x00-\x7f]|\?", "", form) for form in (one, unicodedata.normalize("NFKD", one))}
        for one in (text, original)
    ]
    return any(common.strip() for common in forms[0] & forms[1])


def script(text: str) -> str | None:
    """The writing system of most of its letters."""
    letters = (unicodedata.name(c, "?").split()[0] for c in text[:200] if c.isalpha())
    return next((name for name, _ in Counter(letters).most_common(1)), None)


def is_refusal(value: object) -> bool:
    """Whether a model says that it does not know."""
    return isinstance(value, str) and bool(_UNSURE.search(value[:_SAMPLE].replace("’", "'")))
