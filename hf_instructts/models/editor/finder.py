"""The network that finds a trained editor's own conditions in an instruction, whatever its statements are."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel, PreTrainedTokenizerBase

READY, WANT, KEEP = "ready", "want.", "keep."  # a ready edit; a statement, by its number; an attribute to keep
PLAIN_LABELS = ["other", "context", READY]
ROLES = ["", "name", "place", "small", "large", "amount", "duration", "count", "channel", "unknown"]
RANK, PAIR_SIZE = 16, 96
MAX_POSITIONS, LONGEST_STATEMENT = 512, 40
ADAPTED = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
ADAPTED += ("intermediate.dense", "output.dense")


def encode_statements(tokenizer: PreTrainedTokenizerBase, attributes: Sequence[Sequence[str]]) -> np.ndarray:
    """The id, position, attribute and statement of each token, `(tokens, 4)`. Each attribute is a text of its own."""
    tokens, number = [], 0
    for attribute, statements in enumerate(attributes):
        room, position = min(LONGEST_STATEMENT, MAX_POSITIONS // len(statements) - 1), 0
        for ids in tokenizer(list(statements), add_special_tokens=False)["input_ids"]:
            for token in [*ids[:room], tokenizer.sep_token_id]:
                tokens.append((token, position, attribute, number))
                position += 1
            number += 1
    return np.array(tokens)


class ConditionFinder(nn.Module):
    """A low-rank adapter and output layers for a BERT-style encoder, which reads an instruction beside statements.

    The statements do not see the instruction, so an editor's are encoded once.
    """

    def __init__(self, encoder: PreTrainedModel, is_mutual: bool = False) -> None:
        super().__init__()
        self.frozen, self.is_mutual, size = (
            (encoder.requires_grad_(False).eval(),),
            is_mutual,
            encoder.config.hidden_size,
        )
        self.names = [
            f"encoder.layer.{i}.{name}.weight" for i in range(len(encoder.encoder.layer)) for name in ADAPTED
        ]
        shapes = [encoder.get_parameter(name).shape for name in self.names]
        self.down = nn.ParameterList(torch.randn(RANK, inputs) * inputs**-0.5 for _, inputs in shapes)
        self.up = nn.ParameterList(torch.zeros(outputs, RANK) for outputs, _ in shapes)
        self.words = nn.Linear(size, len(PLAIN_LABELS) + len(ROLES) + 2 + PAIR_SIZE)
        self.products = nn.Linear(2 * size, PAIR_SIZE)
        self.pairs = nn.Linear(PAIR_SIZE, 2)

    def forward(self, input_ids: Tensor, statements: Tensor) -> tuple[Tensor, Tensor]:
        encoder, length = self.frozen[0], input_ids.shape[1]
        ids, positions, attribute, number = statements.unbind(-1)
        own = torch.arange(length, device=ids.device).expand_as(input_ids)
        block = torch.cat([torch.where(input_ids > 0, -2, -1), attribute], 1)
        sees = (block[:, :, None] == block[:, None]) | ((block == -2)[:, :, None] & (block >= 0)[:, None])
        if self.is_mutual:
            sees |= (block == -2)[:, None]
        weights = {n: encoder.get_parameter(n) + u @ d for n, u, d in zip(self.names, self.up, self.down, strict=True)}
        inputs = dict(
            input_ids=torch.cat([input_ids, ids.clamp(min=0)], 1),
            attention_mask=sees[:, None],
            position_ids=torch.cat([own, positions.clamp(min=0)], 1),
            token_type_ids=(block >= 0).long(),
        )
        hidden = torch.func.functional_call(encoder, weights, kwargs=inputs).last_hidden_state.float()
        words, tokens = hidden[:, :length], hidden[:, length:]
        member = (number[:, None] == torch.arange(int(number.max()) + 1, device=ids.device)[:, None]).float()
        points = member @ tokens / member.sum(-1, keepdim=True).clamp(min=1)
        owner = (member * (attribute[:, None] + 1)).amax(-1).long() - 1
        siblings = (owner[:, :, None] == owner[:, None]).float()
        contrasts = points - siblings @ points / siblings.sum(-1, keepdim=True)
        plain, rest, context = self.words(words).split([len(PLAIN_LABELS), len(ROLES) + 2, PAIR_SIZE], -1)
        products = torch.cat([words[:, :, None] * points[:, None], 2 * words[:, :, None] * contrasts[:, None]], -1)
        pairs = (
            self.pairs(F.gelu(self.products(products) + context[:, :, None])) + products.mean(-1, keepdim=True) * 20
        )
        want, keep = pairs.float().masked_fill((owner < 0)[:, None, :, None], -1e4).unbind(-1)
        foreign = owner[:, None] != torch.arange(int(owner.max()) + 1, device=ids.device)[:, None]
        keep = keep[:, :, None].masked_fill(foreign[:, None], -1e4).amax(-1)
        return torch.cat([plain.float(), want, keep], -1), rest.float()
