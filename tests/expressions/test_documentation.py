import json
import re
from pathlib import Path

from mendflow.model.expressions import compile_template, limits
from mendflow.model.expressions.functions import FUNCTION_NAMES
from mendflow.model.expressions.methods import METHOD_NAMES

PAGE = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text(encoding="utf-8")


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n## ")[0]


def test_the_examples_give_what_the_page_says():
    inputs = json.loads(re.search(r"With the inputs `(.+)`", PAGE)[1])
    examples = re.findall(r"^\| `(.+)` \| `(.+)` \|$", section("Examples"), re.MULTILINE)
    assert examples
    for written, gives in examples:
        assert compile_template(written).render({"inputs": inputs}) == json.loads(gives)


def test_the_page_lists_exactly_the_functions_and_methods_that_exist():
    table = "".join(re.findall(r"^\|.*", section("What is available"), re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", table)) == FUNCTION_NAMES | METHOD_NAMES


def test_the_page_gives_every_limit():
    stated = re.findall(r"\| ([\d,]+) \|", section("Limits"))
    assert stated == [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]
