"""What the names of two numbers say about their units."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    system: str
    worth: float
    """In the unit that a bare name usually means."""


def _units(dimension: str, system: str, worths: dict[str, float]) -> dict[str, Unit]:
    return {
        name: Unit(dimension, system, worth)
        for names, worth in worths.items()
        for name in names.split()
    }


_METRIC, _IMPERIAL = "metric", "imperial"
_CURRENCIES = "usd eur gbp jpy chf cad aud cny inr brl mxn sek nok dkk pln krw"
UNITS = {
    **_units("part", _METRIC, {"cent minor pence penny pct percent percentage": 0.01}),
    **_units("part", _METRIC, {"milli": 0.001, "bp": 0.0001, "micro": 1e-6}),
    **_units("time", _METRIC, {"ms millisecond": 0.001, "s sec second": 1}),
    **_units("time", _METRIC, {"min minute": 60, "hour hr": 3600}),
    **_units("mass", _METRIC, {"mg": 1e-6, "g gram": 0.001, "kg kilo kilogram": 1, "tonne": 1000}),
    **_units("mass", _IMPERIAL, {"oz ounce": 0.028349523125, "lb lbs pound": 0.45359237}),
    **_units("length", _METRIC, {"mm": 0.001, "cm": 0.01, "m meter metre": 1, "km": 1000}),
    **_units("length", _IMPERIAL, {"inch inche": 0.0254, "ft feet": 0.3048, "mi mile": 1609.344}),
    **_units("volume", _METRIC, {"ml": 0.001, "litre liter": 1}),
    **_units("volume", _IMPERIAL, {"gal gallon": 3.785411784}),
    **_units("heat", _METRIC, {"c celsius": 1}),
    **_units("heat", _IMPERIAL, {"f fahrenheit": 1}),
    **{code: Unit("money", code, 1) for code in _CURRENCIES.split()},
    **_units("money", "usd", {"dollar": 1}),
    **_units("money", "eur", {"euro": 1}),
}
# No constant factor leads from one system of these to another.
_UNCONVERTIBLE = ("money", "heat")


class Ratio(NamedTuple):
    factor: float = 1
    """Takes a number in the new unit to the old one."""
    is_certain: bool = True


def ratio_between(old: Unit | None, new: Unit | None, workflow_text: str) -> Ratio:
    """A bare name is taken to be metric, unless the workflow speaks of other units."""
    if old and new:
        if old.dimension == new.dimension:
            is_convertible = old.system == new.system or old.dimension not in _UNCONVERTIBLE
            return Ratio(new.worth / old.worth, is_convertible)
        return Ratio(new.worth / old.worth, {old.dimension, new.dimension} == {"money", "part"})
    if not (stated := old or new):
        return Ratio()
    spoken = (
        UNITS.get(word) or UNITS.get(word.removesuffix("s")) for word in _words(workflow_text)
    )
    systems = {one.system for one in spoken if one and one.dimension == stated.dimension}
    is_certain = stated.system != _IMPERIAL and systems <= {stated.system}
    return Ratio(stated.worth if new else 1 / stated.worth, is_certain)


def _words(text: str) -> set[str]:
    """Single letters stand for too much else."""
    return set(re.findall(r"[a-z]{2,}", text.lower()))
