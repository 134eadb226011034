"""Take series from a data set a bounded amount at a time, however large it is."""

from collections.abc import Iterator

import numpy as np
from transformers.utils.logging import tqdm

from ..data.series_column import SeriesColumn

CHUNK_ROWS, CHUNK_VALUES = 256, 2**22
SAMPLE_VALUES = 2**24


def chunks(series: SeriesColumn, activity: str) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """Yield consecutive rows with their positions, under a progress bar named `activity`."""
    size = _rows_within(series, CHUNK_ROWS, CHUNK_VALUES) if len(series) else 1
    for start in tqdm(range(0, len(series), size), desc=activity, delay=3, leave=False):
        place = slice(start, start + size)
        yield place, list(series[place])


def chunks_by_length(series: SeriesColumn, activity: str) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """`chunks` from the shortest rows to the longest, as series of one length are computed together."""
    order = np.argsort(series.lengths, kind="stable")
    return ((order[place], part) for place, part in chunks(series.select(order), activity))


def sample(series: SeriesColumn, rows: int, random: np.random.Generator) -> list[np.ndarray]:
    """Up to `rows` random series, and fewer if they are long."""
    return list(series.select(random.permutation(len(series))[: _rows_within(series, rows, SAMPLE_VALUES)]))


def _rows_within(series: SeriesColumn, rows: int, values: int) -> int:
    return int(np.clip(values // (series.num_channels * series.lengths.mean()), 1, rows))
