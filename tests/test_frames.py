"""A frame's columns get their roles, and its rows their order, as a file's do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_instructts.core.errors import Refusal
from hf_instructts.core.grid import grid_places
from hf_instructts.tables.frames import split_frame

DAYS = pd.date_range("2024-01-01", periods=6)
LONG = pd.DataFrame({"date": DAYS.repeat(2), "store": [17, 4] * 6, "zip": [10115, 80331] * 6, "y": np.arange(12.0)})


def series_of(frame, **options):
    found = split_frame(frame, **options)
    array = frame.iloc[:, found.values].to_numpy(float)
    pairs = (pair for block in found.blocks() for pair in zip(block.numbers, block.gather(array), strict=True))
    return {found.panel.keys[number]: values[:, 0].tolist() for number, values in reversed(list(pairs))}


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG[::-1],
        LONG.set_index("date"),
        LONG.set_index(["store", "date"]),
        LONG.set_index(["store", "date"]).rename_axis([None, None]).drop(columns="zip"),
        LONG.astype({"store": "category", "date": str}),
        LONG.convert_dtypes(dtype_backend="pyarrow"),
        LONG.assign(date=LONG.date.dt.to_period("D")),
        LONG.assign(date=LONG.date.dt.date),
        LONG.drop(columns="date").assign(year=np.arange(2000, 2006).repeat(2)),
        LONG.drop(columns="date").set_axis(np.arange(2000, 2006).repeat(2)),
    ],
)
def test_a_long_frame_in_any_form_gives_its_series(frame):
    assert series_of(frame) == {"17": [0, 2, 4, 6, 8, 10], "4": [1, 3, 5, 7, 9, 11]}
    assert frame.columns[split_frame(frame).values].tolist() == ["y"]


def test_labels_are_values_only_when_named():
    frame = LONG[::2].assign(year=2024, CustomerID=7, sensor=[3, 4, 4, 3, 3, 4])
    assert frame.columns[split_frame(frame).values].tolist() == ["y", "sensor"] and not split_frame(frame).ids
    assert frame.columns[split_frame(frame, named=["ZIP"]).values].tolist() == ["zip", "y", "sensor"]
    assert split_frame(pd.DataFrame({"day": [3.5, 1.5]})).values == [0]


def test_a_plain_frame_is_one_series():
    found = split_frame(pd.DataFrame({"a": 1.0, 0: 2.0}, DAYS))
    (block,) = found.blocks()
    assert found.is_plain and found.values == [0, 1] and block.index.equals(DAYS)
    assert not split_frame(pd.DataFrame({"a": 1.0}, DAYS[::-1])).is_plain
    with pytest.raises(Refusal, match=r"rows 0 and 1.*`id_column`"):
        series_of(LONG, id_column=[])


def test_an_id_that_shows_only_early_in_a_large_frame_is_found():
    times = pd.date_range("2024", periods=40_000, freq="D")
    frame = pd.DataFrame({"date": times.append(times[:50]), "room": ["a"] * 40_000 + ["b"] * 50, "y": range(40_050)})
    assert np.diff(split_frame(frame).panel.bounds).tolist() == [40_000, 50]


@given(st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=1, max_size=6), st.integers(0, 9))
def test_blocks_hold_each_series_once_and_in_order(days, seed):
    rows = [(f"s{key}", DAYS[day], 10.0 * key + day) for key, each in enumerate(days) for day in each]
    frame = pd.DataFrame([*rows, rows[0]], columns=["name", "date", "y"]).sample(frac=1, random_state=seed)
    wanted = {f"s{key}": [10 * key + day for day in sorted(each)] for key, each in enumerate(days)}
    assert series_of(frame, id_column="name") == wanted
    array, result = frame[["y"]].to_numpy(), np.zeros((len(frame), 1))
    for block in split_frame(frame, "name").blocks():
        assert (block.gather(array)[..., 0] % 10 == block.index.day.to_numpy() - 1).all()
        block.put(result, block.gather(array) + 1)
    assert (result == array + 1).all()


def test_the_grid_knows_weekends_months_and_irregular_times():
    days = pd.bdate_range("2024-01-01", periods=12).delete(2)
    assert grid_places(days).tolist() == [0, 1, *range(3, 12)]
    assert grid_places(days, skip_weekends=False).tolist() == (days - days[0]).days.tolist()
    months = pd.date_range("2000", periods=90, freq="MS").delete(range(10, 70))
    assert grid_places(months).tolist() == [*range(10), *range(70, 90)] and grid_places(months, 5)[10] == 15
    uneven = np.array([0, 1, 2, 3.4, 6, 7])
    assert grid_places(uneven)[-1] == 5 and grid_places(uneven, snap=True)[-1] == 7
    assert grid_places(np.array([0, 1, 2, 500])).tolist() == [0, 1, 2, 3]
