"""Any instruction gives a result or a `Refusal`. FUZZ_EXAMPLES in the environment sets the length of the run."""

import itertools
import os
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hf_instructts import Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.data.phrasings import parse_markup, read_marked_lines
from hf_instructts.edits.apply import apply_plans
from hf_instructts.edits.requests import EditRequest
from hf_instructts.models.component_editor.planning import make_plan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 60))
LINES = [line for line in read_marked_lines() if "{" in line]
DETAIL = re.compile(r"(?<=[{][awpdncgf]:)[^}]*")
DETAILS = sorted({words for line in LINES for words in DETAIL.findall(line)})
WORDS = sorted({word for words in DETAILS for word in words.split()} | set("- / : , . .. % = < @ ( & not but".split()))
EXTREMES = (
    "0 00 -0 1 2 -1 0.5 1e-320 1e-9 1e15 1e300 1e308 1e999 9999 0000 0001 0th 99th ٣ ² ½ nan inf 0/0 25:61".split()
)
EXTREMES += [
    "9" * 12,
    "9" * 20,
    "9" * 400,
    "billion " * 40,
    "2024-02-30",
    "0001-01-01",
    "9999-12-31",
    "2024-03-31 02:30",
]
INDEXES = [
    pd.RangeIndex(1),
    pd.RangeIndex(2),
    pd.RangeIndex(60),
    pd.date_range("2024-02-01", periods=90),
    pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/London"),
    pd.date_range("1980", periods=40, freq="YS"),
    pd.date_range("2024", periods=20, freq="ns"),
    pd.DatetimeIndex(["2024-01-01"] * 3),
    pd.DatetimeIndex(["1700-01-01", "2024-01-01", "2024-01-01", "2024-01-02", "2250-01-01"], dtype="datetime64[ns]"),
]

numbers = st.sampled_from(EXTREMES) | st.integers(0, 70).map(str)
soup = st.lists(st.sampled_from(WORDS) | numbers, min_size=1, max_size=6).map(" ".join)


@st.composite
def with_other_numbers(draw, texts):
    return re.sub(r"\d+(\.\d+)?", lambda _: draw(numbers), draw(texts))


@st.composite
def markups(draw):
    """A phrasing with other numbers, or other words, in its details."""
    line = draw(st.sampled_from(LINES))
    return DETAIL.sub(lambda old: draw(with_other_numbers(st.just(old[0])) | st.just(old[0]) | soup), line).replace(
        " < ", " "
    )


@st.composite
def series(draw):
    index = draw(st.sampled_from(INDEXES))
    t = np.arange(len(index))
    values = draw(st.sampled_from([0 * t, 0 * t + 3, 9 + t / 9 + np.sin(t) + 9 * (t == 30) + 9 * (t > 45)]))
    return pd.Series(np.where((t % 7 == 3) & draw(st.booleans()), np.nan, values), index)


def carry_out(markup, values, times=None):
    plan, quotes = make_plan(*parse_markup(markup), Timeline(len(values), times), [""], min_confidence=0)
    return apply_plans([EditRequest(values[None], times=times, plan=plan, quotes=quotes)])[0]


def test_a_reading_is_carried_out_or_refused_by_name():
    done = []

    @settings(max_examples=4 * EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(markups(), series())
    def check(markup, source):
        try:
            result = carry_out(markup, source.to_numpy(), source.index if source.index.dtype.kind == "M" else None)
        except Refusal as refusal:
            assert '"' in refusal.reason or "too large" in refusal.reason, "a refusal quotes the words at fault"
        else:
            assert result.values.shape == (1, len(source)) and result.applied and not np.isinf(result.values).any()
            done.append(markup)

    check()
    assert len(done) > EXAMPLES / 4, "refusing everything is no answer"


def test_the_pipeline_answers_or_refuses(edit):
    done = []

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(markups().map(lambda markup: parse_markup(markup)[0]) | st.text(), series(), st.sampled_from([1, 1, 1e300]))
    def check(instruction, source, strength):
        with suppress(Refusal):  # any other error fails the test
            result = edit(source, instruction, strength=strength)["series"]
            assert result.index.equals(source.index) and not np.isinf(result).any()
            done.append(instruction)

    check()
    assert len(done) > 2, "refusing everything is no answer"


def test_most_phrasings_give_a_plan_as_they_are_marked():
    timelines = [
        Timeline(len(times), times)
        for times in (pd.date_range("2018", "2027"), pd.date_range("2024", periods=9999, freq="s"))
    ]
    lines, read = [line for line in LINES if not re.search("<other|<question|{x|{c", line)][::25], set()
    for line, timeline in itertools.product(lines, timelines):
        with suppress(Refusal):
            make_plan(*parse_markup(line), timeline, [""], min_confidence=0)
            read.add(line)
    assert len(read) > 0.9 * len(lines)


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        ("<spike.add> a spike {w:at " + "9" * 1500 + " x}", "more than 40 digits"),
        ("<spike.add> a spike {a:of " + "billion " * 200 + "}", "too large"),
        ("<spike.add> a spike {w:" + "not " * 490 + "early}", "too many places"),
        ("<trend.add_up> a rise {a:of 5 per 0 steps}", "does not apply"),
        ("<spike.add_many> spikes {p:every 2 steps} {d:lasting 9000 steps}", "on top of each other"),
        ("<shift.add_up> {n:9000} steps up", "limit is 1,000"),
    ],
    ids="digits words nesting rate overlap shifts".split(),
)
def test_what_would_take_too_long_is_refused(markup, message):
    with pytest.raises(Refusal, match=message):
        carry_out(markup, np.zeros(20_000))
