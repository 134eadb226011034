"""The classifier, beside MiniRocket and the plain way."""

import io
import tempfile
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from classification import minirocket
from classification_experiments import EPILEPSY, SETS
from classification_plain import plain_speed
from speed_tools import seconds
from transformers import pipeline

from hf_instructts import TimeSeriesClassifier

MANY_ROWS, FEW_ROWS, TEST_ROWS = 2000, 200, 1500
BRIEF_TRAINING = {"max_steps": 1, "eval_strategy": "no", "save_strategy": "no"}  # which leaves the speed as it is


def compare(name: str, count: int, options: Namespace) -> dict:
    """How long fitting and predicting take depends on the data, as features that it does not need are dropped."""
    frames = [pd.read_parquet(options.data / name / f"{split}.parquet") for split in ("train", "test")]
    train, test = (
        frame.sample(min(rows, len(frame)), random_state=options.seed).sort_index()
        for frame, rows in zip(frames, (count, TEST_ROWS), strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        train.to_parquet(first := Path(folder, "train.parquet"))
        test.to_parquet(second := Path(folder, "test.parquet"))
        rival = minirocket([first, second], [], 0, options.aeon_python)
    known, new = ([np.atleast_2d(np.stack(cell)) for cell in frame["series"]] for frame in (train, test))
    readout = TimeSeriesClassifier()
    fit_s = seconds(lambda: readout.fit(known, train["label"]))
    answers = np.unique(train["label"])[np.argmax(rival["probabilities"], 1)]
    row = {
        "Set": name,
        "Rows": len(train),
        "Accuracy": f"{100 * readout.score(new, test['label']):.1f}",
        "MiniRocket's accuracy": f"{100 * np.mean(answers == test['label']):.1f}",
        "Fit, s": f"{fit_s:.1f}",
        "MiniRocket's fit": f"{rival['train_s']:.1f}",
        "MiniRocket, series a second": f"{len(new) / rival['predict_s']:,.0f}",
    }
    calls = {"The readout": readout.predict_proba}
    if count == MANY_ROWS:
        whole = TimeSeriesClassifier("openai-community/gpt2", training_args=BRIEF_TRAINING, verbose=False)
        whole.fit(known, train["label"]).predict(new[:8])
        calls["With the language model"] = pipeline("time-series-classification", model=whole.model_, device="cpu")
    return row | {call: f"{rival['predict_s'] / seconds(lambda: run(new)):.1f}" for call, run in calls.items()}  # noqa: B023


def rows(options: Namespace) -> list[dict]:
    if options.data is None:
        return [{"Set": "It needs --data."}]
    TimeSeriesClassifier().fit(np.eye(8), [0, 1] * 4)  # a warm-up
    table = [compare(name, MANY_ROWS, options) for name in SETS] + [compare(EPILEPSY, FEW_ROWS, options)]
    if options.plain:
        with redirect_stdout(io.StringIO()):
            table.append({"Set": "The plain way", **plain_speed(["walking", "walking upstairs", "sitting"])})
    return table
