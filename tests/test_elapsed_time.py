"""A series whose index or time column is elapsed time has lengths of time, and no calendar."""

import numpy as np
import pandas as pd
import pytest

from hf_instructts import Refusal, describe
from hf_instructts.core.elapsed import elapsed_unit
from hf_instructts.edits import Between, Calendar, Change, Delay, Hours, Lasting, Notch, Portion, Profile, Rolling
from instructts_cli import main

SECONDS = 400 + np.arange(120) / 2
VALUES = np.random.default_rng(0).normal(70, 3, 120).round(2)
IS_INSIDE = (SECONDS >= 420) & (SECONDS <= 450)
RAISE = [Change(5, where=Between("420 seconds", "450 seconds"))]
PULSE = pd.Series(VALUES, pd.Index(SECONDS, name="seconds"), name="bpm")
FORMS = {
    "index": PULSE,
    "milliseconds": PULSE.set_axis(pd.RangeIndex(400_000, 460_000, 500, name="Time (ms)")),
    "minutes": PULSE.set_axis(pd.Index(SECONDS / 60, name="minutes")).to_frame(),
    "timedeltas": PULSE.set_axis(pd.to_timedelta(SECONDS, "s")),
    "column": PULSE.reset_index(),
    "counter": PULSE.rename_axis("time_s").reset_index().rename_axis("sample").reset_index(),
    "typed column": pd.DataFrame({"since": pd.to_timedelta(SECONDS, "s"), "bpm": VALUES}),
}


def values_of(result):
    return np.asarray(result["series"]["bpm"] if result["series"].ndim > 1 else result["series"])


@pytest.mark.parametrize("form", FORMS)
def test_a_place_is_in_the_times_own_values(edit, form):
    result = edit(FORMS[form], plan=RAISE)
    assert np.allclose(values_of(result), VALUES + 5 * IS_INSIDE) and result["series"].index.equals(FORMS[form].index)
    words = {"minutes": "7 min to 7.5 min", "milliseconds": "420000 ms to 450000 ms"}.get(form, "420 s to 450 s")
    assert f"from {words}." in result["applied"]


@pytest.mark.parametrize("form", ["index", "timedeltas", "column"])
def test_rows_may_be_missing_or_out_of_order(edit, form):
    kept = np.r_[0:50, 60:120] if form == "column" else np.random.default_rng(0).permutation(np.r_[0:50, 60:120])
    assert np.allclose(values_of(edit(FORMS[form].iloc[kept], plan=RAISE)), (VALUES + 5 * IS_INSIDE)[kept])


def test_lengths_of_time_on_irregular_times(edit):
    times = pd.to_timedelta(np.random.default_rng(1).uniform(0.2, 2, 120).cumsum().round(3), "s")
    series, seconds = pd.Series(VALUES, times), times.total_seconds()
    assert np.allclose(edit(series, plan=Rolling("10 seconds"))["series"], series.rolling("10s").mean())
    first = edit(series, plan=Change(1, where=Portion("first", "20 seconds")))["series"]
    assert np.allclose(first - series, seconds < seconds[0] + 20)
    assert np.allclose(edit(series, plan=RAISE[0].replace(where=Between("20 s", "50 s")))["series"] - series,
                       5 * ((seconds >= 20) & (seconds <= 50)))  # fmt: skip
    assert edit(series, plan=Delay("5 seconds"))["series"][:3].isna().all()


def test_times_may_be_negative_or_fall_between_points(edit):
    series = pd.Series(0.0, pd.Index(np.arange(-4, 6) / 2, name="t_s"))
    for where, wanted in [(Between("-1 s", "0 s"), [2, 3, 4]), ("0.7 s", [5]), (Lasting("0.2 s", "1 s"), [5, 6])]:
        assert np.flatnonzero(edit(series, plan=Change(1, where=where))["series"]).tolist() == wanted
    with pytest.raises(Refusal, match=r"runs from -2 s to 2\.5 s"):
        edit(series, plan=Change(1, where="9 s"))


def test_rounded_times_give_the_true_sampling_rate(edit):
    times = np.arange(3600) / 360
    hum = pd.Series(np.sin(2 * np.pi * 50 * times), pd.Index(times.round(3), name="time_s"), name="mv")
    for series in (hum, hum.reset_index()):
        assert np.abs(pd.DataFrame(edit(series, plan=Notch("50 Hz"))["series"])["mv"].iloc[900:-900]).max() < 0.01


@pytest.mark.parametrize(
    ("instruction", "wanted"),
    [
        ("Add 5 from 420 to 450 seconds", VALUES + 5 * IS_INSIDE),
        ("Add 5 in the first 10 seconds", VALUES + 5 * (SECONDS < 410)),
        ("Add 5 from 0 to 410 seconds", VALUES + 5 * (SECONDS <= 410)),
        ("Apply a trailing 10 s moving average", PULSE.rolling(20, 1).mean()),
    ],
)
def test_instructions_may_speak_of_seconds(edit, instruction, wanted):
    assert np.allclose(edit(PULSE, instruction)["series"], wanted)


@pytest.mark.parametrize(
    "step",
    [
        *(Change(1, where=where) for where in ("1970-01-01", Calendar(weekdays="thursday"), Hours("00:00", "00:07"))),
        Profile("time of day"),
    ],
)
def test_the_calendar_is_refused(edit, step):
    with pytest.raises(Refusal, match="no dates"):
        edit(PULSE, plan=step)


def test_only_a_name_with_a_unit_gives_a_time_axis(edit):
    names = ["secs", "t [s]", "Elapsed Time (sec)", "timeSec", "time_in_seconds", "seconds_elapsed"]
    assert {elapsed_unit(name) for name in names} == {"seconds"} and elapsed_unit("time_µs") == "microseconds"
    assert not any(map(elapsed_unit, ["t", "time", "ts", "times", "min", "hour", "rr_ms", "response_time_ms", None]))
    with pytest.raises(Refusal, match="no dates"):
        edit(PULSE.rename_axis("time"), plan=Rolling("10 seconds"))


def test_a_measurement_in_seconds_stays_one(edit):
    for table in (pd.DataFrame({"seconds": VALUES, "calls": VALUES}), pd.DataFrame({"seconds": SECONDS})):
        assert np.allclose(edit(table, plan=Change(1))["series"], table + 1)


def test_describe_speaks_in_seconds():
    wave = PULSE + 30 * np.sin(2 * np.pi * SECONDS / 5) + 200 * (SECONDS == 430)
    assert "cycle of 5 seconds" in (text := describe(wave)["text"]) and "at 430 s" in text


def test_the_command_reads_a_column_of_seconds(tmp_path, capsys):
    table = pd.concat([PULSE.reset_index().assign(subject=name).drop(range(50, 60)) for name in "ab"])
    table.to_csv(tmp_path / "in.csv", index=False)
    main(["edit", str(tmp_path / "in.csv"), "Add 5 from 420 to 450 seconds"])
    wanted = table.assign(bpm=table.bpm + 5 * table.seconds.between(420, 450))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "in_edited.csv"), wanted.reset_index(drop=True))
    assert "from 420 s to 450 s" in capsys.readouterr().out
