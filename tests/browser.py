"""The app on a loopback port, and a real browser to visit it with."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from hf_instructts.app import launch

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=60_000)


@contextmanager
def visitors(model=None):
    """Yields a function that opens the app as a new visitor. Requests for other hosts are noted and not sent."""
    app = launch(model, server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)

    def visit():
        page = browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
        page.elsewhere = []
        page.route(
            lambda url: not url.startswith((app.local_url, "blob:", "data:")),
            lambda route: (page.elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(app.local_url)
        return page

    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
            yield visit
    finally:
        app.close()
