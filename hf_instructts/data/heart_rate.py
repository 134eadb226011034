"""Ten-minute heart rate traces, described by the editing paper's rules for variability and bradycardia."""

import numpy as np
from datasets import Dataset, DatasetDict

from .columns import read_column, require_columns
from .series_column import read_series_column
from .splits import with_validation
from .templates import HEART_RATE, write_description

BLOCK = 10
LOW_BPM, HIGH_BPM = 1.5, 3.0
BRADYCARDIA_BPM, LONGEST_EVENT = 100, 150
LABELS = {"present": "bradycardia", "absent": "no bradycardia"}


def variability(trace: np.ndarray) -> str:
    """`"low"`, `"medium"` or `"high"`, by the median standard deviation of blocks of 10 values, in bpm."""
    deviation = np.nanmedian(trace[: len(trace) // BLOCK * BLOCK].reshape(-1, BLOCK).std(-1, ddof=1))
    return "low" if deviation < LOW_BPM else "high" if deviation > HIGH_BPM else "medium"


def bradycardia(trace: np.ndarray) -> str:
    """`"present"` if the rate drops below 100 bpm and recovers within 150 values, `"absent"` if it is never below.

    A trace that is below only at an end, or for longer, is `"unclear"`.
    """
    starts, stops = np.flatnonzero(np.diff(np.r_[0, trace < BRADYCARDIA_BPM, 0])).reshape(-1, 2).T
    if not len(starts):
        return "absent"
    return "present" if ((starts > 0) & (stops < len(trace)) & (stops - starts <= LONGEST_EVENT)).any() else "unclear"


def build_heart_rate(traces: DatasetDict, group_column: str = "recording") -> DatasetDict:
    """Describe traces by the two rules. Medium variability is left unsaid, and unclear traces are dropped.

    Args:
        traces: Splits with `series`, in bpm at one value every 2 seconds, and `group_column`.
        group_column: The recording or patient. A missing validation split is made of whole groups.

    Returns:
        The splits, with `series`, `text`, `label`, `variability`, `bradycardia` and `group_column`.
    """
    described = DatasetDict()
    for split, dataset in with_validation(traces, group_column=group_column).items():
        require_columns(dataset, [group_column], split)
        rows = []
        series = read_series_column(dataset, split=split)
        for values, group in zip(series, read_column(dataset, group_column), strict=True):
            levels = {"variability": variability(values[0]), "bradycardia": bradycardia(values[0])}
            if levels["bradycardia"] != "unclear":
                words = {"text": write_description(HEART_RATE, levels), "label": LABELS[levels["bradycardia"]]}
                rows.append({"series": values[0].astype(np.float32), **words, **levels, group_column: group})
        described[split] = Dataset.from_list(rows)
    return described
