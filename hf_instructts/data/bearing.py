"""Drive-end vibration of healthy and damaged bearings, from the 48 kHz files of the CWRU Bearing Data Center."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import DatasetDict
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ..core.errors import Refusal
from .formats.files import list_files, reading
from .formats.rows import collect, select_splits

LENGTH = 5120
# The label, the fault's size in mils, and the files for loads of 0 to 3 hp. Outer race faults are those at 6 o'clock.
BEARINGS = (
    ("healthy", 0, (97, 98, 99, 100)),
    ("inner race fault", 7, (109, 110, 111, 112)),
    ("inner race fault", 14, (174, 175, 176, 177)),
    ("inner race fault", 21, (213, 214, 215, 217)),
    ("outer race fault", 7, (135, 136, 137, 138)),
    ("outer race fault", 14, (201, 202, 203, 204)),
    ("outer race fault", 21, (238, 239, 240, 241)),
)


def build_bearing(folder: str | Path) -> DatasetDict:
    """Cut the recordings into windows of 5,120 values.

    With several loads, the highest is `test` and, from three on, the next `validation`. With one load, each
    recording's last quarter is `test`, after a gap of one window.

    Args:
        folder: Holds the publisher's numbered files, such as `97.mat`, at any depth. Those not in `BEARINGS` are left.

    Returns:
        `series`, `label`, `fault_size_mils`, `load_hp`, `recording` and `segment`.
    """
    files = {file.stem: file for file in list_files(folder, ".mat")}
    found = [
        {"label": label, "fault_size_mils": size, "load_hp": load, "recording": number}
        for label, size, numbers in BEARINGS
        for load, number in enumerate(numbers)
        if str(number) in files
    ]
    if len({recording["label"] for recording in found}) < 2:
        raise Refusal(f"{folder} needs the 48 kHz files of at least two conditions, such as 97.mat and 109.mat.")
    loads = sorted({recording["load_hp"] for recording in found}, key=str)
    by_load = dict(zip(reversed(loads[1:]), ("test", "validation"), strict=False))
    splits = []

    def rows() -> Iterator[dict[str, Any]]:
        for recording in found:
            windows = _read_windows(files[str(recording["recording"])])
            gap = len(windows) * 3 // 4
            for segment, series in enumerate(windows):
                by_time = "train" if segment < gap else "test" if segment > gap else "gap"
                splits.append(by_load.get(recording["load_hp"], "train") if by_load else by_time)
                yield {"series": series, **recording, "segment": segment}

    return select_splits(collect(rows(), "Sampled at 48 kHz."), splits)


def _read_windows(path: Path) -> np.ndarray:
    """Some files also hold another file's signal, and 174.mat calls its own X173."""
    with reading(path):
        try:
            arrays = loadmat(path)
        except MatReadError as error:
            raise Refusal(error) from error
        names = [name for name in arrays if name.endswith("_DE_time")]
        values = arrays[names[0] if len(names) == 1 else f"X{int(path.stem):03}_DE_time"].ravel()
    return values[: len(values) // LENGTH * LENGTH].reshape(-1, LENGTH).astype(np.float32)
