"""Writes the JSON Schema, AsyncAPI and OpenAPI documents from the models: `make schemas`."""

import json
import sys
from importlib.metadata import version
from pathlib import Path

from faststream.nats import NatsBroker
from faststream.specification import AsyncAPI

from mendflow.adapters.bus import channels, experiments, goals, healing, insight, trials
from mendflow.adapters.bus.layout import Channel, Endpoint
from mendflow.model.base import Json
from mendflow.model.editor_schema import workflow_schema
from mendflow.model.goals import GoalTask
from mendflow.model.messages import Control, Notice, Rejection, Reply, Result, Task, Token
from mendflow_services.monitor.api.app import create_api

PUBLIC_MESSAGES = (Task, GoalTask, Result, Rejection, Control, Reply, Notice, Token)
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def documents() -> dict[str, str]:
    """Each file's name and text."""
    made = {
        f"{message.__name__.lower()}.schema.json": DIALECT | message.model_json_schema()
        for message in PUBLIC_MESSAGES
    }
    made["workflow.schema.json"] = workflow_schema()
    made["asyncapi.json"] = _asyncapi()
    made["openapi.json"] = create_api().openapi()
    return {
        name: json.dumps(one, indent=1, ensure_ascii=False) + "\n" for name, one in made.items()
    }


def _asyncapi() -> Json:
    broker = NatsBroker("nats://127.0.0.1:4222")
    declared = (
        one
        for module in (channels, experiments, goals, healing, insight, trials)
        for one in vars(module).values()
    )
    for one in dict.fromkeys(one for one in declared if isinstance(one, Channel | Endpoint)):
        if isinstance(one, Endpoint):
            how = f"A request to the {one.service}, answered with a Reply of {one.answer.__name__}."
        else:
            how = f"Kept in the stream {one.stream.name}." if one.stream else "Not stored."
        description = f"{one.summary} {how}"
        broker.publisher(
            one.subject, title=one.subject, description=description, schema=one.message
        )
    about = "Subjects under tasks, results, notices and tokens are public; the rest are internal."
    specification = AsyncAPI(
        broker, title="mendflow", version=version("mendflow"), description=about
    )
    # FastStream keeps its publishers in a set, whose order changes from run to run.
    return json.loads(json.dumps(specification.to_specification().to_jsonable(), sort_keys=True))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for file_name, text in documents().items():
        (folder / file_name).write_text(text, encoding="utf-8")
