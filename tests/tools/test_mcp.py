import asyncio
import functools
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import Client

from mendflow.adapters.tools import mcp_connection, open_tools
from mendflow.engine.secrets import Secrets
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings

COMMAND = [sys.executable, str(Path(__file__).with_name("crm_server.py"))]
HEADERS = {"Authorization": "Bearer ${{ secrets.CRM }}"}


def crm(**server):
    return open_tools(Settings(mcp={"crm": server}), Secrets({"CRM": "s3cret"}))


async def call(tools, name, **arguments):
    return await tools[f"crm.{name}"].call(arguments, "key-1")


async def failure(tools, name, **arguments):
    with pytest.raises(StepError) as raised:
        await call(tools, name, **arguments)
    return raised.value.failure


async def refusal(**server):
    with pytest.raises(BadInputError) as raised:
        async with crm(**server):
            pass
    return str(raised.value)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


@contextmanager
def http_server(port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        process = subprocess.Popen([*COMMAND, str(descriptor)], pass_fds=[descriptor])
    try:
        yield port
    finally:
        process.kill()
        process.wait()


def at(port):
    return {"url": f"http://127.0.0.1:{port}/mcp", "headers": HEADERS}


@pytest.fixture(scope="module")
def remote():
    with http_server() as port:
        yield at(port)


async def test_every_page_of_tools_is_listed_with_schema_and_description(remote):
    async with crm(**remote) as tools:
        assert len(tools) == 11
        assert tools["crm.customer"].description == "Look a customer up."
        assert tools["crm.customer"].parameters["required"] == ["id"]


async def test_values_arrive_as_the_server_s_function_returned_them(remote):
    async with crm(**remote) as tools:
        assert await call(tools, "customer", id=7) == {"name": "customer 7", "orders": [7]}
        for names in ([], ["a"], ["a", "b"]):
            assert await call(tools, "tags", names=names) == names
        assert await call(tools, "verdict") == {"result": "won"}
        assert await call(tools, "echo", text="12") == "12"
        assert await call(tools, "echo", text="x" * 2_000_000) == "x" * 2_000_000
        assert await call(tools, "unstructured", text='{"a": 1}') == {"a": 1}
        assert await call(tools, "unstructured", text="NaN") == "NaN"
        assert await call(tools, "key") == "key-1"


async def test_an_error_result_is_a_failure_of_the_tool(remote):
    async with crm(**remote) as tools:
        failed = await failure(tools, "refuse")
    assert (failed.type, failed.outcome, failed.retryable) == ("tool", "failed", True)
    assert "the account is closed" in failed.message


async def test_unfit_arguments_are_not_sent(remote):
    async with crm(**remote) as tools:
        mistyped = await failure(tools, "tags", names=["a", 4711])
        missing = await failure(tools, "customer")
    assert (mistyped.type, mistyped.outcome) == ("tool_arguments", "none")
    assert "'names[1]' must be string, not integer" in mistyped.message
    assert "4711" not in mistyped.model_dump_json()
    assert "'id' is missing" in missing.message


@pytest.mark.parametrize(
    ("options", "effects"),
    [
        ({}, ["write", "write", "write"]),
        ({"trust_hints": True}, ["read", "idempotent", "write"]),
        (
            {"trust_hints": True, "effects": {"customer": "write", "echo": "read"}},
            ["write", "idempotent", "read"],
        ),
    ],
)
async def test_hints_count_only_where_they_are_trusted(remote, options, effects):
    async with crm(**remote, **options) as tools:
        assert [tools[f"crm.{name}"].effect for name in ("customer", "tags", "echo")] == effects


async def test_a_misspelt_tool_under_effects_is_refused(remote):
    assert "did you mean 'customer'" in await refusal(**remote, effects={"custmer": "read"})


async def test_a_refused_login_names_the_status(remote):
    assert "HTTP status 401" in await refusal(url=remote["url"])


async def test_a_missing_secret_names_its_variable():
    message = await refusal(command=COMMAND, env={"TOKEN": "${{ secrets.OTHER }}"})
    assert "[mcp.crm] env" in message
    assert "MENDFLOW_SECRET_OTHER" in message


async def test_a_server_that_is_down_at_the_start_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        message = await refusal(**at(unused.getsockname()[1]))
    assert "cannot connect to the MCP server 'crm'" in message
    assert "[mcp.crm]" in message


async def test_a_command_that_does_not_exist_is_named(tmp_path):
    assert "absent: No such file" in await refusal(command=[str(tmp_path / "absent")])


async def test_a_server_s_last_words_are_shown_without_its_secrets(caplog):
    caplog.set_level("INFO")
    code = "import os; print(token := os.environ['TOKEN']); raise SystemExit('bad token ' + token)"
    env = {"TOKEN": "${{ secrets.CRM }}"}
    assert "bad token ***" in await refusal(command=[sys.executable, "-c", code], env=env)
    assert "bad token ***" in caplog.text
    assert "s3cret" not in caplog.text


async def test_a_silent_server_is_given_up(monkeypatch):
    monkeypatch.setattr(mcp_connection, "CONNECT_SECONDS", 0.2)
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    assert "did not answer within" in await refusal(command=command)


async def test_a_child_gets_only_its_own_secrets_and_ends_with_the_block(monkeypatch):
    monkeypatch.setenv("MENDFLOW_SECRET_SHOP", "not for the server")
    monkeypatch.setenv("OPENAI_API_KEY", "not for the server")
    async with crm(command=COMMAND, env={"TOKEN": "${{ secrets.CRM }}"}) as tools:
        environment, pid = await call(tools, "environment"), await call(tools, "pid")
    assert environment["TOKEN"] == "s3cret"
    assert "not for the server" not in environment.values()
    assert not is_running(pid)


async def test_a_child_that_dies_is_started_again():
    async with crm(command=COMMAND) as tools:
        lost = await failure(tools, "die")
        assert (lost.type, lost.outcome) == ("connection", "unknown")
        [second] = set(await asyncio.gather(*(call(tools, "pid") for _ in range(5))))

        holders = asyncio.all_tasks()
        os.kill(second, signal.SIGKILL)
        await until(lambda: any(task.done() for task in holders))
        assert await call(tools, "pid") != second


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_http_server_may_die_and_come_back(mode, monkeypatch):
    monkeypatch.setattr(mcp_connection, "Client", functools.partial(Client, mode=mode))
    with http_server() as port:
        async with crm(**at(port)) as tools:
            pid = await call(tools, "pid")
            lost = await failure(tools, "die")
            assert (lost.type, lost.outcome) == ("connection", "unknown")

            await until(lambda: not is_running(pid))
            unsent = await failure(tools, "pid")
            assert (unsent.type, unsent.outcome, unsent.retryable) == ("connection", "none", True)

            with http_server(port):
                assert await call(tools, "pid") != pid


async def test_a_busy_child_does_not_outlive_a_killed_mendflow(tmp_path):
    mark = tmp_path / "pid"
    script = f"""
import asyncio
from mendflow.adapters.tools import open_tools
from mendflow.engine.secrets import Secrets
from mendflow.model.settings import Settings

async def main():
    async with open_tools(Settings(mcp={{"crm": {{"command": {COMMAND}}}}}), Secrets()) as tools:
        await tools["crm.hang"].call({{"mark": {str(mark)!r}}}, "key")

asyncio.run(main())
"""
    parent = subprocess.Popen([sys.executable, "-c", script])
    try:
        await until(lambda: mark.exists() and mark.read_text())
        assert is_running(mark.read_text())
    finally:
        parent.kill()
        parent.wait()
    await until(lambda: not is_running(mark.read_text()))
