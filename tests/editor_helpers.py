"""A tiny editing task and text encoder, on which an editor trains in seconds."""

import json
import re

import numpy as np
import pytest
import torch
from datasets import Dataset, DatasetDict

from hf_instructts.training.editor import train_editor
from hf_instructts.training.editor.data import UNRELATED
from hf_instructts.training.editor_arguments import EditorArguments

LENGTH = 32
TIME = np.linspace(-1, 1, LENGTH)
RISES, FALLS, BULGES, CALM, NOISY = "Sales rise.", "Sales fall.", "Sales bulge.", "Demand is calm.", "Demand is noisy."
SHAPES = {RISES: 10 * TIME, FALLS: -10 * TIME, BULGES: 16 * (1 / 3 - TIME**2)}
PARAPHRASES = {
    RISES: ["Sales grow.", "They grow and rise."],
    FALLS: ["Sales shrink.", "They shrink and fall."],
    CALM: ["Calm and quiet."],
    NOISY: ["Noisy and jumpy."],
}
TINY = {"hidden_size": 32, "num_layers": 2, "embedding_size": 32, "num_resolutions": 2}
forks = [
    pytest.mark.skipif(torch.accelerator.is_available(), reason="a process that has used a GPU cannot be forked"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """For the modules that import it: a forked process would wait for ever on its parent's OpenMP threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def make_series(shape, noise=CALM, seed=0):
    random = np.random.default_rng(seed)
    return 100 + random.uniform(0.7, 1.3) * SHAPES[shape] + random.normal(0, 3 if noise == NOISY else 0.2, LENGTH)


def make_dataset(rows=200, shapes=(RISES, FALLS), first_seed=100):
    kinds = [(shapes[row // 2 % len(shapes)], (CALM, NOISY)[row % 2]) for row in range(rows)]
    return Dataset.from_dict(
        {
            "series": [make_series(*kind, first_seed + row) for row, kind in enumerate(kinds)],
            "text": [" ".join(kind) for kind in kinds],
            "sales": [shape.split()[1].rstrip(".") for shape, _ in kinds],
            "demand": [noise.split()[2].rstrip(".") for _, noise in kinds],
        }
    )


def slope(values):
    return np.polyfit(np.linspace(-1, 1, len(values)), values, 1)[0]


def roughness(values):
    return np.diff(values, 2).std() / 6**0.5


def save_text_encoder(folder):
    """A bag of random word vectors, and a file of paraphrases. Returns the flags that name them."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    words = sorted(set(re.findall(r"[a-z]+", str([SHAPES.keys(), PARAPHRASES, UNRELATED]).lower())))
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(["?", *words])}, "?"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\W+"), "removed")
    weights = torch.randn(len(words) + 1, 64, generator=torch.Generator().manual_seed(0))
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(
        str(folder / "words"), create_model_card=False
    )
    (folder / "paraphrases.json").write_text(json.dumps(PARAPHRASES))
    return {"text_encoder": str(folder / "words"), "paraphrases": str(folder / "paraphrases.json")}


def arguments(folder, **settings):
    quiet = {"disable_tqdm": True, "save_strategy": "no", "eval_strategy": "no", "validation_edits": 0}
    small = {"max_steps": 4, "per_device_train_batch_size": 32, "text_encoder": "none", "use_cpu": True, **TINY}
    return EditorArguments(output_dir=str(folder), **{**quiet, **small, **settings})


def train(folder, dataset=None, **settings):
    return train_editor(arguments(folder, **settings), DatasetDict(train=dataset or make_dataset()), argv=[])
