"""Weeks of hourly PM2.5, described by city and season, as in the editing paper."""

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict

from .splits import hold_out
from .templates import AIR_QUALITY, write_description
from .windows import cut_windows

HOURS = 168
SEASONS = np.array(["winter", "spring", "summer", "autumn"])
MIN_DISTINCT_VALUES, MAX_EQUAL_RUN = 5, 12


def build_air_quality(table: pd.DataFrame, max_missing: float = 0.1) -> DatasetDict:
    """Cut readings into weeks, and split them by time.

    Weeks that span two seasons, or that come from a stuck sensor, are dropped. Stations of a city move together, so in
    each city and season the latest fifth of the weeks is `test`, and the tenth before it `validation`.

    Args:
        table: A row per station and hour, with `city`, `station`, `time` and `pm25`.
        max_missing: The largest share of gaps in a week. The paper allows none.

    Returns:
        Three splits with `series`, `text`, `city`, `season`, `station` and `time`.
    """
    weeks = cut_windows(
        table, ["pm25"], HOURS, time_column="time", id_column="station", keep_columns=["city"], max_missing=max_missing
    ).to_pandas()
    ends = weeks["time"] + pd.Timedelta(hours=HOURS - 1)
    weeks["season"] = SEASONS[weeks["time"].dt.month % 12 // 3]
    weeks = weeks[(weeks["season"] == SEASONS[ends.dt.month % 12 // 3]) & ~weeks["series"].map(_is_stuck)]
    cities = {city: f"This is air quality in {city}." for city in weeks["city"].unique()}
    weeks["text"] = [write_description({**AIR_QUALITY, "city": cities}, row) for row in weeks.to_dict("records")]

    parts: dict[str, list[pd.DataFrame]] = {"train": [], "validation": [], "test": []}
    for _, rest in weeks.groupby(["city", "season"]):
        for split, share in (("test", 1 / 5), ("validation", 1 / 8)):
            week = rest["time"].dt.to_period("W").dt.start_time
            if week.nunique() > 1:
                held = hold_out(len(rest), share, times=week.tolist())
                parts[split].append(rest[held])
                # A week that starts earlier may still reach into the held-out ones.
                rest = rest[rest["time"] + pd.Timedelta(hours=HOURS) <= rest["time"][held].min()]
        parts["train"].append(rest)
    frames = {split: pd.concat(groups) for split, groups in parts.items() if groups}
    return DatasetDict({split: Dataset.from_pandas(frame, preserve_index=False) for split, frame in frames.items()})


def _is_stuck(week: np.ndarray) -> bool:
    runs = np.diff(np.flatnonzero(np.r_[True, week[1:] != week[:-1], True]))
    return len(np.unique(week[~np.isnan(week)])) < MIN_DISTINCT_VALUES or runs.max() > MAX_EQUAL_RUN
