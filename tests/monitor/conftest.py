import pytest

from mendflow.adapters.analytics.warehouse import Warehouse


@pytest.fixture
def warehouse(tmp_path):
    opened = Warehouse(tmp_path / "data", store=1, memory_mb=128)
    opened.open()
    yield opened
    opened.close()
