import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import expect, needs_browser, visitors
from transformers import pipeline

pytestmark = needs_browser


@pytest.fixture
def visit():
    with visitors() as visit:
        yield visit


def ready(page):
    expect(page.get_by_label("Column")).to_have_value("sales")
    return page


def ask(page, instruction):
    page.get_by_label("Instruction").fill(instruction)
    page.get_by_role("button", name="Apply").click()


def applied(page, text):
    expect(page.get_by_label("Applied")).to_have_value(re.compile(text, re.DOTALL))


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download the table").click()
    return pd.read_csv(started.value.path())


def test_upload_chain_strength_undo_and_download_while_another_visitor_sees_none_of_it(visit, tmp_path):
    page, other = ready(visit()), ready(visit())
    name = "<img src=x onerror=alert(1)>"
    pd.DataFrame({"t": np.arange(100_000), name: 1.0, "shop": "north"}).to_csv(tmp_path / "long.csv", index=False)
    page.locator("input[type=file]").set_input_files(tmp_path / "long.csv")
    expect(page.get_by_label("Column")).to_have_value(name)

    ask(page, "Add a spike of 50 at step 120.")
    applied(page, r"1\. Added 1 spike \(\+50 at step 120\)")
    page.get_by_label("Span start").fill("10")
    page.get_by_label("Span stop").fill("20")
    ask(page, "Raise the values by 4.")
    applied(page, r"2\. Raised")
    page.get_by_label("number input for Strength").fill("0.5")
    applied(page, "strength 0.5")
    ask(page, "Lower the values by 100.")
    applied(page, r"3\. Lowered")
    page.get_by_role("button", name="Undo").click()
    applied(page, r"^(?!.*Lowered).*Raised")

    t, table = np.arange(100_000), download(page)
    np.testing.assert_array_equal(table[name], 1 + 50 * (t == 120) + 2 * ((t >= 10) & (t < 20)))
    assert (table.shop == "north").all() and not page.locator("img[src=x]").count()
    expect(other.get_by_label("Applied")).to_have_value("")
    assert list(download(other).columns) == ["date", "sales"]


def test_errors_are_plain_text_and_zooming_gives_a_span(visit):
    page = ready(visit())
    ask(page, "<b>Forecast</b> next week")
    expect(page.get_by_label("Not done")).to_be_visible()
    assert "<b>Forecast</b>" in page.get_by_label("Not done").input_value()

    box = page.locator("#plot .vega-embed").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 0.4 * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], middle, steps=5)
    page.mouse.up()
    expect(page.get_by_label("Not done")).to_be_hidden()
    page.get_by_role("button", name="Use the zoomed stretch").click()
    expect(page.get_by_label("Span stop")).not_to_have_value("")
    start, stop = (int(page.get_by_label(f"Span {end}").input_value()) for end in ("start", "stop"))
    assert 200 < start < 330 and 400 < stop < 500
    assert not page.elsewhere


def test_a_classifier_shows_its_probabilities(tmp_path):
    folder, values = Path(__file__).parent / "checkpoints/format-1/full_classifier", np.linspace(90, 110, 32)
    wanted = pipeline("time-series-classification", model=str(folder))(values, context={"demand": "calm"})[0]
    pd.DataFrame({"series": [values], "demand": ["calm"]}).to_parquet(tmp_path / "rows.parquet")
    with visitors(str(folder)) as visit:
        page = visit()
        page.locator("input[type=file]").set_input_files(tmp_path / "rows.parquet")
        expect(page.locator("#labels")).to_contain_text(re.compile(rf"{wanted['label']}\s+{wanted['score']:.0%}"))
