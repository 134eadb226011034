"""PTB-XL as PhysioNet publishes it: WFDB records, `ptbxl_database.csv` and `scp_statements.csv`."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import DatasetDict

from ...core.errors import Refusal
from .files import reading
from .rows import collect, select_splits
from .signals import ECG_LEADS, Montage
from .wfdb_records import Record, read_age

CLASSES = {
    "NORM": "normal ECG",
    "MI": "myocardial infarction",
    "STTC": "ST/T change",
    "CD": "conduction disturbance",
    "HYP": "hypertrophy",
}
FOLDS = {9: "validation", 10: "test"}  # the authors' advice; each patient is in one fold
_FILE_COLUMNS = {100: "filename_lr", 500: "filename_hr"}
_COLUMNS = ["ecg_id", "patient_id", "age", "sex", "height", "weight", "scp_codes", "strat_fold"]


def build_ptbxl(folder: str | Path, rate: int = 100, limit: int | None = None) -> DatasetDict:
    """Read the records with their diagnostic superclasses. Folds 1 to 8 are `train`, 9 `validation` and 10 `test`.

    Args:
        folder: The one with `ptbxl_database.csv`.
        rate: 100 or 500 Hz, which are `records100` and `records500`.
        limit: Read only so many of the first records.

    Returns:
        `series` (µV), `label`, `statements`, `age`, `sex`, `height`, `weight`, `patient`, `recording`, `fold`.
    """
    if rate not in _FILE_COLUMNS:
        raise Refusal(f"PTB-XL comes at 100 and at 500 Hz, not {rate}.")
    folder = Path(folder).expanduser()
    with reading(path := folder / "scp_statements.csv"):
        statements = pd.read_csv(path, index_col=0)
        classes, words = statements["diagnostic_class"].dropna().map(CLASSES), statements["description"]
    with reading(path := folder / "ptbxl_database.csv"):
        table = pd.read_csv(path, usecols=[*_COLUMNS, _FILE_COLUMNS[rate]], nrows=limit)
        codes = [list(ast.literal_eval(cell)) for cell in table["scp_codes"]]
        findings = [[words[code] for code in listed] for listed in codes]
    records = {name: Record.read(folder / f"{name}.hea") for name in table[_FILE_COLUMNS[rate]]}
    montage = Montage({name: record.channels for name, record in records.items()}, ECG_LEADS, rate)

    def rows() -> Iterator[dict[str, Any]]:
        for row, listed, found in zip(table.to_dict("records"), codes, findings, strict=True):
            name = row[_FILE_COLUMNS[rate]]
            yield {
                "series": records[name].series(name, montage),
                "label": sorted({classes[code] for code in listed if code in classes}),
                "statements": found,
                "age": read_age(row["age"]),
                "sex": {0: "male", 1: "female"}.get(row["sex"]),
                "height": row["height"],
                "weight": row["weight"],
                "patient": int(row["patient_id"]),
                "recording": row["ecg_id"],
                "fold": row["strat_fold"],
            }

    return select_splits(collect(rows(), str(montage)), [FOLDS.get(fold, "train") for fold in table["strat_fold"]])
