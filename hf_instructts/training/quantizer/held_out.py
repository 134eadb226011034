"""The held-out scores of the series that a summary was fitted to.

Training needs them in place of those series' far too confident scores. They would show who was in the data, so they
are kept in this computer's cache and never in a checkpoint.
"""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from huggingface_hub import cached_assets_path, constants
from safetensors.torch import load_file, save_file

from ...data.series_column import SeriesColumn
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ..sampling import chunks


def remember_scores(quantizer: InstructTSQuantizer, series: SeriesColumn, scores: torch.Tensor) -> None:
    """Store the `(rows, scores)` of `series`, each under a hash of its values."""
    path = _path(quantizer)
    with TemporaryDirectory(dir=path.parent) as folder:  # another process may be reading
        tensors = {"keys": torch.tensor(list(map(_key, series))), "scores": scores.float().contiguous()}
        save_file(tensors, Path(folder, path.name))
        os.replace(Path(folder, path.name), path)


def has_scores(quantizer: InstructTSQuantizer) -> bool:
    """Whether the cache has the held-out scores of this quantizer's summary."""
    return _path(quantizer).exists()


def fair_scores(quantizer: InstructTSQuantizer, series: SeriesColumn) -> torch.Tensor:
    """The `(rows, scores)` of series as if all were new: for those that the summary was fitted to, held-out ones."""
    scores = torch.empty(len(series), len(quantizer.summary.readout_bias)).double()
    places = np.full(len(series), -1)
    if has_scores(quantizer):
        stored = load_file(_path(quantizer))
        known = {key: place for place, key in enumerate(stored["keys"].tolist())}
        places[:] = [known.get(_key(values), -1) for values in series]
        seen = np.flatnonzero(places >= 0)
        scores[seen] = stored["scores"][places[seen]].double()
    new = np.flatnonzero(places < 0)
    for place, part in chunks(series.select(new), "Measuring series"):
        scores[new[place]] = quantizer.summary_scores(quantizer.scale(part))
    return scores


def _path(quantizer: InstructTSQuantizer) -> Path:
    """A summary is known by its weights, whichever checkpoint it has gone into."""
    name = hashlib.sha256(quantizer.summary.readout.cpu().numpy().tobytes()).hexdigest()
    folder = cached_assets_path("hf_instructts", "held_out", assets_dir=constants.HF_ASSETS_CACHE)
    return folder / f"{name}.safetensors"


def _key(values: np.ndarray) -> int:
    """A hash of a series that its storage, in single or double precision, does not change."""
    with np.errstate(over="ignore"):
        data = np.where(np.isnan(values), np.inf, values + 0.0).astype("<f4").tobytes()
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little", signed=True)
