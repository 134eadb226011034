"""Putting the rows of each series in time order, through gaps, repeats and changes of the clock."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta, timezone
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.elapsed import lie_evenly
from ..core.errors import Refusal, option
from ..core.grid import grid_places

REPEATS = 0.05  # the share of rows that may give another value for a time
_MOST_READINGS, _MOST_VALUES = 5, 5 * 10**7  # a series may have more readings while they hold no more values
_SUNDAY, _LAST_HOUR_OF_CHANGE = 6, 4
# One zone for each rule of daylight saving, and then the other offsets under those rules.
_RULES = ("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney", "NZ")
_ZONES = (
    *_RULES,
    *(f"America/{city}" for city in "Chicago Denver Los_Angeles Anchorage Halifax St_Johns Santiago".split()),
    *"America/Sao_Paulo America/Mexico_City Atlantic/Azores Australia/Adelaide Asia/Jerusalem Africa/Cairo".split(),
)


@dataclass
class Block:
    """Series that have the same times, and where they stand in a table.

    Args:
        numbers: Of shape `(readings,)`: the series that each reading belongs to, as a position in `Panel.keys`.
        index: The timestamps in order, each once; or elapsed times, named by their unit; or else the positions.
        readings: Of shape `(readings, time)`: the position of each point's row, or -1 for a skipped step. A series has
            one reading, unless a time has several values. Then it has a block of its own, whose second reading has the
            second of them, and so on. Each reading is edited alone, so that a repeat does not shift what follows it.
        copies: Of shape `(2, copies)`: the positions of rows that were entered twice, and of their originals.
    """

    numbers: np.ndarray
    index: pd.Index
    readings: np.ndarray
    copies: np.ndarray = field(default_factory=lambda: np.empty((2, 0), int))

    def first_rows(self) -> np.ndarray | None:
        """How many of a series' rows come before each point, and in all; `None` if each point is one row."""
        first, has_repeats = self.readings[0], len(self.numbers) > 1 and self.numbers[0] == self.numbers[1]
        if not (has_repeats or self.copies.size or (first < 0).any()):
            return None
        counts = (first >= 0) + ((self.readings != first).sum(0) if has_repeats else 0)
        copied, copies = np.unique(self.copies[1], return_counts=True)
        counts += pd.Series(copies, copied).reindex(first, fill_value=0).to_numpy()
        return np.r_[0, counts.cumsum()]

    def gather(self, array: np.ndarray) -> np.ndarray:
        """The table's `(rows, columns)` floats as `(readings, time, columns)`."""
        values = array.take(self.readings, axis=0)
        values[self.readings < 0] = np.nan
        return values

    def put(self, array: np.ndarray, readings: np.ndarray | list[np.ndarray]) -> None:
        """Write `(readings, time, columns)` values into the table's `(rows, columns)` array."""
        rows, values = self.readings, np.asarray(readings)
        is_own = rows >= 0
        is_own[1:] &= rows[1:] != rows[0]  # a later reading shares most rows with the first
        if is_own.all():
            array[rows] = values
        else:
            array[rows[is_own]] = values[is_own]
        array[self.copies[0]] = array[self.copies[1]]

    def take(self, values: pd.DataFrame) -> list[pd.DataFrame]:
        """Each reading of `values`, a frame of floats with the table's rows."""
        return [pd.DataFrame(reading, self.index, values.columns) for reading in self.gather(values.to_numpy())]


