"""Train the classifier on each set's training file, and score it on the test file beside aeon's MiniRocket.

    python benchmarks/classification.py --data DATA --sets har epilepsy --plain har
    python benchmarks/classification.py --sets shapes --name context --label_column alarm --context_columns machine

`DATA/SET` holds `train.parquet` and `test.parquet`; without `--data`, sets are built-in ones. Other flags go to the
recipe. Times are CPU seconds, summed over threads. Finished rows are kept in `--output` and not run again.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from classification_plain import plain_speed
from transformers import pipeline

from hf_instructts.data.labelled import read_labelled
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.evaluation.classification import classification_metrics, predict_probabilities
from hf_instructts.training import classifier
from hf_instructts.training.classifier_trainer import ClassifierTrainingArguments


def ours(dataset, folder: Path, options: argparse.Namespace, flags: list[str]) -> dict:
    folder.mkdir(parents=True, exist_ok=True)
    train_file = folder / f"{folder.parent.name}.parquet"  # the recipe is never shown the test rows
    dataset["train"].to_parquet(train_file)
    flags = [*flags, "--dataset_name", str(train_file), "--output_dir", str(folder / "model")]
    flags += ["--label_column", options.label_column]
    flags += ["--context_columns", *options.context_columns] if options.context_columns else []
    start = time.process_time()
    classifier.main([*flags, "--overwrite_output_dir"])
    train_time = time.process_time() - start

    classify = pipeline("time-series-classification", model=str(folder / "model"))
    labels = classify.model.config.domain().labels
    test = read_labelled(dataset["test"], options.label_column, options.context_columns, labels=labels)
    start = time.process_time()
    probabilities = predict_probabilities(classify, test)
    speed = len(test) / (time.process_time() - start)
    row = classification_metrics(probabilities, test.targets, test.multi_label)
    row |= {"train_s": train_time, "predict_per_s": speed}
    if options.name == "default":  # the examples of a default run, over all its time, the quantizer's included
        examples = classifier.default_steps(test) * ClassifierTrainingArguments.per_device_train_batch_size
        row["train_per_s"] = examples / train_time
    return row


def minirocket(dataset, folder: Path, python: str) -> dict:
    script = Path(__file__).with_name("classification_minirocket.py")
    result = json.loads(subprocess.run([python, script, folder], check=True, stdout=subprocess.PIPE).stdout)
    test = read_labelled(dataset["test"], labels=sorted(set(dataset["train"]["label"])))
    answers = np.array([[label == guess for label in test.labels] for guess in result["predictions"]], float)
    metrics = classification_metrics(answers, test.targets, False)  # its probabilities are 0 or 1
    return metrics | {"train_s": result["train"], "predict_per_s": len(test) / result["predict"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, help="the folder of the sets")
    parser.add_argument("--sets", nargs="+", default=["har", "spoken_arabic_digits", "epilepsy", "fetal_heart_rate"])
    parser.add_argument("--output", type=Path, default=Path("out/classification"))
    parser.add_argument("--name", default="default", help="a name for runs with other flags; they skip MiniRocket")
    parser.add_argument("--label_column", default="label")
    parser.add_argument("--context_columns", nargs="+")
    parser.add_argument("--plain", nargs="+", default=[], help="sets on which to time the plain way as well")
    parser.add_argument("--aeon_python", default=sys.executable, help="a Python that has aeon")
    options, flags = parser.parse_known_args()
    if options.name == "default" and (flags or options.context_columns or options.label_column != "label"):
        parser.error("Runs with other flags need a --name.")

    rows = []
    for name in options.sets:
        dataset = load_series_dataset(options.data / name if options.data else name)
        methods = [options.name, *["plain"] * (name in options.plain)]
        for method in methods + ["minirocket"] * bool(options.data and options.name == "default"):
            record = options.output / name / f"{method}.json"
            if not record.exists():
                if method == "plain":
                    row = plain_speed(sorted(set(dataset["train"]["label"])))
                elif method == "minirocket":
                    row = minirocket(dataset, options.data / name, options.aeon_python)
                else:
                    row = ours(dataset, record.with_suffix(""), options, flags)
                record.write_text(json.dumps(row))
            rows.append({"set": name, "method": method, **json.loads(record.read_text())})
    print(pd.DataFrame(rows).round(4).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
