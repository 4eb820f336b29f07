"""Dify's DSL files: workflows, chatflows, knowledge pipelines, and the apps without a graph."""

from collections.abc import Iterator

from mendflow.formats.dify.conversion import convert
from mendflow.formats.dify.logs import answers_of, inputs_of
from mendflow.formats.dify.writing import write_back
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import Credential, Platform, secret_name
from mendflow.model.base import Json


def _recognizes(document: Json) -> bool:
    return (
        document.get("kind") in ("app", "rag_pipeline")
        or "mode" in mapping(document.get("app"))
        or "graph" in mapping(document.get("workflow"))
    )


def _credentials(document: Json) -> Iterator[Credential]:
    workflow = mapping(document.get("workflow"))
    for number, one in enumerate(records(workflow.get("environment_variables"))):
        if one.get("value_type") == "secret":
            place = ("workflow", "environment_variables", number, "value")
            yield Credential(place, secret_name(str(one.get("name"))))
    for number, node in enumerate(records(mapping(workflow.get("graph")).get("nodes"))):
        data = mapping(node.get("data"))
        key = mapping(mapping(data.get("authorization")).get("config")).get("api_key")
        if isinstance(key, str) and "{{#" not in key:
            place_of_key = ("nodes", number, "data", "authorization", "config", "api_key")
            name = secret_name(f"{data.get('title', '')} key")
            yield Credential(("workflow", "graph", *place_of_key), name)


DIFY = Platform(
    "dify", "Dify", _recognizes, _credentials, convert, write_back, inputs_of, answers_of
)
