"""The app on a loopback port, a real browser to visit it with, and the measuring of what that browser draws."""

import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from hf_instructts.app import launch

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=20_000)

# The pixels of each line of the plot's main panel, and of each label of its axis of values.
_DRAWN = """plot => ({
    lines: [...plot.querySelectorAll('.subplot.xy .scatterlayer .trace')].map(
        trace => [...trace.querySelectorAll('path.js-line')].map(path => path.getAttribute('d')).join('')),
    ticks: [...plot.querySelectorAll('.subplot.xy .ytick text')].map(
        tick => [tick.textContent, tick.transform.baseVal.consolidate().matrix.f]),
    top: plot.querySelector('.subplot.xy .scatterlayer').parentNode.transform.baseVal.consolidate().matrix.f,
    size: ['width', 'height'].map(side => +plot.querySelector('.xy > .nsewdrag').getAttribute(side)),
})"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@contextmanager
def serving(model=None):
    """Yields the address of the app for a model."""
    app = launch(model and str(model), server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        yield app.local_url
    finally:
        app.close()


class Visitor:
    """A person at the app, in Los Angeles. Requests for other hosts are noted and not sent."""

    def __init__(self, browser, address):
        context = browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="America/Los_Angeles")
        self.page, self.elsewhere, self.errors = context.new_page(), [], []
        self.page.route(
            re.compile(f"^(?!{re.escape(address)}|blob:|data:)"),
            lambda route: (self.elsewhere.append(route.request.url), route.abort()),
        )
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(address)
        self.wait()

    def leave(self):
        self.page.context.close()
        assert not self.elsewhere and not self.errors

    def wait(self):
        self.page.wait_for_selector("#page[aria-busy=false]:not(:has(#description:text-is('Looking…')))")
        return self

    def field(self, label):
        """The last visible control with this label, which is outside the list of steps."""
        return self.page.get_by_label(re.compile(rf"^\s*{label}")).locator("visible=true").last

    def type(self, label, text, then=None):
        self.field(label).click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text) if text else self.page.keyboard.press("Delete")
        if then:
            self.page.keyboard.press(then)
        return self.wait()

    def ask(self, instruction):
        return self.type("Instruction", instruction, then="Enter")

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self.wait()

    def choose(self, label, option):
        self.field(label).select_option(label=option)
        return self.wait()

    def upload(self, path, label="Upload a table"):
        with self.page.expect_file_chooser() as chooser:
            self.field(label).click()
        chooser.value.set_files(path)
        return self.wait()

    def download(self, name="Download the table"):
        with self.page.expect_download() as started:
            self.click(name)
        path = started.value.path()
        return shutil.copy(path, path.with_name(started.value.suggested_filename))

    def table(self, **options):
        return pd.read_csv(self.download(), **options)

    def text(self, element):
        found = self.page.locator(f"#{element}")
        return found.inner_text() if found.is_visible() else ""

    def point(self, share, height=0.5):
        """The place on screen at a share of the plot's width, and of its height from the top."""
        area = self.page.locator("#plot .xy > .nsewdrag")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        return box["x"] + share * box["width"], box["y"] + height * box["height"]

    def drag(self, first, last):
        self.page.mouse.move(*self.point(first))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(last), steps=4)
        self.page.mouse.up()
        expect(self.page.get_by_role("button", name="Zoom out")).to_be_enabled()
        return self.wait()

    def drawn(self):
        """Each line as `(2, points)`: shares of the width, and values as one reads them off the axis' labels.

        Also returns the value of one pixel.
        """
        found = self.page.locator("#plot").evaluate(_DRAWN)
        labels = [float(text.replace("−", "-").replace(",", "")) for text, _ in found["ticks"]]
        slope, level = np.polyfit([pixel - found["top"] for _, pixel in found["ticks"]], labels, 1)
        lines = [np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2).T for path in found["lines"]]
        assert all(((y >= 0) & (y <= found["size"][1])).all() for _, y in lines), "a line leaves the plot"
        return [np.array([x / found["size"][0], level + slope * y]) for x, y in lines], abs(slope)

    def sees(self, *series):
        """Assert that the plot draws just these evenly spaced series, to a pixel, and that they fill its height."""
        lines, pixel = self.drawn()
        assert len(lines) == len(series) and np.ptp(np.concatenate(series)) > 200 * pixel
        for (x, y), values in zip(lines, series, strict=True):
            np.testing.assert_allclose(y, values, rtol=0, atol=pixel)
            np.testing.assert_allclose(x, np.linspace(0, 1, len(values)), atol=0.002)

    def photograph(self, name):
        """Save a picture of the page, if `SCREENSHOTS` names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)
