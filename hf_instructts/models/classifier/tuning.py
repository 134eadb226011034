"""Which of a classifier's weights train, and which adapter serves each domain."""

from collections.abc import Sequence
from itertools import count

import torch
from transformers import PreTrainedModel

from ...core.errors import Refusal
from .adapter import add_adapter, copy_adapter
from .configuration_classifier import SHARED_ADAPTER, TUNINGS, InstructTSClassifierConfig


def tune_language_model(
    model: PreTrainedModel, config: InstructTSClassifierConfig, tuning: str, lora_rank: int, names: Sequence[str]
) -> PreTrainedModel:
    """Return the language model ready to train for the domains `names`, and record in `config` what changed."""
    if tuning not in TUNINGS:
        raise Refusal(f"`tuning` must be one of {TUNINGS}, not {tuning!r}.")
    adapter = config.domain(names[0]).adapter if names else SHARED_ADAPTER
    model.requires_grad_(False)
    if tuning == "full":
        return _unfreeze(model, config, adapter, names)
    if tuning == "lora":
        return _train_adapter(model, config, adapter, lora_rank, names)
    if len({config.domain(name).adapter for name in names}) > 1:
        raise Refusal("These domains have different adapters. Train them apart, or with --tuning lora.")
    return model


def choose_adapter(model: PreTrainedModel, config: InstructTSClassifierConfig, input_ids: torch.Tensor) -> None:
    """Switch to the adapter of the domains whose codes are in these `(batch, length)` tokens."""
    if len(config.adapters) < 2:
        return
    starts = torch.tensor([fields["first_token_id"] for fields in config.domains])
    indices = torch.bucketize(input_ids.amax(1).cpu(), starts, right=True).unique() - 1
    names = {config.domains[index]["adapter"] for index in indices.tolist() if index >= 0}
    if len(names) > 1:
        raise Refusal("One batch cannot mix domains that have different adapters.")
    if names and (name := names.pop()) != model.active_adapter:
        model.set_adapter(name, inference_mode=True)


def _unfreeze(
    model: PreTrainedModel, config: InstructTSClassifierConfig, adapter: str, names: Sequence[str]
) -> PreTrainedModel:
    if config.adapters:
        model = model.merge_and_unload(adapter_names=[adapter])
    config.tuning, config.backbone, config.backbone_revision = "full", None, None
    for fields in config.domains:
        answers = fields["answers"] and fields["name"] in names
        config.update_domain(fields["name"], adapter=SHARED_ADAPTER, answers=answers)
    return model.requires_grad_(True)


def _train_adapter(
    model: PreTrainedModel, config: InstructTSClassifierConfig, adapter: str, rank: int, names: Sequence[str]
) -> PreTrainedModel:
    if not config.adapters:
        model, config.tuning = add_adapter(model, rank), "lora"
    if any(config.domain(other).adapter == adapter for other in config.answering if other not in names):
        source, adapter = adapter, next(f"v{number}" for number in count(1) if f"v{number}" not in model.peft_config)
        copy_adapter(model, source, adapter)
    for name in names:
        config.update_domain(name, adapter=adapter)
    model.set_adapter(adapter)
    for unused in set(model.peft_config) - set(config.adapters):
        model.delete_adapter(unused)
    return model
