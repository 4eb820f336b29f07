"""Takes the credentials out of a platform's document, and puts them back.

Each is replaced by a marker that is plain text on every platform, so converters carry it along
without knowing it. `secret_references.py` makes references of the markers that reach a workflow.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from mendflow.formats.foreign_json import mapping, placed_texts
from mendflow.formats.platforms.conversion import Credential
from mendflow.formats.platforms.naming import secret_name
from mendflow.formats.traces.assembly import CREDENTIAL
from mendflow.model.base import Json
from mendflow.model.problems import KeyPath

MARKER = re.compile(r"__SECRET_([A-Za-z0-9]+(?:_[A-Za-z0-9]+)*)__")

# A shorter text may be anywhere by chance.
_SHORTEST = 8
_TOKEN = r"[\w.~+/%=:-]{8,}+(?![(\[{$])"
_QUOTED = rf"""["'](?:Bearer +)?+(?=[^"']{{0,200}}\d)(?P<value>{_TOKEN})["']"""
_NAME = r"(?P<name>[\w-]{1,60}+)"
_WHOLE = re.compile(r"=?(?:(?:Bearer|Basic|Token|Key|Bot) +)?+(?P<value>[!-~]{8,})", re.IGNORECASE)
_NO_SECRET = re.compile(r"\{\{|\}\}|\$\{|__SECRET_|^https?://|^no-auth$")
_IN_ANY_TEXT = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"""(?<![\w-]){_NAME}["']?\s*+[=:]\s*+{_QUOTED}""",
        rf"[?&]{_NAME}=(?P<value>{_TOKEN})",
        rf"\bBearer +(?=\S{{0,200}}\d)(?P<value>{_TOKEN})",
        r"://[^\s/:@]{1,100}:(?P<value>[^\s/@]{4,200})@",
        r"(?<![\w-])(?P<value>(?:sk|xox[abp]|gsk|ghp|gho|hf|pat|app)[-_](?=[\w-]{0,200}\d)"
        r"(?=[\w-]{0,200}[^\W_]{16})[\w-]{20,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35})",
        r"/bot(?P<value>\d{6,12}:[\w-]{30,})",
    )
]
# Lines of `name: value`, as Dify keeps a request's headers and parameters.
_IN_LINES = re.compile(
    rf"^ *{_NAME} *: *(?:(?:Bearer|Basic|Token|Key|Bot) +)?+(?P<value>\S{{8,}}) *$", re.MULTILINE
)
_ALSO_A_NAME = re.compile(r"^key$|^appid$|(?:access|secret|subscription|private|auth).?key$", re.I)


def marker(name: str) -> str:
    return f"__SECRET_{name}__"


def take_out(document: Json, declared: Iterable[Credential]) -> tuple[Json, dict[str, str]]:
    """The document with markers, and the credentials by name. A platform's own names come first."""
    values: dict[str, str] = {}
    at_place: dict[KeyPath, dict[str, str]] = {}
    name_of: dict[str, str] = {}
    texts = dict(placed_texts(document))
    for is_declared, found in ((True, declared), (False, _search(document, (), "", ""))):
        for place, name, value in found:
            if not (value := value or texts.get(tuple(place))):
                continue
            if any(known in value or value in known for known in at_place.get(tuple(place), ())):
                continue
            name = name if is_declared else name_of.get(value, name)
            name = _free("_".join(filter(None, name.split("_"))), value, values)
            values[name] = value
            name_of.setdefault(value, name)
            at_place.setdefault(tuple(place), {})[value] = name
    everywhere = {value: name for value, name in name_of.items() if _is_unmistakable(value)}

    def hidden(place: KeyPath, text: str) -> str:
        names = {v: name for v, name in everywhere.items() if v in text} | at_place.get(place, {})
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(pattern, lambda found: marker(names[found[0]]), text) if names else text

    return with_texts(document, hidden), values


def put_back(document: Json, values: Mapping[str, str]) -> Json:
    def shown(_: KeyPath, text: str) -> str:
        return MARKER.sub(lambda found: values.get(found[1], found[0]), text)

    return with_texts(document, shown)


def markers_in(value: Json) -> set[str]:
    return {name for _, text in placed_texts(value) for name in MARKER.findall(text)}


def with_texts(value: Json, change: Callable[[KeyPath, str], str], place: KeyPath = ()) -> Json:
    """A copy in which each text, but no key, has been through `change`."""
    if isinstance(value, dict):
        return {key: with_texts(item, change, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change, (*place, n)) for n, item in enumerate(value)]
    return change(place, value) if isinstance(value, str) else value


def _free(name: str, value: str, taken: Mapping[str, str]) -> str:
    names = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
    return next(one for one in names if taken.get(one, value) == value)


def _is_unmistakable(value: str) -> bool:
    """A password such as `password` must not be replaced in prompts and field names."""
    return len(value) >= _SHORTEST and any(map(str.isdigit, value)) and not value.isdigit()


def _search(value: Json, place: KeyPath, node: str, label: str) -> Iterator[Credential]:
    """`label` is the name that the value goes by: its key, or the `name` beside it."""
    if isinstance(value, str):
        for name, secret in _found_in(value, label):
            yield Credential(place, secret_name(f"{node} {name}"), secret)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _search(item, (*place, number), node, label)
    elif isinstance(value, dict):
        if place[-2:-1] in (("nodes",), ("blocks",)):
            data = mapping(value.get("data"))
            about = value | data | mapping(data.get("nodeMeta"))
            node = str(about.get("title") or about.get("name") or "")
        beside = next((value[k] for k in ("name", "key") if isinstance(value.get(k), str)), label)
        for key, item in value.items():
            # `key` is mostly the name of a field, and not the key to anything.
            inner = beside if key in ("value", "input", "content") else "" if key == "key" else key
            yield from _search(item, (*place, key), node, inner)


def _found_in(text: str, label: str) -> Iterator[tuple[str, str]]:
    whole = _is_credential(label, text) and _WHOLE.fullmatch(text.strip())
    if whole and not _NO_SECRET.search(whole["value"]):
        yield label, whole["value"]
    patterns = [*_IN_ANY_TEXT, _IN_LINES] if label in ("headers", "params") else _IN_ANY_TEXT
    for found in (found for pattern in patterns for found in pattern.finditer(text)):
        name, secret = found.groupdict().get("name"), found["value"]
        # Code calls no service, so a password in it is a field of some sample record.
        is_sample = name and "password" in name.lower() and label.lower().endswith("code")
        if (not name or _is_credential(name, secret)) and not (
            is_sample or _NO_SECRET.search(secret)
        ):
            yield name or "key", secret


def _is_credential(name: str, value: str) -> bool:
    is_random = len(value) >= 2 * _SHORTEST and len(re.findall(r"\d+", value)) > 2
    return bool(CREDENTIAL.search(name[-60:]) or (is_random and _ALSO_A_NAME.search(name[-60:])))
