"""aeon's MiniRocket: `python classification_minirocket.py TRAIN.parquet TEST.parquet SEED [CONTEXT_COLUMN ...]`.

It imports nothing of this package, so that aeon can live in an environment of its own. Prints JSON.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

CONTEXT_WEIGHT = 10  # so that two columns are not lost among 10,000 features under one penalty


def one_label(train: np.ndarray, frames: list[pd.DataFrame], seed: int, context: list[str]):
    """aeon's classifier with its defaults. Its probabilities are 0 or 1."""
    return MiniRocketClassifier(random_state=seed).fit(train, frames[0]["label"].to_numpy()).predict_proba


def several_labels(train: np.ndarray, frames: list[pd.DataFrame], seed: int, context: list[str]):
    """Its features and any context, with a cross-validated logistic regression for each label."""
    rocket = MiniRocket(random_state=seed).fit(train)
    known = np.zeros((sum(map(len, frames)), 0))
    if context:
        columns = pd.get_dummies(pd.concat(frames)[context], dtype=float)
        known = columns.fillna(columns[: len(train)].mean()).to_numpy()
    features = np.hstack([rocket.transform(train), known[: len(train)]])
    scaler, weights = StandardScaler().fit(features), np.ones(features.shape[1])
    weights[len(weights) - known.shape[1] :] = CONTEXT_WEIGHT
    models = [
        LogisticRegressionCV(Cs=np.logspace(-4, -1, 7), cv=5, scoring="neg_log_loss", max_iter=300).fit(
            scaler.transform(features) * weights, target
        )
        for target in MultiLabelBinarizer().fit_transform(frames[0]["label"]).T
    ]

    def predict(test: np.ndarray) -> np.ndarray:
        inputs = scaler.transform(np.hstack([rocket.transform(test), known[len(train) :]])) * weights
        return np.stack([model.predict_proba(inputs)[:, 1] for model in models], 1)

    return predict


def main(train_file: str, test_file: str, seed: str, *context: str) -> None:
    frames = [pd.read_parquet(file) for file in (train_file, test_file)]
    splits = [[np.atleast_2d(np.stack(cell)) for cell in frame["series"]] for frame in frames]
    longest = max(values.shape[1] for split in splits for values in split)  # it needs equal lengths
    train, test = (np.stack([np.pad(x, ((0, 0), (0, longest - x.shape[1]))) for x in split]) for split in splits)
    MiniRocketClassifier().fit(train[:4], np.arange(4) % 2).predict(train[:2])  # compile before timing
    start = time.process_time()
    fit = several_labels if isinstance(frames[0]["label"].iloc[0], np.ndarray) else one_label
    predict = fit(train, frames, int(seed), list(context))
    fitted = time.process_time()
    probabilities = predict(test).tolist()
    times = {"train_s": fitted - start, "predict_s": time.process_time() - fitted}
    print(json.dumps({"probabilities": probabilities, **times}))


if __name__ == "__main__":
    main(*sys.argv[1:])
