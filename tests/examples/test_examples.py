"""Each example runs as its README says, against mocks and a scripted model."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest

from mendflow.engine.steps.registry import STEP_KINDS
from mendflow.formats.workflow_file import parse_workflow, read_workflow
from mendflow.formats.yaml_document import read_document
from mendflow.model.editor_schema import workflow_schema
from mendflow.model.workflow import walk
from tests.support.mocks import MockServer, Response, Say, ScriptedChat

ROOT = Path(__file__).parents[2]
FILES = sorted(ROOT.glob("examples/*/*.yaml"))
IN_DOCS = {
    f"{page.name}:{number}": block
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
    if re.match(r"(#.*\n)*mendflow: 1", block)
}
TEXTS = {file.name: file.read_text() for file in FILES} | IN_DOCS


@pytest.fixture(scope="module")
def editor():
    return jsonschema_rs.validator_for(workflow_schema())


@pytest.mark.parametrize("name", TEXTS)
def test_every_workflow_in_the_examples_and_docs_is_valid_for_us_and_for_editors(name, editor):
    parse_workflow(TEXTS[name], name)
    editor.validate(read_document(TEXTS[name], json_only=False).data)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("goal:", "gaol:"),
        ("kind: http", "kind: htp"),
        ("timeout:", "timout:"),
        ("attempts:", "tries:"),
        ("on_error: branch", "on_error: brunch"),
        ("concurrency: 8", "concurrency: eight"),
        ("    kind: set\n", ""),
    ],
)
def test_an_editor_marks_a_typo_once(editor, right, wrong):
    text = TEXTS["site-monitor.yaml"].replace(right, wrong, 1)
    assert len(list(editor.iter_errors(read_document(text, json_only=False).data))) == 1


def test_the_examples_use_every_kind():
    used = {step.kind for file in FILES for _, step in walk(read_workflow(file).steps)}
    assert used == set(STEP_KINDS)


def test_the_monitor_posts_only_what_is_down(example, cli, monkeypatch):
    example("site-monitor")
    with MockServer() as site:
        site.on("GET", "/up").on("GET", "/down", Response(status=503)).on("POST", "/hook")
        monkeypatch.setenv("MENDFLOW_SECRET_WEBHOOK", f"{site.url}/hook")
        up, down = f"{site.url}/up", f"{site.url}/down"
        for urls in ([up], [up, down]):
            _, [result], _ = cli("run", "site-monitor.yaml", "--input", json.dumps({"urls": urls}))
            assert result["outputs"] == {"down": urls[1:]}
    [post] = site.sent("POST")
    assert post.json["text"].startswith(f"1 down:\n- {down}: GET {down} answered 503")


def test_support_answers_with_real_sources_or_opens_a_ticket(example, cli):
    replies = [{"answer": "30 days.", "sources": one} for one in (["faq.md"], ["returns.md"], [])]
    chat = ScriptedChat(*replies)
    example("support-reply", chat)
    cli("index", "help", "help")
    status, [known, unknown], _ = cli("run", "support-reply.yaml", "--cases", "cases.csv")
    assert (status, known["outputs"]["sources"]) == (0, ["returns.md"])
    assert "within 30 days" in chat.requests[0].messages[-1]["content"]
    assert "ticket T-" in unknown["outputs"]["reply"]


@pytest.mark.parametrize(("flag", "large"), [("--approve", 1800), ("--reject", 0)])
def test_invoices_are_paid_if_they_add_up_and_are_approved(example, cli, flag, large):
    sums = [([40.1, 80.2], 120.3), ([1800], 1800), ([40, 80], 210)]
    read = [{"supplier": "S", "due": "2020-03-02", "amounts": a, "total": t} for a, t in sums]
    example("invoice-approval", ScriptedChat(*read))
    _, results, _ = cli("run", "invoice-approval.yaml", "--cases", "cases.jsonl", flag, "manager")
    assert [result["outputs"]["paid"] for result in results] == [120.3, large, 0]


def test_the_agent_reads_the_account_and_its_tickets(example, cli):
    chat = ScriptedChat(
        Say(calls=[("find_account", {"company": "Example Freight"})]),
        Say(calls=[("open_tickets", {"account_id": 7})]),
        {"risk": "high", "topics": ["exports"]},
    )
    example("account-research", chat)
    _, [result], _ = cli("run", "account-research.yaml", "--input", '{"company": "X"}')
    assert result["outputs"] == {"risk": "high", "topics": ["exports"]}
    assert "Exports time out" in chat.requests[-1].messages[-1]["content"]


def test_release_notes_are_redrafted_until_they_pass(example, cli):
    chat = ScriptedChat("CSV.", {"problems": ["no zeros"]}, "CSV, zeros.", {"problems": []})
    example("release-notes", chat)
    _, [result], _ = cli("run", "release-notes.yaml", "--cases", "cases.jsonl")
    assert result["outputs"] == {"notes": "CSV, zeros.", "changes": 2}
    assert "no zeros" in chat.requests[2].messages[-1]["content"]