class Panel:
    """A table's series, in the order of their first rows. A row with neither a time nor a value belongs to none.

    Asking for a series whose rows cannot be put in order raises a `Refusal`.

    Args:
        keys: As `Roles.keys` gives them, by the row numbers that messages name.
        values: Each row's numbers.
        options: What a message calls the options that name the id and the time.

    Attributes:
        keys: Each series' id as text; "" in a table of one series.
        rows: The positions of all series' rows, series after series, each in time order.
        bounds: Of shape `(series + 1,)`: where each series starts in `rows`, and where the last one stops.
        is_tangled: Of shape `(series,)`: whether one of its times repeats or is missing.
    """

    def __init__(
        self, keys: pd.DataFrame, values: pd.DataFrame, options: tuple[str, str] = ("--id-column", "--time-column")
    ) -> None:
        self._values, self._options, self._row_numbers = values, options, keys.index
        self._times = times = pd.Index(keys["time"]).rename(None) if "time" in keys else None
        self._offsets = keys["offset"].to_numpy() if "offset" in keys else None
        self._is_rank = "is_rank" in keys
        self._unit = keys["unit"].iloc[0] if "unit" in keys and len(keys) else None
        ids = keys["id"].array
        codes, names = (ids.codes, ids.categories) if isinstance(ids, pd.Categorical) else keys["id"].factorize()
        rows, is_in_place = np.arange(len(keys)), True
        if times is not None and times.hasnans:
            rows, is_in_place = rows[times.notna() | values.notna().any(axis=1).to_numpy()], False
            codes = codes[rows]
        if (codes[1:] < codes[:-1]).any():
            order, is_in_place = np.argsort(codes, kind="stable"), False
            rows, codes = rows[order], codes[order]
        starts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
        self.keys, self.rows, self.bounds = names[codes[starts]], rows, np.r_[starts, len(rows)]
        self.is_tangled = np.zeros(len(starts), bool)
        if times is not None:
            self._ticks = ticks(times) if is_in_place else ticks(times)[rows]
            if len(self._falls()) or times.hasnans:
                order = np.argsort(self._ticks)
                order = order[np.argsort(codes[order], kind="stable")]
                self.rows, self._ticks = rows[order], self._ticks[order]
                odd = np.r_[self._falls(), np.flatnonzero(times.isna()[self.rows])]
                self.is_tangled[np.searchsorted(self.bounds, odd, "right") - 1] = True

    def __len__(self) -> int:
        return len(self.keys)

    def items(self) -> Iterator[tuple[str, Block]]:
        """Each series' id, and a block of that series alone."""
        for number, key in enumerate(self.keys):
            rows = self.rows[self.bounds[number] : self.bounds[number + 1]]
            yield key, self._untangled(number) if self.is_tangled[number] else self._block([number], rows[None])

    def blocks(self) -> Iterator[Block]:
        """All series, in as few blocks as their times allow."""
        lengths, plain = np.diff(self.bounds), np.flatnonzero(~self.is_tangled)
        for numbers in _grouped(plain, lengths[plain]):
            shape = len(numbers), lengths[numbers[0]]
            places = slice(None) if len(numbers) == len(self) else self.bounds[numbers, None] + np.arange(shape[1])
            rows = self.rows[places].reshape(shape)
            clocks = np.zeros((len(rows), 1)) if self._times is None else self._ticks[places].reshape(shape)
            if self._offsets is not None:
                clocks = np.hstack([clocks, self._offsets[rows].astype(int)])
            if (clocks[1:] == clocks[0]).all():
                yield self._block(numbers, rows)
                continue
            kinds = pd.factorize(np.array([clock.tobytes() for clock in clocks], object))[0]
            for alike in _grouped(np.arange(len(rows)), kinds):
                yield self._block(numbers[alike], rows[alike])
        yield from map(self._untangled, np.flatnonzero(self.is_tangled).tolist())

    def _falls(self) -> np.ndarray:
        """The places in `rows` whose time is not later than the one before it in its series."""
        falls = self._ticks[1:] <= self._ticks[:-1]
        falls[self.bounds[1:-1] - 1] = False
        return np.flatnonzero(falls) + 1

    def _local_times(self, rows: np.ndarray) -> pd.Index:
        assert self._times is not None
        times = self._times.take(rows)
        return times if self._offsets is None else _on_local_clock(times, self._offsets[rows])

    def _block(self, numbers: np.ndarray | list[int], rows: np.ndarray, times: pd.Index | None = None) -> Block:
        """`rows` have the shape `(readings, time)` and are in time order. A counter's skipped steps get a place."""
        if times is None and self._times is not None:
            times = _through_daylight_saving(self._local_times(rows[0]))
        if isinstance(times, pd.DatetimeIndex):
            return Block(np.asarray(numbers), times, rows)
        may_skip = times is not None and not self._is_rank and not (self._unit and lie_evenly(ticks(times)))
        if may_skip and (slots := grid_places(times))[-1] >= len(slots):
            rows, packed = np.full((len(rows), slots[-1] + 1), -1), rows
            rows[:, slots] = packed
            times = np.interp(np.arange(rows.shape[1]), slots, ticks(times))
        index = pd.Index(times, name=self._unit) if self._unit else pd.RangeIndex(rows.shape[1])
        return Block(np.asarray(numbers), index, rows)

    def _untangled(self, number: int) -> Block:
        """A series with missing or repeated times, which the order of its rows in the table helps to place."""
        rows = np.sort(self.rows[self.bounds[number] : self.bounds[number + 1]])
        times = self._local_times(rows)
        if times.hasnans:
            times = _filled(times, self._row_numbers[rows])
        if times[0] > times[-1]:  # reversing a newest-first table keeps rows with equal times in their true order
            rows, times = rows[::-1], times[::-1]
        times = _through_daylight_saving(times)
        order = np.argsort(ticks(times), kind="stable")
        rows, times = rows[order], times[order]
        is_first = np.r_[True, times[1:] != times[:-1]]
        firsts, repeats, times = rows[is_first], rows[~is_first], times[is_first]
        points = is_first.cumsum()[~is_first] - 1  # the place of each repeat's time
        is_copy = np.isclose(self._numbers[repeats], self._numbers[firsts[points]], 0, 0, equal_nan=True).all(axis=1)
        copies = np.stack([repeats[is_copy], firsts[points[is_copy]]])
        repeats, points = repeats[~is_copy], points[~is_copy]
        depths = 1 + np.arange(len(points)) - np.searchsorted(points, points)
        count = depths.max(initial=0) + 1
        if len(repeats) > REPEATS * len(rows) or count > max(_MOST_READINGS, _MOST_VALUES // len(firsts)):
            at, key = depths.argmax(), self.keys[number]
            first, second = sorted(self._row_numbers[[firsts[points[at]], repeats[at]]])
            raise Refusal(
                f"The time {times[points[at]]} has different values in rows {first} and {second}"
                f"{f' of {key!r}' if key else ''}. If the table holds several series, name each column that tells "
                f"them apart with {option(self._options[0])}; if that is not the time, use {option(self._options[1])}."
            )
        readings = np.tile(firsts, (count, 1))
        readings[depths, points] = repeats
        return replace(self._block([number] * count, readings, times), copies=copies)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return self._values.to_numpy(float, na_value=np.nan)


def ticks(times: pd.Index) -> np.ndarray:
    """Timestamps or a counter as plain numbers in the same order, without a copy."""
    return times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()


def _grouped(items: np.ndarray, kinds: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(kinds, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(kinds[order])) + 1) if len(items) else []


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


def _through_daylight_saving(times: pd.Index) -> pd.Index:
    """Local times without a zone get one, if its changes of the clock explain an hour that is skipped or repeated."""

    def odd_steps(times: pd.DatetimeIndex) -> np.ndarray:
        return np.diff(np.sort(times.asi8)) != step

    if not isinstance(times, pd.DatetimeIndex) or times.tz or len(times) < 4:
        return times
    if np.ptp(np.diff(times.asi8)) == 0:
        return times
    gaps = np.diff(np.sort(times.asi8))
    step = np.quantile(gaps, 0.5, method="lower")
    if not 0 < step <= pd.Timedelta(1, "h") / pd.Timedelta(1, times.unit) or not (odd := odd_steps(times)).any():
        return times
    after = times.sort_values()[1:][odd]
    if not ((after.day_of_week == _SUNDAY) & (after.hour <= _LAST_HOUR_OF_CHANGE)).any():
        return times
    zoned = [times.tz_localize(zone, ambiguous=~times.duplicated(), nonexistent="NaT") for zone in _RULES]
    return min([times, *(each for each in zoned if not each.hasnans)], key=lambda each: odd_steps(each).sum())
