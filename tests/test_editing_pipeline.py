"""Inputs, options and guarantees of the editing pipeline, on the shipped editor."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

INSTRUCTIONS = [
    "Remove the trend.",
    "Make the seasonality stronger.",
    "Remove the level shifts and the outliers.",
    "Smooth it.",
    "Add noise.",
    "Add a dip.",
    "Add a seasonal pattern and an upward trend.",
    "Add a level shift.",
    "Lower the peaks.",
    "The time series exhibits high variability.",
]


@st.composite
def any_series(draw):
    rng, length = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(5, 300))
    t = np.arange(length)
    parts = [t / length, np.sin(t / rng.uniform(1, 6)), t > length / 2, t == length // 3]
    values = rng.normal(0, 0.3, length) + (rng.normal(0, 3, 4) * rng.integers(0, 2, 4)) @ parts
    values[1:-1][rng.random(length - 2) < draw(st.sampled_from([0, 0.1]))] = np.nan
    return values


@given(any_series(), st.sampled_from(INSTRUCTIONS))
def test_strength_scales_the_change_and_gaps_stay(edit, values, instruction):
    values[0] = min(values[0], -0.1)  # or else zero would be a floor
    original = values.copy()
    none, half, whole = (edit(values, instruction, strength=s)["series"] for s in (0, 0.5, 1))
    np.testing.assert_array_equal(values, original)
    np.testing.assert_array_equal(none, values)
    np.testing.assert_array_equal(np.isnan(whole), np.isnan(values))
    np.testing.assert_allclose(half - values, (whole - values) / 2, atol=1e-9)


@given(any_series(), st.sampled_from(INSTRUCTIONS), st.floats(0, 0.5))
def test_values_outside_the_span_come_back_exactly(edit, values, instruction, share):
    start, stop = int(share * len(values)), len(values) - 1
    values[start] = 0
    result = edit(values, instruction, span=(start, stop))["series"]
    np.testing.assert_array_equal(np.delete(result, np.s_[start:stop]), np.delete(values, np.s_[start:stop]))


@settings(max_examples=60)
@given(any_series(), st.sampled_from(INSTRUCTIONS), st.sampled_from([(1, 1e9), (1e-9, 0), (1e12, -3e12)]))
def test_a_change_of_units_gives_the_same_edit(edit, values, instruction, units):
    scale, offset = units
    values[0] = min(values[0], -0.1)  # or else zero would be a floor, which has no place in other units
    converted = (edit(values * scale + offset, instruction)["series"] - offset) / scale
    np.testing.assert_allclose(converted, edit(values, instruction)["series"], atol=2e-3)


@settings(max_examples=120)
@given(
    arrays(float, st.integers(2, 40), elements=st.sampled_from([0, 1, -1, 1e-200, 1e100, np.nan]) | st.floats(-9, 9)),
    st.sampled_from(INSTRUCTIONS),
)
def test_odd_series_give_finite_results(edit, values, instruction):
    values[0] = 1
    np.testing.assert_array_equal(np.isfinite(edit(values, instruction)["series"]), ~np.isnan(values))


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        np.array,
        lambda x: np.array([x, x], dtype=np.float32),
        lambda x: torch.tensor(x, dtype=torch.float32),
        lambda x: pd.Series(x, index=list("abcde"), name="units", dtype="Float64"),
        lambda x: pd.DataFrame({"units": np.float32(x), "shop": "A"}, index=[9, 7, 5, 3, 1]),
    ],
)
def test_the_result_has_the_type_shape_and_index_of_the_input(edit, make):
    source, wanted = make([1.0, 2.0, 3.0, 4.0, 5.0]), make([3.0] * 5)
    before, result = copy.deepcopy(source), edit(source, "Remove the trend.")["series"]
    assert type(result) is type(source)
    if isinstance(source, pd.Series | pd.DataFrame):
        pd.testing.assert_frame_equal(pd.DataFrame(result), pd.DataFrame(wanted))
        assert source.equals(before)
    else:
        torch.testing.assert_close(torch.as_tensor(result), torch.as_tensor(wanted))
        np.testing.assert_array_equal(source, before)


def test_integers_are_not_rounded_and_constants_can_be_edited(edit):
    assert edit(np.array([0, 1, 2, 3]), "Remove the trend.")["series"] == pytest.approx([1.5] * 4)
    assert np.std(edit([7] * 50, "Add noise.")["series"]) > 0
    assert edit([7] * 50, "Remove the noise and the trend.")["series"] == [7] * 50


def test_dated_rows_are_edited_in_time_order(edit, daily):
    shuffled = daily.sample(frac=1, random_state=0)
    result = edit(shuffled, "Add an upward trend.")["series"]
    pd.testing.assert_series_equal(result, edit(daily, "Add an upward trend.")["series"][shuffled.index])


def test_a_span_of_timestamps_includes_both_ends(edit, daily):
    changed = edit(daily, "Add noise.", span=("2024-03-01", pd.Timestamp("2024-03-10")))["series"] != daily
    assert changed[changed].index.tolist() == pd.date_range("2024-03-01", "2024-03-10").tolist()


def test_a_row_alone_equals_the_row_in_a_batch_a_data_set_or_a_stream(edit, values):
    rows = [values[: 40 * (i + 1)].tolist() for i in range(len(INSTRUCTIONS))]
    alone = [edit(row, instruction) for row, instruction in zip(rows, INSTRUCTIONS, strict=True)]
    assert edit(rows, INSTRUCTIONS, batch_size=3) == alone
    assert edit(Dataset.from_dict({"series": rows}), INSTRUCTIONS) == alone
    assert list(edit(iter(rows), iter(INSTRUCTIONS))) == alone


def test_a_stream_is_read_as_it_is_needed(edit, values):
    endless = iter(lambda: values.tolist(), None)
    assert next(edit(endless, "Add noise.")) == edit(values.tolist(), "Add noise.")


def test_series_of_one_length_are_edited_together_as_they_are_alone(edit, values, daily):
    rows = [np.roll(values, 37 * i)[:120] for i in range(len(INSTRUCTIONS))]
    rows += [pd.Series(rows[0], daily.index[:120]), pd.Series(rows[0], daily.index[:240:2])]
    texts = [*INSTRUCTIONS, "Add a spike of 9 on 2023-02-02.", "Add a spike of 9 on 2023-02-02."]
    for row, text, result in zip(rows, texts, edit(rows, texts), strict=True):
        alone = edit(row, text)
        assert np.array_equal(result["series"], alone["series"]) and result["applied"] == alone["applied"]


def test_a_stream_of_long_series_is_taken_a_few_at_a_time(edit):
    taken = []

    def stream():
        while True:
            taken.append(1)
            yield np.ones(400_000)

    assert next(edit(stream(), "Add 1 to every value."))["series"][0] == 2 and len(taken) == 3


def test_an_iterable_data_set_gives_an_iterator(edit):
    results = edit(Dataset.from_dict({"series": [[1, 2, 3]] * 3}).to_iterable_dataset(), "Remove the trend.")
    assert next(results)["series"] == pytest.approx([2] * 3) and len(list(results)) == 2


@pytest.mark.parametrize("bad", [[1, np.inf], {"values": [1, 2]}, [1.0]])
def test_a_bad_row_is_named_after_the_rows_before_it_are_delivered(edit, bad):
    delivered = []
    with pytest.raises(ValueError, match=r"^Series 77: "):
        delivered.extend(edit(iter([[1, 2]] * 77 + [bad] + [[1, 2]] * 50), "Add a spike at step 1."))
    assert len(delivered) == 77


def test_seeds_pick_variants_and_series_draw_their_own_noise(edit, values):
    first, again, other = (edit(values, "Add noise.", seed=seed)["series"] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    neighbour = edit(values[::-1], "Add noise.")["series"] - values[::-1]
    assert abs(np.corrcoef(first - values, neighbour)[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([], {}, "empty"),
        ([np.nan, None], {}, "All values .* are missing"),
        ([1, np.inf], {}, "infinite at position 1"),
        ([1, "2"], {}, "position 1 holds '2'"),
        ("sales.csv", {}, "not str"),
        (np.zeros((2, 2, 2)), {}, r"not \(2, 2, 2\)"),
        (pd.DataFrame({"shop": ["a"]}), {}, "no numeric column"),
        ([[1, 2], [3, np.inf]], {}, "Series 1: .*infinite"),
        ([[1, 2], [3, 4]], {"instruction": ["Smooth it."]}, "2 series but 1 values"),
        ([1, 2], {"instruction": " "}, "must be a text"),
        ([1, 2], {"instruction": "a" * 2001}, "limit is 2,000"),
        (np.broadcast_to(0.0, 10**12), {}, "limit is 100,000,000"),
        (torch.zeros(1).expand(10**12), {}, "limit is 100,000,000"),
        (range(10**30), {}, "limit is 100,000,000"),
        (None, {"length": 10**12}, "2 to 100,000,000"),
        ([[1, 2]], {"batch_size": -1}, "batch_size"),
        ([1, 2], {"strength": -1}, "strength"),
        ([1, 2], {"span": (1, 3)}, "span"),
        ([1, 2], {"span": ("2024", "2025")}, "no dates"),
        ([1, 2], {"length": 5}, "generating"),
    ],
)
def test_bad_input_is_named(edit, series, options, message):
    with pytest.raises(ValueError, match=message):
        edit(series, **{"instruction": "Smooth it.", **options})
