"""Ways to turn a value into the same thing in another type, unit or normal form."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import compile_expression
from mendflow.model.values import is_number
from mendflow.repair.rounds import value_of

_TRUE, _FALSE = {"true", "yes", "y", "1", "on"}, {"false", "no", "n", "0", "off", ""}
_ID = re.compile(r"[A-Za-z]+[-_]?\d+$")
_AMOUNT = re.compile(r"\s*([^\d\s.,+-]{0,4})\s*[-+]?\d[\d.,]*\s*([^\d\s.,]{0,8})\s*")


class Conversion(NamedTuple):
    template: str
    """An expression in which `§` stands for the value."""
    name: str
    cost: float = 0
    only_if: str | None = None
    """The types that it is for, if it would spoil a value that is already right."""
    cause: Cause = "interface_mismatch"

    def of(self, text: str) -> str:
        return self.template.replace("§", text)

    def guarded(self, text: str) -> str:
        if self.only_if is None:
            return self.of(text)
        return f"{self.of(text)} if isinstance({text}, {self.only_if}) else {text}"

    def apply(self, value: Json) -> Json:
        return value_of(compile_expression(self.guarded("x")), {"x": value})


AS_IT_IS = Conversion("§", "")


def retypings(values: Sequence[Json]) -> Iterator[Conversion]:
    """Those that the values' look invites."""
    texts = [value for value in values if isinstance(value, str)]
    numbers = [value for value in values if is_number(value)]
    lists = [value for value in values if isinstance(value, list)]
    if texts:
        yield from _from_text(texts)
    if numbers:
        yield Conversion("str(§)", "as text", 0.3)
        if all(number in (0, 1) for number in numbers):
            yield Conversion("bool(§)", "as a boolean", 0.3)
    if any(isinstance(value, bool) for value in values):
        yield Conversion("str(§).lower()", "as text", 0.6)
    if lists and all(len(one) == 1 for one in lists):
        yield Conversion("§[0]", "out of its list", 0.3, "list")
    if lists and all(isinstance(item, str) for one in lists for item in one):
        yield Conversion("', '.join(§)", "as one text", 0.7, "list")
        yield Conversion("','.join(§)", "as one text", 0.75, "list")
    if any(isinstance(value, dict) for value in values):
        yield Conversion("[§]", "as a list", 0.6, "dict")
        yield Conversion("list(§.values())", "as a list", 0.7, "dict")


def _from_text(texts: list[str]) -> Iterator[Conversion]:
    if all(text.strip().lower() in _TRUE | _FALSE for text in texts):
        words = sorted({"true", *(_TRUE & {text.strip().lower() for text in texts})})
        words += [
            word
            for no, word in (("no", "yes"), ("n", "y"), ("0", "1"))
            if no in map(str.lower, texts) and word not in words
        ]
        yield Conversion(f"(str(§).lower() in {words})", "as a boolean", 0.35)
    no_ids = (text for text in texts if not _ID.match(text))
    if amounts := [found for text in no_ids if (found := _AMOUNT.fullmatch(text))]:
        yield from _as_number(amounts)
    if any(text.lstrip().startswith(("{", "[", '"')) for text in texts):
        yield Conversion("from_json(§)", "as JSON", 0.3, "str")
    for opening, closing in ("{}", "[]"):
        if any(opening in text and closing in text for text in texts):
            inside = f"from_json(§[§.find({opening!r}):§.rfind({closing!r}) + 1])"
            yield Conversion(inside, "as the JSON inside it", 0.45, "str", "response_format")
    for mark in ",;|":
        if any(mark in text for text in texts):
            pieces = f"[part.strip() for part in §.split({mark!r}) if part.strip()]"
            yield Conversion(pieces, "as a list", 0.6, "str")
    yield Conversion("[§]", "as a list", 0.95, "str")


def _as_number(amounts: list[re.Match[str]]) -> Iterator[Conversion]:
    marks = "".join(sorted({mark for found in amounts for mark in found[1] + found[2]}))
    bare = f"§.strip({marks + ' '!r})" if marks else "§"
    digits = [found[0].strip(marks + " ") for found in amounts]
    if any(re.search(r",\d{1,2}$", one) for one in digits):
        bare += ".replace('.', '').replace(',', '.')"
    elif marks or any("," in one for one in digits):
        bare += ".replace(',', '')"
    if bare == "§" and all("." not in one for one in digits):
        # Whole in these cases, though perhaps not in the next.
        yield Conversion("(float(§) if '.' in § else int(§))", "as a number", 0.3, "str")
    else:
        yield Conversion(f"float({bare})", "as a number", 0.3, None if bare == "§" else "str")


def normal_forms(values: Sequence[Json]) -> Iterator[Conversion]:
    texts = [value for value in values if isinstance(value, str)]
    guard = None if len(texts) == len(values) else "str"
    forms = {
        "§.strip()": 0.0,
        "§.strip().lower()": 0.05,
        "§.strip().upper()": 0.1,
        "§.strip().title()": 0.45,
        "§.strip().capitalize()": 0.8,
        "' '.join(§.split())": 0.4,
        "' '.join(§.lower().split())": 0.5,
        "§.strip(' \\n.!\"\\'*`').lower()": 0.45,
        "'_'.join(§.lower().replace('-', ' ').split())": 0.6,
        "'-'.join(§.lower().replace('_', ' ').split())": 0.65,
        "§.lower().replace('_', ' ')": 0.8,
        "§.replace(' ', '').replace('-', '')": 0.8,
        "''.join(c for c in § if c.isdigit())": 1.0,
        "§.strip(' \\ufeff\\u200b\\xa0')": 0.35,
    }
    if any(re.match(r"\d{4}-\d\d-\d\d[T ]\d", text) for text in texts):
        forms["§[:10]"] = 0.2
    for opening, closing in ("{}", "[]"):
        if any(opening in text[1:] and closing in text for text in texts):
            forms[f"§[§.find({opening!r}):§.rfind({closing!r}) + 1]"] = 0.1
    for template, cost in forms.items() if texts else ():
        yield Conversion(template, "in a normal form", cost, guard, "encoding")
    for mark in "/.":
        if any(re.fullmatch(rf"\d\d[{mark}]\d\d[{mark}]\d{{4}}", text) for text in texts):
            for order in ("§[3:5], §[:2]", "§[:2], §[3:5]"):
                date = f"('-'.join([§[6:], {order}]) if §[2:3] == {mark!r} else §)"
                yield Conversion(date, "as an ISO date", 0.2, guard)


def scaled(conversion: Conversion, factor: float, cost: float) -> Conversion:
    is_divided = factor < 1 and math.isclose(1 / factor, round(1 / factor))
    operation = f"/ {round(1 / factor)}" if is_divided else f"* {factor:.12g}"
    name = f"{conversion.name} {operation}".strip()
    return conversion._replace(
        template=f"{conversion.template} {operation}", name=name, cost=conversion.cost + cost
    )
