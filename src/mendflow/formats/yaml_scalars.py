"""What an unquoted word means in YAML 1.2's core schema, and in YAML 1.1."""

import math
import re

import yaml

from mendflow.model.base import Json

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"""(?P<decimal>[-+]?[0-9]+) | (?P<based>0o[0-7]+|0x[0-9a-fA-F]+)
      | (?P<float>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)
      | (?P<special>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))""",
    re.VERBOSE,
)
_LONGEST_NUMBER = 1_000


def plain_value(text: str) -> Json:
    """Raise ValueError for a number that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if len(text) <= _LONGEST_NUMBER:
        if number["decimal"] or number["based"]:
            return int(text, 0 if number["based"] else 10)
        if number["float"] and math.isfinite(float(text)):
            return float(text)
    raise ValueError("this is not a number that JSON can hold")


def older_plain_value(text: str) -> Json:
    """As PyYAML reads it, for which `no` is false and `1e3` is text. A date stays text."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if not tag.endswith(("null", "bool", "int", "float")):
        return text
    value = yaml.safe_load(text) if len(text) <= _LONGEST_NUMBER else math.nan
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("this is not a number that JSON can hold")
    return value


def stays_text(text: str) -> bool:
    return text not in _WORDS and _NUMBER.fullmatch(text) is None
