"""The ready editor: a network reads the instruction, and the parts that it names are scaled or added."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from transformers import AutoModel, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.caches import Memo, Once
from ...core.errors import Refusal
from ...core.pretrained import load_model, load_tokenizer
from ...core.timeline import Timelines
from ...edits.apply import apply_plans, start_values
from ...edits.requests import EditRequest, EditResult
from .clauses import Clause, decode_clauses
from .configuration_component_editor import InstructTSComponentEditorConfig
from .planning import make_plan
from .spelling import mend

_REMEMBERED_INSTRUCTIONS = 4096
_TOKENS_AT_ONCE = 1024
_CLOSE_CALL = 2e-3  # a hundred times what the size of a batch can do to a score
_NOT_SCORED = -100
_WORD = re.compile(r"[^\W_]+|\S")


@dataclass
class InstructionOutput(ModelOutput):
    """`logits` of shape `(batch, tokens, labels + roles + 2)`, and the `loss` when targets are given."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None


@dataclass
class FrozenEncoder:
    """The sentence encoder, and its adapted matrices as they were loaded."""

    tokenizer: PreTrainedTokenizerBase
    network: PreTrainedModel
    weights: list[torch.Tensor]


class LowRankUpdate(nn.Module):
    """A LoRA update to one frozen weight matrix."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(rank, inputs))
        self.up = nn.Parameter(torch.empty(outputs, rank))

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight + self.up.to(weight.dtype) @ self.down.to(weight.dtype)


class InstructTSComponentEditor(InstructTSPreTrainedModel):
    """Edits any series, with no training on it: output = input + the sum of gain × part.

    A sentence encoder with a low-rank adapter gives each word of the instruction the label of its clause, such as
    `trend.more`, and its role in it, such as amount or place. The parts are estimated from the series itself, at full
    resolution. The checkpoint holds the adapter and the output layer; the encoder is loaded by name on first use.
    """

    config_class = InstructTSComponentEditorConfig
    series_per_batch = 1024  # the pipeline's default: estimating parts costs about as much for 20 series as for one

    def __init__(self, config: InstructTSComponentEditorConfig) -> None:
        super().__init__(config)
        width, wide = config.hidden_size, config.intermediate_size
        shapes = {f"attention.self.{name}": (width, width) for name in ("query", "key", "value")}
        shapes |= {"attention.output.dense": (width, width), "intermediate.dense": (width, wide)}
        shapes |= {"output.dense": (wide, width)}
        layers = range(config.num_hidden_layers)
        self.adapted = [f"encoder.layer.{layer}.{name}.weight" for layer in layers for name in shapes]
        self.updates = nn.ModuleList(
            LowRankUpdate(*shape, config.adapter_rank) for _ in layers for shape in shapes.values()
        )
        self.head = nn.Linear(width, len(config.clause_labels) + len(config.word_roles) + 2)
        self._word_ranks = {word: rank for rank, word in enumerate(config.common_words.split())}
        self._frozen: Once[FrozenEncoder] = Once()
        self._merged: Memo[torch.device, PreTrainedModel] = Memo(1)  # the encoder with the updates added in
        self._readings: Memo[str, list[Clause]] = Memo(_REMEMBERED_INSTRUCTIONS)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, LowRankUpdate):
            nn.init.normal_(module.down, std=module.down.shape[1] ** -0.5)
            nn.init.zeros_(module.up)
        elif isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.02)
            nn.init.zeros_(module.bias)

    def train(self, mode: bool = True) -> "InstructTSComponentEditor":
        """Set the mode, and forget what was derived from weights that training may change."""
        self._merged.clear()
        self._readings.clear()
        return super().train(mode)

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        """The sentence encoder's tokenizer."""
        return self._encoder.tokenizer

    @property
    def _encoder(self) -> FrozenEncoder:
        return self._frozen.get(self._load_encoder)

    def _load_encoder(self) -> FrozenEncoder:
        name, revision = self.config.text_encoder, self.config.text_encoder_revision
        network = load_model(AutoModel, name, revision=revision, dtype=torch.float32).requires_grad_(False)
        weights = [network.get_parameter(weight).clone() for weight in self.adapted]
        return FrozenEncoder(load_tokenizer(name, revision=revision), network, weights)

    def _adapted_weights(self, device: torch.device) -> dict[str, torch.Tensor]:
        """Move the encoder to `device`, and return its matrices with the updates added."""
        encoder = self._encoder
        encoder.network.to(device)  # with no dropout: every instruction in training is a new variation
        encoder.weights = [weight.to(device) for weight in encoder.weights]
        parts = zip(self.adapted, self.updates, encoder.weights, strict=True)
        return {name: update(weight) for name, update, weight in parts}

    def _merge(self, devices: list[torch.device]) -> dict[torch.device, PreTrainedModel]:
        self._encoder.network.load_state_dict(self._adapted_weights(devices[0]), strict=False)
        return {devices[0]: self._encoder.network}

    def _encode(self, **inputs: Any) -> torch.Tensor:
        device = inputs["input_ids"].device
        if self.training:
            weights = self._adapted_weights(device)
            return torch.func.functional_call(self._encoder.network, weights, kwargs=inputs).last_hidden_state
        return self._merged.get([device], self._merge)[device](**inputs).last_hidden_state

    def forward(
        self, input_ids: torch.Tensor, position_ids: torch.Tensor | None = None, labels: torch.Tensor | None = None
    ) -> InstructionOutput:
        """Score each token of a batch of instructions.

        Args:
            input_ids: Token ids of shape `(batch, tokens)`.
            position_ids: Of shape `(batch, tokens)`, for rows that pack several instructions: each starts at
                position 0 and sees only itself. Padding is all zeros.
            labels: Of shape `(batch, tokens, 4)`: the clause label, the role, whether a clause starts, and whether the
                detail is shared; -100 where not scored.
        """
        same = None  # (batch, 1, tokens, tokens): whether two tokens are of one instruction
        if position_ids is not None:
            instruction = (position_ids == 0).cumsum(1)
            same = instruction[:, None, :, None] == instruction[:, None, None, :]
        hidden = self._encode(input_ids=input_ids, position_ids=position_ids, attention_mask=same)
        logits = F.linear(hidden, self.head.weight.to(hidden.dtype), self.head.bias.to(hidden.dtype)).float()
        if labels is None:
            return InstructionOutput(logits=logits)
        flat, targets, count = logits.flatten(0, 1), labels.flatten(0, 1), len(self.config.clause_labels)
        # The tokens of a long instruction weigh less, so that they do not drown the short ones.
        lengths = 1 if same is None else same[:, 0].sum(2)
        weights = ((labels[..., 0] != _NOT_SCORED) / lengths**0.5).flatten()
        losses = F.cross_entropy(flat[:, :count], targets[:, 0], label_smoothing=0.03, reduction="none")
        losses = losses + F.cross_entropy(flat[:, count:-2], targets[:, 1], reduction="none")
        flags = F.binary_cross_entropy_with_logits(flat[:, -2:], targets[:, 2:].clamp(min=0).float(), reduction="none")
        losses = losses + (flags * (targets[:, 2:] != _NOT_SCORED)).sum(1)
        return InstructionOutput(loss=(losses * weights).sum() / weights.sum(), logits=logits)

    def read(self, instruction: str) -> list[Clause]:
        """Divide an instruction into labelled clauses. Recent instructions are remembered."""
        return self._readings.get([instruction], self._read_new)[instruction]

    @torch.no_grad()
    def _read_new(self, texts: list[str]) -> dict[str, list[Clause]]:
        """Read instructions, together where they have the same number of tokens."""
        words = [list(_WORD.finditer(text)) for text in texts]
        split = [[word[0] for word in found] for found in words]
        tokens = self.tokenizer(split, is_split_into_words=True, verbose=False)
        limit, by_count, readings = self._encoder.network.config.max_position_embeddings, defaultdict(list), {}
        for index, ids in enumerate(tokens["input_ids"]):
            if len(ids) > limit:
                raise Refusal(f"The instruction has {len(ids)} tokens, and the limit is {limit}.")
            by_count[len(ids)].append(index)
        for index in by_count.pop(2, []):
            readings[texts[index]] = [Clause("other", 0, len(texts[index]))]
        for indices in by_count.values():
            ids = torch.tensor([tokens["input_ids"][index] for index in indices], device=self.device)
            logits = torch.cat([self(some).logits for some in ids.split(max(_TOKENS_AT_ONCE // ids.shape[1], 1))])
            for index, scores in zip(indices, logits[:, 1:-1].cpu().numpy(), strict=True):
                readings[texts[index]], margin = self._decode(scores, tokens.word_ids(index)[1:-1], words[index])
                # Companions change the last bits of the scores, so a close call is decided again without them.
                if margin < _CLOSE_CALL and len(indices) > 1:
                    readings |= self._read_new([texts[index]])
        return readings

    def _decode(self, logits: np.ndarray, word_ids: list[int], found: list[re.Match]) -> tuple[list[Clause], float]:
        """The clauses for `(tokens, outputs)` logits, and the margin of the closest decision."""
        words, firsts, pieces = np.unique(word_ids, return_index=True, return_counts=True)
        scores = np.add.reduceat(logits, firsts) / pieces[:, None]
        scores[:, -2] = logits[firsts, -2]
        spans = np.array([found[word].span() for word in words])
        clauses, margin = decode_clauses(scores, spans, self.config.clause_labels, self.config.word_roles)
        return clauses, min(margin, *(abs(clause.confidence - self.config.min_confidence) for clause in clauses))

    def _mended(self, instruction: str, names: Sequence[str]) -> str:
        """The instruction without typos. Words of the tokenizer and of the columns' names are none."""
        own, vocabulary = " ".join(names).lower(), self.tokenizer.backend_tokenizer
        return mend(
            instruction, self._word_ranks, lambda word: word in own or vocabulary.token_to_id(word) is not None
        )

    def edit(self, requests: list[EditRequest]) -> list[EditResult]:
        """Carry out each request, or raise a `Refusal` that names what cannot be done."""
        timelines, keys = Timelines(), []
        for request in requests:
            channels, length = start_values(request).shape
            keys.append(
                (request.instruction, tuple(request.names or [""] * channels), timelines.get(length, request.times))
            )
        texts = {key: self._mended(*key) for key in dict.fromkeys(key[:2] for key in keys)}
        readings = self._readings.get(texts.values(), self._read_new)
        plans = {}
        for instruction, names, timeline in dict.fromkeys(keys):
            text = texts[instruction, names]
            plan, quotes = make_plan(
                text, readings[text], timeline, names, self.config.min_confidence, self._word_ranks
            )
            plans[instruction, names, timeline] = plan, quotes
        planned = [
            replace(request, plan=plans[key][0], quotes=plans[key][1])
            for request, key in zip(requests, keys, strict=True)
        ]
        return apply_plans(planned, timelines)
