"""The language model's LoRA adapters, each kept as a stock peft folder.

A `PreTrainedModel` here may be in peft's wrapper, which passes on its attributes.
"""

import copy
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D
from transformers.utils import cached_file

from ...core.errors import Refusal
from ...core.pretrained import load_named
from .configuration_classifier import SHARED_ADAPTER, InstructTSClassifierConfig

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


def add_adapter(model: PreTrainedModel, rank: int) -> PreTrainedModel:
    """Wrap a language model with the shared adapter, which is on all its linear layers and changes nothing yet."""
    peft = _import_peft()
    transposed = any(isinstance(module, Conv1D) for module in model.modules())
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    return peft.get_peft_model(model, config)


def copy_adapter(model: PreTrainedModel, source: str, name: str) -> None:
    """Add an adapter that starts as `source` is now."""
    model.add_adapter(name, copy.deepcopy(model.peft_config[source]))
    _import_peft().set_peft_model_state_dict(model, _weights(model, source), name)


def save_adapters(
    model: PreTrainedModel, names: Iterable[str], directory: str | os.PathLike, backbone: str | None
) -> None:
    """Write peft's two files for each. Its own method would add the backbone's local path, and a card."""
    for name in names:
        folder, settings = Path(directory, _folder(name)), copy.copy(model.peft_config[name])
        settings.base_model_name_or_path = backbone
        settings.save_pretrained(folder)
        save_file(_weights(model, name), folder / ADAPTER_FILES[1], {"format": "pt"})


def load_adapters(
    model: PreTrainedModel, names: Iterable[str], checkpoint: str, subfolder: str, hub: dict[str, Any]
) -> PreTrainedModel:
    """Wrap a language model with saved adapters, import torch
    from safetensors only and with no tensor missing."""
    peft = _import_peft()
    for name in names:
        folder = Path(subfolder, _folder(name)).as_posix()
        settings, weights = (
            load_named(cached_file, checkpoint, [file], filename=file, subfolder=folder, **hub)
            for file in ADAPTER_FILES
        )
        config = peft.LoraConfig.from_pretrained(os.path.dirname(settings))
        config.base_model_name_or_path = None
        if isinstance(model, peft.PeftModel):
            model.add_adapter(name, config)
        else:
            model = peft.get_peft_model(model, config, name)
        result = peft.set_peft_model_state_dict(model, load_file(weights), name)
        if missing := [key for key in result.missing_keys if ".lora_" in key and f".{name}." in key]:
            raise Refusal(f"The adapter in {checkpoint} lacks {len(missing)} tensors, such as {missing[0]}.")
    return model


def unwrapped(model: PreTrainedModel, config: InstructTSClassifierConfig) -> PreTrainedModel:
    """The `transformers` model inside any peft wrapper."""
    return model.get_base_model() if config.adapters else model


def _folder(name: str) -> str:
    return "adapter" if name == SHARED_ADAPTER else f"adapter_{name}"


def _weights(model: PreTrainedModel, name: str) -> dict[str, torch.Tensor]:
    return _import_peft().get_peft_model_state_dict(model, adapter_name=name, save_embedding_layers=False)


def _import_peft() -> ModuleType:
    try:  # inside `try`, so that checkpoints without an adapter load as remote code where peft is absent
        import peft
    except ImportError as error:
        raise ImportError("A classifier with a LoRA adapter needs peft: pip install peft") from error
    return peft
