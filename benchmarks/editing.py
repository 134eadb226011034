"""Train the default editor on the editing paper's three tasks, score it on the test splits, and write the tables.

    python benchmarks/editing.py --data FOLDER [--only 'synthetic-*']

FOLDER holds `air_quality/pm25.parquet` and `fetal_heart_rate/`; without it only the synthetic runs are made. Finished
runs are kept in `--output_dir` and not repeated.
"""

import argparse
import json
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import DatasetDict
from transformers import pipeline

from hf_instructts.data.air_quality import build_air_quality
from hf_instructts.data.heart_rate import bradycardia, build_heart_rate
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import HEART_RATE, load_paraphrases
from hf_instructts.evaluation.edit_suite import EditSuite
from hf_instructts.training.editor import train_editor
from hf_instructts.training.editor_arguments import EditorArguments
from hf_instructts.training.runs import parse_arguments

# Tables 2 and 3 of the paper, for its own editor: ΔDTW, RaTS, |RaTS|, MSE, MAE. Its data and judge are not ours.
PRINTED = {
    "synthetic": [
        (-14.62, 6.87, 0.02, 2.26, 1.18),
        (-13.62, 6.77, 0.20, 2.38, 1.25),
        (-14.26, 5.62, 0.16, 2.96, 1.39),
    ],
    "air": [(-1.84, 0.51, 0.62), (-1.62, 0.43, 0.70), (-1.41, 0.20, 0.43)],
    "heart": [(-4.38, 0.18, 0.42), (-4.94, 0.26, 1.41), (-4.62, 0.16, 1.35)],
}
SETTINGS = ("instruction", "attribute", "unseen phrasing")
COLUMNS = {"delta_dtw": "ΔDTW", "rats": "RaTS", "abs_rats": "\\|RaTS\\|", "mse": "MSE", "mae": "MAE"}
SHARES = {"made": "Made", "kept": "Kept", "rule": "Bradycardia rule", "refused": "Refused"}


@cache
def load_task(task: str, data: Path) -> DatasetDict:
    if task == "air":
        return build_air_quality(pd.read_parquet(data / "air_quality" / "pm25.parquet"))
    return build_heart_rate(load_series_dataset(data / "fetal_heart_rate")) if task == "heart" else build_synthetic()


def train(folder: Path, dataset: DatasetDict, flags: list[str]) -> None:
    """Train with the recipe's flags, unless `folder` holds a finished model."""
    if not (folder / "config.json").exists():
        flags = ["--dataset_name", folder.name.split("-")[0], "--output_dir", str(folder), *flags]
        train_editor(parse_arguments([EditorArguments], flags, "train")[0], dataset, flags)


def score(suite: EditSuite, outputs: list[np.ndarray]) -> dict[str, float]:
    scores = suite.score(outputs)
    scores["refused"] = np.mean([edit is source for edit, source in zip(outputs, suite.sources, strict=True)])
    if "mse" not in scores:  # as in the paper, real series are measured in standard deviations
        scores["delta_dtw"] /= np.nanstd(list(suite.held_out))
    levels = {sentence: level for level, sentence in HEART_RATE["bradycardia"].items()}
    wanted = [levels.get(suite.conditions.statements[index]) for index in suite.statements]
    if ruled := [bradycardia(edit[0]) == level for edit, level in zip(outputs, wanted, strict=True) if level]:
        scores["rule"] = np.mean(ruled)
    return {name: float(value) for name, value in scores.items()}


def measure(folder: Path, dataset: DatasetDict, unseen_edits: int) -> list[dict]:
    """The table rows of one trained model."""
    editor = pipeline("time-series-editing", model=str(folder))
    pairs = "draw" if "draw" in dataset["test"].column_names else None
    suite = EditSuite.from_dataset(dataset, editor.model, pair_column=pairs)

    def row(setting: str, method: str, outputs: list[np.ndarray], suite: EditSuite = suite) -> dict:
        print(figures := {"setting": setting, "method": method, **score(suite, outputs)}, flush=True)
        return figures

    # The flow turns a sentence that it knows into its attribute vector exactly, so those two settings are one.
    known = "instruction, attribute"
    rows = [row("any", "No edit", [source.copy() for source in suite.sources])]
    if pairs:
        rows.append(row("any", "Ground truth", suite.truths))
    rows.append(row(known, "Flow", suite.run(editor)) | {"judge": suite.judge_accuracy()})
    rows.append(row(known, "Flow, one sentence", suite.run(editor, suite.instructions(True))))
    fewer = EditSuite.from_dataset(dataset, editor.model, pair_column=pairs, max_edits=unseen_edits)
    for method, one_sentence in (("Flow", False), ("Flow, one sentence", True)):
        texts = fewer.instructions(one_sentence, load_paraphrases("heldout"))
        rows.append(row(SETTINGS[2], method, fewer.run(editor, texts), fewer))
    return rows


def markdown(rows: list[dict]) -> str:
    frame = pd.DataFrame(rows)
    table = {"Setting": frame["setting"], "Method": frame["method"]}
    for columns, style in ((COLUMNS, "{:.2f}"), (SHARES, "{:.1%}")):
        for key in (key for key in columns if key in frame and frame[key].any()):
            table[columns[key]] = frame[key].map(style.format, na_action="ignore").fillna("")
    lines = [table, ["---"] * len(table), *zip(*table.values(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_tables(output_dir: Path, names: Sequence[str]) -> str:
    sections = []
    for task in PRINTED:
        files = [output_dir / f"{name}.json" for name in names if name.startswith(task)]
        if rows := [row for file in files if file.exists() for row in json.loads(file.read_text())]:
            for setting, figures in zip(SETTINGS, PRINTED.get(task, []), strict=False):
                rows.append(
                    {
                        "setting": setting,
                        "method": "As printed in the paper",
                        **dict(zip(COLUMNS, figures, strict=False)),
                    }
                )
            order = ["any", "instruction, attribute", *SETTINGS]
            sections.append(f"## {task}\n\n{markdown(sorted(rows, key=lambda row: order.index(row['setting'])))}\n")
    (output_dir / "tables.md").write_text("\n".join(sections), encoding="utf-8")
    return "\n".join(sections)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of real data")
    parser.add_argument("--output_dir", type=Path, default=Path("out/editing"))
    parser.add_argument("--only", default="*", help="a pattern for the names of the runs to make")
    parser.add_argument("--unseen_edits", type=int, default=200, help="how many edits to ask for in other words")
    args = parser.parse_args(argv)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    runs = {f"{task}-flow": task for task in PRINTED}
    for name, task in runs.items():
        result = args.output_dir / f"{name}.json"
        if fnmatch(name, args.only) and not result.exists() and (args.data or task == "synthetic"):
            dataset = load_task(task, args.data)
            train(args.output_dir / name, dataset, [])
            result.write_text(json.dumps(measure(args.output_dir / name, dataset, args.unseen_edits), indent=1))
    print(write_tables(args.output_dir, list(runs)))


if __name__ == "__main__":
    main()
