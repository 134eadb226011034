"""The app as people use it. Each model has one server and one page, and all share a browser."""

import copy
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from browser import Visitor, chromium, expect, needs_browser, serving
from checkpoints.answers import SERIES
from transformers import AutoModel, pipeline

from hf_instructts.app import uploads
from hf_instructts.app.examples import EXAMPLES
from hf_instructts.models.classifier.configuration_classifier import Domain
from instructts_cli import main

pytestmark = needs_browser

STORED = Path(__file__).parent / "checkpoints/format-1"
SALES, SENSOR = EXAMPLES
MARKUP = "<img src=x onerror=alert(1)>"
DAYS = pd.date_range("2023-01-01", periods=400)
WAVE = np.round(50 + 10 * np.sin(np.arange(400) / 9), 2)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def saved(tmp_path):
    def saved(name, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


def stores():
    return dict(
        date=np.tile(DAYS, 2), store=np.repeat(["north", "south"], 400), units=np.r_[WAVE, 2 * WAVE], revenue=800.0
    )


class TestEditing:
    @pytest.fixture(scope="class")
    @classmethod
    def address(cls):
        with serving() as address:
            yield address

    @pytest.fixture(scope="class")
    @classmethod
    def regular(cls, browser, address):
        yield (visitor := Visitor(browser, address))
        visitor.leave()

    @pytest.fixture
    def me(self, regular):
        yield regular
        regular.page.on("dialog", accept := lambda dialog: dialog.accept())
        while regular.page.locator("#close").is_visible():
            regular.click("Close this table")
        regular.page.remove_listener("dialog", accept)

    def test_the_plot_shows_the_present_state_after_every_kind_of_change(self, me, edit, saved):
        sales = EXAMPLES[SALES]().set_index("date").sales
        me.sees(sales, sales)
        assert "weekly cycle" in me.text("description") and "yearly cycle" in me.text("parts")
        me.photograph("start")
        plain = edit(sales, "Remove the weekly cycle")["series"]
        me.click("Remove the weekly cycle").sees(sales, plain)
        assert "weekly cycle" not in me.text("description") + me.text("offers")
        me.ask("Add 100").sees(sales, plain + 100)

        me.drag(0.4, 0.6).click("Use the zoomed stretch as span")
        start, stop = (me.field(f"Span {end}").input_value() for end in ("start", "stop"))
        assert abs(sales.index.get_loc(start) - 292) <= 2 and abs(sales.index.get_loc(stop) - 437) <= 2
        me.sees(sales[start:stop], plain[start:stop] + 100)
        me.photograph("zoomed")
        me.click("Undo").sees(sales[start:stop], plain[start:stop])
        me.page.mouse.dblclick(*me.point(0.5), delay=20)
        expect(me.page.get_by_role("button", name="Zoom out")).to_be_disabled()
        me.wait().sees(sales, plain)

        me.drag(0.1, 0.3).upload(saved("tiny.csv", y=WAVE * 1e-14)).sees(WAVE * 1e-14, WAVE * 1e-14)
        assert not me.field("Span start").input_value()
        me.ask("Multiply by 3").sees(WAVE * 1e-14, WAVE * 3e-14)
        me.photograph("tiny")
        me.choose("Table", SENSOR).sees(*[EXAMPLES[SENSOR]().reading] * 2)
        me.choose("Table", SALES).click("Zoom out").sees(sales, plain)
        me.click("Undo").choose("Table", "tiny.csv")

    def test_edits_survive_tabbing_reloading_and_an_outage_and_nobody_else_sees_them(
        self, me, browser, address, saved
    ):
        me.upload(saved("mine.csv", date=DAYS, **{MARKUP: WAVE})).ask("Add 5")
        me.field("Table").focus()
        for key in ("Shift+Tab", "Tab", "Tab", "Tab", "Tab"):
            me.page.keyboard.press(key)
        me.page.reload()
        me.wait().sees(WAVE, WAVE + 5)

        me.page.context.set_offline(True)
        assert "did not answer" in me.ask("Add 20").text("problem")
        me.page.context.set_offline(False)
        me.click("Apply").sees(WAVE, WAVE + 25)
        me.page.get_by_text("How to read mine.csv").click()
        me.click("Read the file again").sees(WAVE, WAVE + 25)
        assert MARKUP in me.text("title") and MARKUP in me.text("steps") and not me.page.locator("#page img").count()
        np.testing.assert_allclose(me.table()[MARKUP], WAVE + 25)

        other = Visitor(browser, address)
        assert "mine.csv" not in other.text("page") and list(other.table()) == ["date", "sales"]
        other.leave()

    def test_spans_and_hovering_use_the_files_dates(self, me, saved):
        me.upload(saved("german.csv", Datum=DAYS.strftime("%d.%m.%Y"), y=WAVE))
        me.type("Span start", "01.03.2023").type("Span stop", "10.03.2023").type("Strength", "0.5").ask("Add 40")
        march = WAVE + 20 * ((DAYS >= "2023-03-01") & (DAYS <= "2023-03-10"))
        me.sees(WAVE, march)
        me.type("Span start", "2024").ask("Add 7").sees(WAVE, march + 7 * (DAYS.year == 2024))
        assert me.type("Span start", "2030-01").ask("Add 7").text("problem").startswith("The span ")
        me.type("Span start", "").click("Undo").click("Undo").ask("Add 1").sees(WAVE, WAVE + 1)

        me.ask("Add a spike of 50 on 2023-03-01")
        x, y = me.point(59 / 399, 0.1)
        me.page.mouse.move(x, y, steps=2)
        expect(me.page.locator("#plot .hovertext")).to_have_text(re.compile(r"^2023-03-01after: "))
        mark = me.page.locator("#plot .subplot.xy2 .point").first.bounding_box()
        assert mark["x"] < x < mark["x"] + mark["width"]
        me.photograph("hover")

    def test_each_step_names_its_series_and_column_and_nothing_changes_out_of_sight(self, me, saved):
        me.upload(saved("stores.csv", **stores())).ask("Add 10 to revenue").sees([800] * 400, [810] * 400)
        me.choose("Series", "south").choose("Column", "units").ask("Add 3").sees(2 * WAVE, 2 * WAVE + 3)
        assert me.page.locator("#steps .target").all_inner_texts() == ["1. north · revenue", "2. south · units"]
        me.photograph("stores")
        table = me.table()
        np.testing.assert_allclose(table.units, np.r_[WAVE, 2 * WAVE + 3])
        assert table.revenue.tolist() == [810] * 400 + [800] * 400
        me.choose("Series", "north").click("Undo").sees(2 * WAVE, 2 * WAVE)
        assert me.text("title") == "stores.csv · south · units"

    def test_steps_are_changed_removed_spread_downloaded_and_uploaded(self, me, saved, tmp_path):
        me.upload(source := saved("stores.csv", **stores())).ask("Add 10").ask("Multiply by 2").ask("Add 1")
        first = me.page.locator("#steps li").first
        first.get_by_text("Plan and settings").click()
        plan = first.get_by_role("textbox", name="Plan")
        typed = plan.input_value()
        plan.fill(typed[:-1])
        assert "not JSON" in me.click("Change this step").text("problem")
        plan.fill(typed.replace("10", "30"))
        me.click("Change this step").sees(WAVE, 2 * WAVE + 61)
        me.click("Remove step 3").click("Apply this series' steps to all series")
        me.choose("Series", "south").sees(2 * WAVE, 4 * WAVE + 60)
        me.photograph("spread")

        main(["edit", str(source), "--plan", str(me.download("Download the plan")), "--no-plot"])
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "stores_edited.csv"), me.table())
        me.type("Span stop", "100").type("Strength", "0.5").ask("Add 80")
        steps = me.download("Download the plan")
        assert json.loads(steps.read_text())[-1]["span"] == [None, 100] and "steps.json" in me.text("plan-note")
        me.upload(source).upload(steps, "Upload a plan").sees(WAVE, 2 * WAVE + 60 + 40 * (np.arange(400) < 100))

    def test_a_refusal_is_text_and_its_suggestions_can_be_clicked(self, me, saved):
        me.upload(saved("days.csv", date=DAYS, y=WAVE))
        assert "Tell me a <b>joke</b>" in me.ask("Tell me a <b>joke</b>").text("problem")
        me.photograph("refusal")
        (suggestion := me.page.locator("#problem button").last).click()
        assert me.field("Instruction").input_value() == suggestion.inner_text()
        me.page.keyboard.press("Enter")
        assert "1. y" in me.wait().text("steps") and not me.text("problem")

    def test_a_bad_cell_is_named_and_its_column_stays(self, me, saved):
        me.upload(saved("sheet.csv", date=DAYS, sales=[*WAVE[:9], "#DIV/0!", *WAVE[10:]], units=WAVE))
        message = "Column 'sales' holds '#DIV/0!' in row 11, which is not a number."
        assert me.text("notes").startswith(message) and not me.text("plot")
        assert me.ask("Add 5").text("problem") == message
        me.photograph("bad_cell")
        assert me.choose("Column", "units").ask("Add 5 to sales").text("problem") == message
        me.ask("Add 5").sees(WAVE, WAVE + 5)
        assert me.table().sales[9] == "#DIV/0!"

    def test_a_refused_file_leaves_the_open_table_and_is_settled_on_the_page(self, me, tmp_path, monkeypatch):
        opened = me.text("title")
        with (large := tmp_path / "large.csv").open("wb") as file:
            file.truncate(uploads.MAX_UPLOAD_MB * 2**20 + 1)
        assert "large.csv was not opened: it has more than 200 MB" in me.upload(large).text("problem")

        (unclear := tmp_path / "in.csv").write_text("t;y\n0;1.234\n1;2.345\n")
        assert me.upload(unclear).text("problem").endswith("with “Decimal mark”.") and me.text("title") == opened
        assert me.text("notes").startswith("in.csv was not opened.")
        me.photograph("refused_file")
        me.choose("Decimal mark", "Comma: 1,5").click("Read the file again").ask("Add 1")
        assert me.download().read_text() == "t;y\n0;1.235\n1;2.346\n"

        monkeypatch.setattr(uploads, "MAX_UNPACKED_MB", 0)
        assert "unpacks to" in me.upload(unclear).text("problem")

    def test_a_long_series_is_thinned_and_keeps_its_spike(self, me, saved):
        me.upload(saved("long.csv", y=np.arange(120_000) % 7)).ask("Add a spike of 50 at step 90000")
        (_, (x, y)), pixel = me.drawn()
        assert len(x) <= 2_000 and x[y.argmax()] == pytest.approx(0.75, abs=0.002)
        assert y.max() == pytest.approx(50 + 90_000 % 7, abs=pixel)
        assert me.text("describe") and not me.text("offers")
        me.photograph("long")


