"""aeon's MiniRocket with its defaults, for classification.py. It imports nothing of this package, so that aeon can
live in an environment of its own. Prints its predictions and CPU times as JSON.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier


def main(folder: str) -> None:
    frames = [pd.read_parquet(f"{folder}/{split}.parquet") for split in ("train", "test")]
    splits = [[np.atleast_2d(np.stack(cell)) for cell in frame["series"]] for frame in frames]
    longest = max(values.shape[1] for split in splits for values in split)  # it needs equal lengths
    train, test = (np.stack([np.pad(x, ((0, 0), (0, longest - x.shape[1]))) for x in split]) for split in splits)
    MiniRocketClassifier().fit(train[:4], np.arange(4) % 2).predict(train[:2])  # compile before timing
    start = time.process_time()
    model = MiniRocketClassifier(random_state=0).fit(train, frames[0]["label"].to_numpy())
    fitted = time.process_time()
    predictions = model.predict(test).tolist()
    print(json.dumps({"predictions": predictions, "train": fitted - start, "predict": time.process_time() - fitted}))


if __name__ == "__main__":
    main(sys.argv[1])
