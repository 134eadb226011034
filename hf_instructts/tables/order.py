"""Putting the rows of one series in time order, through gaps, repeats and changes of the clock."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..core.grid import grid_places

REPEATS = 0.05  # the share of rows that may give another value for a time
_MOST_READINGS = 5
# One zone for each rule of daylight saving, and then the other offsets under those rules.
_RULES = ("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney", "NZ")
_ZONES = (
    *_RULES,
    *(f"America/{city}" for city in "Chicago Denver Los_Angeles Anchorage Halifax St_Johns Santiago".split()),
    *"America/Sao_Paulo America/Mexico_City Atlantic/Azores Australia/Adelaide Asia/Jerusalem Africa/Cairo".split(),
)


@dataclass
class SeriesRows:
    """Where one series stands in a table.

    Args:
        key: Its id; "" in a table of one series.
        index: Its timestamps in order, each once, or else its positions.
        readings: Of shape `(readings, time)`: the position of each point's row, or -1 for a skipped step. Where a time
            has several values, the second reading has the second of them, and so on. Each reading is edited as a
            series of its own, so that a repeat does not shift what comes after it.
        copies: Of shape `(2, copies)`: the positions of rows that were entered twice, and of their originals.
    """

    key: str
    index: pd.Index
    readings: np.ndarray
    copies: np.ndarray = field(default_factory=lambda: np.empty((2, 0), int))

    def take(self, values: pd.DataFrame) -> list[pd.DataFrame]:
        """Each reading of `values`, a frame of floats with the table's rows."""
        array = values.to_numpy()
        return [
            pd.DataFrame(np.where(rows[:, None] < 0, np.nan, array[rows]), self.index, values.columns)
            for rows in self.readings
        ]

    def put(self, array: np.ndarray, readings: list[np.ndarray]) -> None:
        """Write each reading's `(time, columns)` values into the table's `(rows, columns)` array."""
        for rows, values in zip(self.readings[::-1], readings[::-1], strict=True):
            array[rows[rows >= 0]] = values[rows >= 0]
        array[self.copies[0]] = array[self.copies[1]]


def split_series(keys: pd.DataFrame, values: pd.DataFrame) -> Iterator[SeriesRows]:
    """The series in the order of their first rows. A row with neither a time nor a value belongs to none.

    Args:
        keys: As `Roles.keys` gives them.
        values: Each row's numbers.

    Raises:
        Refusal: If a row's place in its series cannot be told.
    """
    times = pd.Index(keys["time"]) if "time" in keys else None
    usable = np.flatnonzero(np.ones(len(keys)) if times is None else times.notna() | values.notna().any(axis=1))
    codes, ids = keys["id"].iloc[usable].factorize()
    groups = np.split(usable[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
    for key, rows in zip(ids, groups, strict=False):
        if times is None:
            yield SeriesRows(key, pd.RangeIndex(len(rows)), rows[None])
        else:
            yield _in_order(key, rows, times[rows], keys, values)


def _in_order(key: str, rows: np.ndarray, times: pd.Index, keys: pd.DataFrame, values: pd.DataFrame) -> SeriesRows:
    if isinstance(times, pd.DatetimeIndex) and "offset" in keys:
        times = _on_local_clock(times, keys["offset"].to_numpy()[rows])
    if times.hasnans:
        times = _filled(times, keys.index[rows])
    if times[0] > times[-1]:  # reversing a newest-first table keeps rows with equal times in their true order
        rows, times = rows[::-1], times[::-1]
    if isinstance(times, pd.DatetimeIndex) and times.tz is None:
        times = _through_daylight_saving(times)
    order = np.argsort(times.to_numpy() if times.dtype.kind == "f" else times.asi8, kind="stable")
    rows, times = rows[order], times[order]
    is_first = np.r_[True, times[1:] != times[:-1]]
    firsts, points, times = rows[is_first], is_first.cumsum()[~is_first] - 1, times[is_first].rename(None)
    repeats, array = rows[~is_first], values.to_numpy()
    is_copy = np.isclose(array[repeats], array[firsts[points]], 0, 0, equal_nan=True).all(axis=1)
    copies = np.stack([repeats[is_copy], firsts[points[is_copy]]])
    repeats, points = repeats[~is_copy], points[~is_copy]
    depths = 1 + np.arange(len(points)) - np.searchsorted(points, points)
    if len(repeats) > REPEATS * len(rows) or depths.max(initial=0) >= _MOST_READINGS:
        at = depths.argmax()
        first, second = sorted(keys.index[[firsts[points[at]], repeats[at]]])
        raise Refusal(
            f"The time {times[points[at]]} has different values in rows {first} and {second}"
            f"{f' of {key!r}' if key else ''}. If the table holds several series, name each column that tells them "
            "apart with --id-column; if that is not the time, use --time-column."
        )
    readings = np.tile(firsts, (depths.max(initial=0) + 1, 1))
    readings[depths, points] = repeats
    if isinstance(times, pd.DatetimeIndex):
        return SeriesRows(key, times, readings, copies)
    slots = np.arange(len(times)) if "is_rank" in keys else grid_places(times)
    spaced = np.full((len(readings), slots[-1] + 1), -1)
    spaced[:, slots] = readings
    return SeriesRows(key, pd.RangeIndex(slots[-1] + 1), spaced, copies)


def _filled(times: pd.Index, numbers: pd.Index) -> pd.Index:
    """In rows that are in order, one without a time lies between its neighbours. A last one could be a total."""
    known, missing = times.dropna(), times.isna()
    if missing[0] or missing[-1] or not (known.is_monotonic_increasing or known.is_monotonic_decreasing):
        row = numbers[-1] if missing[-1] and not missing[0] else numbers[missing][0]
        raise Refusal(f"Row {row} has no time. Fill it in, or delete the row.")
    return pd.Index(times.to_series().reset_index(drop=True).interpolate())


def _on_local_clock(times: pd.DatetimeIndex, offsets: np.ndarray) -> pd.DatetimeIndex:
    """UTC times in a zone that has the offsets that they were written with, so that "9am" is the file's."""
    known, offsets = times.dropna(), offsets[times.notna()]
    if len(set(offsets)) == 1:
        return times.tz_convert(timezone(timedelta(minutes=offsets[0])))
    clock = known.tz_localize(None) + pd.to_timedelta(offsets, "min")
    return times.tz_convert(next((z for z in _ZONES if (known.tz_convert(z).tz_localize(None) == clock).all()), "UTC"))


def _through_daylight_saving(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Local times without a zone get one, if its changes of the clock explain an hour that is skipped or repeated."""

    def odd_steps(times: pd.DatetimeIndex) -> np.ndarray:
        return np.diff(np.sort(times.asi8)) != step

    if len(gaps := np.diff(np.sort(times.asi8))) < 3:
        return times
    step = np.quantile(gaps, 0.5, method="lower")
    if not 0 < step <= pd.Timedelta(1, "h") / pd.Timedelta(1, times.unit) or not (odd := odd_steps(times)).any():
        return times
    after = times.sort_values()[1:][odd]
    if not ((after.day_of_week == 6) & (after.hour <= 4)).any():  # clocks change early on a Sunday
        return times
    zoned = [times.tz_localize(zone, ambiguous=~times.duplicated(), nonexistent="NaT") for zone in _RULES]
    return min([times, *(each for each in zoned if not each.hasnans)], key=lambda each: odd_steps(each).sum())
