"""Hold rows out of training so that they say something about new data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict

from ..core.errors import Refusal
from .columns import read_column, refuse_rows, require_columns


def with_validation(
    dataset: DatasetDict,
    fraction: float = 0.1,
    *,
    group_column: str | None = None,
    time_column: str | None = None,
    stratify_column: str | None = None,
    seed: int = 0,
) -> DatasetDict:
    """Return `dataset` with a `validation` split, cut from `train` if it has none. `test` is never touched.

    Args:
        dataset: The splits.
        fraction: The share of training rows to hold out.
        group_column: Keep rows with the same value here, such as a patient, on one side.
        time_column: Hold out the latest rows.
        stratify_column: Keep this column's shares on both sides, when neither of the above is given.
        seed: Picks the rows or groups.
    """
    if "train" not in dataset:
        raise Refusal(f"The data set has no train split; its splits are {list(dataset)}.")
    if "validation" in dataset:
        return dataset
    train = dataset["train"]
    columns = {"groups": group_column, "times": time_column, "strata": stratify_column}
    held = hold_out_by_columns(train, fraction, seed=seed, **columns)
    kept_rows, held_rows = np.flatnonzero(~held), np.flatnonzero(held)
    return DatasetDict({**dataset, "train": train.select(kept_rows), "validation": train.select(held_rows)})


def hold_out_by_columns(dataset: Dataset, fraction: float, *, seed: int = 0, **columns: str | None) -> np.ndarray:
    """`hold_out`, with the names of columns for `groups`, `times` and `strata`."""
    require_columns(dataset, columns.values())
    values = {key: read_column(dataset, column) for key, column in columns.items() if column is not None}
    return hold_out(len(dataset), fraction, seed=seed, **values)


def hold_out(
    count: int,
    fraction: float,
    *,
    groups: Sequence[Any] | None = None,
    times: Sequence[Any] | None = None,
    strata: Sequence[Any] | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Choose about `fraction` of `count` rows, leaving neither side empty.

    With `times` the latest rows are chosen, and equal times stay together. With `groups` whole groups are chosen:
    those that start latest if `times` is given too, and otherwise, or among equals, at random. With `strata` alone,
    each stratum gives its share and keeps at least one row.

    Returns:
        A boolean mask of shape `(count,)`, true for the chosen rows.
    """
    if not 0 < fraction < 1:
        raise Refusal(f"The share of rows to hold out must be between 0 and 1, not {fraction}.")
    random = np.random.default_rng(seed)
    if groups is not None or times is not None:
        rank = _time_rank(times) if times is not None else None
        if groups is not None:
            codes = pd.factorize(_complete(groups, "group"))[0]
            order = random.permutation(codes.max() + 1)[codes]
            starts = 0 if rank is None else pd.Series(rank).groupby(codes).transform("min").to_numpy()
            rank = starts * (codes.max() + 1) + order
        assert rank is not None
        return _last_ranks(rank, fraction, "time" if groups is None else "group")
    if count < 2:
        raise Refusal(f"A validation split needs at least 2 rows, and the data set has {count}.")
    codes = np.zeros(count, int) if strata is None else pd.factorize(pd.Series(map(str, strata)))[0]
    order = random.permutation(count)
    by_stratum = pd.Series(order).groupby(codes[order])
    # Rows are spread evenly over (0, 1) within their stratum, so the lowest places take from each in proportion.
    position, size = by_stratum.cumcount().to_numpy(), by_stratum.transform("size").to_numpy()
    place = np.where(position == size - 1, np.inf, (position + 0.5) / size)
    wanted = max(1, min(round(count * fraction), np.isfinite(place).sum()))
    return np.isin(np.arange(count), order[np.argsort(place, kind="stable")[:wanted]])


def hold_out_labelled(
    targets: np.ndarray, fraction: float, *, groups: Sequence[Any] | None = None, seed: int = 0
) -> np.ndarray:
    """`hold_out` of rows with `(rows, labels)` targets, leaving some of every label on the other side."""
    strata = [target.tobytes() for target in targets]
    is_held = hold_out(len(targets), fraction, groups=groups, strata=strata, seed=seed)
    if (lost := ~targets[~is_held].any(0)).any():
        has_lost = targets[:, lost].any(1)
        is_held[has_lost] = hold_out(len(targets), fraction, strata=strata, seed=seed)[has_lost]
    return is_held if is_held.any() else hold_out(len(targets), fraction, strata=strata, seed=seed)


def _last_ranks(rank: np.ndarray, fraction: float, unit: str) -> np.ndarray:
    ranks, sizes = np.unique(rank, return_counts=True)
    if len(ranks) < 2:
        raise Refusal(f"All rows have the same {unit}, so none can be held out by {unit}.")
    share_from = sizes[::-1].cumsum()[::-1] / len(rank)
    return rank >= ranks[1 + np.abs(share_from[1:] - fraction).argmin()]


def _time_rank(times: Sequence[Any]) -> np.ndarray:
    column = _complete(times, "time")
    if column.dtype.kind not in "iufM":
        try:
            column = pd.to_datetime(column, utc=True)
        except (ValueError, TypeError) as error:
            raise Refusal(f"The time column must hold numbers or dates: {error}") from error
    return column.rank(method="dense").to_numpy()


def _complete(values: Sequence[Any], unit: str) -> pd.Series:
    column = pd.Series(values)
    refuse_rows(dict.fromkeys(np.flatnonzero(column.isna()).tolist(), f"It has no {unit}."), f"the {unit} column")
    return column
