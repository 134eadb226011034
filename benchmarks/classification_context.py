"""The recipe with default flags on series with context, beside scikit-learn baselines from the same run.

    python benchmarks/classification_context.py --data DATA [--sets notes icu]

`DATA/SET` holds `train.parquet` and `test.parquet`. Baselines choose their settings by cross-validation on the
training rows. Times are CPU seconds, summed over threads.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from transformers import pipeline

from hf_instructts.evaluation.classification import BRIEF_METRICS, classification_metrics
from hf_instructts.training import classifier as recipe

# Each set's free text, and its other context.
SETS = {"notes": (["note"], ["age"]), "icu": ([], ["age", "sex", "weight"])}
FEWEST_VALUES = 20  # of a statistic
PENALTIES = np.logspace(-2, 2, 9)


def statistics(series: pd.Series) -> np.ndarray:
    """Each channel's mean, extremes, spread, last value, change, roughness and share missing."""
    lines = pd.DataFrame(np.concatenate([np.stack(cell) for cell in series]))
    first, last = lines.bfill(axis=1).iloc[:, 0], lines.ffill(axis=1).iloc[:, -1]
    found = [lines.mean(axis=1), lines.min(axis=1), lines.max(axis=1), lines.std(axis=1), last, last - first]
    return np.stack([*found, lines.diff(axis=1).std(axis=1), lines.isna().mean(axis=1)], 1).reshape(len(series), -1)


def boosting(inputs: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    features = np.hstack(inputs)
    trees = HistGradientBoostingClassifier(learning_rate=0.05, max_features=0.3, max_bins=63, random_state=0)
    search = GridSearchCV(trees, {"max_depth": [2, 4], "max_iter": [100, 250]}, scoring="neg_log_loss", cv=3)
    return search.fit(features[: len(labels)], labels).predict_proba(features[len(labels) :])


def ridge_then_logistic(inputs: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """One ridge regression on all inputs, each of unit size, and a logistic regression on its held-out scores."""
    count, targets = len(labels), pd.get_dummies(labels, dtype=float)
    features = np.hstack([part / part[:count].var(0).sum() ** 0.5 for part in inputs])
    ridge = RidgeCV(PENALTIES)
    last = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=500))
    last.fit(cross_val_predict(ridge, features[:count], targets, cv=10), labels)
    return last.predict_proba(ridge.fit(features[:count], targets).predict(features[count:]))


def each_then_logistic(inputs: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """A ridge regression on each input, or a stump on a single number, and a logistic one on their held-out scores."""
    count, targets, known, new = len(labels), pd.get_dummies(labels, dtype=float), [], []
    for part in inputs:
        model = DecisionTreeRegressor(max_depth=1) if part.shape[1] == 1 else RidgeCV(PENALTIES)
        part = part / np.nanvar(part[:count], 0).sum() ** 0.5
        known.append(cross_val_predict(model, part[:count], targets, cv=10))
        new.append(model.fit(part[:count], targets).predict(part[count:]))
    last = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=500))
    return last.fit(np.hstack(known), labels).predict_proba(np.hstack(new))


def baselines(table: pd.DataFrame, labels: np.ndarray, texts: list[str], others: list[str]) -> dict:
    """For each baseline, what gives the probabilities of the rows of `table` after the labelled ones."""
    count = len(labels)
    series, context = statistics(table["series"]), pd.get_dummies(table[others], dtype=float).to_numpy(float)
    series = series[:, np.isfinite(series[:count]).sum(0) >= FEWEST_VALUES]

    def sentences() -> list[np.ndarray]:
        name = "sentence-transformers/all-MiniLM-L6-v2"
        return [SentenceTransformer(name).encode(table[text].tolist()) for text in texts]

    def curves(values: np.ndarray, knots: int) -> np.ndarray:
        ranks = QuantileTransformer(n_quantiles=100)
        steps = make_pipeline(SimpleImputer(), ranks, SplineTransformer(knots, degree=1))
        return steps.fit(values[:count]).transform(values)

    smooth, text = [curves(series, 4), curves(context, 16)], " and MiniLM" * bool(texts)
    found = {
        "The commonest label": lambda: DummyClassifier().fit(series[:count], labels).predict_proba(series[count:]),
        f"Boosting on statistics{text}": lambda: boosting([series, context, *sentences()], labels),
        f"Ridge on splines{text}, then logistic": lambda: ridge_then_logistic([*smooth, *sentences()], labels),
    }
    if texts:
        found["A ridge or stump for each input, then logistic"] = lambda: each_then_logistic(
            [StandardScaler().fit(series[:count]).transform(series), context, *sentences()], labels
        )
    return found


def trained(folder: Path, test: pd.DataFrame, columns: list[str], output: Path, seed: int) -> np.ndarray:
    flags = ["--dataset_name", folder, "--context_columns", *columns, "--output_dir", output, "--seed", seed]
    recipe.main([*map(str, flags), "--overwrite_output_dir"])
    results = pipeline("time-series-classification", model=str(output))(test)
    scores = pd.DataFrame({entry["label"]: entry["score"] for entry in result} for result in results)
    return scores.sort_index(axis=1).to_numpy()


def measure(name: str, options: argparse.Namespace) -> pd.DataFrame:
    train, test = (pd.read_parquet(options.data / name / f"{split}.parquet") for split in ("train", "test"))
    (texts, others), rows = SETS[name], {}
    methods = {"This": lambda: trained(options.data / name, test, texts + others, options.output / name, options.seed)}
    methods |= baselines(pd.concat([train, test]), train["label"].to_numpy(str), texts, others)
    for method, predict in methods.items():
        start = time.process_time()
        metrics = classification_metrics(predict(), pd.get_dummies(test["label"]).to_numpy(), multi_label=False)
        rows[method] = {key: metrics[key] for key in BRIEF_METRICS} | {"cpu_s": round(time.process_time() - start)}
        print(f"{method}: {rows[method]}", flush=True)
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--output", type=Path, default=Path("out/context"))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    for name in options.sets:
        print(f"\n{name}\n{measure(name, options).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
