"""Coze's workflows: a canvas as JSON, nodes copied in the editor, and the YAML exports."""

from collections.abc import Iterator

from mendflow.formats.coze.conversion import convert
from mendflow.formats.coze.forms import recognizes
from mendflow.formats.coze.logs import answers_of, inputs_of
from mendflow.formats.coze.writing import write_back
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import Credential, Platform, secret_name
from mendflow.model.base import Json
from mendflow.model.problems import KeyPath


def _credentials(value: Json, place: KeyPath = (), title: str = "") -> Iterator[Credential]:
    """An HTTP node keeps its token, or the name and the value of its key, under `authData`."""
    fields = mapping(value)
    title = mapping(fields.get("nodeMeta")).get("title", title)
    is_secret = "bearerTokenData" in place or ("customData" in place and 1 in place[-3:])
    if is_secret and fields.get("type") == "literal" and isinstance(fields.get("content"), str):
        yield Credential((*place, "content"), secret_name(f"{title} key"))
    for key, inner in enumerate(value) if isinstance(value, list) else fields.items():
        yield from _credentials(inner, (*place, key), title)


COZE = Platform(
    "coze", "Coze", recognizes, _credentials, convert, write_back, inputs_of, answers_of
)
