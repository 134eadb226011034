"""WFDB records, with the diagnoses, age and sex that the PhysioNet/CinC Challenge 2020 keeps in their headers."""

import hashlib
import math
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from datasets import DatasetDict

from ...core.errors import Refusal
from .files import folder_splits, import_extra, list_files, reading, recording_names
from .rows import collect, split_by_group
from .signals import Channel, Montage

CODE_TABLE = "dx_mapping_scored.csv"
LONGEST = 10  # times the median duration
_DOTTED_NAME = re.compile(rb"\A(\s*[-\w]+)\.mat(?=[ \t])")
_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}


@dataclass
class Record:
    """What a header says.

    Args:
        path: The `.hea` file.
        channels: Its signals.
        seconds: Its duration; 0 if the header leaves it out.
        notes: Comments such as `#Age: 67`, by their key in lower case.
        scales: For each signal, what mends a wrong gain in the header.
    """

    path: Path
    channels: list[Channel]
    seconds: float
    notes: dict[str, str]
    scales: list[float]

    @classmethod
    def read(cls, path: Path) -> "Record":
        """Read the header alone."""
        wfdb = import_extra("wfdb", "wfdb")
        with _readable(path) as source:
            header = wfdb.read_header(source)
            if isinstance(header, wfdb.MultiSegmentHeader):
                raise Refusal("It joins several segments. Remove this header to read each as a record.")
        channels = [Channel(s.name or "", s.units, header.fs * s.samples_per_frame) for s in header.signals]
        pairs = (comment.partition(":") for comment in header.comments)
        notes = {key.strip().lower(): value.strip() for key, _, value in pairs}
        scales = [_gain_error(signal.file_name, signal.adc_gain) for signal in header.signals]
        return cls(path, channels, (header.n_frames or 0) / header.fs, notes, scales)

    def series(self, name: str, montage: Montage) -> np.ndarray:
        """The `(channels, time)` values of this record, which `montage` knows as `name`."""
        with _readable(self.path) as source:
            signals = import_extra("wfdb", "wfdb").read_record(source, layout="expanded").signals.values
        return montage.conform(name, [signals[index] * self.scales[index] for index in montage.positions(name)])


def build_wfdb(
    path: str | Path,
    codes: str | Path | None = None,
    *,
    merge_equivalent: bool = False,
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    seconds: float | None = None,
    test_fraction: float = 0.1,
    seed: int = 0,
) -> DatasetDict:
    """Read records into rows with the same leads, rate and units (µV), split by record.

    A record over ten times as long as the median is cut into pieces that each have its labels.

    Args:
        path: A `.hea` file, or a folder with such files at any depth. `train` and `test` folders in it are the splits.
        codes: The Challenge's table of the diagnoses to use as labels; by default `dx_mapping_scored.csv` in the
            folder. Without a table, the labels are all the SNOMED CT codes.
        merge_equivalent: Give one name to diagnoses that the table's notes score as the same: 24 labels for 27.
        channels: The leads to keep, in order; by default all.
        rate: In Hz; by default the commonest.
        seconds: Keep only this much of each record's start.
        test_fraction: The share of records to test on.
        seed: Picks them.

    Returns:
        `series`, `age`, `sex`, `recording` and `start` (seconds); `label` and `codes` if headers have `#Dx`.
    """
    if seconds is not None and not seconds > 0:
        raise Refusal(f"seconds must be above 0, not {seconds}.")
    files = list_files(path, ".hea")
    records = dict(zip(recording_names(files, path), map(Record.read, files), strict=True))
    montage = Montage({name: record.channels for name, record in records.items()}, channels, rate)
    unlabelled = [record.path for record in records.values() if "dx" not in record.notes]
    if unlabelled and len(unlabelled) < len(records):
        raise Refusal(f"{unlabelled[0]} has no #Dx line, and other records have one. Add it, or move the record.")
    root = Path(path).expanduser()
    codes = codes or next(root.rglob(CODE_TABLE) if root.is_dir() else root.parent.glob(CODE_TABLE), None)
    names = None if codes is None else read_code_table(Path(codes).expanduser(), merge_equivalent)
    longest = LONGEST * median(record.seconds for record in records.values()) * montage.rate or math.inf
    given, groups, splits = folder_splits(files, path), [], []

    def rows() -> Iterator[dict[str, Any]]:
        for index, (name, record) in enumerate(records.items()):
            values = record.series(name, montage)[:, : None if seconds is None else round(seconds * montage.rate)]
            columns = {**({} if unlabelled else _labels(record, names)), **_patient(record), "recording": name}
            digest, start = hashlib.sha256(values.tobytes()).hexdigest(), 0  # copies of a record stay together
            for piece in np.array_split(values, max(1, math.ceil(values.shape[1] / longest)), axis=1):
                yield {"series": piece, **columns, "start": start / montage.rate}
                start += piece.shape[1]
                groups.append(digest)
                splits.append(given[index] if given else "train")

    dataset = collect(rows(), str(montage))
    if root.is_file():
        return DatasetDict(train=dataset)
    return split_by_group(dataset, groups, splits if given else None, test_fraction=test_fraction, seed=seed)


