"""The machine's own Chromium, driven by Playwright, with what it asked for and complained of."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.cluster import PATIENCE

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MISSING = "Chromium is not on PATH; install it, as with `apt-get install chromium`"


def find_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin, **options):
    """A tab that must send no request elsewhere, and cause no error in its console."""
    faults = []

    def on_message(message):
        # The console also notes each refusal by the server, which tests bring about on purpose.
        is_refusal = any(f"status of {status}" in message.text for status in (401, 422))
        if message.type == "error" and not is_refusal:
            faults.append(message.text)

    with browser.new_context(base_url=origin, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", on_message)
        page.on("pageerror", faults.append)
        page.on("request", lambda one: one.url.startswith(f"{origin}/") or faults.append(one.url))
        yield page
    assert faults == []
