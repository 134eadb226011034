"""The Bonn EEG recordings, cut into seconds with and without a seizure."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import DatasetDict

from ..core.errors import Refusal
from .columns import read_column
from .formats.files import list_files, reading
from .formats.rows import collect, split_by_group

LENGTH = 178
STATES = {
    "Z": "healthy, eyes open",
    "O": "healthy, eyes closed",
    "N": "seizure-free, opposite hemisphere",
    "F": "seizure-free, epileptogenic zone",
    "S": "seizure",
}


def build_epilepsy(folder: str | Path, seed: int = 0) -> DatasetDict:
    """Cut each recording into segments of 178 values. A fifth of each state's recordings is `test`.

    Args:
        folder: Holds `Z001.txt` to `S100.txt`, at any depth.
        seed: Picks the held-out recordings.

    Returns:
        `series`, `label`, `recording`, `segment` and `state`.
    """
    files = {file.stem: file for file in list_files(folder, ".txt") if re.fullmatch(r"[ZONFS]\d{3}", file.stem)}
    if not files:
        raise Refusal(f"{folder} has no recording with a name such as Z001.txt.")

    def rows() -> Iterator[dict[str, Any]]:
        for name, file in sorted(files.items()):
            with reading(file):
                values = np.loadtxt(file, np.float32, ndmin=1)
                if values.ndim > 1 or len(values) < LENGTH:
                    raise Refusal(f"A recording has one value on each of at least {LENGTH} lines.")
            label, state = "seizure" if name[0] == "S" else "no seizure", STATES[name[0]]
            for segment, series in enumerate(values[: len(values) // LENGTH * LENGTH].reshape(-1, LENGTH)):
                yield {"series": series, "label": label, "recording": name, "segment": segment, "state": state}

    dataset = collect(rows(), "Sampled at 173.61 Hz.")
    recordings, states = read_column(dataset, "recording"), read_column(dataset, "state")
    return split_by_group(dataset, recordings, test_fraction=0.2, strata=states, seed=seed)
