"""Which of a classifier's weights train, and which adapter serves each domain."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import torch

from ...core.errors import Refusal
from .adapter import add_adapter, copy_adapter
from .configuration_classifier import SHARED_ADAPTER, TUNINGS


def set_tuning(model: Any, tuning: str, lora_rank: int, names: Sequence[str]) -> None:
    """Prepare a classifier to train for the domains `names`. See `InstructTSClassifier.set_tuning`."""
    if tuning not in TUNINGS:
        raise Refusal(f"`tuning` must be one of {TUNINGS}, not {tuning!r}.")
    config = model.config
    others = [fields for fields in config.domains if fields["name"] not in names and fields["answers"]]
    adapter = config.domain(names[0]).adapter if names else SHARED_ADAPTER
    model.language_model.requires_grad_(False)
    if tuning == "full":
        _unfreeze(model, adapter, names)
    elif tuning == "lora":
        _train_adapter(model, adapter, lora_rank, names, is_taken=any(row["adapter"] == adapter for row in others))
    model.markers.requires_grad_(tuning == "full" or not others)
    for fields, projector in zip(config.domains, model.projectors, strict=True):
        projector.requires_grad_(fields["name"] in names)
    if tuning == "projector" and len({config.domain(name).adapter for name in names}) > 1:
        raise Refusal("These domains have different adapters. Train them apart, or with --tuning lora.")


def choose_adapter(model: Any, input_ids: torch.Tensor) -> None:
    """Switch to the adapter of the domains whose codes are in these `(batch, length)` tokens."""
    domains, language_model = model.config.domains, model.language_model
    if len(model.config.adapters) < 2:
        return
    starts = torch.tensor([fields["first_token_id"] for fields in domains])
    indices = torch.bucketize(input_ids.amax(1).cpu(), starts, right=True).unique() - 1
    names = {domains[index]["adapter"] for index in indices.tolist() if index >= 0}
    if len(names) > 1:
        raise Refusal("One batch cannot mix domains that have different adapters.")
    if names and (name := names.pop()) != language_model.active_adapter:
        language_model.set_adapter(name, inference_mode=True)


def _unfreeze(model: Any, adapter: str, names: Sequence[str]) -> None:
    config = model.config
    if config.adapters:
        model.language_model = model.language_model.merge_and_unload(adapter_names=[adapter])
    model.language_model.requires_grad_(True)
    config.tuning, config.backbone, config.backbone_revision = "full", None, None
    for fields in config.domains:
        answers = fields["answers"] and fields["name"] in names
        model.update_domain(fields["name"], adapter=SHARED_ADAPTER, answers=answers)


def _train_adapter(model: Any, adapter: str, rank: int, names: Sequence[str], is_taken: bool) -> None:
    if not model.config.adapters:
        model.language_model, model.config.tuning = add_adapter(model.language_model, rank), "lora"
    adapted = model.language_model
    if is_taken:
        source, adapter = adapter, next(f"v{number}" for number in count(1) if f"v{number}" not in adapted.peft_config)
        copy_adapter(adapted, source, adapter)
    for name in names:
        model.update_domain(name, adapter=adapter)
    adapted.set_adapter(adapter)
    for unused in set(adapted.peft_config) - set(model.config.adapters):
        adapted.delete_adapter(unused)
