"""The parts of a classifier's checkpoint beside its own weights: tokenizer, language model and adapters."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import CONFIG_NAME

from ...core.errors import Refusal
from ...core.pretrained import TOKENIZER_FILES, hub_arguments, load_named, release_files
from .adapter import load_adapters, save_adapters, unwrapped
from .backbone import load_language_model
from .configuration_classifier import InstructTSClassifierConfig

LANGUAGE_MODEL_FOLDER = "language_model"


def load_parts(
    config: InstructTSClassifierConfig, name: str, dtype: torch.dtype, options: dict[str, Any]
) -> tuple[PreTrainedTokenizerFast, PreTrainedModel]:
    """The tokenizer and the adapted language model of the checkpoint `name`, under its `from_pretrained` options."""
    hub = hub_arguments(options)
    folder, own = options.get("subfolder") or "", {**hub, "revision": options.get("revision")}
    tokenizer = load_named(PreTrainedTokenizerFast.from_pretrained, name, TOKENIZER_FILES, subfolder=folder, **own)
    if config.backbone is None:
        subfolder = Path(folder, LANGUAGE_MODEL_FOLDER).as_posix()
        language_model = load_language_model(name, None, dtype, subfolder=subfolder, **own)
        release_files(language_model)
    else:
        revision = config.backbone_revision
        language_model = load_language_model(config.backbone, config.num_layers, dtype, revision=revision, **hub)
    language_model.requires_grad_(config.tuning == "full")
    if config.adapters:
        language_model = load_adapters(language_model, config.adapters, name, folder, own)
    return tokenizer, language_model


def save_parts(
    config: InstructTSClassifierConfig,
    tokenizer: PreTrainedTokenizerFast,
    language_model: PreTrainedModel,
    directory: str | os.PathLike,
) -> None:
    """Write all of them but a frozen language model that is on the Hub."""
    tokenizer.save_pretrained(directory)
    save_adapters(language_model, config.adapters, directory, config.backbone)
    if config.backbone is None:
        stock = unwrapped(language_model, config)
        plain = {
            name.replace(".base_layer.", "."): weight
            for name, weight in stock.state_dict().items()
            if ".lora_" not in name
        }
        stock.save_pretrained(Path(directory, LANGUAGE_MODEL_FOLDER), state_dict=plain)


@torch.no_grad()
def export_stock_model(
    tokenizer: PreTrainedTokenizerFast,
    language_model: PreTrainedModel,
    adapter: str | None,
    added_embeddings: torch.Tensor,
    directory: str | os.PathLike,
) -> None:
    """Write a plain causal language model, with `adapter` merged and the tokenizer's last tokens in its embeddings."""
    if Path(directory, CONFIG_NAME).exists():
        raise Refusal(f"{directory} already holds a model. Export to a new folder.")
    stock = copy.deepcopy(language_model)
    if adapter is not None:
        stock = stock.merge_and_unload(adapter_names=[adapter])
    stock.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    head, added = stock.get_output_embeddings(), slice(-len(added_embeddings), None)
    stock.get_input_embeddings().weight[added] = head.weight[added] = added_embeddings.to(head.weight.dtype)
    if head.bias is not None:
        head.bias[added] = 0
    end = tokenizer.eos_token_id
    stock.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end)
    stock.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
