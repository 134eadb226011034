"""Steps that bear on one another, and series whose rows are not one to a time."""

import numpy as np
import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts import edits as e
from instructts_cli import main

MONTHS = pd.Series(100.0, pd.date_range("2024-01", periods=12, freq="MS"))
WORKDAYS = pd.Series(np.arange(262.0) + 100, pd.bdate_range("2024-01-01", "2024-12-31"))
HOURS = pd.date_range("2024-01-01", periods=200, freq="h")
REPEATED = pd.Series(np.random.default_rng(0).normal(50, 1, 203), HOURS.append(HOURS[[20, 20, 90]]).sort_values())


def covered(result):
    mask = np.zeros(len(result["series"]), bool)
    for event in result["events"]:
        mask[event["start"] : event["stop"]] = True
    return mask


@pytest.mark.parametrize("step", [1, 5, 0.1])
def test_a_kept_total_is_rounded_too(edit, step):
    after = edit(MONTHS, plan=[e.Change("30%", at="2024-03"), e.KeepTotal(), e.Round(step=step)])["series"]
    assert after.sum() == pytest.approx(1200) and after.iloc[2] == 130
    assert np.allclose(after / step, (after / step).round()) and np.ptp(after.drop("2024-03-01")) < 1.01 * step


def test_a_kept_total_respects_a_final_cap(edit):
    plan = [e.Set(0, at="2024-03"), e.Clip(upper=105, where=e.Between("2024-07")), e.KeepTotal()]
    after = edit(MONTHS, plan=plan)["series"]
    assert after.sum() == pytest.approx(1200) and after["2024-07":].max() == 105
    with pytest.raises(Refusal, match="cannot make up"):
        edit(MONTHS, plan=[e.Set(0, at="2024-03"), e.Clip(upper=105), e.KeepTotal()])


@pytest.mark.parametrize("plan", [[e.Change(30, at="2024-03"), e.KeepMean()], [e.Change("10%"), e.KeepTotal()]])
def test_a_plan_that_cancels_itself_is_refused(edit, plan):
    with pytest.raises(Refusal, match="would undo the whole edit"):
        edit(MONTHS, plan=plan)


@pytest.mark.parametrize("target", [e.Rescale("total", 1500), e.Rescale("mean", 125, by="shifting")])
def test_a_target_includes_the_values_that_are_kept(edit, target):
    after = edit(MONTHS, plan=[target, e.Keep(where=e.Between(end="2024-06"))])["series"]
    assert after.tolist() == pytest.approx([100] * 6 + [150] * 6)


@pytest.mark.parametrize("step", [e.Delay(5, edge="zero"), e.Advance(5, edge="wrap"), e.Reverse(), e.Shuffle(7)])
def test_events_move_with_the_values(edit, step):
    result = edit(np.zeros(100), plan=[e.AddSpikes(9, count=3, width=2), step])
    assert covered(result).sum() >= 4 and (covered(result) == (result["series"] != 0)).all()


def test_an_event_has_the_size_that_a_cap_leaves(edit):
    assert edit(MONTHS, plan=[e.Change(50, at="2024-03"), e.Clip(upper=110)])["events"][0]["size"] == 10


def test_working_day_data_has_a_first_and_a_last_day_in_every_month(edit):
    for day, end in ((1, "min"), (-1, "max")):
        after = edit(WORKDAYS, plan=e.Set(0, where=e.Calendar(days=day)))["series"]
        assert after.index[after == 0].tolist() == WORKDAYS.index.to_series().resample("MS").agg(end).tolist()


@pytest.mark.parametrize("window", ["30D", pd.Timedelta(days=30)])
def test_a_window_as_pandas_writes_it_is_calendar_time(edit, window):
    assert np.allclose(edit(WORKDAYS, plan=e.Rolling(window))["series"], WORKDAYS.rolling("30D").mean())


def test_events_and_spans_count_rows_where_times_repeat(edit):
    result = edit(REPEATED, plan=e.AddSpikes(50, at=HOURS[[5, 20, 150]]))
    assert (covered(result) == (result["series"] != REPEATED)).all() and covered(result).sum() == 5
    assert "3 rows with a repeated time" in result["applied"]
    after = edit(REPEATED, plan=e.Change(1), span=(150, 160))["series"]
    assert np.flatnonzero(after != REPEATED).tolist() == list(range(150, 160))


