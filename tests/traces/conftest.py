import json

import pytest

from mendflow.formats.traces import read_traces


@pytest.fixture
def read_all(tmp_path):
    """Save text, or a value as JSON, and read it as a user's file."""

    def read_all(content, name="trace.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return read_traces(tmp_path / name)

    return read_all


@pytest.fixture
def read(read_all):
    def read(content, name="trace.json"):
        [trace] = read_all(content, name)
        return trace

    return read
