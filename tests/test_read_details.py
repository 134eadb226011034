import numpy as np
import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts.core.masks import runs_of
from hf_instructts.core.timeline import Timeline
from hf_instructts.edits.block import Block
from hf_instructts.models.component_editor.columns import numbered_columns
from hf_instructts.models.component_editor.grammars.amounts import Quantity, read_amounts
from hf_instructts.models.component_editor.grammars.counts import Choice, read_choice
from hf_instructts.models.component_editor.grammars.lengths import Measure, read_lengths
from hf_instructts.models.component_editor.grammars.places import read_place
from hf_instructts.models.component_editor.grammars.tokens import tokenise

STEPS = Timeline(200)
DAYS = Timeline(730, pd.date_range("2023-01-01", periods=730))
HOURS = Timeline(72, pd.date_range("2024-03-01", periods=72, freq="h", tz="Europe/Paris"))


def runs_at(words, timeline):
    """The stretches of a place, in a series whose values count up from -2."""
    block = Block(np.arange(timeline.length)[None] - 2.0, timeline, "", [])
    return runs_of(read_place(tokenise(words), timeline).place.locate(block).row(0).mask)


@pytest.mark.parametrize(
    ("words", "timeline", "runs"),
    [
        ("at step 120", STEPS, [(120, 121)]),
        ("at t=0", STEPS, [(0, 1)]),
        ("for the last half day", HOURS, [(60, 72)]),
        ("at the 100th point", STEPS, [(99, 100)]),
        ("at steps 10, 50 and 90", STEPS, [(10, 11), (50, 51), (90, 91)]),
        ("at step one hundred and twenty", STEPS, [(120, 121)]),
        ("in the second half of the series", STEPS, [(100, 200)]),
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
        ("on the last day of each quarter in 2023", DAYS, [(89, 90), (180, 181), (272, 273), (364, 365)]),
        ("on the first Monday of March", DAYS, [(64, 65), (428, 429)]),
        ("on Black Friday 2023", DAYS, [(327, 328)]),
        ("in the week before Christmas", DAYS, [(351, 358), (717, 724)]),
        ("on Fridays in February 2023", DAYS, [(33, 34), (40, 41), (47, 48), (54, 55)]),
        ("during the storm on 18 Feb 2024", DAYS, [(413, 414)]),
        ("between day 10 and day 50", STEPS, [(10, 51)]),
        ("values above 190", STEPS, [(193, 200)]),
        ("negative values", STEPS, [(0, 2)]),
        ("anything below 0 or above 195", STEPS, [(0, 2), (198, 200)]),
        ("the -2 readings", STEPS, [(0, 1)]),
        ("2-4pm on March 2", HOURS, [(38, 41)]),
        ("on weekends", HOURS, [(24, 72)]),
        ("from 9am to 5pm", HOURS, [(9, 18), (33, 42), (57, 66)]),
        ("at 2024-03-02 14:00", HOURS, [(38, 39)]),
    ],
)
def test_places(words, timeline, runs):
    assert runs_at(words, timeline) == runs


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
        ("on rainy days in March", DAYS, "give a step"),
        ("in the last quarter", DAYS, "three months or a fourth"),
        ("in March 2031", DAYS, "no point falls there"),
        ("from March on", DAYS, "more than once"),
    ],
)
def test_places_that_cannot_be_honoured(words, timeline, cause):
    with pytest.raises(Refusal, match=cause):
        runs_at(words, timeline)


@pytest.mark.parametrize(
    ("words", "amounts"),
    [
        ("by 20%", [Quantity(20, "%", relation="by")]),
        ("to twenty-five percent", [Quantity(25, "%", relation="to")]),
        ("by two thirds", [Quantity(200 / 3, "%", relation="by")]),
        ("half as", [Quantity(50, "%", relation="of")]),
        ("Halve", [Quantity(0.5, "x")]),
        ("threefold", [Quantity(3, "x")]),
        ("by 1,500", [Quantity(1500, relation="by")]),
        ("of 2.5e-9", [Quantity(2.5e-9)]),
        ("of 2M", [Quantity(2e6)]),
        ("up to 2k", [Quantity(2000, relation="to")]),
        ("by 50 bps", [Quantity(50, "bps", relation="by")]),
        ("4-sigma", [Quantity(4, "sigma")]),
        ("with sigma 4", [Quantity(4, name="std")]),
        ("mean 0 and variance 4", [Quantity(0, name="mean"), Quantity(4, name="variance")]),
        ("of 3 a week", [Quantity(3, per=Measure(1, "week"))]),
        ("between -1 and 1", [Quantity(-1, high=1, is_signed=True)]),
    ],
)
def test_amounts(words, amounts):
    assert read_amounts(tokenise(words)) == amounts


def test_lengths_counts_and_channels():
    def lengths(words):
        return [length.length_or_range for length in read_lengths(tokenise(words))]

    assert lengths("daily and weekly") == ["1 day", "1 week"] and lengths("with period 12.5") == [12.5]
    assert lengths("3 cycles per minute") == ["0.333333333333333 minutes"] and lengths("0.5-40 Hz") == [
        ("0.5 Hz", "40 Hz")
    ]
    assert read_choice(tokenise("the two biggest")) == Choice(2, "largest")
    assert read_choice(tokenise("the second")) == Choice(1, "first", skip=1)
    assert read_choice(tokenise("between 3 and 6")) == Choice((3, 6))
    assert numbered_columns(tokenise("the second column"), 3) == (1,)


def test_not_turns_a_place_round():
    assert runs_at("not on weekends", DAYS) == runs_of(DAYS.times.day_of_week < 5)


def test_a_level_is_not_compared_with_a_year():
    assert runs_at("outside p5 to p95", HOURS) == [(0, 4), (68, 72)]
