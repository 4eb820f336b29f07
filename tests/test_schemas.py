import json
from pathlib import Path

import jsonschema_rs

from mendflow_services.schemas import documents

ROOT = Path(__file__).parents[1]


def test_the_committed_schemas_are_those_of_the_models():
    committed = {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()}
    assert committed == documents(), "run `make schemas`"


def test_the_documented_messages_fit_their_schemas():
    blocks = (ROOT / "docs/bus.md").read_text().split("```json")[1:]
    for name, block in zip(("task", "result", "control"), blocks, strict=True):
        schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
        jsonschema_rs.validate(schema, json.loads(block.partition("```")[0]))
