from contextlib import aclosing

import pytest

from benchmarks.faults.corpus import RememberingSandbox
from mendflow.adapters.sandbox import Sandboxes
from mendflow.model.settings import Settings


@pytest.fixture
async def sandbox():
    async with aclosing(Sandboxes(Settings())) as real:
        yield RememberingSandbox(real)
