import numpy as np
import pandas as pd
import pytest

from hf_instructts.core.timeline import Timeline
from hf_instructts.models.component_editor.grammars.places import read_place
from hf_instructts.models.component_editor.grammars.quantities import (
    Amount,
    Choice,
    read_amount,
    read_channels,
    read_choice,
    read_lengths,
)

STEPS = Timeline(200)
DAYS = Timeline(730, pd.date_range("2023-01-01", periods=730))
HOURS = Timeline(72, pd.date_range("2024-03-01", periods=72, freq="h", tz="Europe/Paris"))


@pytest.mark.parametrize(
    ("words", "timeline", "runs"),
    [
        ("at step 120", STEPS, [(120, 121)]),
        ("at t=0", STEPS, [(0, 1)]),
        ("at the 100th point", STEPS, [(99, 100)]),
        ("at steps 10, 50 and 90", STEPS, [(10, 11), (50, 51), (90, 91)]),
        ("at step one hundred and twenty", STEPS, [(120, 121)]),
        ("in the secnod half of the series", STEPS, [(100, 200)]),
        ("in the last 10%", STEPS, [(180, 200)]),
        ("over the first two thirds", STEPS, [(0, 133)]),
        ("between 40 and 80", STEPS, [(40, 81)]),
        ("rows 40-80", STEPS, [(40, 81)]),
        ("from step 150 to the end", STEPS, [(150, 200)]),
        ("from 150 to 200", STEPS, [(150, 200)]),
        ("from step 150 on", STEPS, [(150, 200)]),
        ("before step 30", STEPS, [(0, 30)]),
        ("except in the last twenty points", STEPS, [(0, 180)]),
        ("at the very end", STEPS, [(160, 200)]),
        ("from 2024-03-01 on", DAYS, [(425, 730)]),
        ("on March 1st, 2024", DAYS, [(425, 426)]),
        ("on 25/12/2023", DAYS, [(358, 359)]),
        ("in March", DAYS, [(59, 90), (425, 456)]),
        ("after March 2024", DAYS, [(456, 730)]),
        ("from 1 to 15 March 2024", DAYS, [(425, 440)]),
        ("from March to April 2024", DAYS, [(425, 486)]),
        ("from December to February", DAYS, [(0, 59), (334, 425), (700, 730)]),
        ("in Q1 2024", DAYS, [(365, 456)]),
        ("in 2023", DAYS, [(0, 365)]),
        ("in the first week of March 2024", DAYS, [(425, 432)]),
        ("in the last two weeks", DAYS, [(716, 730)]),
        ("on weekends", HOURS, [(24, 72)]),
        ("from 9am to 5pm", HOURS, [(9, 18), (33, 42), (57, 66)]),
        ("at 2024-03-02 14:00", HOURS, [(38, 39)]),
    ],
)
def test_places(words, timeline, runs):
    assert read_place(words, timeline).runs == runs


@pytest.mark.parametrize(
    ("words", "timeline", "cause"),
    [
        ("at step 200", STEPS, "steps 0 to 199"),
        ("in March", STEPS, "no dates"),
        ("in the last 500 points", STEPS, "only 200 points"),
        ("from 80 to 40", STEPS, "ends before it starts"),
        ("during the outage", STEPS, "give a step"),
        ("on 01/02/2024", DAYS, "day or the month"),
        ("on 2024-02-30", DAYS, "no such date"),
        ("in March 2031", DAYS, "no point falls there"),
        ("from March on", DAYS, "more than once"),
    ],
)
def test_places_that_cannot_be_honoured(words, timeline, cause):
    with pytest.raises(ValueError, match=cause):
        read_place(words, timeline)


@pytest.mark.parametrize(
    ("before", "words", "amount"),
    [
        ("", "by 20%", Amount("share", 0.2)),
        ("", "to twenty-five percent", Amount("times", 0.25)),
        ("", "by two thirds", Amount("share", 2 / 3)),
        ("", "half as", Amount("times", 0.5)),
        ("", "Halve", Amount("times", 0.5)),
        ("", "threefold", Amount("times", 3)),
        ("multiply it ", "by 1.5", Amount("times", 1.5)),
        ("divide it ", "by 4", Amount("times", 0.25)),
        ("raise it ", "by 1,500", Amount("units", 1500)),
        ("", "of 2.5e-9", Amount("units", 2.5e-9)),
        ("", "up to 2k", Amount("target", 2000)),
        ("", "4-sigma", Amount("sigmas", 4)),
        ("", "with sigma 4", Amount("units", 4)),
        ("", "with variance 4", Amount("units", 2)),
        ("", "of 3 a week", Amount("units", 3, per=7)),
    ],
)
def test_amounts(before, words, amount):
    found = read_amount(words, before, "", DAYS)
    assert (found.kind, found.per) == (amount.kind, amount.per)
    assert found.value == pytest.approx(amount.value)


def test_periods_counts_and_channels():
    assert read_lengths("weekly", DAYS) == [7]
    assert read_lengths("daily and weekly", HOURS) == [24, 168]
    assert read_lengths("with period 12.5", STEPS) == [12.5]
    assert read_lengths("yearly", Timeline(36, pd.date_range("2020", periods=36, freq="MS"))) == [12]
    assert read_choice("the two biggest") == Choice(2, "largest")
    assert read_choice("the second") == Choice(1, "first", skip=1)
    assert read_channels("the second column", 3) == [1]
    with pytest.raises(ValueError, match="no dates"):
        read_lengths("weekly", STEPS)


def test_not_turns_a_place_round():
    assert np.array_equal(read_place("not on weekends", DAYS).mask, DAYS.times.day_of_week < 5)
