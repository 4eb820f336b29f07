import re
from pathlib import Path

import pytest

from mendflow.adapters.retrieval import FolderStore, Search, build_collection
from tests.support.running import run_yaml

PAGE = (Path(__file__).parents[2] / "docs" / "retrieval.md").read_text(encoding="utf-8")
[EXAMPLE] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
async def search(tmp_path):
    for number in range(1, 7):
        (tmp_path / f"{number}.txt").write_text(f"Refunds of order {number}")
    store = FolderStore(tmp_path / "collections")
    await store.write("help", build_collection(tmp_path))
    return Search(store)


async def test_the_manual_s_workflow_finds_the_best_three(search):
    ran = await run_yaml(EXAMPLE, {"question": "refund 5"}, collections=search)
    assert ran.outputs == {"sources": ["5.txt", "1.txt", "2.txt"]}


async def test_four_passages_are_the_default(search):
    ran = await run_yaml(EXAMPLE.replace("top: 3", ""), {"question": "refund"}, collections=search)
    assert len(ran.outputs["sources"]) == 4


@pytest.mark.parametrize("top", ["0", "1.5", "'3'", "True"])
async def test_a_computed_top_must_be_a_count(search, top):
    text = EXAMPLE.replace("top: 3", f"top: ${{{{ {top} }}}}")
    ran = await run_yaml(text, {"question": "refund"}, collections=search)
    assert "`top` must be a whole number" in ran.error.message
