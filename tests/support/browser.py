"""Real Chromium, which keeps account of what a page should never do."""

import contextlib
import shutil
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium"])), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--no-proxy-server"])


@contextlib.contextmanager
def tab(browser, **options):
    """Fails on a script's error, a breach of the page's policy, or a request to anywhere else."""
    context = browser.new_context(**{"viewport": {"width": 1200, "height": 700}, **options})
    page = context.new_page()
    mishaps = []

    def on_request(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", None):
            mishaps.append(request.url)

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            mishaps.append(message.text)

    page.on("request", on_request)
    page.on("console", on_console)
    page.on("pageerror", lambda error: mishaps.append(error))
    yield page
    context.close()
    assert not mishaps
