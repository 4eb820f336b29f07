"""Other names for a field, such as a new version of an API or a forgetful author would use."""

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
    if rest:
        return head + "".join(word.title() for word in rest) if len(name) % 2 else head
    return name.removesuffix("s") if name.endswith("s") else f"{name}_value"
