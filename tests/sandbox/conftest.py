import pytest
import pytest_asyncio

from mendflow.adapters.sandbox import Sandboxes
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings


class Steps:
    def __init__(self, sandboxes):
        self.sandboxes = sandboxes

    async def value(self, language, source, /, timeout=60, **arguments):
        return await self.sandboxes.run(language, source, arguments, timeout)

    async def failure(self, language, source, /, **arguments):
        with pytest.raises(StepError) as raised:
            await self.value(language, source, **arguments)
        return raised.value.failure


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def steps():
    sandboxes = Sandboxes(Settings())
    yield Steps(sandboxes)
    await sandboxes.aclose()


@pytest_asyncio.fixture(loop_scope="module")
async def steps_with():
    opened = []

    def build(**settings):
        opened.append(Sandboxes(Settings(**settings)))
        return Steps(opened[-1])

    yield build
    for sandboxes in opened:
        await sandboxes.aclose()
