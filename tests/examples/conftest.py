import json
import shutil
from pathlib import Path

import pytest

from mendflow_services.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command with --json in an empty folder; gives its status, its lines and stderr."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return command


@pytest.fixture
def example(tmp_path, monkeypatch):
    def enter(name, chat=None):
        shutil.copytree(EXAMPLES / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.setattr("mendflow.adapters.runtime.LiteLlmChat", lambda _: _Closing(chat))

    return enter


class _Closing:
    def __init__(self, chat):
        self._chat = chat

    def __getattr__(self, name):
        return getattr(self._chat, name)

    async def aclose(self):
        pass
