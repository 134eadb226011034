"""Between users' units and the network's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from transformers.utils.logging import tqdm

from ...core.errors import Refusal

SCALINGS = ("auto", "global", "series", "none")
MAX_SKEW = 1.5
POOLED_VALUES = 2**22  # the sample in which a long tail is looked for
MAX_SPREAD_RATIO = 50
SMALL_AND_LARGE = (0.1, 0.9)  # the quantiles of the series that this ratio compares
MARGIN = 1.25  # how far past the training series' spreads a window may go before it is rescaled


def fit_units(series: Sequence[np.ndarray], scaling: str = "auto") -> dict[str, list]:
    """Measure training series, each `(channels, time)` with NaN where missing, for `Units`.

    Args:
        series: The training split.
        scaling: `"global"` standardises each channel by one mean and deviation, so level and amplitude can be edited.
            `"series"` standardises each series by its own. `"none"` does neither. `"auto"` is `"series"` for series of
            very different sizes, and otherwise `"global"`, on a logarithmic scale for channels with a long upper tail.
    """
    if scaling not in SCALINGS:
        raise Refusal(f"`scaling` must be one of {SCALINGS}, not {scaling!r}.")
    channels = len(series[0])
    units = Units(np.zeros(channels), np.zeros(channels), np.ones(channels))
    counts, means, deviations, lowest = _moments(series, units)
    if scaling == "auto":
        spreads = np.sqrt((counts * deviations**2).sum(-1) / counts.sum(-1))
        small, large = np.quantile(spreads, SMALL_AND_LARGE)
        if 0 < MAX_SPREAD_RATIO * small < large:
            # Sizes differ if levels do too. Quiet and busy series around one level are of one size.
            small, large = np.quantile([np.nanmean(np.abs(values)) for values in series], SMALL_AND_LARGE)
            scaling = "series" if MAX_SPREAD_RATIO * small < large else "auto"
    if scaling == "auto":
        units.knee = _knees(series, counts.sum())
    if units.knee.any():
        _, means, deviations, _ = _moments(series, units)
    if scaling != "none":
        shares = counts / np.maximum(counts.sum(0), 1)
        units.center = (shares * means).sum(0)
        deviation = np.sqrt((shares * (deviations**2 + (means - units.center) ** 2)).sum(0))
        units.scale = np.where(deviation > 1e-12 * np.abs(units.center), deviation, 1)
    levels, spreads = np.zeros((2, channels)), np.ones((2, channels))
    if scaling != "series":
        means = np.ma.masked_where(counts == 0, (means - units.center) / units.scale)
        deviations = np.ma.masked_where(counts == 0, deviations / units.scale)
        levels = np.ma.stack([means.min(0), means.max(0)]).filled(0)
        spreads = np.ma.stack([deviations.min(0) / MARGIN**4, deviations.max(0) * MARGIN]).filled(1)
    fitted = {"knee": units.knee, "center": units.center, "scale": units.scale, "levels": levels, "spreads": spreads}
    fitted["signed"] = (lowest < 0).any(0)
    return {name: values.tolist() for name, values in fitted.items()}


def _moments(series: Sequence[np.ndarray], units: "Units") -> np.ndarray:
    """The count, mean, deviation and lowest of each series' scaled values: `(4, series, channels)`, 0 if none."""
    moments = np.zeros((4, len(series), len(units.knee)))
    for row, values in enumerate(tqdm(series, "Measuring series", delay=2, leave=False)):
        values = units.encode(values) if units.knee.any() else values
        known = ~np.isnan(values)
        values, count = np.where(known, values, 0), known.sum(-1)
        mean = values.sum(-1) / np.maximum(count, 1)
        variance = ((values - mean[:, None]) ** 2 * known).sum(-1) / np.maximum(count, 1)
        moments[:, row] = count, mean, np.sqrt(variance), values.min(-1)
    return moments


def _knees(series: Iterable[np.ndarray], total: float) -> np.ndarray:
    """For each channel, a quarter of its median if it is positive with a long upper tail, and otherwise 0."""
    random = np.random.default_rng(0)
    pooled = np.concatenate([x[:, random.random(x.shape[1]) < POOLED_VALUES / total] for x in series], -1)
    knees = np.zeros(len(pooled))
    for index, channel in enumerate(pooled):
        if len(known := channel[~np.isnan(channel)]) and np.ptp(known) > 0:
            low, middle = np.quantile(known, [0.01, 0.5])
            skew = np.mean(((known - known.mean()) / known.std()) ** 3)
            knees[index] = middle / 4 if low >= 0 and middle > 0 and skew > MAX_SKEW else 0
    return knees


@dataclass
class Units:
    """Per-channel scaling. Every field's last axis is the channels.

    Args:
        knee: Above this, values are taken on a logarithmic scale; 0 for a linear one.
        center: The mean on that scale.
        scale: The standard deviation on that scale.
        levels: The lowest and highest mean of a scaled training series; `None` for no limits.
        spreads: The lowest and highest standard deviation that the network can be given.
        signed: 0 for a channel that was never negative in training.
    """

    knee: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    levels: np.ndarray | None = None
    spreads: np.ndarray | None = None
    signed: np.ndarray | None = None

    @classmethod
    def from_config(cls, units: dict[str, list], channels: int) -> "Units":
        fields = units or {"knee": [0] * channels, "center": [0] * channels, "scale": [1] * channels}
        return cls(**{name: np.array(values, float) for name, values in fields.items()})

    @property
    def is_level_free(self) -> bool:
        """Whether all training series had about one mean, so that the network knows shapes but not levels."""
        return self.levels is not None and bool(np.ptp(self.levels, axis=0).max() < 1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Scale `(channels, time)` values."""
        values, bent = values.copy(), self.knee > 0
        values[bent] = np.arcsinh(values[bent] / self.knee[bent, None])
        return (values - self.center[:, None]) / self.scale[:, None]

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Undo `encode`."""
        values, bent = values * self.scale[:, None] + self.center[:, None], self.knee > 0
        values[bent] = np.sinh(values[bent]) * self.knee[bent, None]
        return values

    def floored(self, edited: np.ndarray, source: np.ndarray | None) -> np.ndarray:
        """Keep at or above 0 the channels that are never negative, in training or in `source`."""
        if self.signed is None:
            return edited
        signed = (self.signed > 0) | (False if source is None else (source < 0).any(-1))
        return np.where(signed[:, None], edited, np.maximum(edited, 0))

    def into_range(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move and resize scaled windows that lie outside what training saw.

        One that is just outside goes to the edge of that range, and one that is far outside to its middle.

        Args:
            windows: Gapless, of shape `(windows, channels, length)`.

        Returns:
            The windows, and factors of shape `(windows, channels, 1)` that take a change in them back.
        """
        level, spread = windows.mean(-1, keepdims=True), windows.std(-1, keepdims=True)
        if self.levels is None or self.spreads is None:
            return windows, np.ones_like(spread)
        allowed, placed = spread.clip(*self.spreads[..., None]), level.clip(*self.levels[..., None])
        varies = (spread > 1e-12 * np.abs(level)) & (allowed > 0)
        excess = np.abs(np.log2(np.divide(spread, allowed, out=np.ones_like(spread), where=varies)))
        allowed += np.minimum(excess, 1) * (self.spreads.mean(0)[:, None] - allowed)
        placed += np.minimum(np.abs(level - placed), 1) * (self.levels.mean(0)[:, None] - placed)
        factor = np.divide(spread, allowed, out=np.ones_like(spread), where=varies)
        return (windows - level) / factor + placed, factor
