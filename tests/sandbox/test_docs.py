from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_documented_example_gives_the_text_that_it_shows(steps):
    page = (Path(__file__).parents[2] / "docs" / "code-steps.md").read_text(encoding="utf-8")
    example = page.split("```yaml")[1].split("```")[0]
    workflow = yaml.safe_load(example)
    lines, written = workflow["inputs"]["lines"]["default"], workflow["steps"]
    total = await steps.value("python", written["total"]["code"], lines=lines)
    names = await steps.value("javascript", written["names"]["code"], lines=lines)
    text = await steps.value("template", written["text"]["template"], names=names, total=total)
    assert text == example.rpartition("# ")[2].strip()
