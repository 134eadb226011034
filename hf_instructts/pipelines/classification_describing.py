"""The `describe` feature: what `describe` finds in a series, as a caption for a classifier's prompt."""

import numpy as np

from ..decomposition.description import Description
from ..decomposition.splitting import split

MOST_CHANNELS = 3


def describe_for_prompt(values: np.ndarray) -> str:
    """The sentences on up to three evenly spaced channels of `(channels, time)` values, in which NaN is a gap."""
    present = np.flatnonzero(~np.isnan(values).all(1))
    chosen = present[np.linspace(0, len(present) - 1, min(len(present), MOST_CHANNELS)).round().astype(int)]
    return " ".join(Description(parts).text for parts in split(list(values[chosen])))
