"""The README's walk-through and the client's example, run as they are written."""

import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.system import up
from mendflow_services.cli.main import SUMMARIES
from tests.support.cluster import clean_environment, eventually, mendflow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_walk_through_works(tmp_path):
    [workflow] = blocks("README.md", "yaml")
    (tmp_path / "greet.yaml").write_text(workflow)
    with up() as system:
        env = {"MENDFLOW_NATS_URL": system.url}
        printed = {}
        for line in "".join(blocks("README.md", "sh")).splitlines():
            _, command, *arguments = shlex.split(line)
            done = mendflow(command, *arguments, cwd=tmp_path, env=env)
            assert done.returncode == 0, done.stderr
            printed[command] = done.stdout
        assert "Hello, Ada!" in printed["run"]
        assert "Hello, Ada!" in printed["submit"]
        assert re.search(r"greet +succeeded", printed["sql"])

        for code in blocks("README.md", "python") + blocks("docs/bus.md", "python"):
            program = [sys.executable, "-c", code.replace("nats://127.0.0.1:4222", system.url)]
            output = subprocess.check_output(program, cwd=tmp_path, env=clean_environment() | env)
            assert b"Hello, Ada!" in output
            assert b"succeeded" in output


def test_the_tutorial_works(tmp_path):
    page = "docs/tutorial.md"
    (tmp_path / "orders.yaml").write_text(*blocks(page, "yaml"))
    # A person reads on when these have appeared.
    awaited = {"incidents": "Repair: verified", "versions": "proposed", "result": '"due": 47'}
    with up() as system:
        for line in "".join(blocks(page, "sh")).splitlines():
            _, command, *arguments = shlex.split(line)
            run = partial(
                mendflow, command, *arguments, cwd=tmp_path, env={"MENDFLOW_NATS_URL": system.url}
            )
            if command in awaited:
                eventually(lambda run=run, text=awaited[command]: text in run().stdout)
            else:
                assert run().returncode == ("new-1" in line), line


def test_every_link_and_command_in_the_manual_exists():
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`]*`", "", prose)):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for command in re.findall(r"`mendflow ([a-z]+)", prose):
            assert command in SUMMARIES, f"{page.name} names the command {command}"
