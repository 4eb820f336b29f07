"""`import`, `export`, `diagnose` and `repair` on the platforms' own files and logs."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from benchmarks.faults.imported import coze_points, n8n_reorder
from mendflow.model.patch import changed_leaves
from mendflow_services.cli.main import main
from tests.support.platforms import n8n

EXAMPLE = Path(__file__).parents[2] / "examples/dify-shipping"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main([*line.split(), "--json"]) == status, capsys.readouterr()
        out, err = capsys.readouterr()
        return [json.loads(one) for one in out.splitlines()] if status != 2 else err

    return run


def save(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value, indent=2))


def changes(before, after):
    return list(changed_leaves(*(yaml.safe_load(Path(one).read_text()) for one in (before, after))))


@pytest.mark.parametrize(
    "text",
    [
        (EXAMPLE / "app.yml").read_text(),
        *map(json.dumps, (n8n_reorder.document, coze_points.document)),
    ],
)
def test_import_then_export_gives_the_file_back_even_once_it_is_gone(cli, text, monkeypatch):
    Path("in.txt").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    [report] = cli("import in.txt -o flow.yaml")
    assert "made-up-key" not in Path("flow.yaml").read_text()
    Path("in.txt").unlink()
    monkeypatch.setenv("MENDFLOW_SECRET_FETCH_ORDER_KEY", "made-up-key-4471")
    assert cli(f"export flow.yaml --to {report['platform']} -o out.txt") == [[]]
    assert yaml.safe_load(Path("out.txt").read_text()) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "the file is empty"),
        ('{"a": 1}', "no workflow in it"),
        ('{"nodes": [{"typeVersion": 1}], "connections": {}}', "a node needs a `name`"),
        ('{"nodes": [', "in.json:1"),
        (json.dumps([n8n_reorder.document] * 2), "holds 2 workflows"),
    ],
)
def test_a_file_that_cannot_be_imported_is_refused_with_the_cause(cli, text, said):
    Path("in.json").write_text(text)
    assert said in cli("import in.json -o flow.yaml", 2)
    assert not Path("flow.yaml").exists()


def test_a_dify_app_is_repaired_from_its_logs_with_no_key(cli):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    [diagnosis, *_] = cli(
        "diagnose logs/A-13.json logs/A-11.json logs/A-12.json --workflow app.yml"
    )
    assert (diagnosis["step"], diagnosis["cause"]) == ("Work out fee", "interface_mismatch")
    [report] = cli("repair app.yml --traces logs -o fixed.yml")
    assert report["verdict"] == "verified"
    [(place, _, code)] = changes("app.yml", "fixed.yml")
    assert place[-3:] == (2, "data", "code")
    assert '"order_total"' in code.replace("'", '"')
    assert "made-up-key" not in report["diff"]


def test_the_manuals_commands_work(cli):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    page = (EXAMPLE.parents[1] / "docs/platforms.md").read_text()
    lines = re.findall(r"^mendflow (.*)", page, re.MULTILINE)
    assert len([cli(line) for line in lines]) == 4
    assert Path("back.yml").read_text() == Path("app.yml").read_text()


def execution(order, body, fee):
    def run(number, source, json=None, **more):
        data = {"data": {"main": [[{"json": json, "pairedItem": {"item": 0}}]]}} if json else {}
        return [
            {
                "startTime": number,
                "source": [{"previousNode": source}] if source else [],
                **data,
                **more,
            }
        ]

    error = {"message": "Cannot read properties of undefined (reading 'toFixed')"}
    runs = {"Webhook": run(1, None, {"body": {"order": order}}), "Order": run(2, "Webhook", body)}
    runs["Fee"] = (
        run(3, "Order", fee) if fee else run(3, "Order", error=error, executionStatus="error")
    )
    results = {"runData": runs} | ({} if fee else {"error": error, "lastNodeExecuted": "Fee"})
    return {"id": order, "status": "success" if fee else "error", "data": {"resultData": results}}


def test_an_n8n_workflow_is_repaired_for_both_shapes_of_a_changed_api(cli):
    nodes = {
        "Webhook": n8n.node("webhook", 2),
        "Order": n8n.node(
            "httpRequest", 4.2, url="=https://shop.example/orders/{{ $json.body.order }}"
        ),
        "Fee": n8n.code("return {amount: $json.total.toFixed(2), lines: $json.lines};"),
    }
    save("flow.json", n8n.file(nodes))
    for n, total in enumerate([12.5, 80.25, 41.0]):
        save(
            f"logs/old{n}.json",
            execution(
                f"A{n}",
                {"total": total, "lines": n + 1},
                {"amount": f"{total:.2f}", "lines": n + 1},
            ),
        )
        save(
            f"logs/new{n}.json",
            execution(f"B{n}", {"order_total": total + 3, "lines": n + 2}, None),
        )
    [report] = cli("repair flow.json --traces logs -o fixed.json")
    assert (report["verdict"], report["diagnosis"]["step"]) == ("verified", "Order")
    [(place, _, code)] = changes("flow.json", "fixed.json")
    assert place == ("nodes", 2, "parameters", "jsCode")
    assert "($json.total ?? $json.order_total).toFixed(2)" in code


def test_a_coze_canvas_is_repaired_from_its_logs_and_what_the_answers_should_have_been(cli):
    document = json.loads(json.dumps(coze_points.document).replace("years >= 3", "years > 3"))
    save("flow.json", document)
    cases = []
    for n, (spent, years) in enumerate([(10.0, 3), (20.0, 1), (30.0, 5), (40.0, 3), (15.0, 2)]):
        given, points = {"member": f"M{n}"}, int(spent * 2) + 50 * (years >= 3)
        results = [
            ("start", "Start", given),
            ("member", "Api", {"spent": spent, "years": years}),
            ("points", "Code", {}),
            ("note", "Text", {}),
            ("end", "End", {}),
        ]
        rows = [
            {
                "nodeId": key,
                "NodeType": kind,
                "NodeName": key.title(),
                "nodeStatus": 3,
                "output": json.dumps(value),
            }
            for key, kind, value in results
        ]
        save(f"logs/{n}.json", {"executeStatus": 2, "nodeResults": rows})
        cases.append(json.dumps({"inputs": given, "expected": {"points": points}}))
    Path("cases.jsonl").write_text("\n".join(cases))
    cli("repair flow.json --traces logs --cases cases.jsonl -o fixed.json")
    [(_, _, code)] = changes("flow.json", "fixed.json")
    assert "years >= 3" in code