def test_a_total_is_refused_where_a_time_has_several_values(edit, tmp_path, capsys):
    with pytest.raises(Refusal, match="one value for each time"):
        edit(REPEATED, plan=e.Rescale("total", 1000))
    REPEATED.rename("load").to_csv(tmp_path / "in.csv", index_label="time")
    e.save_plan(e.Cumulative(), tmp_path / "plan.json")
    with pytest.raises(SystemExit) as stop:
        main(["edit", str(tmp_path / "in.csv"), "--plan", str(tmp_path / "plan.json"), "--dry-run"])
    assert "one value for each time" in f"{stop.value}{capsys.readouterr().err}"


@pytest.mark.parametrize(("direction", "march", "total"), [("up", 133, 1204), ("down", 126, 1197)])
def test_a_kept_total_is_rounded_in_the_direction_asked(edit, direction, march, total):
    for by in ("27%", "32%"):
        plan = [e.Change(by, at="2024-03"), e.Round(step=7, direction=direction), e.KeepTotal()]
        after = edit(MONTHS, plan=plan)["series"]
        assert (after.iloc[2], after.sum()) == (march, total) and not (after % 7).any()


@pytest.mark.parametrize(
    "step",
    [
        e.Change("-30%"),
        e.Change("0.5x", shape=e.Fade()),
        e.Grow("-50%", per=2),
        e.Rescale("total", 600),
        e.Set(50),
        e.Clip(upper=50),
        e.AddSpikes("40%", "down", at=3),
        e.AddShifts("40%", "down", at=3),
    ],
    ids=lambda step: step.tag,
)
def test_strength_takes_no_share_or_level_past_zero(edit, step):
    unheld = MONTHS + 4 * (edit(MONTHS, plan=step)["series"] - MONTHS)
    result = edit(MONTHS, plan=step, strength=4)
    assert unheld.min() < 0 and np.allclose(result["series"], unheld.clip(lower=0))
    assert f"Held {(unheld < -1e-9).sum()} value" in result["applied"]
    assert np.allclose(edit(MONTHS, plan=[step, e.AllowNegative()], strength=4)["series"], unheld)


def test_strength_keeps_a_negative_sign_and_carries_out_an_amount(edit):
    assert edit([-10, 0, 10], plan=e.Change("-30%"), strength=4)["series"] == [0, 0, 0]
    assert edit([-10, 0, 10], plan=e.Change(-3), strength=4)["series"] == [-22, -12, -2]
    assert edit([10, 20], plan=e.Change("-1x"), strength=2)["series"] == [-30, -60]


@pytest.mark.parametrize("kind", ["repeated", "skipped"])
def test_a_position_counts_rows_as_events_and_spans_do(edit, kind, tmp_path):
    steps = np.sort(np.r_[0:60, 5, 9]) if kind == "repeated" else np.delete(np.arange(64), [5, 9])
    table = pd.DataFrame({"t": steps, "x": np.arange(62.0)})
    result = edit(table, plan=e.Change(100, at=[30, -1]))
    assert np.flatnonzero(result["series"].x - table.x).tolist() == [30, 61]
    assert [event["start"] for event in result["events"]] == [30, 61] and "at step 30 " in result["applied"]
    ranged = edit(table, plan=e.Change(100, where=e.Between(3, 29)))["series"]
    assert ranged.equals(edit(table, plan=e.Change(100), span=(3, 30))["series"])
    with pytest.raises(Refusal, match="steps 0 to 61"):
        edit(table, plan=e.Change(100, at=62))
    table.to_csv(tmp_path / "in.csv", index=False)
    e.save_plan(result["plan"], tmp_path / "plan.json")
    main(["edit", str(tmp_path / "in.csv"), "--plan", str(tmp_path / "plan.json"), "--no-plot"])
    assert pd.read_csv(tmp_path / "in_edited.csv").equals(result["series"])
