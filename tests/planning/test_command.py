import shlex

from tests.support.cluster import mendflow
from tests.test_readme import blocks

PAGE = "docs/planning.md"


def test_the_example_in_the_manual_is_planned_and_runs(tmp_path):
    (tmp_path / "shop.py").write_text(*blocks(PAGE, "python"))
    (tmp_path / "cases.jsonl").write_text(*blocks(PAGE, "json"))
    planning, running = (shlex.split(line)[1:] for line in blocks(PAGE, "sh")[0].splitlines())
    planned = mendflow(*planning, cwd=tmp_path)
    assert (planned.returncode, planned.stdout[:8]) == (0, "verified"), planned.stderr
    assert '"spend": 210' in mendflow(*running, cwd=tmp_path).stdout

    (tmp_path / "cases.jsonl").write_text('{"inputs": {"poem": "la"}, "expected": {"welsh": "x"}}')
    lost = mendflow("plan", "Translate the poem.", *planning[2:-1], "lost.yaml", cwd=tmp_path)
    assert (lost.returncode, (tmp_path / "lost.yaml").exists()) == (1, False)
