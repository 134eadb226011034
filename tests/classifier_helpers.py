"""Tiny data and language models for the classifier's tests."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from hf_instructts import InstructTSClassifier, InstructTSQuantizer, InstructTSQuantizerConfig
from hf_instructts.models.classifier.configuration_classifier import Domain
from hf_instructts.training import classifier as recipe

TASK = "time-series-classification"
LABELS = ["walk", "walk upstairs", "坐, 下"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
ARCHITECTURES = {
    "gpt2": {"n_positions": 400},
    "qwen3": {"intermediate_size": 64, "num_key_value_heads": 1, "head_dim": 16},
    "bloom": {},  # its positions are built into the attention, so it takes the slow way
}
QUANTIZER_FLAGS = "--num_filters 8 --tcn_width 8 --tcn_blocks 1 --code_dim 8 --codebook_size 8 --num_patches 2".split()
NOTES = {"left": "we came from the left side", "right": "It is on the right side"}
FLAGS = [
    *QUANTIZER_FLAGS,
    *"--quantizer_steps 3 --num_layers 2 --eval_strategy no --save_strategy no --use_cpu".split(),
]
FAST = "--learning_rate 1e-2 --projector_learning_rate 3e-3 --projector linear".split()


def draw(count, seed):
    """Series that rise, fall or alternate, in turn."""
    random = np.random.default_rng(seed)
    ramps = [np.linspace(-1, 1, random.integers(16, 19)) for _ in range(count)]
    kinds = [(ramp, -ramp, (-1.0) ** np.arange(len(ramp)))[row % 3] for row, ramp in enumerate(ramps)]
    return [values + random.normal(0, 0.1, len(values)) for values in kinds]


def columns(count, seed):
    kinds, sides = np.arange(count) % 3, np.random.default_rng(seed).choice(["left", "right"], count)
    return {
        "series": draw(count, seed),
        "label": [LABELS[kind] for kind in kinds],
        "tags": [[[], [7], [7, 8]][kind] for kind in kinds],
        "side": sides.tolist(),
        "note": [NOTES[side] for side in sides],
        "alarm": ((kinds == 0) ^ (sides == "left")).tolist(),
        "person": (np.arange(count) // 6).tolist(),
    }


def fill_root(root):
    """Write 60 training rows, and a language model of each architecture."""
    Dataset.from_dict(columns(60, 0)).to_parquet(root / "rows.parquet")
    text = Tokenizer(models.BPE())
    text.pre_tokenizer, text.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    words = "Classify the time series. Labels: Series: It is walk upstairs side: left right True False yes no 坐, 下"
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    text.train_from_iterator([words], trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=["<end>"]))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=text, eos_token="<end>")
    for name, extra in ARCHITECTURES.items():
        torch.manual_seed(0)
        spare = 5 * (name == "qwen3")  # like the real one, it has more rows than tokens
        ids = {"vocab_size": len(tokenizer) + spare, "bos_token_id": 0, "eos_token_id": 0}
        config = AutoConfig.for_model(name, **SIZES, **extra, **ids, initializer_range=0.15)
        AutoModelForCausalLM.from_config(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return root


def flags_for(root, name, backbone, *flags):
    paths = [
        "--dataset_name",
        root / "rows.parquet",
        "--output_dir",
        root / name,
        "--model_name_or_path",
        root / backbone,
    ]
    return [*map(str, paths), *FLAGS, *FAST, *map(str, flags)]


def train(root, name, backbone, *flags):
    """Run the recipe, and return the model as it was in memory and its weights before training."""
    seen = {}

    def remember(trainer, **kwargs):
        seen.update(
            live=trainer.model, before={key: value.clone() for key, value in trainer.model.state_dict().items()}
        )
        return original(trainer, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        original = recipe.train_or_resume
        patch.setattr(recipe, "train_or_resume", remember)
        recipe.main(flags_for(root, name, backbone, *flags))
    return seen["live"], seen["before"]


def untrained(root, labels, backbone="gpt2", **fields):
    torch.manual_seed(0)
    model = InstructTSClassifier.from_backbone(str(root / backbone) if backbone in ARCHITECTURES else backbone, 2)
    quantizer = InstructTSQuantizer(
        InstructTSQuantizerConfig(patch_size=4, hidden_size=8, code_dim=8, codebook_size=8)
    )
    model.add_domain(Domain("first", labels, projector_sizes=[8], **fields), quantizer)
    return model.eval()


def probabilities(model, series, contexts=None):
    """What the pipeline gives for familiar series, as `(rows, labels)`."""
    return model.probabilities(model.label_logits(list(map(np.atleast_2d, series)), contexts))


def scores_of(results):
    return [{entry["label"]: entry["score"] for entry in result} for result in results]
