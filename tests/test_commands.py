import subprocess
import sys

import pytest

from mendflow_services.cli.main import SUMMARIES, main
from tests.support.cluster import clean_environment


@pytest.mark.parametrize("name", SUMMARIES)
def test_every_listed_command_has_its_help(name, capsys):
    with pytest.raises(SystemExit) as ending:
        main([name, "--help"])
    assert ending.value.code == 0
    assert f"usage: mendflow {name}" in capsys.readouterr().out


def test_a_mistyped_command_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit) as ending:
        main(["valdiate"])
    assert ending.value.code == 2
    assert "did you mean 'validate'?" in capsys.readouterr().err


def test_validate_imports_nothing_heavy(tmp_path):
    (tmp_path / "w.yaml").write_text(
        "mendflow: 1\nname: w\nsteps:\n  a: {kind: llm, model: gpt-4o, prompt: hi}"
    )
    code = (
        "import sys; from mendflow_services.cli.main import main; "
        "assert main(['validate', 'w.yaml']) == 0; print(*sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=clean_environment(), text=True
    )
    assert not {"litellm", "aiohttp", "nats", "faststream", "duckdb"} & set(output.split())
