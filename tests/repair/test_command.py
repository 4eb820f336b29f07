import json
import re
import shlex
from pathlib import Path

import pytest

from mendflow_services.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs" / "repair.md").read_text()
EXAMPLE = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))
REPAIR = ["repair", "shipping.yaml", "-o", "fixed.yaml", "--json"]
TOOLS = """
import mendflow

@mendflow.tool(effect="write")
def note(total: float) -> None:
    print("noted")
    with open("notes", "a") as notes:
        notes.write(f"{total}\\n")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shipping.yaml").write_text(EXAMPLE["yaml"])
    Path("cases.jsonl").write_text(EXAMPLE["json"])


def test_the_example_in_the_docs(capsys):
    assert main(shlex.split(EXAMPLE["sh"])[1:]) == 0

    assert EXAMPLE["diff"] in capsys.readouterr().out
    assert Path("fixed.yaml").read_text() == EXAMPLE["yaml"].replace("> 50", ">= 50")


@pytest.mark.parametrize(("flags", "notes"), [([], ""), (["--allow-effects"], "20.0 50.0 80.0")])
def test_effects_are_made_once_and_only_if_allowed(capsys, flags, notes):
    step = '  note: {kind: tool, use: note, with: {total: "${{ inputs.total }}"}}\noutputs:'
    Path("shipping.yaml").write_text(EXAMPLE["yaml"].replace("outputs:", step))
    Path("tools.py").write_text(TOOLS)
    Path("notes").touch()

    assert main([*REPAIR, "--cases", "cases.jsonl", "--tools", "tools.py", *flags]) == 0

    report = json.loads(capsys.readouterr().out)
    assert report.keys() >= {"verdict", "diagnosis", "patch", "trials", "usage"}
    assert Path("notes").read_text().split() == notes.split()


@pytest.mark.parametrize(
    ("fee", "verdict", "status"), [(4.95, "healthy", 0), ([7], "unrepaired", 1)]
)
def test_nothing_is_written_without_a_patch(capsys, fee, verdict, status):
    Path("cases.jsonl").write_text(json.dumps({"inputs": {"total": 1}, "expected": {"fee": fee}}))

    assert main([*REPAIR, "--cases", "cases.jsonl"]) == status

    assert json.loads(capsys.readouterr().out)["verdict"] == verdict
    assert not Path("fixed.yaml").exists()


def test_a_csv_cell_that_looks_like_a_number_matches_that_text_as_it_does_in_a_run(capsys):
    Path("shipping.yaml").write_text(
        "mendflow: 1\nname: echo\ninputs: {code: {type: string}}\nsteps:\n"
        "  same: {kind: python, with: {code: '${{ inputs.code }}'}, "
        "code: 'def main(code): return code'}\noutputs: {code: '${{ steps.same }}'}\n"
    )
    Path("cases.csv").write_text("code,expected.code\n12,12\n")

    assert main([*REPAIR, "--cases", "cases.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "healthy"


def test_recorded_runs_serve_as_cases():
    assert main(["run", "shipping.yaml", "--cases", "cases.jsonl", "--record", "logs"]) == 1

    assert main(["run", "shipping.yaml", "--input", '{"total": 5}', "--record", "logs"]) == 0
    assert len(list(Path("logs").iterdir())) == len(EXAMPLE["json"].splitlines()) + 1

    assert main([*REPAIR, "--traces", "logs"]) == 0
    assert main(["run", "fixed.yaml", "--cases", "cases.jsonl"]) == 0


def test_a_called_workflow_is_patched_in_a_copy_that_out_calls():
    Path("outer.yaml").write_text("""
mendflow: 1
name: outer
inputs: {total: {type: number}}
steps:
  inner: {kind: call, workflow: shipping, with: {total: "${{ inputs.total }}"}}
outputs: {fee: "${{ steps.inner.fee }}"}
""")

    assert main(["repair", "outer.yaml", "--cases", "cases.jsonl", "-o", "fixed.yaml"]) == 0

    assert main(["run", "fixed.yaml", "--cases", "cases.jsonl"]) == 0
    assert Path("shipping.yaml").read_text() == EXAMPLE["yaml"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --cases FILE or --traces DIR"),
        (["--cases", "none.jsonl"], "none.jsonl"),
        (["--traces", "."], "not a run's log"),
        (["--cases", "cases.jsonl", "-o", "no/fixed.yaml"], "a folder that exists"),
    ],
)
def test_bad_input_is_named(capsys, flags, message):
    assert main([*REPAIR, *flags]) == 2

    assert message in capsys.readouterr().err
