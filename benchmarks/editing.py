"""Train editors on the editing paper's three tasks, score them on the test splits, and write the tables.

    python benchmarks/editing.py --data FOLDER [--only 'synthetic-*']

FOLDER holds `air_quality/pm25.parquet` and `fetal_heart_rate/`; without it only the synthetic runs are made. Finished
runs are kept in `--output_dir` and not repeated.
"""

import argparse
import json
import time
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
from hf_instructts.models.editor.configuration_editor import TEXT_ENCODERS
from hf_instructts.training.editor import train_editor
from hf_instructts.training.editor_arguments import EditorArguments
from hf_instructts.training.runs import parse_arguments

CONFIGS = Path(__file__).parents[1] / "recipes" / "configs"
MINILM = TEXT_ENCODERS["flow"]
SMALL_STEPS = {"synthetic": 1_000, "air": 400, "heart": 400, "sensitivity": 150}
PAPER_VARIANTS = {
    "paper": [],
    "paper-attribute": ["--text_encoder", "none"],
    "paper-unseen": ["--paraphrases", "train", "--text_encoder", MINILM],
}
SENSITIVITY = {
    "default": [],
    "gamma-0": ["--gamma", "0"],
    "gamma-2": ["--gamma", "2"],
    "k-2": ["--num_resolutions", "2"],
    "k-4": ["--num_resolutions", "4"],
    "all-mpnet": ["--text_encoder", "sentence-transformers/all-mpnet-base-v2"],
    "all-MiniLM": ["--text_encoder", MINILM],
}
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


def list_runs(full_paper: bool) -> dict[str, list[str]]:
    """The training flags of each run, whose name starts with its task."""

    def paper(task: str) -> list[str]:
        flags = ["--scaling", "global" if task in ("air", "heart") else "none", "--validation_edits", "0"]
        if full_paper:
            return ["--config", str(CONFIGS / "editor_paper.yaml"), *flags]
        return ["--config", str(CONFIGS / "editor_paper_small.yaml"), "--max_steps", str(SMALL_STEPS[task]), *flags]

    runs = {f"{task}-flow": ["--text_encoder", TEXT_ENCODERS["paper"]] for task in PRINTED}
    runs |= {f"{task}-{name}": paper(task) + flags for task in PRINTED for name, flags in PAPER_VARIANTS.items()}
    return runs | {f"sensitivity-{name}": paper("sensitivity") + flags for name, flags in SENSITIVITY.items()}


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


def measure(name: str, folder: Path, dataset: DatasetDict) -> list[dict]:
    """The table rows of one trained model."""
    editor = pipeline("time-series-editing", model=str(folder))
    is_study = name.startswith("sensitivity")
    pairs = "draw" if "draw" in dataset["test"].column_names else None
    suite = EditSuite.from_dataset(dataset, editor.model, pair_column=pairs, max_edits=300 if is_study else 1000)
    heldout = load_paraphrases("heldout")
    whole, unseen = suite.instructions(), suite.instructions(paraphrases=heldout)

    def row(setting: str, method: str, outputs: list[np.ndarray]) -> dict:
        return {"setting": setting, "method": method, **score(suite, outputs)}

    if is_study:
        return [row("instruction", name.split("-", 1)[1], suite.run(editor, whole))]
    if "paper" in name:
        setting = SETTINGS[list(PAPER_VARIANTS).index(name.split("-", 1)[1])]
        return [row(setting, "Paper's decoder", suite.run(editor, unseen if "unseen" in name else whole))]

    # The flow turns a sentence that it knows into its attribute vector exactly, so those two settings are one.
    known = "instruction, attribute"
    rows = [row("any", "No edit", [source.copy() for source in suite.sources])]
    if pairs:
        rows.append(row("any", "Ground truth", suite.truths))
    for setting, texts, paraphrases in ((known, whole, None), (SETTINGS[2], unseen, heldout)):
        rows.append(row(setting, "Our flow from fresh noise", suite.run(editor, texts, from_noise=True)))
        start = time.process_time()
        outputs = suite.run(editor, texts)
        speed = len(outputs) / (time.process_time() - start)
        rows.append(row(setting, "Flow", outputs) | {"edits_per_cpu_second": speed, "judge": suite.judge_accuracy()})
        rows.append(row(setting, "Flow, one sentence", suite.run(editor, suite.instructions(True, paraphrases))))
    solver = pipeline("time-series-editing", model=str(folder), model_kwargs={"solver_steps": 2})
    return [*rows, row(known, "Flow, 32 passes", suite.run(solver, whole))]


def markdown(rows: list[dict]) -> str:
    frame = pd.DataFrame(rows)
    table = {"Setting": frame["setting"], "Method": frame["method"]}
    for columns, style in ((COLUMNS, "{:.2f}"), (SHARES, "{:.1%}")):
        for key in (key for key in columns if key in frame and frame[key].any()):
            table[columns[key]] = frame[key].map(style.format, na_action="ignore").fillna("")
    lines = [table, ["---"] * len(table), *zip(*table.values(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_tables(output_dir: Path, names: list[str]) -> str:
    sections = []
    for task in SMALL_STEPS:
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
    parser.add_argument("--full_paper", action="store_true", help="give the paper's decoder its own size and epochs")
    args = parser.parse_args(argv)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    runs = list_runs(args.full_paper)
    for name, flags in runs.items():
        task, result = name.split("-")[0], args.output_dir / f"{name}.json"
        if fnmatch(name, args.only) and not result.exists() and (args.data or task not in ("air", "heart")):
            dataset = load_task(task, args.data)
            train(args.output_dir / name, dataset, flags)
            result.write_text(json.dumps(measure(name, args.output_dir / name, dataset), indent=1))
    print(write_tables(args.output_dir, list(runs)))


if __name__ == "__main__":
    main()
