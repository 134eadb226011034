"""Whether `explain=True` points to what was planted in a series.

    python benchmarks/classification_explaining.py

Series are noise with a spike, a level shift or a dip in a known place, or in one of three channels.
"""

import numpy as np
import pandas as pd
from transformers import pipeline

from hf_instructts import TimeSeriesClassifier

LENGTH, NOISE, TRAINING_ROWS, EXPLAINED = 120, 0.3, 600, 100
EVENTS = {
    "spike": lambda distance: 3.0 * (distance == 0),
    "level shift": lambda distance: 2.0 * (distance >= 0),
    "dip": lambda distance: -2 * np.exp(-((distance / 10) ** 2)),
}


def draw(count: int, channels: int, random: np.random.Generator) -> pd.DataFrame:
    """Rows of each event and of none, in turn, with the event's `place` and `channel`."""
    rows = []
    for label in np.resize([*EVENTS, "nothing"], count):
        values = random.normal(0, NOISE, (channels, LENGTH))
        place, channel = random.integers(LENGTH // 6, LENGTH * 5 // 6), random.integers(channels)
        if label in EVENTS:
            values[channel] += EVENTS[label](np.arange(LENGTH) - place)
        rows.append({"series": values, "label": label, "place": place, "channel": channel})
    return pd.DataFrame(rows)


def explained(channels: int, random: np.random.Generator) -> pd.DataFrame:
    train, test = draw(TRAINING_ROWS, channels, random), draw(4 * EXPLAINED, channels, random)
    classify = pipeline("time-series-classification", model=TimeSeriesClassifier().fit(train, train["label"]).model_)
    test = test[test["label"] != "nothing"][: None if channels == 1 else EXPLAINED]
    return test.assign(why=[result["explanation"] for result in classify(test, explain=True)])


def main() -> None:
    random = np.random.default_rng(0)
    for label, rows in explained(1, random).groupby("label"):
        first = pd.DataFrame([why["stretches"][0] for why in rows["why"]], rows.index)
        found = rows["place"].between(first["start"], first["stop"], "left").mean()
        print(f"The first stretch holds the {label}: {found:.0%}")
    rows = explained(3, random)
    found = np.mean([why["channels"][0]["channel"] for why in rows["why"]] == rows["channel"])
    print(f"The channel with the event ranks first: {found:.0%}")


if __name__ == "__main__":
    main()
