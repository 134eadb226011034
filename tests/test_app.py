import copy
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from browser import expect, needs_browser, visitors
from transformers import AutoModel, pipeline

from hf_instructts.app import uploads
from hf_instructts.models.classifier.configuration_classifier import Domain
from instructts_cli import main

pytestmark = needs_browser


@pytest.fixture
def visit():
    with visitors() as visit:
        yield visit


def ready(page):
    expect(page.get_by_role("combobox", name="Column")).to_have_value("sales")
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
    expect(page.get_by_role("combobox", name="Column")).to_have_value(name)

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


def test_an_ambiguous_file_is_settled_on_the_page_and_a_large_one_is_refused(visit, tmp_path, monkeypatch):
    page, upload = ready(visit()), lambda name: page.locator("input[type=file]").set_input_files(tmp_path / name)
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate((uploads.MAX_UPLOAD_MB + 1) * 2**20)
    upload("large.csv")
    expect(page.get_by_text(re.compile("exceed the maximum")).first).to_be_visible()

    page.reload()
    (tmp_path / "in.csv").write_text("t;y\n0;1.234\n1;2.345\n")
    ready(page)
    upload("in.csv")
    expect(page.get_by_label("Not done")).to_have_value(re.compile("--decimal"))
    page.get_by_role("button", name="How to read the file").click()
    page.get_by_label(",", exact=True).check()
    page.get_by_role("button", name="Read the file again").click()
    expect(page.get_by_role("combobox", name="Column")).to_have_value("y")
    ask(page, "Raise the values by 1.")
    applied(page, "Raised")
    assert download(page)["t;y"].tolist() == ["0;1235", "1;2346"]

    monkeypatch.setattr(uploads, "MAX_UNPACKED_MB", 0)
    page.get_by_role("button", name="Read the file again").click()
    expect(page.get_by_label("Not done")).to_have_value(re.compile("unpacks to"))


def test_a_classifier_answers_for_the_chosen_domain(tmp_path):
    model = AutoModel.from_pretrained(Path(__file__).parent / "checkpoints/format-1/full_classifier")
    first = model.config.domain().name
    torch.manual_seed(0)
    for domain in (
        Domain("sleep", ["awake", "asleep"], context_columns=["age"]),
        Domain("untaught", [0, 1], answers=False),
    ):
        model.add_domain(domain, copy.deepcopy(model.quantizers[0]))
    model.save_pretrained(folder := str(tmp_path / "model"))
    classify, values = pipeline("time-series-classification", model=folder), np.linspace(90, 110, 32)
    contexts = {first: {"demand": "calm"}, "sleep": {"age": 63}}
    wanted = {name: classify(values, context=context, domain=name)[0] for name, context in contexts.items()}
    pd.DataFrame({"series": [values], "demand": ["calm"], "age": [63]}).to_parquet(rows := tmp_path / "rows.parquet")

    with pytest.raises(SystemExit, match=f"--domain: {first}, sleep.$"):
        main(["classify", str(rows), "--model", folder, "--domain", "untaught"])
    main(["classify", str(rows), "--model", folder, "--domain", "sleep"])
    score = pd.read_csv(tmp_path / "rows_labels.csv")[f"p({wanted['sleep']['label']})"].item()
    assert score == pytest.approx(wanted["sleep"]["score"])

    with visitors(folder) as visit:
        page = visit()
        page.locator("input[type=file]").set_input_files(rows)
        for name, best in wanted.items():
            page.get_by_label("Domain").click()
            expect(page.get_by_role("option")).to_have_count(2)
            page.get_by_role("option", name=name).click()
            expect(page.locator("#labels")).to_contain_text(re.compile(rf"{best['label']}\s+{best['score']:.0%}"))
        expect(page.get_by_role("textbox", name="age")).to_be_visible()
        expect(page.get_by_role("textbox", name="demand")).to_be_hidden()
