"""How a trained classifier treats series unlike its training data.

    python benchmarks/classification_unfamiliar.py --model out/har --data DATA/har

For the test rows and for distortions of them, it prints the share that is refused, and the accuracy and the mean
confidence with `allow_unfamiliar=True`, beside those without tempering.
"""

import argparse

import numpy as np
import pandas as pd
from transformers import pipeline

from hf_instructts import Refusal
from hf_instructts.data.labelled import load_labelled_dataset, read_labelled
from hf_instructts.evaluation.classification import calibration_error

DISTORTED_ROWS = 300


def is_refused(classify, values):
    try:
        classify.preprocess({"series": values, "context": None, "row": {}})
    except Refusal:
        return True
    return False


def figures(classify, series, targets):
    model = classify.model
    batches = [series[start : start + 64] for start in range(0, len(series), 64)]
    plain = [model.probabilities(model.label_logits(batch)) for batch in batches]
    tempered = [model.temper(scores, batch) for scores, batch in zip(plain, batches, strict=True)]
    found = {"refused": np.mean([is_refused(classify, values) for values in series])}
    for name, scores in (("alone", np.concatenate(plain)), ("pipeline", np.concatenate(tempered))):
        is_right, confidence = targets[np.arange(len(scores)), scores.argmax(1)], scores.max(1)
        found |= {"accuracy": is_right.mean(), f"confidence, {name}": confidence.mean()}
        found[f"calibration error, {name}"] = calibration_error(confidence, is_right)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", required=True, help="a folder with test.parquet")
    args = parser.parse_args()
    classify, random = pipeline("time-series-classification", model=args.model), np.random.default_rng(0)
    test = read_labelled(load_labelled_dataset(args.data)["test"], labels=classify.model.config.domain().labels)
    some = test.select(random.permutation(len(test))[:DISTORTED_ROWS])
    joined = np.concatenate(list(some.series), 1)
    mean, spread = np.nanmean(joined, 1, keepdims=True), np.nanstd(joined, 1, keepdims=True)
    distortions = {
        "times 1,000": lambda values: values * 1000,
        "over 1,000": lambda values: values / 1000,
        "noise of the data's mean and spread": lambda values: mean + spread * random.normal(size=values.shape),
        "shuffled in time": lambda values: random.permuted(values, axis=1),
    }
    table = {"test rows": figures(classify, list(test.series), test.targets)}
    for name, distort in distortions.items():
        table[name] = figures(classify, list(map(distort, some.series)), some.targets)
    print((100 * pd.DataFrame(table).T).round(1).to_string())


if __name__ == "__main__":
    main()
