"""The forms that series come in, other than a table with a `series` column. Readers are imported on use."""

import re
from importlib import import_module
from pathlib import Path

from datasets import Dataset, DatasetDict

# What a file is called, and the builder for it. The first that fits wins.
_BY_FILE = {
    r".*\.hea": ("formats.wfdb_records", "build_wfdb"),
    r".*\.edf": ("formats.sleep_edf", "build_sleep_edf"),
    r".*\.ts": ("formats.ucr", "build_ucr"),
    r".*\.np[yz]": ("formats.arrays", "build_numpy"),
}
# The same for the files in a folder, by their paths in it.
_BY_FOLDER = {
    r"ptbxl_database\.csv": ("formats.ptbxl", "build_ptbxl"),
    r"train/inertial signals/body_acc_x_train\.txt|(rawdata/)?acc_exp\d+_user\d+\.txt": ("har", "build_har"),
    r"train_arabic_digit\.txt": ("spoken_digits", "build_spoken_digits"),
    r"(.*/)?s001\.txt": ("epilepsy", "build_epilepsy"),
    r".*\.hea": _BY_FILE[r".*\.hea"],
    r".*\.edf": _BY_FILE[r".*\.edf"],
    r"[^/]*\.ts": _BY_FILE[r".*\.ts"],
    r"(.*/)?(97|98|99|100)\.mat": ("bearing", "build_bearing"),
}
_READY = r"(.*/)?((train|valid|validation|val|test)(-[^/]*)?\.(parquet|csv|tsv|jsonl?)|(dataset_dict|state)\.json)"


def load_format(path: Path) -> DatasetDict | None:
    """Build a data set from a file or folder, with its builder's defaults. `None` if it is in none of these forms.

    A folder that holds tables named after their splits, or a saved data set, is left to `load_series_dataset`.
    """
    from .arrays import holds_arrays
    from .files import list_files
    from .ucr import is_ucr_table

    files = list_files(path) if path.exists() else []
    names = [file.relative_to(path.parent if path.is_file() else path).as_posix().lower() for file in files]
    if any(re.fullmatch(_READY, name) for name in names):
        return None
    builders = _BY_FILE if path.is_file() else _BY_FOLDER
    found = [builder for pattern, builder in builders.items() if any(re.fullmatch(pattern, name) for name in names)]
    beside = [file for file in files if path in (file, file.parent)]
    if any(map(is_ucr_table, beside)):
        found.append(_BY_FILE[r".*\.ts"])
    if holds_arrays(beside):
        found.append(_BY_FILE[r".*\.np[yz]"])
    if not found:
        return None
    module, function = found[0]
    return getattr(import_module(f"..{module}", __package__), function)(path)


def as_series_table(dataset: Dataset) -> Dataset:
    """A wide or a long table in the standard form. A data set that has a `series` column comes back as it is.

    Raises:
        Refusal: Saying which builder to call, if the table could be read in several ways or in none.
    """
    from .table_layout import convert_table

    return dataset if "series" in dataset.column_names else convert_table(dataset)
