"""Take series from a data set a bounded amount at a time, however large it is."""

import numpy as np

from ..data.series_column import SeriesColumn

CHUNK_ROWS, CHUNK_VALUES = 256, 2**22
SAMPLE_VALUES = 2**24


def chunks(series: SeriesColumn) -> list[SeriesColumn]:
    """Consecutive parts, none of them read yet."""
    size = _rows_within(series, CHUNK_ROWS, CHUNK_VALUES)
    return [series[start : start + size] for start in range(0, len(series), size)]


def sample(series: SeriesColumn, rows: int, random: np.random.Generator) -> list[np.ndarray]:
    """Up to `rows` random series, and fewer if they are long."""
    return list(series.select(random.permutation(len(series))[: _rows_within(series, rows, SAMPLE_VALUES)]))


def _rows_within(series: SeriesColumn, rows: int, values: int) -> int:
    return int(np.clip(values // (series.num_channels * series.lengths.mean()), 1, rows))
