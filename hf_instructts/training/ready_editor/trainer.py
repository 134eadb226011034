"""The reader's `Trainer`, which is made to learn much from few passes through the encoder."""

import random
from collections import deque
from typing import Any

import torch
from transformers import Trainer

from ...models.component_editor.modeling_component_editor import InstructTSComponentEditor
from ..editor.muon import MuonAdamW

_ADAPTER_RATE, _MUON_RATE = 0.5, 3.2  # times the learning rate
_MUON_WEIGHT_DECAY = 0.03
_REMEMBERED_BATCHES, _REPLAY_WEIGHT = 500, 0.7


class ReaderTrainer(Trainer):
    """Trains the writer's hidden matrices with Muon, and shows it the encoder's states of recent batches again.

    The writer starts from nothing and so needs more examples than the encoder, and costs a seventh as much for each.
    """

    def __init__(self, model: InstructTSComponentEditor, *args: Any, replays: int = 0, **kwargs: Any) -> None:
        super().__init__(model, *args, **kwargs)
        self.reader, self.replays = model, replays
        self.recent: deque[dict[str, torch.Tensor]] = deque(maxlen=_REMEMBERED_BATCHES)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        writer, rate = self.reader.writer, self.args.learning_rate
        parts = (writer.projection, writer.copied, writer.layers, writer.pointer) if writer else ()
        hidden = {weight: None for part in parts for weight in part.parameters() if weight.ndim == 2}
        groups: list[dict[str, Any]] = [
            {"params": [*self.reader.updates.parameters(), *self.reader.head.parameters()], "lr": _ADAPTER_RATE * rate}
        ]
        if writer:
            groups.append({"params": [weight for weight in writer.parameters() if weight not in hidden]})
            groups.append(dict(params=list(hidden), muon=True, lr=_MUON_RATE * rate, weight_decay=_MUON_WEIGHT_DECAY))
        self.optimizer: Any = MuonAdamW(groups, rate, betas=(0.9, 0.98), weight_decay=self.args.weight_decay)
        return self.optimizer

    def compute_loss(self, model: torch.nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        output, writer = model(**inputs), self.reader.writer
        loss = output.loss
        if writer and self.replays and (scripts := inputs.get("scripts")):
            count = len(scripts["script_ids"])
            hidden = output.last_hidden_state[-count:].detach()
            self.recent.append(scripts | {"hidden": hidden, "mask": inputs["attention_mask"][-count:]})
            with self.accelerator.autocast():
                for batch in random.sample(self.recent, min(self.replays, len(self.recent))):
                    loss = loss + _REPLAY_WEIGHT * writer(**batch)
        return loss
