"""Spoken Arabic digits, whose labels and speakers follow from the order of the blocks in UCI's two files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import DatasetDict

from ..core.errors import Refusal
from .columns import read_column
from .formats.files import reading
from .formats.rows import collect, split_by_group

DIGITS = "zero one two three four five six seven eight nine".split()
COEFFICIENTS, REPEATS = 13, 10
TRAIN_SPEAKERS, TEST_SPEAKERS = range(1, 67), range(67, 89)


def build_spoken_digits(folder: str | Path, seed: int = 0) -> DatasetDict:
    """Read the utterances, unpadded, with the official test speakers.

    Args:
        folder: Holds `Train_Arabic_Digit.txt` and, for a test split, `Test_Arabic_Digit.txt`.
        seed: Picks the validation speakers.

    Returns:
        `series` (13 coefficients), `label`, `gender`, `speaker` and `length`.
    """
    train, test = (Path(folder).expanduser() / f"{split}_Arabic_Digit.txt" for split in ("Train", "Test"))
    rows = [*_read(train, TRAIN_SPEAKERS), *(_read(test, TEST_SPEAKERS) if test.is_file() else ())]
    dataset = collect(rows)
    speakers = read_column(dataset, "speaker")
    splits = ["test" if speaker in TEST_SPEAKERS else "train" for speaker in speakers]
    return split_by_group(dataset, speakers, splits, strata=read_column(dataset, "gender"), seed=seed)


def _read(path: Path, speakers: range) -> Iterator[dict[str, Any]]:
    """Blocks go by digit, then by speaker with the men first, and each speaker says a digit ten times."""
    with reading(path):
        blocks = re.split(r"\n\s*\n", path.read_text(encoding="ascii").strip())
        per_digit = len(speakers) * REPEATS
        if len(blocks) > per_digit and len(blocks) != per_digit * len(DIGITS):
            raise Refusal(f"It has {len(blocks):,} blocks for {per_digit * len(DIGITS):,}, so labels would be wrong.")
        for index, block in enumerate(blocks):
            values = np.array(block.split(), np.float32).reshape(-1, COEFFICIENTS).T
            digit, speaker = divmod(index // REPEATS, len(speakers))
            row = {
                "series": values,
                "label": DIGITS[digit],
                "gender": "male" if 2 * speaker < len(speakers) else "female",
            }
            yield {**row, "speaker": speakers[speaker], "length": values.shape[1]}