def read_code_table(path: Path, merge_equivalent: bool = False) -> dict[str, str]:
    """Each SNOMED CT code's name, from a table with the columns `Dx` and `SNOMED CT Code`."""
    with reading(path):
        table = pd.read_csv(path, dtype=str, na_filter=False).rename(
            columns=lambda name: name.replace(" ", "").lower()
        )
        if not {"dx", "snomedctcode"} <= set(table):
            raise Refusal("A table of codes needs the columns 'Dx' and 'SNOMED CT Code'.")
    names = dict(zip(table["snomedctcode"].str.strip(), table["dx"].str.strip(), strict=True))
    for note in table.get("notes", []) if merge_equivalent else []:
        same = [code for code in re.findall(r"\d+", note) if code in names]
        names |= dict.fromkeys(same, names[same[0]]) if same else {}
    return names


def read_age(value: Any) -> float:
    """An age in years; NaN if unknown. PTB-XL writes 300 for anyone over 89, which becomes 90."""
    age = float(pd.to_numeric(value, errors="coerce"))
    return 90.0 if age == 300 else age if age >= 0 else math.nan


def _labels(record: Record, names: dict[str, str] | None) -> dict[str, list[str]]:
    codes = list(dict.fromkeys(filter(None, map(str.strip, record.notes["dx"].split(",")))))
    codes = [code for code in codes if code.lower() != "unknown"]
    return {"label": sorted(codes if names is None else {names[c] for c in codes if c in names}), "codes": codes}


def _patient(record: Record) -> dict[str, Any]:
    return {"age": read_age(record.notes.get("age", "")), "sex": _SEXES.get(record.notes.get("sex", "").lower())}


def _gain_error(file_name: str, gain: float) -> float:
    """The Challenge's first edition has samples in µV under other gains. Later editions say 1000/mV for them."""
    source = re.fullmatch(r"(HR|E|I)\d{4,5}\.mat", file_name)
    wrong = source and {"HR": gain == 200, "E": gain == 4880, "I": gain >= 100_000}[source[1]]
    return gain / 1000 if wrong else 1.0


@contextmanager
def _readable(path: Path) -> Iterator[Path]:
    """The header, or a mended copy where the record is named `E00015.mat`, which wfdb refuses."""
    with reading(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The base (time|date)")  # the Challenge spells them its own way
        mended, changed = _DOTTED_NAME.subn(rb"\1", path.read_bytes())
        if not changed:
            yield path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, path.name)
            copy.write_bytes(mended)
            shutil.copyfile(path.with_suffix(".mat"), copy.with_suffix(".mat"))
            yield copy
