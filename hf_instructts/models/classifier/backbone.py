"""Load a causal language model, and run it on prompts that share their start and branch at their end."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM, DynamicCache, PreTrainedModel
from transformers.utils import logging

from ...core.errors import Refusal
from ...core.pretrained import load_config, load_model, loading


def load_language_model(name: str, num_layers: int | None, dtype: torch.dtype, **hub: Any) -> PreTrainedModel:
    """Load a causal language model's first `num_layers` layers, or all of them for `None`."""
    config = load_config(name, **hub)
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise Refusal(f"{name} is of type {config.model_type!r}, which is no causal language model.")
    text = config.get_text_config()
    if num_layers is not None and num_layers < text.num_hidden_layers:
        text.num_hidden_layers = num_layers
        if isinstance(vars(text).get("layer_types"), list):
            text.layer_types = text.layer_types[:num_layers]
    with loading(), _quiet():  # it would list every tensor of the layers left out
        model, info = load_model(
            AutoModelForCausalLM, name, config=config, dtype=dtype, output_loading_info=True, **hub
        )
    if missing := sorted(info["missing_keys"]):
        raise Refusal(f"The language model in {name} lacks {len(missing)} tensors, such as {missing[0]}.")
    return model


def hidden_states(
    model: PreTrainedModel,
    input_ids: torch.Tensor,
    embeddings: torch.Tensor,
    branch_ids: torch.Tensor,
    wanted: torch.Tensor,
) -> torch.Tensor:
    """Run a batch that is padded on the right, with no more work than the wanted outputs need.

    The start that all rows share is computed once. Tokens before a row's first wanted output are only attended to, so
    they stop at the last layer's keys and values.

    Args:
        model: A causal language model.
        input_ids: Of shape `(batch, length)`.
        embeddings: Their vectors, of shape `(batch, length, hidden_size)`.
        branch_ids: Of shape `(batch, length)`: 0 in the prompt, and k in its k-th continuation. A continuation sees
            the prompt and itself, at the positions that it would have alone. Padding may be -1.
        wanted: Booleans of shape `(batch, length)`.

    Returns:
        The last layer's outputs there, row after row, of shape `(wanted, hidden_size)`.
    """
    body, (batch, length) = model.base_model, input_ids.shape
    if not _takes_any_mask(model, length):
        return _one_row_per_branch(body, embeddings, branch_ids)[wanted]
    index = torch.arange(length, device=input_ids.device)
    starts = (wanted | (branch_ids > 0)).int().argmax(1, keepdim=True)  # of each row's tail, which runs in full
    if model.training and model.is_activation_checkpointing:  # such layers drop the cache
        starts = torch.zeros_like(starts)
    cached = int(starts.max())
    inputs: dict[str, Any] = {"use_cache": bool(cached)}
    if cached:
        cache = _KeysAndValues(model.config.get_text_config().num_hidden_layers)
        # Architectures differ in what they call it.
        inputs["cache" if "cache" in inspect.signature(body.forward).parameters else "past_key_values"] = cache
        if shared := int((input_ids == input_ids[0]).all(0)[: int(starts.min())].cumprod(0).sum()):
            cache.fill(body, inputs_embeds=embeddings[:1, :shared], **inputs)
            cache.batch_repeat_interleave(batch)
        if cached > shared:
            cache.fill(body, inputs_embeds=embeddings[:, shared:cached], **inputs)

    width = int(((index - starts) * wanted).max()) + 1
    tail = (starts + index[:width]).clamp_max(length - 1)
    branches = branch_ids.gather(1, tail)
    in_tail = (index[:width] <= index[:width, None]) & (
        (branches[:, None] == 0) | (branches[:, None] == branches[..., None])
    )
    visible = torch.cat([(index[:cached] < starts[..., None]).expand(-1, width, -1), in_tail], -1)
    mask = torch.zeros_like(visible, dtype=embeddings.dtype).masked_fill(~visible, torch.finfo(embeddings.dtype).min)
    kept = wanted.gather(1, tail) & (starts + index[:width] < length)
    is_used = kept.flip(1).cummax(1).values.flip(1)
    output = body(
        inputs_embeds=embeddings.take_along_dim(tail[..., None], 1),
        attention_mask=mask[:, None],
        position_ids=(visible.sum(-1) - 1) * is_used,
        **inputs,
    )
    return output.last_hidden_state[kept]


class _Filled(Exception):
    """Ends a pass whose outputs nobody reads."""


class _KeysAndValues(DynamicCache):
    """A cache that can be filled without running the last layer's attention and feed-forward network."""

    def __init__(self, num_layers: int) -> None:
        super().__init__()
        self.last_layer, self.is_filling = num_layers - 1, False

    def fill(self, body: PreTrainedModel, **inputs: Any) -> None:
        self.is_filling = True
        with suppress(_Filled):
            body(**inputs)
        self.is_filling = False

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        states = super().update(key_states, value_states, layer_idx, *args, **kwargs)
        if self.is_filling and layer_idx == self.last_layer:
            raise _Filled
        return states


def _takes_any_mask(model: PreTrainedModel, length: int) -> bool:
    """False for recurrent layers, for positions built into the attention, and beyond a sliding window."""
    config = model.config.get_text_config()
    window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None) or length
    return (
        model._supports_attention_backend
        and config._attn_implementation in ("sdpa", "eager")
        and set(getattr(config, "layer_types", None) or []) <= {"full_attention", "sliding_attention"}
        and length <= window
    )


def _one_row_per_branch(body: PreTrainedModel, embeddings: torch.Tensor, branch_ids: torch.Tensor) -> torch.Tensor:
    """The same result the slow way, which suits every causal model."""
    result = None
    for branch in range(1, max(1, int(branch_ids.max())) + 1):
        seen = (branch_ids == 0) | (branch_ids == branch)
        order = (~seen).int().argsort(dim=1, stable=True)[:, : int(seen.sum(1).max()), None]
        order = order.expand(-1, -1, embeddings.shape[-1])
        output = body(inputs_embeds=embeddings.gather(1, order), use_cache=False).last_hidden_state
        placed = output.new_zeros(embeddings.shape).scatter(1, order, output)
        result = placed if result is None else torch.where(seen[..., None], placed, result)
    assert result is not None
    return result


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
