"""Run the classifier's experiments and their baselines, and print a table for each group.

    python benchmarks/classification.py --data DATA [--tables accuracy ecg] [--aeon_python PYTHON]

`DATA/SET` holds `train.parquet` and `test.parquet`. A recipe gets the training rows only, and the pipeline then
answers for the test rows. Finished runs are kept in `--output` and not repeated, and several copies of this command
share the work. Times are CPU seconds, summed over threads.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from classification_experiments import COMMONEST, MINIROCKET, READOUT, TABLES, Experiment
from datasets import DatasetDict
from filelock import FileLock, Timeout
from transformers import pipeline

from hf_instructts import TimeSeriesClassifier
from hf_instructts.data.labelled import LabelledSeries, read_labelled
from hf_instructts.data.loading import BUILT_IN, load_series_dataset
from hf_instructts.data.splits import hold_out
from hf_instructts.evaluation.classification import classification_metrics, predict_probabilities

PERCENTAGES = ["accuracy", "macro_f1", "macro_auc", "calibration_error", "commonest_accuracy"]


def folder_of(experiment: Experiment, seed: int, output: Path) -> Path:
    """Named after what decides the result, so that a run in several tables is made once."""

    def settings(part: Experiment | None) -> Experiment | None:
        return part and replace(part, name="", seeds=0, base=settings(part.base))

    key = hashlib.sha256(repr(settings(experiment)).encode()).hexdigest()[:10]
    return output / f"{'+'.join(experiment.sets)}-{experiment.method}-{key}-{seed}"


def cut(experiment: Experiment, name: str, seed: int, data: Path) -> DatasetDict:
    dataset = load_series_dataset(name if name in BUILT_IN else data / name)
    train, test, rows = dataset["train"], dataset["test"], experiment.rows
    if isinstance(rows, int):
        train = train.shuffle(seed=0).select(range(rows))
    elif rows < 1:
        train = train.select(np.flatnonzero(hold_out(len(train), rows, strata=list(train["label"]), seed=seed)))
    if experiment.test_rows:
        test = test.shuffle(seed=0).select(range(experiment.test_rows))
    return DatasetDict(train=train, test=test)


def minirocket(files: list[Path], context: list[str], seed: int, python: str) -> dict:
    """Its `probabilities`, for the labels in sorted order, and its `train_s` and `predict_s`."""
    script = Path(__file__).with_name("classification_minirocket.py")
    return json.loads(subprocess.check_output([python, script, *files, str(seed), *context]))


def run(experiment: Experiment, seed: int, options: argparse.Namespace) -> list[dict]:
    """A row of figures for each set."""
    folder, flags = folder_of(experiment, seed, options.output), experiment.flags.split()
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--label_column", default="label")
    parser.add_argument("--context_columns", nargs="+", default=[])
    columns = vars(parser.parse_known_args(flags)[0])
    files, splits = [folder / f"{name}.parquet" for name in experiment.sets], {}
    for name, file in zip(experiment.sets, files, strict=True):
        dataset = cut(experiment, name, seed, options.data)
        dataset["train"].to_parquet(file)
        train = read_labelled(dataset["train"], **columns)
        splits[name] = train, read_labelled(dataset["test"], **columns, labels=train.labels)

    def figures(name: str, probabilities: np.ndarray, **more: float) -> dict:
        test: LabelledSeries = splits[name][1]
        return {"set": name, **classification_metrics(probabilities, test.targets, test.multi_label), **more}

    if experiment.method == COMMONEST:
        answers, counts = np.unique(train.targets, axis=0, return_counts=True)
        return [figures(name, np.tile(answers[counts.argmax()], (len(splits[name][1]), 1)).astype(float))]
    if experiment.method == MINIROCKET:
        dataset["test"].to_parquet(folder / "test.parquet")
        result = minirocket([file, folder / "test.parquet"], columns["context_columns"], seed, options.aeon_python)
        return [figures(name, np.array(result["probabilities"]), train_s=result["train_s"])]

    if experiment.method == READOUT:
        test, start = splits[name][1], time.process_time()
        model = TimeSeriesClassifier(None, allow_unfamiliar=True, random_state=seed)
        model.fit(train.series, train.targets if train.multi_label else train.targets.argmax(1), train.contexts)
        train_s = time.process_time() - start
        return [figures(name, model.predict_proba(test.series, test.contexts), train_s=train_s)]

    flags += ["--dataset_name", *map(str, files), "--output_dir", str(folder / "model"), "--seed", str(seed)]
    flags += ["--overwrite_output_dir", "--save_strategy", "no", "--eval_strategy", "no"]
    if experiment.base:
        flags += ["--model_name_or_path", str(folder_of(experiment.base, seed, options.output) / "model")]
    start = time.process_time()
    import_module(f"hf_instructts.training.{experiment.method}").main(flags)
    train_s = time.process_time() - start
    if experiment.method == "pretrain":
        return []
    classify = pipeline("time-series-classification", model=str(folder / "model"))
    return [
        figures(name, predict_probabilities(classify, test, domain=name, allow_unfamiliar=True), train_s=train_s)
        for name, (_, test) in splits.items()
    ]


def ensure(experiment: Experiment, seed: int, options: argparse.Namespace) -> None:
    """Make a run and its base, unless they are finished. Raises `Timeout` if another process is at one."""
    folder = folder_of(experiment, seed, options.output)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock", timeout=0):
        if not (folder / "result.json").exists():
            if experiment.base:
                ensure(experiment.base, seed, options)
            start = time.process_time()
            rows = run(experiment, seed, options)
            (folder / "partial.json").write_text(json.dumps({"rows": rows, "cpu_s": time.process_time() - start}))
            (folder / "partial.json").replace(folder / "result.json")


def table(experiments: list[Experiment], output: Path) -> str:
    """Means over the finished seeds, with the standard deviation where there are several."""
    rows = [
        {"rows": str(experiment.rows), "run": experiment.name, **row}
        for experiment in experiments
        for seed in range(experiment.seeds)
        if (record := folder_of(experiment, seed, output) / "result.json").exists()
        for row in json.loads(record.read_text())["rows"]
    ]
    if not rows:
        return "No run has finished."

    def spread(values: pd.Series) -> str:
        return f"{100 * values.mean():.2f}" + f" ± {100 * values.std():.2f}" * (len(values) > 1)

    frame = pd.DataFrame(rows)
    groups = frame.groupby(["set", "rows", "run"], sort=False)
    summary = groups[[name for name in PERCENTAGES if name in frame]].agg(spread)
    return (
        summary.assign(train_s=groups["train_s"].mean().round(), seeds=groups.size())
        .reset_index()
        .to_string(index=False)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the sets")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3, help="run no more seeds than this; 0 only prints")
    parser.add_argument("--skip", nargs="+", default=[], help="methods not to run, such as minirocket")
    parser.add_argument("--output", type=Path, default=Path("out/classification"))
    parser.add_argument("--aeon_python", default=sys.executable, help="a Python that has aeon")
    options = parser.parse_args()
    for seed in range(options.seeds):
        rows = [row for name in options.tables for row in TABLES[name] if row.method not in options.skip]
        for experiment in (row for row in rows if seed < row.seeds):
            try:
                ensure(experiment, seed, options)
            except Timeout:
                print(f"Left to another process, or to the next call: {experiment.name}, seed {seed}")
    for name in options.tables:
        print(f"\n{name}\n{table(TABLES[name], options.output)}")
    spent = sum(json.loads(record.read_text())["cpu_s"] for record in options.output.glob("*/result.json"))
    print(f"\nAll finished runs of this package took {spent / 60:.0f} CPU minutes.")


if __name__ == "__main__":
    main()
