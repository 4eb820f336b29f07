import sys

import pytest

from mendflow.adapters.tools import load_tools, open_tools
from mendflow.engine.secrets import Secrets
from mendflow.model.base import BadInputError
from mendflow.model.settings import Settings

HEAD = "from mendflow.adapters.tools import tool\n"
PAY = HEAD + "@tool\ndef pay(): return {}\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


async def test_files_and_extra_functions_are_offered_together(write):
    def ping():
        return "pong"

    file = write("tools.py", "\ufeff" + PAY.format(1) + "def helper(): ...")
    async with open_tools(Settings(tools=[file]), Secrets(), [ping]) as tools:
        assert {name: await tools[name].call({}, "") for name in tools} == {
            "pay": 1,
            "ping": "pong",
        }


def test_a_file_that_a_sibling_imports_runs_once(write):
    first = write("till_of_shop.py", PAY.format(1))
    second = write("desk.py", HEAD + "from till_of_shop import pay\n@tool\ndef ask(): ...")
    assert sorted(load_tools([first, second, first])) == ["ask", "pay"]


async def test_files_with_one_name_or_a_library_s_name_do_not_mix(write):
    names = ["a/tools.py", "b/tools.py", "json.py", "my tools.v2.py"]
    for number, name in enumerate(names):
        assert await load_tools([write(name, PAY.format(number))])["pay"].call({}, "") == number
    assert sys.modules["json"].loads("1") == 1


async def test_postponed_annotations_name_the_file_s_own_types(write):
    text = """from __future__ import annotations
from dataclasses import dataclass
from mendflow.adapters.tools import tool
@dataclass
class Sum:
    cents: int
@tool
def pay(amount: Sum) -> OnlyForTypeCheckers:
    return amount.cents
"""
    pay = load_tools([write("typed.py", text)])["pay"]
    assert await pay.call({"amount": {"cents": 5}}, "") == 5


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("def pay(:", r"bad.py:2: this is not valid Python"),
        ("import no_such_package", r"bad.py:2: .*'no_such_package'; install it"),
        ("\n1 / 0", r"bad.py:3: .*ZeroDivisionError"),
        ("raise SystemExit(4)", r"bad.py:2: .*SystemExit"),
        ("@tool(effect='Read')\ndef pay(): ...", r"bad.py:2: .*not 'Read'"),
        ("@tool('pay')\ndef pay(): ...", r"bad.py:2: .*by name"),
        ("@tool\ndef pay(a: 'Nope'): ...", r"bad.py:2: .*'pay'.*'Nope' is not defined"),
        ("class C: ...\n@tool\ndef pay(a: C): ...", r"bad.py:3: the annotations of the tool 'pay'"),
        (
            "@tool\ndef pay(): ...\n@tool(name='pay')\ndef other(): ...",
            r"bad.py:4: there is already a tool 'pay', at .*bad.py:2",
        ),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(write, text, told):
    with pytest.raises(BadInputError, match=told):
        load_tools([write("bad.py", HEAD + text)])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInputError, match=r"absent\.py: there is no such file"):
        load_tools([tmp_path / "absent.py"])


def test_a_file_without_tools_is_pointed_out(write, caplog):
    assert load_tools([write("plain.py", "def pay(): ...")]) == {}
    assert "plain.py has no tools" in caplog.text
