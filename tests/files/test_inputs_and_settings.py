import json
import os
from pathlib import Path

import pytest

from mendflow.formats.settings_file import load_settings
from mendflow.model.base import BadInputError
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.schemas import schema_problems, violations
from mendflow.model.workflow import Workflow

INPUTS = {
    "order": {"type": "string"},
    "count": {"type": "integer", "default": 1},
    "note": {"type": "string", "default": None},
}
WORKFLOW = Workflow(mendflow=1, name="w", inputs=INPUTS, steps={}, outputs={"total": 1})


def test_defaults_are_filled_in_and_resolving_again_changes_nothing():
    resolved = resolve_inputs(WORKFLOW, {"order": "7"})
    assert resolved == {"order": "7", "count": 1, "note": None}
    assert resolve_inputs(WORKFLOW, resolved) == resolved


def test_every_wrong_input_is_named():
    with pytest.raises(BadInputError, match=r"(?s)mean 'order'.*'order' is missing.*'count' is wr"):
        resolve_inputs(WORKFLOW, {"ordr": "7", "count": True})
    with pytest.raises(BadInputError, match="did you mean 'total'"):
        check_expected(WORKFLOW, {"totl": 1})


def test_a_violation_names_the_path_and_never_the_value():
    schema = {"properties": {"keys": {"items": {"maxLength": 3}}}}
    [sentence] = violations(schema, {"keys": ["ok", "made-up-secret"]})
    assert sentence == "keys[1] is longer than 3 characters"


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    file = tmp_path / "schema.json"
    file.write_text(json.dumps({"type": "string"}))
    [problem] = schema_problems({"$ref": file.as_uri()})
    assert "only `#/...` references" in problem


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MENDFLOW_")]:
        monkeypatch.delenv(name)
    return tmp_path / "mendflow.toml"


def test_flags_win_over_variables_which_win_over_the_file(toml, monkeypatch):
    toml.write_text('port = 1\nslots = 1\nmodel = "m"\n')
    variables = {"PORT": "2", "SLOTS": "2", "MODEL": "", "TOOLS": "a.py, b.py", "OTHER": "x"}
    for name, value in variables.items():
        monkeypatch.setenv(f"MENDFLOW_{name}", value)
    found = load_settings(port=3, slots=None)
    assert (found.port, found.slots, found.model) == (3, 2, "m")
    assert found.tools == [Path("a.py"), Path("b.py")]


def test_errors_name_their_source_and_never_the_token(toml, monkeypatch):
    toml.write_text('tokn = "made-up-token"\n[models.m]\ninput_prize = 1\n[mcp.crm]\n')
    monkeypatch.setenv("MENDFLOW_PORT", "high")
    with pytest.raises(BadInputError) as refusal:
        load_settings()
    text = str(refusal.value)
    assert "mendflow.toml: tokn: unknown key 'tokn'; did you mean 'token'?" in text
    assert "did you mean 'input_price'?" in text
    assert "either `command` or `url`" in text
    assert "MENDFLOW_PORT: port: must be a whole number" in text
    assert "made-up-token" not in text
