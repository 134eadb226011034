"""Any instruction gives a result or a `ValueError`. FUZZ_EXAMPLES in the environment sets the length of the run."""

import os
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hf_instructts.core.timeline import Timeline
from hf_instructts.data.phrasings import parse_markup, read_marked_lines
from hf_instructts.edits.apply import Job, apply_edits
from hf_instructts.edits.requests import EditRequest
from hf_instructts.models.component_editor.grammars.places import read_place
from hf_instructts.models.component_editor.grammars.quantities import (
    read_amount,
    read_channels,
    read_choice,
    read_lengths,
)
from hf_instructts.models.component_editor.planning import make_plan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 60))
LINES = [line for line in read_marked_lines() if "{" in line]
DETAIL = re.compile(r"(?<=[{][awpdnc]:)[^}]*")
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


details = with_other_numbers(st.sampled_from(DETAILS)) | soup | st.text(max_size=12)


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


def timeline_of(index):
    return Timeline(len(index), index if isinstance(index, pd.DatetimeIndex) else None)


@settings(max_examples=2 * EXAMPLES)
@given(details, st.sampled_from(INDEXES))
def test_a_detail_is_read_as_a_usable_value_or_refused(words, index):
    timeline = timeline_of(index)
    with suppress(ValueError):
        place = read_place(words, timeline)
        assert place.mask.shape == (len(index),) and place.mask.any() and place.mask[list(place.points)].all()
    with suppress(ValueError):
        amount = read_amount(words, "", "", timeline)
        assert np.isfinite(amount.value) and (amount.per is None or 0 < amount.per < np.inf)
    with suppress(ValueError):
        assert all(0 < length < np.inf for length in read_lengths(words, timeline))
    with suppress(ValueError):
        assert read_choice(words).skip >= 0
    with suppress(ValueError):
        assert set(read_channels(words, 3)) <= {0, 1, 2}


@settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
@given(markups(), series())
def test_a_reading_is_carried_out_or_refused_by_name(markup, source):
    values, timeline = source.to_numpy()[None], timeline_of(source.index)
    try:
        edits = make_plan(*parse_markup(markup), timeline, [""], min_confidence=0)
        (result,) = apply_edits([Job(values, edits, timeline, EditRequest(values, ""))])
    except ValueError as error:
        assert '"' in str(error), "a refusal quotes the words at fault"
    else:
        assert result.values.shape == values.shape and result.applied


@settings(max_examples=EXAMPLES // 3, suppress_health_check=list(HealthCheck))
@given(markups().map(lambda markup: parse_markup(markup)[0]) | st.text(), series(), st.sampled_from([1, 1, 1e300]))
def test_the_pipeline_answers_or_refuses(edit, instruction, source, strength):
    with suppress(ValueError):
        result = edit(source, instruction, strength=strength)["series"]
        assert np.isfinite(result).equals(source.notna())


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        ("<spike.add> a spike {w:at " + "9" * 1500 + " x}", "more than 40 digits"),
        ("<spike.add> a spike {a:of " + "hundred " * 200 + "}", "too large"),
        ("<spike.add> a spike {w:" + "not " * 490 + "early}", "too many places"),
        ("<trend.add_up> a rise {a:of 5 per 0 steps}", "not a usable number"),
        ("<spike.add_many> spikes {p:every 2 steps} {d:lasting 9000 steps}", "on top of each other"),
        ("<shift.add_up> {n:9000} steps up", "limit is 1,000"),
    ],
    ids="digits words nesting rate overlap shifts".split(),
)
def test_what_would_take_too_long_is_refused(markup, message):
    values, timeline = np.zeros((1, 20_000)), Timeline(20_000)
    with pytest.raises(ValueError, match=message):
        edits = make_plan(*parse_markup(markup), timeline, [""], min_confidence=0)
        apply_edits([Job(values, edits, timeline, EditRequest(values, ""))])
