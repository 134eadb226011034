"""Leave conditions out of the synthetic set, teach them from a few examples, and compare with full training.

python benchmarks/editing.py --only synthetic-flow && python benchmarks/editing_few_shot.py
"""

import argparse
import time
from pathlib import Path

import numpy as np
from datasets import Dataset, DatasetDict
from editing import train
from transformers import pipeline

from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import SYNTHETIC
from hf_instructts.evaluation.edit_scores import made_kept
from hf_instructts.evaluation.edit_suite import EditSuite

TAUGHT = {"trend": "upward linear", "shift": "upward"}
SHOTS = [10, 5, 2, 1]
EDITS, ALL_EDITS = 200, 14_400


def without_upward(rows: Dataset, but: str | None = None) -> Dataset:
    """The rows with no upward trend and no upward shift, or with the taught level of attribute `but` alone."""
    frame = rows.to_pandas()
    fits = [
        frame[name] == level if name == but else ~frame[name].str.startswith("upward")
        for name, level in TAUGHT.items()
    ]
    return rows.select(np.flatnonzero(np.all(fits, axis=0)))


def few_examples(dataset: DatasetDict, name: str, shots: int) -> Dataset:
    """So many training rows with the taught level of attribute `name`."""
    return without_upward(dataset["train"], name).shuffle(0).select(range(shots))


def edits_towards(suite: EditSuite, name: str | None) -> np.ndarray:
    """Edits of series that the base editor knows: towards the taught level of `name`, or else towards known ones."""
    statements = np.array(suite.conditions.statements)
    is_new = np.char.find(statements, "upward") >= 0
    is_wanted = statements == SYNTHETIC[name][TAUGHT[name]] if name else ~is_new
    return np.flatnonzero(~is_new[suite.held_out_levels[suite.rows]].any(1) & is_wanted[suite.statements])[:EDITS]


def score(folder: Path, suite: EditSuite, chosen: np.ndarray) -> dict[str, float]:
    editor, texts = pipeline("time-series-editing", model=str(folder)), suite.instructions()
    results = editor([suite.sources[edit] for edit in chosen], instruction=[texts[edit] for edit in chosen])
    found = suite.found([result["series"] for result in results])
    return made_kept(found, suite.targets[chosen], suite.edited[chosen])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output_dir", type=Path, default=Path("out/editing"))
    parser.add_argument("--shots", type=int, nargs="+", default=SHOTS)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    dataset, full, base = build_synthetic(), args.output_dir / "synthetic-flow", args.output_dir / "synthetic-base"
    train(base, DatasetDict({name: without_upward(rows) for name, rows in dataset.items()}), [])
    model = pipeline("time-series-editing", model=str(base)).model
    suite = EditSuite.from_dataset(dataset, model, args.split, max_edits=ALL_EDITS, dtw_references=0)
    old = edits_towards(suite, None)
    print("Edits among the old conditions, before tuning:", score(base, suite, old))
    for name, level in TAUGHT.items():
        chosen = edits_towards(suite, name)
        if full.exists():
            print(f"{name}: {level}, full training:", score(full, suite, chosen))
        for shots in args.shots:
            folder, start = args.output_dir / f"synthetic-{name}-{shots}-shot", time.process_time()
            flags = ["--model_name_or_path", str(base), "--save_strategy", "no"]
            train(folder, DatasetDict(train=few_examples(dataset, name, shots)), flags)
            figures = {"cpu seconds": round(time.process_time() - start), **score(folder, suite, chosen)}
            print(f"{name}: {level}, {shots} examples:", figures | {"old made": score(folder, suite, old)["made"]})


if __name__ == "__main__":
    main()
