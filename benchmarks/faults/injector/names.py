"""Other names for a field, such as a new version of an API or a forgetful author would use."""

import re
from random import Random

_SYNONYMS = {
    "amount": "value",
    "balance": "funds",
    "city": "town",
    "count": "quantity",
    "country": "nation",
    "id": "reference",
    "items": "entries",
    "name": "label",
    "price": "cost",
    "qty": "units",
    "rate": "factor",
    "results": "hits",
    "score": "rating",
    "status": "state",
    "text": "content",
    "tier": "level",
    "total": "amount_due",
}


def other_name(name: str) -> str:
    if name in _SYNONYMS:
        return _SYNONYMS[name]
    head, *rest = name.split("_")
    options = [
        head + "".join(word.title() for word in rest) if rest else name.title(),
        "_".join([*rest, head]) if rest else f"{name}_value",
        head if rest else f"current_{name}",
        name[0] + re.sub("[aeiou]", "", name[1:]),
        name.removesuffix("s"),
    ]
    return Random(name).choice([option for option in options if option != name])
