"""The cells that an edit changed."""

import numpy as np
import pandas as pd

# For each column, the new values of its changed cells by row number. NaN makes a cell missing.
Changes = dict[str, pd.Series]

_RESULT_DIGITS = 11  # of the result, or of the change if that is smaller
_CLEAN_DIGITS, _FLOAT_DIGITS = 14, 15  # that survive an edit's arithmetic, and that survive being stored
_EXACT_POWER = 22  # the highest of ten that a float holds


def find_changes(before: pd.DataFrame, after: np.ndarray, denoise: bool) -> Changes:
    """The cells of `before` that differ in `after`. `denoise` gives 0.132 for 0.13200000000000003."""
    changes = {}
    for column, old, new in zip(before.columns, before.to_numpy().T, after.T, strict=True):
        rows = np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
        values = _denoised(old[rows], new[rows]) if denoise else new[rows]
        if (differs := values != old[rows]).any():
            changes[column] = pd.Series(values[differs], before.index[rows[differs]])
    return changes


def _denoised(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each cell is rounded by its own size, whatever its neighbours', and never to fewer decimals than it had."""
    old = np.nan_to_num(old)
    size, detail = np.fmax(abs(old), abs(new)), np.fmin(abs(new), abs(new - old))
    usual = np.minimum(_decimals(detail, _RESULT_DIGITS), _decimals(size, _CLEAN_DIGITS))
    most = _decimals(size, _FLOAT_DIGITS)
    finer = np.where(_rounded(old, most) == old, _rounded(new, most), new)
    return np.where(_rounded(old, usual) == old, _rounded(new, usual), finer)


def _rounded(values: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    scales = 10.0 ** decimals.clip(max=_EXACT_POWER)
    rounded, rest = np.rint(values * scales) / scales, decimals > _EXACT_POWER
    rounded[rest] = list(map(round, values[rest].tolist(), decimals[rest].tolist()))
    return rounded


def _decimals(sizes: np.ndarray, digits: int) -> np.ndarray:
    """How many decimals give numbers of these sizes that many significant digits."""
    exponents = np.floor(np.log10(np.fmax(sizes, np.finfo(float).tiny)))
    return (digits - 1 - exponents).clip(0).astype(int)
