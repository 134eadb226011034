"""What the server keeps and does for the app's pages, without a browser."""

import json

import numpy as np
import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts.app import page, visits
from hf_instructts.app.edit_page import EditVisit
from hf_instructts.app.examples import EXAMPLES
from hf_instructts.app.uploads import Reading

DAYS = pd.date_range("2023-01-01", periods=60)


@pytest.fixture
def opened(edit, tmp_path):
    def opened(name="in.csv", **columns):
        frame, visit = pd.DataFrame(columns), EditVisit(edit)
        frame.to_parquet(tmp_path / name) if name.endswith("parquet") else frame.to_csv(tmp_path / name, index=False)
        visit.upload(tmp_path / name)
        return visit

    return opened


def ask(visit, instruction, strength=1.0, start="", stop=""):
    visit.apply(instruction, strength, start, stop)


def after(visit):
    return visit.view()["plot"]["lines"][1]["y"]


def test_every_offer_changes_the_series_that_it_is_offered_for(opened, values):
    gappy = np.where(np.arange(400) % 90 == 45, np.nan, values)
    hours = pd.date_range("2024-01-01", periods=400, freq="h")
    tables = [make().to_dict("series") for make in EXAMPLES.values()]
    tables += [dict(t=range(400), y=gappy), dict(time=hours, y=5 + np.sin(np.arange(400) * np.pi / 12))]
    texts = set()
    for table in [*tables, dict(y=[3.0] * 20), dict(y=[1.0, 2.0, 4.0]), dict(y=[1.0])]:
        before = after(visit := opened(**table))
        for offer in visit.describe()["offers"]:
            visit.take_offer(offer["text"], offer["plan"], 1.0, "", "")
            assert after(visit) != before, offer
            visit.undo()
            assert after(visit) == before
            texts.add(offer["text"])
    assert {"Fill the gaps", "Remove the daily cycle", "Remove the dips", "Remove the level shifts"} <= texts


def test_rounding_is_neither_drawn_as_a_part_nor_offered(opened):
    described = opened(y=50 + 0.1 * np.arange(100)).describe()
    assert [line["name"] for line in described["parts"]["lines"]] == ["trend"]
    assert [offer["text"] for offer in described["offers"]] == ["Remove the trend", "Add a spike"]


def test_a_file_of_steps_repeats_them_in_python(opened, edit):
    visit, series = opened(date=DAYS, y=1.0), pd.Series(1.0, DAYS)
    ask(visit, "Add 4", strength=0.5, start="2023-02")
    ask(visit, "Multiply by 3", stop="40")
    for item in json.loads(visit.download_plan().read_text()):
        series = edit(series, **item)["series"]
    assert series.tolist() == after(visit) == [3] * 31 + [9] * 9 + [3] * 20


def test_steps_that_come_and_go_leave_what_the_remaining_ones_give(opened):
    rng, values = np.random.default_rng(0), np.arange(1.0, 21)
    visit, effects = opened(y=values), {"Add 3": lambda y: y + 3, "Multiply by 2": lambda y: 2 * y}
    for _ in range(25):
        if (steps := visit.view()["steps"]) and rng.random() < 0.4:
            visit.remove(rng.choice(steps)["number"])
        else:
            ask(visit, str(rng.choice(list(effects))), start=str(rng.integers(19)))
        wanted = values.copy()
        for step in visit.view()["steps"]:
            start = int(step["span"][0])
            wanted[start:] = effects[step["text"]](wanted[start:])
        assert after(visit) == wanted.tolist()


@pytest.mark.parametrize(
    ("instruction", "wanted"),
    [("Add 10", [11, 2, 3]), ("Add 10 to cost and revenue", [1, 12, 13]), ("Add 10 to all columns", [11, 12, 13])],
)
def test_the_columns_that_are_named_go_before_the_one_on_screen(opened, instruction, wanted):
    ask(visit := opened(date=DAYS, units=1.0, revenue=2.0, cost=3.0), instruction)
    assert pd.read_csv(visit.download_table()).iloc[0, 1:].tolist() == wanted
    with pytest.raises(Refusal, match="profit"):
        ask(visit, "Add 10 to profit")


def test_a_series_that_cannot_take_a_step_is_named_and_left(opened):
    visit = opened(store=["a"] * 60 + ["b"] * 9, date=[*DAYS, *DAYS[:9]], y=1.0)
    ask(visit, "Add 1", start="2023-02-01")
    visit.spread()
    assert "Left 1 series unedited:\nb: " in visit.view()["steps"][0]["report"]
    assert pd.read_csv(visit.download_table()).y.tolist() == [1] * 31 + [2] * 29 + [1] * 9


def test_a_step_outlasts_a_reading_in_which_it_cannot_be_done(opened):
    ask(visit := opened(store=["a"] * 30 + ["b"] * 30, date=DAYS, y=1.0), "Add 1")
    visit.read_again(Reading(one_series=True))
    assert not visit.view()["steps"][0]["isDone"] and after(visit) == [1] * 60
    visit.read_again(Reading())
    assert after(visit) == [2] * 30


def test_a_wide_table_is_edited_row_by_row(opened):
    visit = opened(country=["a", "b"], **{str(year): [1, 2] for year in range(2000, 2005)})
    ask(visit, "Add 5", start="2003")
    assert pd.read_csv(visit.download_table()).to_numpy().tolist() == [["a", 1, 1, 1, 6, 6], ["b", 2, 2, 2, 2, 2]]


def test_a_zoomed_stretch_is_the_same_as_a_span_across_a_change_of_the_clock(opened):
    visit = opened("in.parquet", time=pd.date_range("2023-10-28", periods=72, freq="h", tz="Europe/Berlin"), y=0.0)
    visit.zoom("2023-10-28 23:30", "2023-10-29 02:10")
    ask(visit, "Add 1", 1.0, *visit.view()["zoomedSpan"])
    visit.zoom()
    assert np.flatnonzero(after(visit)).tolist() == [24, 25, 26, 27]


def test_a_call_from_a_page_that_is_behind_or_names_a_file_is_refused(edit, tmp_path):
    visit = EditVisit(edit)
    (own := tmp_path / "a.csv").write_text("y\n1\n2\n")
    adding = {"name": "apply", "arguments": {"instruction": "Add 1", "strength": 1, "start": "", "stop": ""}}
    page._carry_out(visit, page._Call(**adding), set())
    for call, message in [
        (adding, "behind"),
        ({"name": "upload", "file": str(own)}, "Upload the file again"),
        ({"name": "upload", "arguments": {"file": str(own)}}, "Upload the file again"),
        ({"name": "new_folder"}, "cannot do"),
    ]:
        revision = 0 if call is adding else visit.revision
        with pytest.raises(Refusal, match=message):
            page._carry_out(visit, page._Call(**call, revision=revision), set())
    assert len(visit.view()["steps"]) == 1


def test_visits_go_by_their_own_tokens_and_leave_no_files(edit, monkeypatch):
    kept = visits.Visits(lambda: EditVisit(edit))
    (first, folder), second = ((visit := kept.get("made up")).token, visit.folder), kept.get(None).token
    del visit
    assert len({"made up", first, second}) == 3 and kept.get(first).token == first

    monkeypatch.setattr(visits, "MAX_KEPT_BYTES", 2 * 2**20)
    kept.get(None)
    assert kept.get(first).token == first and folder.exists() and second not in kept._visits
    monkeypatch.setattr(visits, "KEPT_SECONDS", 0)
    assert kept.get(first).token != first and not folder.exists()
