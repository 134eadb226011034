"""The checkpoint that a command names, or one line on why it cannot be had.

`transformers.pipeline` would retry an absent network for minutes, and put whole tracebacks into its message.
"""

import os
from typing import Any, TypeVar

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModel, AutoModelForCausalLM, Pipeline, pipeline

from ..core.base import InstructTSConfig, InstructTSPreTrainedModel
from ..core.errors import Refusal
from ..core.pretrained import cached_folder, check_reachable, load_config, load_model, load_tokenizer
from ..core.remote_code import task_of

Model = TypeVar("Model", bound=InstructTSPreTrainedModel)
_KINDS = {"time-series-editing": "an editor", "time-series-classification": "a classifier"}


def load_pipeline(name: str, device: str | None = None, task: str | None = None) -> Pipeline:
    """The pipeline of a checkpoint's folder or Hub id, which must be that of `task` if one is given."""
    if device is not None:
        try:
            torch.empty(0, device=device)
        except (AssertionError, ImportError, RuntimeError) as error:
            raise Refusal(f"There is no device {device!r} here. Give one such as cpu, cuda or cuda:1.") from error
    hub = {"local_files_only": _must_use_cache(name)}
    task = _task_of(name, task, **hub)
    return pipeline(task, model=AutoModel.from_pretrained(name, trust_remote_code=False, **hub), device=device)


def checkpoint_task(name: str, task: str | None = None) -> str:
    """The task of a checkpoint's pipeline, which must be `task` if one is given."""
    return _task_of(name, task, local_files_only=_must_use_cache(name))


def _task_of(name: str, task: str | None, **hub: Any) -> str:
    config = load_config(name, **hub)
    own_task = task_of(config.model_type) if isinstance(config, InstructTSConfig) else None
    if own_task is None or task not in (None, own_task):
        needed = _KINDS[task] if task else " or ".join(_KINDS.values())
        raise Refusal(f"--model needs {needed}, and {name} is of type {config.model_type!r}.")
    return own_task


def load_chat_model(name: str, device: torch.device) -> Pipeline:
    """The `text-generation` pipeline of a folder or Hub id."""
    if type(config := load_config(name)) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise Refusal(f"--planner needs a chat model, and {name} is of type {config.model_type!r}.")
    model = load_model(AutoModelForCausalLM, name, dtype=torch.float32 if device.type == "cpu" else "auto")
    return pipeline("text-generation", model=model, tokenizer=load_tokenizer(name), device=device)


def load_checkpoint(name: str, flag: str, model_class: type[Model], **options: Any) -> Model:
    """The model of `model_class` in the folder or Hub id that `flag` gave. `options` go to `from_pretrained`."""
    hub = {"local_files_only": _must_use_cache(name)}
    found, needed = load_config(name, **hub).model_type, model_class.config_class.model_type
    if found != needed:
        raise Refusal(f"{flag} needs a model of type {needed!r}, and {name} is of type {found!r}.")
    return model_class.from_pretrained(name, **hub, **options)


def _must_use_cache(name: str) -> bool:
    """A checkpoint on the Hub is loaded as it is now, or else as it was cached."""
    try:
        if not os.path.isdir(name):
            check_reachable(name)
    except OSError:
        if cached_folder(name):
            return True
        raise
    return False
