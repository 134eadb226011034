"""The network that finds a trained editor's own conditions in an instruction, whatever its statements are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel, PreTrainedTokenizerBase

# A clause asks for a ready edit, for a statement or to keep an attribute. The last two labels end in a number.
READY, WANT, KEEP = "ready", "want.", "keep."
PLAIN_LABELS = ["other", "context", READY]
ROLES = ["", "name", "place", "small", "large", "amount", "duration", "count", "channel", "unknown"]
ENCODER, REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
RANK, PAIR_SIZE, POOLING_SIZE = 48, 96, 32
MAX_POSITIONS, LONGEST_STATEMENT = 512, 40
_ADAPTED = [f"attention.self.{name}" for name in ("query", "key", "value")]
_ADAPTED += ["attention.output.dense", "intermediate.dense", "output.dense"]
_FIRST_CONTENT_ID = 2100  # BERT's vocabulary starts with signs, and with words such as "the" and "is"
_MATCH_PULL, _DISTANCE_COST = 8, 0.3  # how a word first weighs the matches around it
_NEVER = -1e4

Memory = list[tuple[Tensor, Tensor]]  # each layer's keys and values, `(batch, heads, tokens, head size)`


def tokenise_statements(tokenizer: PreTrainedTokenizerBase, attributes: Sequence[Sequence[str]]) -> np.ndarray:
    """The id, position, attribute and statement of each token, `(tokens, 4)`. Each attribute is a text of its own."""
    tokens, number = [], 0
    for attribute, statements in enumerate(attributes):
        room, position = min(LONGEST_STATEMENT, MAX_POSITIONS // len(statements) - 1), 0
        for ids in tokenizer(list(statements), add_special_tokens=False, verbose=False)["input_ids"]:
            for token in [*ids[:room], tokenizer.sep_token_id]:
                tokens.append((token, position, attribute, number))
                position += 1
            number += 1
    return np.array(tokens)


@dataclass
class Statements:
    """Editors' statements, encoded. A batch of one serves any number of instructions.

    Args:
        memory: What an instruction attends to.
        numbers: Shape `(batch, tokens)`: the statement of each token; -1 for padding.
        meanings: Shape `(batch, tokens, size)`: each token's own, out of context.
        points: Shape `(batch, statements, size)`.
        attributes: Shape `(batch, statements)`; -1 for padding.
    """

    memory: Memory
    numbers: Tensor
    meanings: Tensor
    points: Tensor
    attributes: Tensor

    def __getitem__(self, rows: Tensor) -> "Statements":
        memory = [(keys[rows], values[rows]) for keys, values in self.memory]
        return Statements(memory, self.numbers[rows], self.meanings[rows], self.points[rows], self.attributes[rows])


class ConditionFinder(nn.Module):
    """A low-rank adapter and output layers for a BERT encoder, which reads an instruction beside statements.

    The statements do not see the instruction, so an editor's are encoded only once.
    """

    def __init__(self, encoder: PreTrainedModel) -> None:
        super().__init__()
        self.frozen, size = (encoder.requires_grad_(False).eval(),), encoder.config.hidden_size  # no submodule
        shapes = [linear.weight.shape for linear in self._adapted()]
        self.down = nn.ParameterList(torch.randn(RANK, inputs) * inputs**-0.5 for _, inputs in shapes)
        self.up = nn.ParameterList(torch.zeros(outputs, RANK) for outputs, _ in shapes)
        self.words = nn.Linear(size, len(PLAIN_LABELS) + len(ROLES) + 2 + PAIR_SIZE)
        self.products = nn.Linear(2 * size, PAIR_SIZE)
        self.pairs = nn.Linear(PAIR_SIZE, 2)
        self.pooling = nn.Linear(size, 2 * POOLING_SIZE + 4)
        self.matches = nn.Linear(3, PAIR_SIZE)
        self.matched = nn.Parameter(torch.zeros(size))
        # How much each head of each layer favours the statements' tokens that are like its own.
        heads = torch.arange(encoder.config.num_attention_heads)
        self.favour = nn.Parameter((0.5 + 0.5 * (heads % 3 == 0)).repeat(encoder.config.num_hidden_layers, 1))
        self.centre = nn.Buffer(encoder.get_input_embeddings().weight.mean(0))
        self.is_merged = False

    def _adapted(self) -> list[nn.Linear]:
        return [layer.get_submodule(name) for layer in self.frozen[0].encoder.layer for name in _ADAPTED]

    @torch.no_grad()
    def merge(self) -> None:
        """Add the adapter into the encoder's weights, once training is over."""
        for linear, up, down in zip(self._adapted(), self.up, self.down, strict=True):
            linear.weight += up @ down
        self.is_merged = True

    def encode_statements(self, tokens: Tensor) -> Statements:
        """Encode `(batch, tokens, 4)` from `tokenise_statements`, padded with -1."""
        ids, positions, attribute, number = tokens.unbind(-1)
        sees = attribute[:, None, :, None] == attribute[:, None, None]
        hidden, memory = self._encode(ids.clamp(min=0), positions.clamp(min=0), sees)
        is_member = number[:, None] == torch.arange(int(number.max()) + 1, device=ids.device)[:, None]
        points = is_member.float() @ hidden / is_member.sum(-1, keepdim=True).clamp(min=1)
        owners = (is_member * (attribute[:, None] + 1)).amax(-1) - 1
        return Statements(memory, number, self._meanings(ids.clamp(min=0)), points, owners)

    def _meanings(self, ids: Tensor) -> Tensor:
        vectors = F.normalize(self.frozen[0].get_input_embeddings()(ids) - self.centre, dim=-1)
        return vectors * (ids >= _FIRST_CONTENT_ID)[..., None]

    def forward(self, input_ids: Tensor, statements: Statements) -> tuple[Tensor, Tensor]:
        """Score `(batch, tokens)` ids, padded with 0.

        Returns:
            Logits of the clause's label, `(batch, tokens, plain labels + statements + attributes)`, and those of the
            role, of starting a clause and of being shared, `(batch, tokens, roles + 2)`.
        """
        count, device, owners = len(input_ids), input_ids.device, statements.attributes
        sees = torch.cat([input_ids > 0, statements.numbers.expand(count, -1) >= 0], 1)[:, None, None]
        positions = torch.arange(input_ids.shape[1], device=device)[None]
        likeness = (self._meanings(input_ids) @ statements.meanings.mT).float().relu()  # (batch, tokens, their tokens)
        words, _ = self._encode(input_ids, positions, sees, statements.memory, likeness)
        plain, details, context = self.words(words).split([len(PLAIN_LABELS), len(ROLES) + 2, PAIR_SIZE], -1)

        siblings = (owners[:, :, None] == owners[:, None]).float()
        contrasts = statements.points - siblings @ statements.points / siblings.sum(-1, keepdim=True)
        products = torch.cat([words[:, :, None] * side[:, None] for side in (statements.points, 2 * contrasts)], -1)
        matches, direct = self._matches(words, likeness, input_ids > 0, statements.numbers, siblings)
        hidden = self.products(products) + context[:, :, None] + 3 * self.matches(matches)
        pairs = self.pairs(F.gelu(hidden)).float() + direct  # (batch, tokens, statements, 2)
        want, keep = pairs.masked_fill((owners < 0)[:, None, :, None], _NEVER).unbind(-1)
        is_foreign = owners[:, None] != torch.arange(int(owners.max()) + 1, device=device)[:, None]
        keep = keep[:, :, None].masked_fill(is_foreign[:, None], _NEVER).amax(-1)
        return torch.cat([plain.float(), want, keep], -1), details.float()

    def _matches(
        self, words: Tensor, likeness: Tensor, is_word: Tensor, numbers: Tensor, siblings: Tensor
    ) -> tuple[Tensor, Tensor]:
        """How well the words around each token match each statement, which the layers would be slow to learn.

        Returns:
            Shape `(batch, tokens, statements, 3)`: the match of the statement, that of its attribute, and its lead
            over its siblings. And what they add to the two logits of each.
        """
        is_member = numbers[:, None] == torch.arange(siblings.shape[1], device=words.device)[:, None]
        own = (likeness[:, :, None] * is_member[:, None]).amax(-1)
        attribute = (own[:, :, None] * siblings[:, None]).amax(-1)
        matches = torch.stack([own, attribute, 2 * (own - own @ siblings / siblings.sum(-1)[:, None])], -1)
        query, key, gains = self.pooling(words).float().split([POOLING_SIZE, POOLING_SIZE, 4], -1)
        places = torch.arange(words.shape[1], device=words.device)
        pull = _MATCH_PULL * own.amax(-1)[:, None] - _DISTANCE_COST * (places[:, None] - places).abs()
        weights = (query @ key.mT / POOLING_SIZE**0.5 + pull).masked_fill(~is_word[:, None], _NEVER).softmax(-1)
        matches = (weights @ matches.flatten(2)).float().unflatten(-1, (-1, 3))
        gains = gains[:, :, None].unflatten(-1, (2, 2))
        return matches, (_MATCH_PULL + gains[..., 0]) * (matches[..., 1:2] - 0.5) + 3 * gains[..., 1] * matches[
            ..., 2:
        ]

    def _encode(
        self, ids: Tensor, positions: Tensor, sees: Tensor, past: Memory | None = None, likeness: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        """BERT's layers, on statements or, with their `past`, on instructions. `BertModel` keeps no cache."""
        encoder, memory, bias = self.frozen[0], [], torch.where(sees, 0.0, _NEVER)
        kinds = torch.full_like(ids, past is None)
        hidden = encoder.embeddings(input_ids=ids, position_ids=positions, token_type_ids=kinds)
        if likeness is not None:
            hidden = hidden + 5 * likeness.amax(-1, keepdim=True) ** 2 * self.matched
            likeness = F.pad(likeness - 0.75, (ids.shape[1], 0))[:, None]
        for index, layer in enumerate(encoder.encoder.layer):

            def project(part: int, inputs: Tensor, index: int = index, layer: nn.Module = layer) -> Tensor:
                linear, own = layer.get_submodule(_ADAPTED[part]), index * len(_ADAPTED) + part
                outputs = linear(inputs)
                return outputs if self.is_merged else outputs + inputs @ self.down[own].T @ self.up[own].T

            heads = (encoder.config.num_attention_heads, -1)
            query, key, value = (project(part, hidden).unflatten(-1, heads).transpose(1, 2) for part in range(3))
            memory.append((key, value))
            if past is not None:
                pairs = zip((key, value), past[index], strict=True)
                key, value = (torch.cat([own, kept.expand(len(ids), -1, -1, -1)], 2) for own, kept in pairs)
            favoured = bias if likeness is None else bias + _MATCH_PULL * likeness * self.favour[index, :, None, None]
            attended = (
                F.scaled_dot_product_attention(query, key, value, favoured.to(query.dtype)).transpose(1, 2).flatten(2)
            )
            hidden = layer.attention.output.LayerNorm(hidden + project(3, attended))
            hidden = layer.output.LayerNorm(hidden + project(5, F.gelu(project(4, hidden))))
        return hidden.float(), memory
