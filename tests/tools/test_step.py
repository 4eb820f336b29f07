import re
import sys
import threading
import tomllib
from pathlib import Path

import pytest

from mendflow.adapters.tools import ToolError, idempotency_key, tool
from mendflow.model.settings import Settings
from tests.support.running import run_yaml

PAGE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))


def using(name, options=""):
    return f"steps:\n  pay: {{kind: tool, use: {name}, {options}}}"


async def test_the_manual_s_tool_pays_and_refuses(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "tools.py").write_text(EXAMPLES["python"])
    settings = Settings(tools=[tmp_path / "tools.py"])
    paid = await run_yaml(EXAMPLES["yaml"], {"order": "a", "amount": 12.5}, settings=settings)
    refused = await run_yaml(EXAMPLES["yaml"], {"order": "a", "amount": 500}, settings=settings)
    assert paid.outputs == {"paid": 12.5}
    assert refused.error.type == "tool"
    assert "need a manager" in refused.error.message


def test_the_manual_s_servers_are_valid_settings():
    assert list(Settings.model_validate(tomllib.loads(EXAMPLES["toml"])).mcp) == ["crm", "wiki"]


@pytest.mark.parametrize(("written", "meant"), [("refnd", "refund"), ("find", "warehouse.find")])
async def test_an_unknown_tool_gets_a_guess_and_a_remedy(written, meant):
    error = (await run_yaml(using(written), tools=[tool(name=meant)(lambda: None)])).error
    assert error.type == "unknown_tool"
    assert f"did you mean {meant!r}" in error.message
    assert "--tools" in error.message


@pytest.mark.parametrize(
    ("written", "close"), [("find", ["crm.find", "wiki.find"]), ("py", ["pay"]), ("unlike", [])]
)
async def test_an_unknown_tool_s_failure_lists_what_repair_may_try(written, close):
    tools = [tool(name=name)(lambda: None) for name in ("crm.find", "wiki.find", "pay")]
    events = (await run_yaml(using(written), tools=tools)).events
    failure = next(event.failure for event in events if getattr(event, "failure", None))
    assert (failure.type, failure.details["close"]) == ("unknown_tool", close)


@pytest.mark.parametrize(("error", "calls"), [(OSError(), 3), (ToolError("no"), 1)])
async def test_an_exception_is_retried_with_one_key_and_a_refusal_is_not(error, calls):
    keys = []

    def pay():
        keys.append(idempotency_key())
        raise error

    ran = await run_yaml(using("pay", "retry: {attempts: 3, backoff: 0}"), tools=[pay])
    assert ran.error.type == "tool"
    assert keys == keys[:1] * calls


@pytest.mark.parametrize(("effect", "error"), [("read", "timeout"), ("write", "outcome_unknown")])
async def test_a_step_has_its_tool_s_effect(effect, error):
    released = threading.Event()
    slow = tool(name="slow", effect=effect)(lambda: released.wait())
    try:
        assert (await run_yaml(using("slow", "timeout: 0.05"), tools=[slow])).error.type == error
    finally:
        released.set()
