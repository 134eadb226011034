"""Tell a file's or a folder's form by its names, and call the builder for it."""

import re
from collections.abc import Callable
from pathlib import Path

from datasets import DatasetDict

from .bearing import build_bearing
from .epilepsy import build_epilepsy
from .formats.arrays import build_numpy, holds_arrays
from .formats.files import list_files
from .formats.ptbxl import build_ptbxl
from .formats.sleep_edf import build_sleep_edf
from .formats.ucr import build_ucr, is_ucr_table
from .formats.wfdb_records import build_wfdb
from .har import build_har
from .spoken_digits import build_spoken_digits

Builder = Callable[[Path], DatasetDict]

# What a file is called, and the builder for it. The first that fits wins.
_BY_FILE: dict[str, Builder] = {
    r".*\.hea": build_wfdb,
    r".*\.edf": build_sleep_edf,
    r".*\.ts": build_ucr,
    r".*\.np[yz]": build_numpy,
}
# The same for the files in a folder, by their paths in it.
_BY_FOLDER: dict[str, Builder] = {
    r"ptbxl_database\.csv": build_ptbxl,
    r"train/inertial signals/body_acc_x_train\.txt|(rawdata/)?acc_exp\d+_user\d+\.txt": build_har,
    r"train_arabic_digit\.txt": build_spoken_digits,
    r"(.*/)?s001\.txt": build_epilepsy,
    r".*\.hea": build_wfdb,
    r".*\.edf": build_sleep_edf,
    r"[^/]*\.ts": build_ucr,
    r"(.*/)?(97|98|99|100)\.mat": build_bearing,
}
_READY = r"(.*/)?((train|valid|validation|val|test)(-[^/]*)?\.(parquet|csv|tsv|jsonl?)|(dataset_dict|state)\.json)"


def load_format(path: Path) -> DatasetDict | None:
    """Build a data set from a file or folder, with its builder's defaults. `None` if it is in none of these forms.

    A folder that holds tables named after their splits, or a saved data set, is left to `load_series_dataset`.
    """
    files = list_files(path) if path.exists() else []
    names = [file.relative_to(path.parent if path.is_file() else path).as_posix().lower() for file in files]
    if any(re.fullmatch(_READY, name) for name in names):
        return None
    builders = _BY_FILE if path.is_file() else _BY_FOLDER
    found = [builder for pattern, builder in builders.items() if any(re.fullmatch(pattern, name) for name in names)]
    beside = [file for file in files if path in (file, file.parent)]
    if any(map(is_ucr_table, beside)):
        found.append(build_ucr)
    if holds_arrays(beside):
        found.append(build_numpy)
    return found[0](path) if found else None
