"""n8n's workflow files. `runtime/` is the library that their JavaScript steps call."""

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.n8n.conversion import convert
from mendflow.formats.n8n.logs import answers_of, inputs_of
from mendflow.formats.n8n.writing import write_back
from mendflow.formats.platforms import Platform
from mendflow.model.base import Json


def _recognizes(document: Json) -> bool:
    nodes = map(mapping, sequence(document.get("nodes")))
    has_links = isinstance(document.get("connections"), dict) and "nodes" in document
    return has_links or any("typeVersion" in node for node in nodes)


# n8n keeps credentials apart, so a file has only those that someone typed into a parameter.
N8N = Platform("n8n", "n8n", _recognizes, lambda _: (), convert, write_back, inputs_of, answers_of)
