"""The ready editor: two small networks read the instruction, and the plan that they settle on is carried out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from transformers import PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.caches import Memo, Once
from ...core.errors import Refusal
from ...core.timeline import Timeline, Timelines
from ...edits.apply import apply_plans, start_values
from ...edits.requests import EditRequest, EditResult
from .batches import tag_together
from .clauses import Clause, decode_clauses
from .configuration_component_editor import InstructTSComponentEditorConfig
from .decoder import NOT_SCORED
from .encoder import AdaptedEncoder, LowRankUpdate, low_rank_updates
from .planning import is_plain, make_plan
from .scripts.prompts import step_word
from .spelling import Speller
from .voting import Ballot, Option, has_columns, limits_a_part, make_ballot, taggers_weight
from .writer import ScriptWriter

_REMEMBERED_INSTRUCTIONS = 4096
_WORD = re.compile(r"[^\W_]+|\S")


@dataclass
class InstructionOutput(ModelOutput):
    """The `loss`, the tagger's `(batch, tokens, labels + roles + 2)` logits, and the writer's encoder's states."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    request_states: torch.Tensor | None = None


class InstructTSComponentEditor(InstructTSPreTrainedModel):
    """Edits any series, with no training on it, by turning the instruction into a plan.

    Two networks read the instruction, each a sentence encoder with a LoRA adapter. The tagger gives each word the
    label of its clause, such as `trend.more`, and its role in it, such as amount or place. The writer writes the whole
    plan. The checkpoint holds the adapters and the layers above them; the encoder is loaded by name on first use.
    """

    config_class = InstructTSComponentEditorConfig
    series_per_batch = 1024  # the pipeline's default: estimating parts costs about as much for 20 series as for one

    def __init__(self, config: InstructTSComponentEditorConfig) -> None:
        super().__init__(config)
        self.updates = low_rank_updates(config)
        self.head = nn.Linear(config.hidden_size, len(config.clause_labels) + len(config.word_roles) + 2)
        self.writer = ScriptWriter(config) if config.script_symbols else None
        self._word_ranks = {word: rank for rank, word in enumerate(config.common_words.split())}
        self._adapted: Once[AdaptedEncoder] = Once()
        self._readings: Memo[str, list[Clause]] = Memo(_REMEMBERED_INSTRUCTIONS)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, LowRankUpdate):
            nn.init.normal_(module.down, std=module.down.shape[1] ** -0.5)
            nn.init.zeros_(module.up)
        elif isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.02)
            nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=0.2)
        elif isinstance(module, nn.LayerNorm):
            module.reset_parameters()

    def train(self, mode: bool = True) -> "InstructTSComponentEditor":
        """Set the mode, and forget what was derived from weights that training may change."""
        self._readings.clear()
        return super().train(mode)

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        """The sentence encoder's tokenizer."""
        return self._encoder.tokenizer

    @property
    def _encoder(self) -> AdaptedEncoder:
        return self._adapted.get(lambda: AdaptedEncoder(self.config, self.updates))

    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        scripts: dict[str, torch.Tensor] | None = None,
    ) -> InstructionOutput:
        """Tag each token of a batch of instructions, and score a batch of scripts.

        Args:
            input_ids: Token ids of shape `(batch, tokens)`.
            attention_mask: Of shape `(batch, tokens)`: which tokens are no padding.
            labels: Of shape `(batch, tokens, 4)`: the clause label, the role, whether a clause starts, and whether the
                detail is shared; -100 where not scored.
            scripts: The arguments of `ScriptWriter.forward`, whose loss is then added.
        """
        losses, logits, states = [], None, None
        if input_ids is not None:
            hidden = self._encoder(input_ids, attention_mask, self.training)
            logits = F.linear(hidden, self.head.weight.to(hidden.dtype), self.head.bias.to(hidden.dtype)).float()
            losses += [] if labels is None else [self._tagging_loss(logits, labels)]
        if scripts and self.writer:
            loss, states = self.writer(**scripts)
            losses.append(loss)
        return InstructionOutput(torch.stack(losses).sum() if losses else None, logits, states)

    def _tagging_loss(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        flat, targets, count = logits.flatten(0, 1), labels.flatten(0, 1), len(self.config.clause_labels)
        # The tokens of a long instruction weigh less, so that they do not drown the short ones.
        is_scored = labels[..., 0] != NOT_SCORED
        weights = (is_scored / is_scored.sum(1, keepdim=True).clamp(min=1) ** 0.5).flatten()
        losses = F.cross_entropy(flat[:, :count], targets[:, 0], label_smoothing=0.03, reduction="none")
        losses = losses + F.cross_entropy(flat[:, count:-2], targets[:, 1], reduction="none")
        flags = F.binary_cross_entropy_with_logits(flat[:, -2:], targets[:, 2:].clamp(min=0).float(), reduction="none")
        losses = losses + (flags * (targets[:, 2:] != NOT_SCORED)).sum(1)
        return (losses * weights).sum() / weights.sum().clamp(min=1)

    def read(self, instruction: str) -> list[Clause]:
        """Divide an instruction into labelled clauses. Recent instructions are remembered."""
        return self._readings.get([instruction], self._read_new)[instruction]

    @torch.no_grad()
    def _read_new(self, texts: list[str]) -> dict[str, list[Clause]]:
        """Read instructions, together where they have the same number of tokens."""
        words = [list(_WORD.finditer(text)) for text in texts]
        split = [[word[0] for word in found] for found in words]
        tokens = self.tokenizer(split, is_split_into_words=True, verbose=False)

        def decode(index: int, scores: np.ndarray, numbers: list[int]) -> tuple[list[Clause], float]:
            spans = np.array([words[index][number].span() for number in numbers])
            clauses, margin = decode_clauses(scores, spans, self.config.clause_labels, self.config.word_roles)
            return clauses, min(margin, *(abs(clause.confidence - self.config.min_confidence) for clause in clauses))

        limit = self._encoder.network.config.max_position_embeddings
        return tag_together(texts, tokens, limit, lambda ids: self(ids.to(self.device)).logits, decode)

    @property
    def speller(self) -> Speller:
        """What mends an instruction's typos."""
        return Speller(self._word_ranks, self.tokenizer)

    def edit(self, requests: list[EditRequest]) -> list[EditResult]:
        """Carry out each request, or raise a `Refusal` that names what cannot be done."""
        timelines, keys = Timelines(), []
        for request in requests:
            channels, length = start_values(request).shape
            keys.append(
                (request.instruction, tuple(request.names or [""] * channels), timelines.get(length, request.times))
            )
        texts = {key: self.speller(*key) for key in dict.fromkeys(key[:2] for key in keys)}
        readings = self._readings.get(texts.values(), self._read_new)
        ballots = {}
        for instruction, names, timeline in dict.fromkeys(keys):
            text = texts[instruction, names]
            ballots[instruction, names, timeline] = self._ballot(text, readings[text], timeline, names)
        winners = [ballots[key].winner(request) for request, key in zip(requests, keys, strict=True)]
        planned = [
            replace(request, plan=plan, quotes=quotes)
            for request, (plan, quotes, _) in zip(requests, winners, strict=True)
        ]
        return apply_plans(planned, timelines)

    def _ballot(self, text: str, clauses: list[Clause], timeline: Timeline, names: Sequence[str]) -> Ballot:
        """The plans that an instruction may mean. A plain command needs no script, which saves most of the time."""
        tagged: Option | Refusal
        needed = self.config.min_script_confidence
        try:
            plan, quotes = make_plan(text, clauses, timeline, names, self.config.min_confidence, self._word_ranks)
            tagged = Option(plan, quotes, taggers_weight(clauses, text, needed))
            if self.writer is None or (is_plain(clauses, text) and (len(names) == 1 or has_columns(plan))):
                return Ballot((tagged,))
        except Refusal as refusal:
            if self.writer is None:
                raise
            tagged = refusal
        draft = self.writer.write(text, names, step_word(timeline))
        needs_place = isinstance(tagged, Refusal) and len(clauses) == 1 and limits_a_part(clauses)
        return make_ballot(text, draft, tagged, timeline, names, needed, needs_place)
