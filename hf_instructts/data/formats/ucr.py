"""Problems of the UCR and UEA archives: `.ts` files, and the UCR archive's `.tsv` files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import DatasetDict

from ...core.errors import Refusal
from ...core.grid import on_grid
from .files import import_extra, list_files, reading
from .rows import collect
from .table_builders import without_padding

_NAME = re.compile(r"(.*?)(?:(?:^|_)(train|test))?", re.IGNORECASE)
_NUMBERS = re.compile(rb"-?[\d.]+(e[-+]?\d+)?(\t(-?[\d.]+(e[-+]?\d+)?|nan)){3}", re.IGNORECASE)


def build_ucr(path: str | Path) -> DatasetDict:
    """Read a problem with the archive's split. Lengths stay unequal, and a missing value is NaN.

    Args:
        path: The problem's folder, or its `_TRAIN` file, which brings the `_TEST` file beside it. Any other file is
            read alone, as `train`.

    Returns:
        `series` and `label`, or `target` for a regression problem. Labels that are all whole numbers are integers.
    """
    files = _pair(Path(path).expanduser())
    splits = {
        split: _read_ts(file) if file.suffix.lower() == ".ts" else _read_tsv(file) for split, file in files.items()
    }
    labels = [label for _, columns in splits.values() for label in columns.get("label", [])]
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels)
    built = DatasetDict()
    for split, (series, columns) in splits.items():
        if whole and "label" in columns:
            columns["label"] = list(map(int, columns["label"]))
        built[split] = collect(({"series": values} for values in series), whole=columns)
    return built


def is_ucr_table(path: Path) -> bool:
    """Whether the file is a `_TRAIN.tsv` or `_TEST.tsv` with numbers where other tables have a header."""
    if not path.name.endswith(("_TRAIN.tsv", "_TEST.tsv")):
        return False
    with path.open("rb") as file:
        return bool(_NUMBERS.match(file.read(200)))


def _parse_name(path: Path) -> tuple[str, str]:
    """The problem, and the split or ""."""
    match = _NAME.fullmatch(path.stem)
    assert match is not None
    return match[1], (match[2] or "").lower()


def _pair(path: Path) -> dict[str, Path]:
    if path.is_dir():
        files = [file for file in list_files(path, ".ts", ".tsv") if file.parent == path]
        files = [file for file in files if file.suffix.lower() == ".ts"] or list(filter(is_ucr_table, files))
        trains = [file for file in files if _parse_name(file)[1] == "train"] or files
        trains = [file for file in trains if _parse_name(file)[0] == path.resolve().name] or trains
        if len(trains) != 1:
            raise Refusal(f"{path} must hold one problem, and has {[file.name for file in trains]}. Give the file.")
        path = trains[0]
    problem, split = _parse_name(path)
    beside = path.parent.glob(f"*{path.suffix}") if split == "train" else []
    test = next((file for file in beside if _parse_name(file) == (problem, "test")), None)
    return {"train": path} if test is None else {"train": path, "test": test}


def _read_tsv(path: Path) -> tuple[list[np.ndarray], dict[str, list[Any]]]:
    """A label and then the values on each line, where NaN pads the shorter series."""
    with reading(path):
        table = np.loadtxt(path, delimiter="\t", ndmin=2)
    return list(map(without_padding, table[:, 1:])), {"label": [f"{label:.15g}" for label in table[:, 0]]}


def _read_ts(path: Path) -> tuple[list[np.ndarray], dict[str, list[Any]]]:
    load = import_extra("sktime.datasets", "ucr").load_from_tsfile_to_dataframe
    with reading(path):
        tags = _read_tags(path)
        table = load(str(path), return_separate_X_and_y=False, encoding="utf-8-sig")
        answers = table.pop("class_vals").tolist() if "class_vals" in table else None
        timed = " ".join(tags.get("@timestamps", [])).lower() == "true"
        series = [_align(list(channels), timed) for channels in table.itertuples(index=False)]
        if answers is None:
            return series, {}
        if "@classlabel" not in tags or tags["@classlabel"][0].lower() != "true":
            return series, {"target": list(map(float, answers))}
        # sktime lowers the case of whole lines, and takes the last channel of a line without a label for one.
        declared = tags["@classlabel"][1:]
        spelling = {label.lower(): label for label in declared}
        if len(spelling) < len(set(declared)):
            raise Refusal(f"Its labels {declared} differ only in letter case, which sktime does not keep.")
        if unknown := [row for row, answer in enumerate(answers) if answer not in spelling]:
            raise Refusal(f"Row {unknown[0]} ends in {answers[unknown[0]][:30]!r}, which @classLabel does not list.")
        return series, {"label": [spelling[answer] for answer in answers]}


def _read_tags(path: Path) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    with path.open(encoding="utf-8-sig") as file:
        for words in filter(None, map(str.split, file)):
            if words[0].lower() == "@data":
                return tags
            tags[words[0].lower()] = words[1:]
    raise Refusal("It has no @data line.")


def _align(channels: list[pd.Series], timed: bool) -> np.ndarray:
    """Channels with their own times or lengths as `(channels, time)`, NaN where one has no value."""
    if timed:
        frame = pd.concat(channels, axis=1, sort=True)
        return on_grid(frame.index.to_numpy(), frame.to_numpy(float).T)
    values = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, channel in zip(values, channels, strict=True):
        row[: len(channel)] = channel.to_numpy(float)
    return values
