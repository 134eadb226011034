"""Fit a series of any length, with gaps, to networks that take one length, and join their answers without seams."""

import math
from collections.abc import Iterable

import numpy as np

from ...core.errors import Refusal
from ...core.masks import runs_of
from .configuration_editor import InstructTSEditorConfig
from .units import Units

OVERLAP = 0.25
SPAN_FADE = 0.1


def prepare(
    values: np.ndarray, config: InstructTSEditorConfig, span: tuple[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Scale `(channels, time)` values, fill their gaps, and cut the part in `span` to the networks' length.

    Returns:
        The windows `(windows, channels, length)`, their starts, the factors of `Units.into_range`, and the scaled,
        gapless series.
    """
    if len(values) != config.num_channels:
        raise Refusal(f"The editor is for {config.num_channels} channel(s), and the series has {len(values)}.")
    units = Units.from_config(config.units, config.num_channels)
    scaled, starts = fill_gaps(units.encode(values)), window_starts(values.shape[1], config.length, span)
    windows, factors = units.into_range(cut(extend(scaled, config.length, units.is_level_free), starts, config.length))
    return windows, starts, factors, scaled


def first_windows(series: Iterable[np.ndarray], config: InstructTSEditorConfig) -> np.ndarray:
    """The first window of each `(channels, time)` series, as `prepare` makes it: `(series, channels, length)`."""
    return np.stack([prepare(values, config)[0][0].copy() for values in series])


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """Bridge the NaNs of `(channels, time)` values with straight lines. A channel with no value becomes 0."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    time = np.arange(values.shape[1])
    return np.stack(
        [
            np.zeros(len(time)) if gaps.all() else np.interp(time, time[~gaps], channel[~gaps])
            for channel, gaps in zip(values, missing, strict=True)
        ]
    )


def extend(values: np.ndarray, length: int, continue_trend: bool) -> np.ndarray:
    """Lengthen gapless `(channels, time)` values by their mirror image, taken about their trend if so asked."""
    known = values.shape[1]
    if known >= length:
        return values
    trend = np.zeros((len(values), length))
    if continue_trend and known > 1:
        trend = np.polyfit(np.arange(known), values.T, 1)[0][:, None] * np.arange(length)
    return np.pad(values - trend[:, :known], ((0, 0), (0, length - known)), "reflect") + trend


def window_starts(total: int, length: int, span: tuple[int, int] | None = None) -> np.ndarray:
    """Evenly spaced, overlapping windows of `length` that cover `span`, or all `total` points."""
    start, stop = span or (0, total)
    if stop - start <= length:
        return np.array([max(0, min((start + stop - length) // 2, total - length))])
    count = 1 + math.ceil((stop - start - length) / (length * (1 - OVERLAP)))
    return np.linspace(start, stop - length, count).round().astype(int)


def cut(values: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Turn `(channels, time)` into `(windows, channels, length)`."""
    return np.stack([values[:, start : start + length] for start in starts])


def join(windows: np.ndarray, starts: np.ndarray, total: int, chain_levels: bool) -> np.ndarray:
    """Cross-fade `(windows, channels, length)` into `(channels, total)`, which is 0 where no window reaches.

    With `chain_levels`, a window that starts far from where the one before it ends is moved to continue it, so that a
    trend runs on across them. Small offsets are only faded over, or they would add up to a drift.
    """
    length = windows.shape[-1]
    joined = np.zeros((windows.shape[1], max(total, length)))
    joined[:, starts[0] : starts[0] + length] = windows[0]
    lift = np.zeros((windows.shape[1], 1))
    for window, before, start in zip(windows[1:], starts, starts[1:], strict=False):
        shared = before + length - start
        earlier = joined[:, start : start + shared]
        weight = _ramp(np.arange(shared) - (shared - length * OVERLAP) / 2, length * OVERLAP)
        if chain_levels:
            offset = np.average(earlier - lift - window[:, :shared], -1, weight * (1 - weight) + 1e-9)[:, None]
            lift += np.where(np.abs(offset) > window.std(-1, keepdims=True), offset, 0)
            window = window + lift
        earlier += weight * (window[:, :shared] - earlier)
        joined[:, start + shared : start + length] = window[:, shared:]
    if chain_levels and len(starts) > 1:
        covered = joined[:, starts[0] : starts[-1] + length]
        covered += windows.mean((0, 2))[:, None] - covered.mean(-1, keepdims=True)
    return joined[:, :total]


def place_weights(mask: np.ndarray) -> np.ndarray:
    """Weights for a `(time,)` mask: 0 outside and 1 inside, fading in at edges that are not the series' own."""
    weights = np.zeros(len(mask))
    for start, stop in runs_of(mask):
        time, fade = np.arange(stop - start), SPAN_FADE * (stop - start)
        rise, fall = _ramp(time, fade) if start > 0 else 1, _ramp(time[::-1], fade) if stop < len(mask) else 1
        weights[start:stop] = np.minimum(rise, fall)
    return weights


def _ramp(position: np.ndarray, width: float) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip((position + 1) / (width + 1), 0, 1)) ** 2