def test_a_trained_editor_draws_what_its_pipeline_gives(browser, saved):
    values = SERIES.round(2)
    wanted = pipeline("time-series-editing", model=str(STORED / "flow_editor"))(values, "Sales fall.")["series"]
    assert np.abs(wanted - values).max() > 1
    with serving(STORED / "flow_editor") as address:
        me = Visitor(browser, address)
        me.upload(saved("short.csv", y=values)).ask("Sales fall.").sees(values, wanted)
        assert me.text("download-plan")
        me.photograph("trained")
        me.leave()


class TestClassifying:
    RAMPS = {f"unit {number}": 100 + slope * np.linspace(-1, 1, 32) for number, slope in ((9, 9), (10, -8), (11, 2))}

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        model = AutoModel.from_pretrained(STORED / "full_classifier")
        torch.manual_seed(0)
        for domain in (
            Domain("sleep", ["awake", "asleep"], context_columns=["age"], lengths=[32, 32, 32]),
            Domain("untaught", [0, 1], answers=False),
        ):
            model.add_domain(domain, copy.deepcopy(model.quantizers[0]))
        model.save_pretrained(folder := str(tmp_path_factory.mktemp("model")))
        return folder

    @pytest.fixture(scope="class")
    @classmethod
    def classify(cls, folder):
        return pipeline("time-series-classification", model=folder)

    @pytest.fixture(scope="class")
    @classmethod
    def me(cls, browser, folder):
        with serving(folder) as address:
            yield (visitor := Visitor(browser, address))
            visitor.leave()

    @staticmethod
    def column(me, position):
        return me.wait().page.locator(f"#rows td:nth-child({position})").all_inner_texts()

    def test_all_series_are_listed_by_id_for_the_chosen_domain_and_context(
        self, me, classify, folder, saved, tmp_path
    ):
        me.photograph("classify_start")
        first = classify.model.config.answering[0]
        cells = [json.dumps(values.tolist()) for values in self.RAMPS.values()]
        me.upload(units := saved("units.csv", id=list(self.RAMPS), series=cells, demand="calm", age=63))
        assert me.field("Domain").locator("option").all_inner_texts() == [first, "sleep"]

        def scores(domain, label, **context):
            found = classify(list(self.RAMPS.values()), context=context, domain=domain)
            return [next(f"{entry['score']:.1%}" for entry in one if entry["label"] == label) for one in found]

        assert self.column(me, 1) == list(self.RAMPS)
        assert self.column(me, 6) == (calm := scores(first, "rise", demand="calm"))
        assert self.column(me.type("demand", "wild", "Enter"), 6) == scores(first, "rise", demand="wild") != calm
        assert self.column(me.choose("Domain", "sleep"), 5) == scores("sleep", "awake", age=63)
        assert me.field("age").count() and not me.field("demand").count()

        with pytest.raises(SystemExit, match=f"--domain: {first}, sleep.$"):
            main(["classify", str(units), "--model", folder, "--domain", "untaught"])
        main(["classify", str(units), "--model", folder, "--domain", "sleep"])
        pd.testing.assert_frame_equal(me.table(), pd.read_csv(tmp_path / "units_labels.csv"), atol=1e-6)

    def test_the_table_is_sorted_and_searched_and_a_refused_file_clears_it(self, me, saved):
        ids, values = np.repeat(list(self.RAMPS), 32), np.concatenate(list(self.RAMPS.values()))
        me.upload(saved("long.csv", id=ids, t=np.tile(np.arange(32), 3), y=values)).choose("Domain", "sleep")
        me.sees(self.RAMPS["unit 9"])
        assert self.column(me.click("id").click("id"), 1) == ["unit 11", "unit 10", "unit 9"]
        shares = [float(text[:-1]) for text in self.column(me.click("p(awake)"), 3)]
        assert shares == sorted(shares) and len(set(shares)) > 1
        me.click("unit 10").sees(self.RAMPS["unit 10"])
        me.photograph("classify")
        assert me.type("Find", "-1").text("no-rows") == "No series or label matches “-1”."

        me.upload(saved("bad.csv", y=[1, 2, "oops", 4]))
        assert "'oops'" in me.text("problem") and not me.text("plot") and not me.text("rows")
        me.photograph("classify_refused")

    def test_a_long_recording_is_labelled_along_its_length(self, me, classify, saved, monkeypatch):
        values = np.concatenate(list(self.RAMPS.values()) * 2)
        me.choose("Domain", "sleep").upload(saved("night.csv", date=DAYS[: len(values)], y=values))
        assert "with “Window” set to 32" in me.text("notes")
        me.photograph("classify_too_long")
        assert me.type("Window", "-1", "Enter").text("problem").startswith("Window: ")

        def by_slope(model, scores, series, domain):  # the tiny model gives every series one label
            return torch.tensor([[0.9, 0.1] if one[0, -1] > one[0, 0] else [0.2, 0.8] for one in series])

        monkeypatch.setattr(type(classify.model), "temper", by_slope)
        me.type("Window", "32", "Enter").sees(values)
        labels = ["awake", "asleep", "awake"] * 2
        assert self.column(me, 6) == labels
        me.photograph("classify_windows")
        names = me.page.locator("#plot .legendtext").all_text_contents()[1:]
        traces = zip(names, me.page.locator("#plot .subplot.xy2 .trace").all(), strict=True)
        strips = [(name, path.bounding_box()) for name, trace in traces for path in trace.locator(".js-line").all()]
        for position, label in enumerate(labels):
            x, _ = me.point((position + 0.5) / len(labels))
            assert [name for name, box in strips if box["x"] < x < box["x"] + box["width"]] == [label]
        me.type("Window", "", "Enter")

    def test_the_chosen_series_or_window_is_explained(self, me, classify, saved, monkeypatch):
        def by_peak(model, cases, *rest):  # awake if there is a spike, and more surely so at a known age
            logits = [[np.ptp(values) - 4 + bool(context["age"]), 0] for values, context in cases]
            return torch.tensor(logits, dtype=torch.float64)

        def shaded():
            boxes = [path.bounding_box() for path in me.page.locator("#plot .shapelayer path").all()]
            return sorted((box["width"], box["x"]) for box in boxes)

        model = type(classify.model)
        monkeypatch.setattr(model, "_read", lambda _, *given: (None, list(zip(*given[:2], strict=True))))
        monkeypatch.setattr(model, "score", by_peak)
        values = 100.0 + 9 * np.isin(np.arange(96), [10, 85])
        me.upload(saved("peaks.csv", date=DAYS[:96], y=values)).choose("Domain", "sleep")
        me.type("age", "63").type("Window", "32", "Enter")
        rows, reasons = me.page.locator("#rows tr"), me.page.locator("#reasons")
        for row, first, spike in ((0, "2023-01-01", 10), (2, "2023-03-06", 85)):
            rows.nth(row).click()
            expect(reasons).to_contain_text(f"What mattered for “awake” in {first} to")
            stretch, context = me.wait().page.locator("#reasons li").all_inner_texts()
            assert stretch[:10] <= str(DAYS[spike].date()) <= stretch[14:24] and stretch.endswith(" 9.0")
            assert context == "age 1.0"
            x, (band, frame) = me.point(spike / 95)[0], shaded()
            assert band[0] < frame[0] / 6 and all(left - 1 <= x <= left + width + 1 for width, left in (band, frame))
        me.photograph("classify_explained")
        rows.nth(1).click()
        expect(reasons).to_contain_text("None mattered much")
        assert "“asleep”" in me.wait().text("reasons") and len(shaded()) == 1
        me.type("Window", "", "Enter")
