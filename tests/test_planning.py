"""From a reading to a plan, with readings written out in the phrasings' markup."""

import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.data.phrasings import parse_markup
from hf_instructts.edits import *  # noqa: F403
from hf_instructts.models.component_editor.planning import make_plan

# ruff: noqa: F405
DAYS = Timeline(730, pd.date_range("2023-01-01", periods=730))


def plan(markup, names=("",)):
    return list(make_plan(*parse_markup(markup), DAYS, names, min_confidence=0.5)[0])


@pytest.mark.parametrize(
    ("markup", "step"),
    [
        ("<level.down> lower it {a:by 10}%", Change("-10%")),
        ("<level.up> raise it {a:by 1}.5", Change(1.5)),
        ("<shift.add> add a step of -{a:3}", AddShifts(3, "down")),
        ("<spike.add> a spike {a:of -5}", AddSpikes(5, "down")),
        ("<dip.add> add a dip {a:20} units {a:deep}", AddSpikes(20, "down")),
        ("<level.down> our scale reads {a:2.5} too high", Change(-2.5)),
        ("<level.down> scale it by {a:0.4}", Change("0.4x")),
        ("<level.down> divide it {a:by 4}", Change("0.25x")),
        ("<season.more> the cycle is {a:half} what it should be", Scale(Season(), by=2)),
        ("<level.up> add 5 {a:%} after {w:step 40}", Change("5%", where=Between(40))),
        ("<values.blank> blank {w:anything outside 1-8 bar}", SetMissing(where=Values(below=1) | Values(above=8))),
        (
            "<rescale.center> subtract the median {w:of the first 10 days}",
            Rescale("median", 0, by="shifting", reference=Portion("first", "10 days")),
        ),
        ("<rescale.share> as % {a:of the weekly total}", Rescale("total", 100, per="week")),
        ("<level.down> {w:the first half} should be {a:10% lower}", Change("-10%", where=Portion("first", "50%"))),
        ("<trend.less> keep only {a:a quarter} of the trend", Scale(Trend(), by=0.25)),
        ("<values.cap> it saturates {a:at plus or minus 0.8}", Clip(-0.8, 0.8)),
        ("<noise.add> add heavy noise", AddNoise("large")),
        ("<level.up> add {a:5} {w:from the start}", Change(5)),
        (
            "<context> It moved {w*:on 2024-03-01} and has read {a*:3} high ever since. <level.down> Correct that.",
            Change(-3, where=Between("2024-03-01")),
        ),
        ("<trend.more> it is too flat, <trend.more> make it {a:20%} steeper", Scale(Trend(), by=1.2)),
    ],
)
def test_a_detail_is_read_whole_and_in_its_context(markup, step):
    assert plan(markup) == [step]


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        ("<noise.remove> remove the noise 17", '"17" is for'),
        ("<level.keep> keep the mean {a:at 100}", '"at 100" does not apply'),
        ("<level.up> raise it {a:by 5} {x:on rainy days}", '"on rainy days" is more than it can take into account'),
        ("<noise.smooth> smooth it with a Kalman filter", '"kalman" does not apply'),
        ("<transform.difference> difference vs {w:last week}", "give the lag as a length"),
        ("<rescale.center> subtract the baseline, <question> which is the mean of May", 'Not sure what "which is'),
        ("<level.down> convert to eur {a:at 0.92}", "give a rate as a factor"),
        ("<gaps.fill> fill gaps {d:up to 4 days}, <gaps.fill> leave longer ones", 'Not sure what "leave longer'),
        ("<outlier.remove> should I remove the outliers?", "Not sure what"),
        ("<time.advance> the clock was {d:2 days} fast, <time.advance> move it {d:2 days} back", "Say it once"),
        ("<context> It starts with a rest. <rescale.center> Subtract the mean of that period.", "which points"),
        ("<context> March was poor. <level.up> Add {a:10%}.", "says where, give that with the edit"),
        ("<level.up> raise it {a:by 50 bps}", 'could be "by 0.5" for a rate in percent, or "by 0.5%" for a price'),
    ],
)
def test_a_word_that_nothing_accounts_for_is_refused(markup, message):
    with pytest.raises(Refusal, match=message):
        plan(markup)


def test_a_shared_place_ends_with_its_sentence():
    steps = plan("<trend.remove> {w*:After step 50}, detrend <noise.add> and add noise. <dip.add> Add a dip.")
    assert [step.where for step in steps] == [Between(50), Between(50), None]


def test_a_named_column_holds_until_another_is_named():
    markup = "<trend.remove> detrend pm2.5 <noise.add> and add noise, <dip.add> then add a dip to wind speed"
    assert [step.columns for step in plan(markup, ["a", "pm2.5", "wind_speed"])] == [
        ("pm2.5",),
        ("pm2.5",),
        ("wind_speed",),
    ]


def test_a_number_in_another_unit_is_converted_to_the_columns():
    assert plan("<values.cap> cap load {a:at 0.5 MW}", ["load_kw", "solar_kw"]) == [Clip(upper=500, columns="load_kw")]
