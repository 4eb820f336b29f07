"""`mendflow diagnose`, on the example of docs/diagnosis.md and on bad input."""

import json
import re
from pathlib import Path

import pytest

from mendflow_services.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs" / "diagnosis.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def logs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("shipping.yaml").write_text(block("yaml"))
    Path("cases.jsonl").write_text(block("jsonl"))
    main(["run", "shipping.yaml", "--cases", "cases.jsonl", "--record", "runs"])
    capsys.readouterr()
    return sorted(map(str, Path("runs").iterdir()))


def test_the_example_prints_what_the_page_shows(logs, capsys):
    assert main(["diagnose", *logs, "--workflow", "shipping.yaml"]) == 0
    assert capsys.readouterr().out == block("text")


def test_there_is_a_diagnosis_on_each_line_in_order_whatever_the_format(logs, capsys):
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    chat = [
        {"role": "user", "content": "Pay it"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Error: 401 Unauthorized"},
    ]
    Path("chat.json").write_text(json.dumps(chat))
    assert main(["diagnose", "--json", *logs, "chat.json", "--workflow", "shipping.yaml"]) == 0
    found = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(one["step"], one["cause"]) for one in found] == [
        (None, None),
        ("size", "faulty_condition"),
        (None, None),
        ("pay", "access_denied"),
    ]
    assert found[1]["suspects"][0]["place"] == ["cases", "large"]


@pytest.mark.parametrize("file", ["absent.json", "cases.jsonl", "runs"])
def test_a_file_that_is_no_trace_is_named_and_nothing_is_printed(logs, capsys, file):
    assert main(["diagnose", "--json", logs[0], file]) == 2
    printed = capsys.readouterr()
    assert (printed.out, file in printed.err) == ("", True)


def test_another_workflows_file_is_refused(logs, capsys):
    Path("other.yaml").write_text(block("yaml").replace("name: shipping", "name: other"))
    assert main(["diagnose", *logs, "--workflow", "other.yaml"]) == 2
    assert "the traces are runs of shipping" in capsys.readouterr().err
