"""The language model's LoRA adapter, kept as a stock peft folder."""

import copy
import os
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from transformers.pytorch_utils import Conv1D
from transformers.utils import cached_file

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


def add_adapter(model: Any, rank: int) -> Any:
    """Wrap a language model with a new adapter on all its linear layers."""
    peft = _import_peft()
    transposed = any(isinstance(module, Conv1D) for module in model.modules())
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    return peft.get_peft_model(model, config)


def save_adapter(model: Any, folder: Path, backbone: str | None) -> None:
    """Write peft's two files. Its own method would add the backbone's local path, and a card."""
    peft, settings = _import_peft(), copy.copy(model.peft_config["default"])
    settings.base_model_name_or_path = backbone
    settings.save_pretrained(folder)
    weights = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    save_file(weights, folder / ADAPTER_FILES[1], {"format": "pt"})


def load_adapter(model: Any, name: str, subfolder: str, hub: dict[str, Any]) -> Any:
    """Wrap a language model with a saved adapter, from safetensors only and with no tensor missing."""
    peft = _import_peft()
    settings, weights = (cached_file(name, file, subfolder=subfolder, **hub) for file in ADAPTER_FILES)
    config = peft.LoraConfig.from_pretrained(os.path.dirname(settings))
    config.base_model_name_or_path = None
    model = peft.get_peft_model(model, config)
    result = peft.set_peft_model_state_dict(model, load_file(weights))
    if missing := [key for key in result.missing_keys if ".lora_" in key]:
        raise ValueError(f"The adapter in {name} lacks {len(missing)} tensors, such as {missing[0]}.")
    return model


def _import_peft() -> Any:
    try:  # inside `try`, so that checkpoints without an adapter load as remote code where peft is absent
        import peft
    except ImportError as error:
        raise ImportError("A classifier with a LoRA adapter needs peft: pip install peft") from error
    return peft
