import os
import re
import subprocess
import sys
from pathlib import Path


def test_a_new_project_does_what_its_readme_says(cli):
    assert cli("init", "my project")[0] == 0
    commands = re.search(r"```sh\n(.*?)```", Path("my project/README.md").read_text(), re.DOTALL)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", commands],
        cwd="my project",
        env={"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed" in done.stdout
    assert "4 of 4 cases" in done.stderr


def test_nothing_is_written_where_a_file_would_be_replaced(cli):
    Path("tools.py").write_text("mine")
    status, _, error = cli("init")
    assert (status, [file.read_text() for file in Path().iterdir()]) == (2, ["mine"])
    assert "tools.py" in error


def test_a_readme_that_is_there_stays(cli):
    Path("README.md").write_text("mine")
    assert (cli("init")[0], Path("README.md").read_text()) == (0, "mine")
