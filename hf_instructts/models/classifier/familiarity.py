"""How far a series is from those that a domain was trained on: in length, in the size of its values, and in kind."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ...core.arrays import stack_by_length
from ...core.errors import Refusal, option
from .configuration_classifier import Domain

LENGTH_FACTOR = 2  # a series may be this many times as long as the longest, or as short as the shortest
# The same for the size of values. In eight data sets, validation rows were at most 13 times too large, and the same
# rows in units a thousand times smaller at least 20 times.
SIZE_FACTOR = 15
# Distances are in units of the one that 95% of held-out training rows stay within. About 99% stay within the first
# figure, and keep their scores; those of a series that lies further by the second are drawn halfway to a guess.
FAMILIAR_DISTANCE, HALVING_DISTANCE = 1.25, 0.2
# The traits are part of the checkpoint format: level, spread, evenness, and the changes of these (lag, order).
CHANGES = ((1, 1), (1, 2), (4, 1), (16, 1))
NUM_TRAITS = 3 + len(CHANGES)
FEWEST_VALUES = 6  # to measure a spread or a change
FLAT = 1e-3  # keeps the logarithm of a flat channel finite


def _override() -> str:
    how = option("--allow-unfamiliar", "pass allow_unfamiliar=True or --allow-unfamiliar")
    return f"To classify it all the same, {how}."


def check_rows(domain: Domain, series: Sequence[np.ndarray]) -> None:
    """`check_length` and `check_sizes` of many `(channels, time)` arrays. A `Refusal` has the position of its row."""
    for rows, values in stack_by_length(series):
        try:
            check_length(domain, values.shape[-1])
            check_sizes(domain, values)
        except Refusal as refusal:
            raise Refusal(refusal.reason, rows[refusal.position or 0]) from None


def check_length(domain: Domain, length: int) -> None:
    """Refuse a series that is far longer or shorter than all in training."""
    if not domain.lengths:
        return
    shortest, usual, longest = domain.lengths
    known = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    fault = f"The series has {length:,} steps, and the model was trained on series of {known}."
    if length > LENGTH_FACTOR * longest:
        how = option("--window", f"window={usual} or --window")
        raise Refusal(f"{fault} Label it window by window, with {how} {usual}.")
    if length < shortest / LENGTH_FACTOR:
        raise Refusal(f"{fault} {_override()}")


def check_sizes(domain: Domain, values: np.ndarray, names: Sequence[str] | None = None) -> None:
    """Refuse `(channels, time)` values, or one of `(rows, channels, time)`, that look like other units.

    One channel that is far too large is enough. Small values must be in most channels, as one may just be at rest.
    Where training had all but one at rest, that one tells. A quiet series with a peak of the usual size is no fault.
    """
    if not domain.sizes:
        return
    found, (least, most) = np.atleast_2d(typical_sizes(values)), np.array(domain.sizes, float).T
    is_large, shortfalls = found > SIZE_FACTOR * most, np.nan_to_num(least / found)
    peaks = np.atleast_2d(np.fmax.reduce(np.abs(values), -1))
    has_no_peak = np.fmax.reduce(peaks, 1, keepdims=True) * SIZE_FACTOR < (domain.least_peak or 0)
    is_small = ((shortfalls > SIZE_FACTOR) & (peaks < least)) | ((shortfalls > 1) & has_no_peak)
    for row in np.flatnonzero(is_large.any(1) | (is_small.sum(1) > (shortfalls > 0).sum(1) / 2))[:1].tolist():
        channel = int((is_large if is_large[row].any() else shortfalls)[row].argmax())
        what = "The series" if len(least) == 1 else f"Channel {names[channel] if names else channel!r}"
        raise Refusal(
            f"{what} has values of about {found[row, channel]:.3g}, and those in training were of {least[channel]:g} "
            f"to {most[channel]:g}. Are they in other units? {_override()}",
            row if values.ndim == 3 else None,
        )


def typical_sizes(values: np.ndarray) -> np.ndarray:
    """Each channel's median absolute value, without its gaps and zeros. NaN where nothing else is left."""
    return _medians(np.where(values == 0, np.nan, np.abs(values)))


def measure_traits(scaled: Sequence[np.ndarray]) -> np.ndarray:
    """The `(series, channels, NUM_TRAITS)` of `(channels, time)` arrays in the quantizer's units; NaN if unknown."""
    traits = np.empty((len(scaled), len(scaled[0]), NUM_TRAITS))
    for rows, values in stack_by_length(scaled):
        deviations = np.abs(values - _means(values)[..., None])
        spread = _means(deviations**2) ** 0.5 + FLAT
        columns = [np.arcsinh(_medians(values)), np.log(spread), np.log((_means(deviations) + FLAT) / spread)]
        for lag, order in CHANGES:
            changes = values
            for _ in range(order):
                changes = changes[..., lag:] - changes[..., :-lag]
            columns.append(np.log(_means(changes**2) ** 0.5 / spread + FLAT))
        traits[rows] = np.stack(columns, -1)
    return traits


def distances(traits: np.ndarray, centres: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Each series' Mahalanobis distance from the nearest kind, with the channels taken as independent.

    Args:
        traits: Of shape `(series, channels, NUM_TRAITS)`. An unknown one counts as usual.
        centres: Each kind's mean, of shape `(kinds, channels, NUM_TRAITS)`.
        whitening: The inverse root of its covariance, of shape `(kinds, channels, NUM_TRAITS, NUM_TRAITS)`.
    """
    whitened = np.einsum("kcij,skcj->skci", whitening, np.nan_to_num(traits[:, None] - centres))
    return np.sqrt(np.square(whitened).sum(3).mean(2)).min(1)


class Familiarity(nn.Module):
    """The kinds of series that one domain was trained on, each as the mean and covariance of many series' traits."""

    centres: torch.Tensor
    whitening: torch.Tensor

    def __init__(self, num_kinds: int, num_channels: int) -> None:
        super().__init__()
        shape = (num_kinds, num_channels, NUM_TRAITS)
        self.register_buffer("centres", torch.zeros(shape) if num_kinds else None)
        self.register_buffer("whitening", torch.zeros(*shape, NUM_TRAITS) if num_kinds else None)

    def add(self, centres: np.ndarray, whitening: np.ndarray) -> int:
        """Learn more kinds, as `distances` takes them, and return how many there now are."""
        for name, new in (("centres", centres), ("whitening", whitening)):
            known, added = getattr(self, name), torch.from_numpy(new).float()
            setattr(self, name, added if known is None else torch.cat([known, added.to(known)]))
        return len(self.centres)

    def forward(self, scaled: Sequence[np.ndarray]) -> np.ndarray:
        """How far to trust the scores of each scaled series: 1 for a familiar one, and towards 0 for others."""
        if self.centres is None:
            return np.ones(len(scaled))
        found = distances(measure_traits(scaled), self.centres.cpu().numpy(), self.whitening.cpu().numpy())
        return 1 / (1 + (np.maximum(found - FAMILIAR_DISTANCE, 0) / HALVING_DISTANCE) ** 2)


def _means(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without gaps. NaN where there are too few values."""
    counts = (~np.isnan(values)).sum(-1)
    return np.nansum(values, -1) / np.where(counts < FEWEST_VALUES, np.nan, counts)


def _medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without gaps. NumPy's own is many times slower, and warns of an empty channel."""
    middle = (~np.isnan(values)).sum(-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, -1)[..., 0]
