"""Getting channels of any length, gaps and units ready to be worked on together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from ..core.timeline import Timeline
from .rows import quantile, sample, spread

_VALUES_AT_ONCE = 2**17  # more would fall out of the processor's cache
_SCALE_SHARE = 0.9  # of a channel's values lie within its scale of its centre
_TAMEST = 1e6  # times the scale: what lies further out is a spike, and is kept out of every sum
# Series are padded to the next of these lengths, so that those of about one length are searched together. The length
# depends on no other series, so neither does the result. They are the preferred numbers of ISO 3, ten to a decade.
_WIDTHS = np.array([25, 32, 40, 50, 63, 80, 100, 125, 160, 200, 250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000])


class Layout:
    """Where one channel's `(time,)` values lie in the columns of a search, and in what units.

    Attributes:
        seen: The positions that hold values.
        clock: Each position's column, which counts skipped timestamps too, and is 0 at the first value.
        columns: Those of the positions `seen`.
        centre, scale: The median, and the usual distance from it. `lay_out` measures them.
        tame: The values, with the wildest cut back.
    """

    def __init__(self, values: np.ndarray, timeline: Timeline) -> None:
        self.values, self.timeline, self.seen = values, timeline, np.flatnonzero(~np.isnan(values))
        self.clock = timeline.grid - timeline.grid[self.seen[0]]
        self.columns = self.clock[self.seen]
        self.width, self.filled = _padded(int(self.columns[-1]) + 1), _padded(len(self.seen))
        self.centre, self.scale, self.tame = 0.0, 1.0, values

    @property
    def zero(self) -> float:
        """Where zero lies in the units of a search, if all values are positive; else minus infinity."""
        return -self.centre / self.scale if np.fmin.reduce(self.values) > 0 else -np.inf


def lay_out(channels: Sequence[np.ndarray], timelines: Sequence[Timeline]) -> list[Layout]:
    """The layout of each channel."""
    layouts = [Layout(values, timeline) for values, timeline in zip(channels, timelines, strict=True)]
    for indices in batches(layouts, {index: layout.filled for index, layout in enumerate(layouts)}):
        batch = [layouts[index] for index in indices]
        values = np.full((len(batch), batch[0].filled), np.nan)
        for row, layout in zip(values, batch, strict=True):
            row[: len(layout.seen)] = layout.values[layout.seen]
        centres = quantile(sample(values))
        distances = np.abs(values - centres[:, None])
        scales = spread(distances, _SCALE_SHARE)
        if len(flat := np.flatnonzero(scales == 0)):  # nearly all values are the same
            scales[flat] = np.nan_to_num(quantile(np.where(distances[flat] > 0, distances[flat], np.nan)), nan=1)
        reaches = np.fmax.reduce(distances, 1).tolist()
        for layout, centre, scale, reach in zip(batch, centres.tolist(), scales.tolist(), reaches, strict=True):
            layout.centre, layout.scale = centre, scale
            if reach > _TAMEST * scale:
                layout.tame = layout.values.clip(centre - _TAMEST * scale, centre + _TAMEST * scale)
    return layouts


def batches(layouts: list[Layout], keys: Mapping[int, Hashable]) -> Iterator[list[int]]:
    """The indices that have the same key, a cache's worth at a time."""
    alike = defaultdict(list)
    for index, key in keys.items():
        alike[key].append(index)
    for group in alike.values():
        size = max(_VALUES_AT_ONCE // layouts[group[0]].width, 1)
        yield from (group[start : start + size] for start in range(0, len(group), size))


def _padded(length: int) -> int:
    return int(_WIDTHS[_WIDTHS.searchsorted(length)]) if _WIDTHS[0] <= length <= _WIDTHS[-1] else length
