"""The reader's `Trainer`, which is made to learn much from few passes through the encoder."""

import random
from collections import deque
from typing import Any

import torch
from transformers import Trainer

from ...models.component_editor.modeling_component_editor import InstructTSComponentEditor
from ..editor.muon import MuonAdamW

_ADAPTER_RATE, _MUON_RATE = 0.6, 3.2  # times the learning rate
_HIDDEN = ("projection", "copied", "layers", "pointer")
_MUON_WEIGHT_DECAY = 0.03
_REMEMBERED_BATCHES, _REPLAY_WEIGHT = 500, 0.7


class ReaderTrainer(Trainer):
    """Trains the decoder's hidden matrices with Muon, and shows it the encoder's states of recent batches again.

    The decoder starts from nothing and so needs more examples than the encoder, and costs a seventh as much for each.
    """

    def __init__(self, model: InstructTSComponentEditor, *args: Any, replays: int = 0, **kwargs: Any) -> None:
        super().__init__(model, *args, **kwargs)
        self.reader, self.replays = model, replays
        self.recent: deque[dict[str, torch.Tensor]] = deque(maxlen=_REMEMBERED_BATCHES)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        rate = self.args.learning_rate
        rest, hidden, adapters = (list[torch.Tensor]() for _ in range(3))
        for name, weight in self.reader.named_parameters():
            is_hidden = weight.ndim == 2 and name.startswith(tuple(f"writer.decoder.{part}" for part in _HIDDEN))
            (hidden if is_hidden else rest if name.startswith("writer.decoder") else adapters).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": rest},
            {"params": adapters, "lr": _ADAPTER_RATE * rate},
            {"params": hidden, "muon": True, "lr": _MUON_RATE * rate, "weight_decay": _MUON_WEIGHT_DECAY},
        ]
        self.optimizer: Any = MuonAdamW(groups, rate, betas=(0.9, 0.98), weight_decay=self.args.weight_decay)
        return self.optimizer

    def compute_loss(self, model: torch.nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        output, writer = model(**inputs), self.reader.writer
        loss = output.loss
        if writer and self.replays and (scripts := inputs.get("scripts")):
            targets = {name: tensor for name, tensor in scripts.items() if name != "input_ids"}
            self.recent.append(targets | {"hidden": output.request_states.detach()})
            with self.accelerator.autocast():
                for batch in random.sample(self.recent, min(self.replays, len(self.recent))):
                    loss = loss + _REPLAY_WEIGHT * writer.decoder(**batch)
        return loss
