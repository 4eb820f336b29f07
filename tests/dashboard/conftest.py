import os

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import MISSING, chromium, find_chromium, watched_page
from tests.support.cluster import PATIENCE, Cluster
from tests.support.mocks import MockServer

TOKENS = {"MENDFLOW_TOKEN": "made-up-token-to-act", "MENDFLOW_READ_TOKEN": "made-up-token-to-read"}

expect.set_options(timeout=PATIENCE * 1000)


# Playwright keeps an event loop running in this thread, so it must end before any async test.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(MISSING)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server():
    with MockServer() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(browser, server, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dashboard"), env=server.env | TOKENS) as cluster:
        cluster.start("planner", "executor", "monitor", "diagnoser", "repairer", "optimizer")
        cluster.origin = f"http://127.0.0.1:{cluster.http_port}"
        yield cluster
        assert "Traceback" not in cluster.log, cluster.log


def _signed_in(browser, cluster, token):
    with watched_page(browser, cluster.origin, viewport={"width": 1280, "height": 900}) as page:
        assert page.request.post("/login", form={"token": token, "next": "/healthz"}).ok
        yield page


@pytest.fixture
def page(browser, cluster):
    yield from _signed_in(browser, cluster, TOKENS["MENDFLOW_TOKEN"])


@pytest.fixture
def reader(browser, cluster):
    yield from _signed_in(browser, cluster, TOKENS["MENDFLOW_READ_TOKEN"])
