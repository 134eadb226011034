"""Human activity recognition from a waist-worn smartphone, in both of the forms that UCI publishes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import DatasetDict
from scipy.signal import butter, sosfilt, sosfilt_zi

from .columns import read_column
from .formats.files import reading
from .formats.rows import collect, split_by_group

ACTIVITIES = dict(
    enumerate(("walking", "walking upstairs", "walking downstairs", "sitting", "standing", "lying down"), 1)
)
CHANNELS = [f"{signal}_{axis}" for signal in ("body_acc", "body_gyro", "total_acc") for axis in "xyz"]
TEST_SUBJECTS = (2, 4, 9, 10, 12, 13, 18, 20, 24)
RATE, LENGTH, NOISE_HZ, GRAVITY_HZ = 50, 128, 20, 0.3


def build_har(folder: str | Path, seed: int = 0) -> DatasetDict:
    """Windows of 9 channels and 128 values, with the official test subjects. `seed` picks the validation subjects.

    Args:
        folder: `UCI HAR Dataset`, whose windows are taken as they are, or the recordings of the HAPT set (`RawData`
            or the folder above it), which are filtered and cut.

    Returns:
        `series`, `label` and `subject`; from HAPT also `recording` and `start` (samples).
    """
    folder = Path(folder).expanduser()
    raw = folder / "RawData" if (folder / "RawData").is_dir() else folder
    rows = _cut_recordings(raw) if (raw / "labels.txt").is_file() else _read_windows(folder)
    dataset = collect(rows, f"Sampled at {RATE} Hz. Channels: {', '.join(CHANNELS)}.")
    subjects = read_column(dataset, "subject")
    splits = ["test" if subject in TEST_SUBJECTS else "train" for subject in subjects]
    return split_by_group(dataset, subjects, splits, seed=seed)


def _load(path: Path, dtype: type = np.float32) -> np.ndarray:
    with reading(path):
        return np.loadtxt(path, dtype, ndmin=2)


def _read_windows(folder: Path) -> Iterator[dict[str, Any]]:
    for split in ("train", "test"):
        channels = [_load(folder / split / "Inertial Signals" / f"{name}_{split}.txt") for name in CHANNELS]
        labels, subjects = (_load(folder / split / f"{name}_{split}.txt", int)[:, 0] for name in ("y", "subject"))
        with reading(folder / split):
            for values, label, subject in zip(np.stack(channels, axis=1), labels, subjects, strict=True):
                yield {"series": values, "label": ACTIVITIES[label], "subject": int(subject)}


def _cut_recordings(folder: Path) -> Iterator[dict[str, Any]]:
    """Windows that overlap by half, each inside one stretch of one activity. Postural transitions are left out."""
    stretches = _load(folder / "labels.txt", int)  # recording, subject, activity, first and last sample from 1
    for recording, subject in np.unique(stretches[:, :2], axis=0).tolist():
        total, spin = (
            _low_pass(_load(folder / f"{sensor}_exp{recording:02}_user{subject:02}.txt").T, NOISE_HZ)
            for sensor in ("acc", "gyro")
        )
        drift_free = _filter(spin, butter(3, GRAVITY_HZ, "highpass", fs=RATE, output="sos"))
        values = np.concatenate([total - _low_pass(total, GRAVITY_HZ), drift_free, total], dtype=np.float32)
        for activity, first, last in stretches[stretches[:, 0] == recording, 2:].tolist():
            starts = range(first - 1, min(last, values.shape[1]) - LENGTH + 1, LENGTH // 2)
            for start in starts if activity in ACTIVITIES else ():
                row = {"series": values[:, start : start + LENGTH], "label": ACTIVITIES[activity]}
                yield {**row, "subject": subject, "recording": recording, "start": start}


def _low_pass(values: np.ndarray, hertz: float) -> np.ndarray:
    return _filter(values, butter(3, hertz, fs=RATE, output="sos"))


def _filter(values: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """Filter `(channels, time)` causally, as if each channel had always had its first value."""
    return sosfilt(sections, values, zi=sosfilt_zi(sections)[:, None] * values[None, :, :1])[0]
