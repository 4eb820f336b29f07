import asyncio
import shutil
import socket
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendflow.model import limits
from mendflow.model.values import same_json

pytestmark = pytest.mark.asyncio(loop_scope="module")

ECHO = {
    "python": "def main(value): return value",
    "javascript": "const main = ({value}) => value",
    "template": "{{ value }}",
}
ENDLESS = [
    ("python", "def main():\n    while True: pass"),
    ("python", "import re\nre.match('(a+)+$', 'a' * 64 + 'b')"),
    ("javascript", "function main() { for (;;) {} }"),
    ("javascript", "async function main() { for (;;) await 1 }"),
    ("template", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
    ("template", "{{ 9 ** (9 ** 9) }}"),
]
READ_FILE = "def main(path): return open(path).read()"


@pytest.mark.parametrize(
    "action",
    [
        "open(path).read()",
        "open(path, 'w').write('changed')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.stat(path)",
        "os.listdir(os.path.dirname(path))",
        "subprocess.run(['cat', path])",
    ],
)
async def test_code_cannot_touch_files(steps, tmp_path, action):
    file = tmp_path / "private.txt"
    file.write_text("private")
    source = f"import os, subprocess\ndef main(path):\n    {action}"
    failure = await steps.failure("python", source, path=str(file))
    assert failure.details == {"exception": "PermissionError", "line": 3}
    assert "no files, network or processes" in failure.message
    assert [found.read_text() for found in tmp_path.iterdir()] == ["private"]


async def test_code_cannot_import_the_operators_modules(steps_with, tmp_path, monkeypatch):
    (tmp_path / "private_tools.py").write_text("KEY = 'private'")
    monkeypatch.syspath_prepend(tmp_path)
    failure = await steps_with().failure("python", "import private_tools")
    assert failure.details["exception"] == "ModuleNotFoundError"


@pytest.mark.parametrize(
    "action",
    [
        "socket.socket().connect(('127.0.0.1', port))",
        "urllib.request.urlopen(f'http://127.0.0.1:{port}')",
    ],
)
async def test_code_cannot_connect(steps, action):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import socket, urllib.request\ndef main(port):\n    {action}"
        failure = await steps.failure("python", source, port=server.getsockname()[1])
        assert "no files, network or processes" in failure.message
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_code_sees_no_environment(steps_with, monkeypatch):
    monkeypatch.setenv("MENDFLOW_SECRET_SHOP", "private")
    assert await steps_with().value("python", "import os\nmain = lambda: dict(os.environ)") == {}


async def test_javascript_has_no_host(steps):
    source = "const main = () => [typeof require, typeof process, typeof fetch, typeof std]"
    assert await steps.value("javascript", source) == ["undefined"] * 4


async def test_only_the_unsafe_setting_opens_the_files(steps_with, tmp_path):
    (tmp_path / "a").write_text("read")
    unsafe = steps_with(sandbox="unsafe")
    assert await unsafe.value("python", READ_FILE, path=str(tmp_path / "a")) == "read"


async def test_code_does_not_run_where_it_cannot_be_confined(steps_with, tmp_path, monkeypatch):
    # setarch makes the real interpreter see a machine for which there is no filter.
    if not shutil.which("setarch"):
        pytest.skip("needs setarch")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shutil.which("setarch")} linux32 {sys.executable} "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    failure = await steps_with().failure("python", f"open('{tmp_path}/ran', 'w')")
    assert failure.type == "sandbox"
    assert 'sandbox = "unsafe"' in failure.message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (
            "python",
            "import json, random\njson.n = getattr(json, 'n', 0) + 1\n"
            "main = lambda: [json.n, random.random()]",
        ),
        ("javascript", "Math.n = (Math.n ?? 0) + 1; const main = () => [Math.n, Math.random()]"),
    ],
)
async def test_calls_share_neither_state_nor_random_numbers(steps, language, source):
    first, second = [await steps.value(language, source) for _ in range(2)]
    assert first[0] == second[0] == 1
    assert first[1] != second[1]


async def test_endless_code_times_out(steps):
    failures = await asyncio.gather(*(steps.failure(*code, timeout=0.7) for code in ENDLESS))
    assert {(failure.type, failure.retryable) for failure in failures} == {("timeout", True)}


async def test_endless_code_stalls_no_other_call(steps):
    endless = [asyncio.create_task(steps.value(*code, timeout=150)) for code in ENDLESS * 2]
    try:
        values = [steps.value(language, source, value="ok") for language, source in ECHO.items()]
        assert await asyncio.gather(*values) == ["ok"] * 3
        assert not any(task.done() for task in endless)
    finally:
        for task in endless:
            task.cancel()
        await asyncio.wait(endless)


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("python", "def main(): return len(bytearray(64 << 20))"),
        ("python", "def main():\n    rows = []\n    while True: rows.append({'n': len(rows)})"),
        ("javascript", "const main = () => new Uint8Array(64 << 20).length"),
        ("javascript", "function main() { for (const rows = []; ; ) rows.push({}) }"),
        ("javascript", "function main() { for (let list = null; ; ) list = {list} }"),
        ("template", "{{ ('x' * 2 ** 26) | length }}"),
    ],
)
async def test_memory_is_limited_by_the_setting(steps_with, language, source):
    failure = await steps_with(sandbox_memory_mb=32).failure(language, source)
    assert (failure.type, failure.retryable) == ("memory", False)
    assert "32 MB" in failure.message


@pytest.mark.parametrize("language", ECHO)
async def test_a_value_of_the_largest_size_passes(steps, language):
    value = "😀" + "x" * (limits.VALUE_BYTES - 6)
    is_same = await steps.value(language, ECHO[language], value=value) == value
    assert is_same


async def test_a_larger_result_is_refused_with_its_size(steps):
    failure = await steps.failure("python", "main = lambda: 'x' * 17_000_000")
    assert failure.type == "code"
    assert "17,000,002 bytes" in failure.message


async def test_a_process_that_ends_early_fails_only_its_own_step(steps):
    assert (await steps.failure("python", "import os\nos._exit(1)")).type == "sandbox"
    assert await steps.value("python", ECHO["python"], value=1) == 1


async def test_many_calls_at_once_each_get_their_own_value(steps):
    calls = (steps.value("python", ECHO["python"], value=n) for n in range(100))
    assert await asyncio.gather(*calls) == list(range(100))


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text() | st.floats(-1e15, 1e15),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.mark.parametrize("language", ["python", "javascript"])
@settings(max_examples=40)
@given(value=JSON_VALUES)
async def test_json_comes_back_unchanged(steps, language, value):
    assert same_json(await steps.value(language, ECHO[language], value=value), value)
