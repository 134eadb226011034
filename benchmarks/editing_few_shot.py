"""Leave conditions out of the synthetic set, teach them from a few examples, and compare with full training.

python benchmarks/editing.py --only synthetic-flow && python benchmarks/editing_few_shot.py
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict
from editing import MINILM, train
from transformers import pipeline

from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import SYNTHETIC
from hf_instructts.evaluation.edit_scores import made_kept
from hf_instructts.evaluation.edit_suite import EditSuite

TAUGHT = {"trend": "upward linear", "shift": "upward"}
EDITS = 100


def without_upward(rows: Dataset, but: str | None = None) -> Dataset:
    """The rows with no upward trend and no upward shift, or with the taught level of attribute `but` alone."""
    frame = rows.to_pandas()
    fits = [
        frame[name] == level if name == but else ~frame[name].str.startswith("upward")
        for name, level in TAUGHT.items()
    ]
    return rows.select(np.flatnonzero(np.all(fits, axis=0)))


def score(folder: Path, suite: EditSuite, chosen: np.ndarray) -> dict[str, float]:
    """Every model runs its solver here, as a tuned one must under a new condition."""
    editor, texts = (
        pipeline("time-series-editing", model=str(folder), model_kwargs={"solver_steps": 2}),
        suite.instructions(),
    )
    results = editor([suite.sources[edit] for edit in chosen], instruction=[texts[edit] for edit in chosen])
    return made_kept(
        suite.found([result["series"] for result in results]), suite.targets[chosen], suite.edited[chosen]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output_dir", type=Path, default=Path("out/editing"))
    parser.add_argument("--base_steps", default="1000")
    parser.add_argument("--shots", type=int, nargs="+", default=[10, 2, 1])
    args = parser.parse_args()
    dataset, full, base = build_synthetic(), args.output_dir / "synthetic-flow", args.output_dir / "synthetic-base"
    known = DatasetDict({name: without_upward(rows) for name, rows in dataset.items()})
    train(
        base,
        known,
        ["--max_steps", args.base_steps, "--first_phase", "0.98", "--validation_edits", "0", "--text_encoder", MINILM],
    )

    model = pipeline("time-series-editing", model=str(base)).model
    suite = EditSuite.from_dataset(dataset, model, max_edits=14_400, dtw_references=0)
    statements = np.array(suite.conditions.statements)
    is_new = ~np.isin(statements, model.config.statements)
    sources = suite.held_out_levels[suite.rows]
    from_known, new_in_target = ~is_new[sources].any(1), is_new[suite.targets].sum(1)
    old = np.flatnonzero(from_known & (new_in_target == 0))[:EDITS]
    before, table = score(base, suite, old), []
    for name, level in TAUGHT.items():
        chosen = np.flatnonzero(from_known & (statements[suite.statements] == SYNTHETIC[name][level]))[:EDITS]
        table.append({"taught": f"{name}: {level}", "examples": "all", **score(full, suite, chosen)})
        for shots in args.shots:
            folder, start = args.output_dir / f"synthetic-{name}-{shots}-shot", time.process_time()
            examples = without_upward(dataset["train"], name).shuffle(0).select(range(shots))
            train(folder, DatasetDict(train=examples), ["--model_name_or_path", str(base), "--save_strategy", "no"])
            row = {"taught": f"{name}: {level}", "examples": shots, "cpu seconds": time.process_time() - start}
            table.append(row | score(folder, suite, chosen) | {"old made": score(folder, suite, old)["made"]})
    print(f"Before tuning, {before['made']:.1%} of edits among the old conditions are made.")
    print(pd.DataFrame(table).to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
