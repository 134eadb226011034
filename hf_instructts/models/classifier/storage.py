"""The parts of a classifier's checkpoint beside its own weights: tokenizer, language model and adapters."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedTokenizerFast
from transformers.utils import CONFIG_NAME

from ...core.base import fetching
from ...core.errors import Refusal
from .adapter import load_adapters, save_adapters
from .backbone import load_language_model

LANGUAGE_MODEL_FOLDER = "language_model"
HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")


def load_parts(model: Any, name: str, options: dict[str, Any]) -> None:
    """Attach them to a classifier that was loaded from `name` with these `from_pretrained` options."""
    config, dtype = model.config, model.markers.dtype
    hub = {key: options[key] for key in HUB_ARGUMENTS if options.get(key) is not None}
    folder, own = options.get("subfolder") or "", {**hub, "revision": options.get("revision")}
    model.tokenizer = PreTrainedTokenizerFast.from_pretrained(name, subfolder=folder, **own)
    if config.backbone is None:
        subfolder = Path(folder, LANGUAGE_MODEL_FOLDER).as_posix()
        language_model = load_language_model(name, None, dtype, subfolder=subfolder, **own)
    else:
        with fetching(config.backbone):
            language_model = load_language_model(
                config.backbone, config.num_layers, dtype, revision=config.backbone_revision, **hub
            )
    language_model.requires_grad_(config.tuning == "full")
    language_model = (
        load_adapters(language_model, config.adapters, name, folder, own) if config.adapters else language_model
    )
    model.language_model = language_model.to(model.markers.device).eval()


def save_parts(model: Any, directory: str | os.PathLike) -> None:
    """Write all of them but a frozen language model that is on the Hub."""
    model.tokenizer.save_pretrained(directory)
    save_adapters(model.language_model, model.config.adapters, directory, model.config.backbone)
    if model.config.backbone is None:
        plain = {
            name.replace(".base_layer.", "."): weight
            for name, weight in model.causal_lm.state_dict().items()
            if ".lora_" not in name
        }
        model.causal_lm.save_pretrained(Path(directory, LANGUAGE_MODEL_FOLDER), state_dict=plain)


@torch.no_grad()
def export_stock_model(model: Any, directory: str | os.PathLike, adapter: str | None) -> None:
    """Write a plain causal language model, with `adapter` merged and the added tokens in its embeddings."""
    if Path(directory, CONFIG_NAME).exists():
        raise Refusal(f"{directory} already holds a model. Export to a new folder.")
    stock = copy.deepcopy(model.language_model)
    if adapter is not None:
        stock = stock.merge_and_unload(adapter_names=[adapter])
    stock.resize_token_embeddings(len(model.tokenizer), mean_resizing=False)
    head, added = stock.get_output_embeddings(), slice(model.config.text_vocab_size, None)
    stock.get_input_embeddings().weight[added] = head.weight[added] = model.added_embeddings().to(head.weight.dtype)
    if getattr(head, "bias", None) is not None:
        head.bias[added] = 0
    end = model.tokenizer.eos_token_id
    stock.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end)
    stock.save_pretrained(directory)
    model.tokenizer.save_pretrained(directory)
