"""The sentence encoder, which is loaded by name, with the checkpoint's LoRA adapter in it."""

import torch
from torch import nn
from transformers import AutoModel

from ...core.caches import Turns
from ...core.pretrained import load_model, load_tokenizer, loading
from .configuration_component_editor import InstructTSComponentEditorConfig

_ADAPTER = "default"


class LowRankUpdate(nn.Module):
    """The two LoRA matrices of one linear layer. They are kept here so that a checkpoint holds them and no encoder."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(rank, inputs))
        self.up = nn.Parameter(torch.empty(outputs, rank))


def _adapted_layers(config: InstructTSComponentEditorConfig) -> dict[str, tuple[int, int]]:
    """The encoder's linear layers, each with its numbers of inputs and outputs."""
    width, wide = config.hidden_size, config.intermediate_size
    shapes = {f"attention.self.{name}": (width, width) for name in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (width, width), "intermediate.dense": (width, wide)}
    shapes |= {"output.dense": (wide, width)}
    layers = range(config.num_hidden_layers)
    return {f"encoder.layer.{layer}.{name}": shape for layer in layers for name, shape in shapes.items()}


def low_rank_updates(config: InstructTSComponentEditorConfig) -> nn.ModuleList:
    """An update for each linear layer of the encoder."""
    return nn.ModuleList(LowRankUpdate(*shape, config.adapter_rank) for shape in _adapted_layers(config).values())


class AdaptedEncoder:
    """The frozen encoder in peft's LoRA wrapper, whose matrices are the `updates` themselves."""

    def __init__(self, config: InstructTSComponentEditorConfig, updates: nn.ModuleList) -> None:
        from peft import LoraConfig, LoraModel  # here, since a plan needs no encoder

        name, revision, layers = config.text_encoder, config.text_encoder_revision, list(_adapted_layers(config))
        self.tokenizer = load_tokenizer(name, revision=revision)
        settings = LoraConfig(r=config.adapter_rank, lora_alpha=config.adapter_rank, target_modules=layers)
        with loading(), torch.inference_mode(False), torch.random.fork_rng(devices=[]):
            self.network = load_model(AutoModel, name, revision=revision, dtype=torch.float32).requires_grad_(False)
            self._lora = LoraModel(self.network, settings, _ADAPTER)
        self._layers = [self.network.get_submodule(layer) for layer in layers]
        self._updates, self._turns = updates, Turns()
        self._state: tuple[torch.device, bool] | None = None

    def _prepare(self, device: torch.device, training: bool) -> None:
        """Outside training the adapter is added into the weights, so that it costs nothing."""
        if self._state is not None and not self._state[1]:
            self._lora.unmerge_adapter()
        self.network.to(device).eval()  # with no dropout: every instruction in training is a new variation
        for layer, update in zip(self._layers, self._updates, strict=True):
            for matrices, weight in zip((layer.lora_A, layer.lora_B), update.parameters(), strict=True):
                matrices[_ADAPTER].weight = weight if training else nn.Parameter(weight.detach().float().clone())
        if not training:
            self._lora.merge_adapter()
        self._state = device, training

    def __call__(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None, training: bool) -> torch.Tensor:
        """The `(batch, tokens, width)` states."""
        with self._turns, torch.inference_mode(False):
            if self._state != (input_ids.device, training):
                self._prepare(input_ids.device, training)
        return self.network(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
