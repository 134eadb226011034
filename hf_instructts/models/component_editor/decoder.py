"""The decoder that writes a script, symbol by symbol, from the encoder's view of the request."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F

from .configuration_component_editor import InstructTSComponentEditorConfig
from .scripts.prompts import NOT_COPIED

END_ID = 0  # which also starts a script
LONGEST_SCRIPT = 128  # symbols
NOT_SCORED = -100
_HEAD_SIZE = 32
_DROPOUT = 0.05
_BEAMS = 4
_LEAST_SHARE = 0.02  # of the best script's probability, under which another is given up

KeysAndValues = tuple[torch.Tensor, torch.Tensor]


def _heads(hidden: torch.Tensor, parts: int) -> tuple[torch.Tensor, ...]:
    """`(batch, length, parts × width)` as `parts` tensors of shape `(batch, heads, length, head size)`."""
    return hidden.unflatten(2, (parts, -1, _HEAD_SIZE)).permute(2, 0, 3, 1, 4).unbind()


class DecoderLayer(nn.Module):
    """Attention to the script so far, attention to the request, and a feed-forward network."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.script_inputs, self.script_output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.request_query, self.request_inputs = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.request_output = nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)

    def forward(
        self,
        hidden: torch.Tensor,
        request: tuple[torch.Tensor, ...],
        mask: torch.Tensor | None,
        past: KeysAndValues | None,
    ) -> tuple[torch.Tensor, KeysAndValues]:
        """New `(batch, symbols, width)` states, and the keys and values that the next symbol attends to."""
        before_script, before_request, before_network = self.norms
        query, key, value = _heads(self.script_inputs(before_script(hidden)), 3)
        if past is not None:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        seen = F.scaled_dot_product_attention(query, key, value, is_causal=past is None)
        hidden = hidden + self._dropped(self.script_output(seen.transpose(1, 2).flatten(2)))
        (query,) = _heads(self.request_query(before_request(hidden)), 1)
        seen = F.scaled_dot_product_attention(query, request[0], request[1], mask)
        hidden = hidden + self._dropped(self.request_output(seen.transpose(1, 2).flatten(2)))
        return hidden + self._dropped(self.contract(F.gelu(self.expand(before_network(hidden))))), (key, value)

    def _dropped(self, hidden: torch.Tensor) -> torch.Tensor:
        return F.dropout(hidden, _DROPOUT) if self.training else hidden


@dataclass
class Request:
    """What every symbol of a script is written from.

    Args:
        states: Of shape `(batch, tokens, width)`.
        copy_ids: Of shape `(batch, tokens)`: the symbol that copying each token gives.
        mask: Of shape `(batch, 1, 1, tokens)`: which tokens are no padding.
        keys_and_values: For each layer.
    """

    states: torch.Tensor
    copy_ids: torch.Tensor
    mask: torch.Tensor | None
    keys_and_values: list[tuple[torch.Tensor, ...]]


class ScriptDecoder(nn.Module):
    """A small transformer decoder that takes each symbol from its vocabulary or copies it from the request.

    It also marks each token of the request: whether the script must copy it, and whether a refusal is due to it.
    """

    def __init__(self, config: InstructTSComponentEditorConfig) -> None:
        super().__init__()
        width, self.size = config.writer_size, len(config.script_symbols)
        self.projection = nn.Sequential(nn.Linear(config.hidden_size, width), nn.LayerNorm(width))
        self.symbols = nn.Embedding(self.size + 1, width)  # the last stands for all that is not in the vocabulary
        self.positions = nn.Embedding(LONGEST_SCRIPT, width)
        self.copied = nn.Linear(width, width)
        self.layers = nn.ModuleList(DecoderLayer(width) for _ in range(config.writer_layers))
        self.norm = nn.LayerNorm(width)
        self.vocabulary, self.pointer = nn.Linear(width, self.size), nn.Linear(width, width)
        self.marks = nn.Linear(config.hidden_size, 2)

    def _request(self, hidden: torch.Tensor, copy_ids: torch.Tensor, mask: torch.Tensor | None = None) -> Request:
        states = self.projection(hidden)
        keys_and_values = [_heads(layer.get_submodule("request_inputs")(states), 2) for layer in self.layers]
        return Request(states, copy_ids, None if mask is None else mask[:, None, None].bool(), keys_and_values)

    def _next(
        self, request: Request, ids: torch.Tensor, past: list[KeysAndValues] | None = None
    ) -> tuple[torch.Tensor, list[KeysAndValues]]:
        """The `(batch, symbols, vocabulary + tokens)` log-probabilities of what follows each of the `ids`."""
        start = past[0][0].shape[2] if past else 0
        sources = (ids[:, :, None] == request.copy_ids[:, None]).to(request.states.dtype)
        hidden = self.symbols(ids.clamp(max=self.size)) + self.positions.weight[start : start + ids.shape[1]]
        hidden = hidden + self.copied(sources @ request.states / sources.sum(2, keepdim=True).clamp(min=1))
        caches = []
        for index, layer in enumerate(self.layers):
            inputs = tuple(one.expand(len(ids), -1, -1, -1) for one in request.keys_and_values[index])
            hidden, cache = layer(hidden, inputs, request.mask, past[index] if past else None)
            caches.append(cache)
        hidden = self.norm(hidden)
        copies = self.pointer(hidden) @ request.states.mT / hidden.shape[2] ** 0.5
        copies = copies.masked_fill(request.copy_ids[:, None] == NOT_COPIED, -1e4)
        return torch.cat([self.vocabulary(hidden), copies], 2).float().log_softmax(2), caches

    def _outcomes(self, copy_ids: torch.Tensor) -> torch.Tensor:
        """The `(batch, vocabulary + tokens)` symbol that each output stands for."""
        return torch.cat([torch.arange(self.size, device=copy_ids.device).expand(len(copy_ids), -1), copy_ids], 1)

    def forward(
        self,
        hidden: torch.Tensor,
        mask: torch.Tensor,
        copy_ids: torch.Tensor,
        script_ids: torch.Tensor,
        marks: torch.Tensor,
    ) -> torch.Tensor:
        """The mean loss of a script.

        Args:
            hidden: The encoder's `(batch, tokens, width)` states.
            mask: Of shape `(batch, tokens)`: which tokens are no padding.
            copy_ids: Of shape `(batch, tokens)`.
            script_ids: Of shape `(batch, symbols)`; -100 after the end.
            marks: Of shape `(batch, tokens, 2)`: whether a token is copied, and whether it is at fault; or -100.
        """
        inputs = F.pad(script_ids[:, :-1].clamp(min=0), (1, 0), value=END_ID)
        scores, _ = self._next(self._request(hidden, copy_ids, mask), inputs)
        is_right = self._outcomes(copy_ids)[:, None] == script_ids[:, :, None]
        losses = -scores.masked_fill(~is_right, -1e4).logsumexp(2) * (script_ids != NOT_SCORED)
        marking = F.binary_cross_entropy_with_logits(
            self.marks(hidden).float(), marks.clamp(min=0).float(), reduction="none"
        )
        return (losses.sum() + 0.2 * (marking * (marks != NOT_SCORED)).sum()) / len(hidden)

    def write(self, hidden: torch.Tensor, copy_ids: torch.Tensor) -> list[tuple[list[int], float]]:
        """The likeliest scripts for a request's `(1, tokens, width)` states, best first, with their probabilities."""
        request, outcomes = self._request(hidden, copy_ids), self._outcomes(copy_ids)[0].clamp(min=0)
        beams: list[tuple[list[int], float]] = [([END_ID], 1.0)]
        done: list[tuple[list[int], float]] = []
        past, count = None, int(outcomes.max()) + 1
        while beams and len(beams[0][0]) < LONGEST_SCRIPT:
            scores, past = self._next(request, copy_ids.new_tensor([ids[-1:] for ids, _ in beams]), past)
            chances = scores.new_zeros(len(beams), count).index_add_(1, outcomes, scores[:, 0].exp())
            best, places = (chances * chances.new_tensor([[chance] for _, chance in beams])).flatten().topk(_BEAMS)
            found = [
                (*divmod(place, count), chance) for place, chance in zip(places.tolist(), best.tolist(), strict=True)
            ]
            done += [([*beams[row][0][1:], END_ID], chance) for row, symbol, chance in found if symbol == END_ID]
            least = _LEAST_SHARE * max([found[0][2], *(chance for _, chance in done)])
            found = [(row, symbol, chance) for row, symbol, chance in found if symbol != END_ID and chance > least]
            if (rows := [row for row, _, _ in found]) != list(range(len(beams))):
                past = [(keys[rows], values[rows]) for keys, values in past]
            beams = [([*beams[row][0], symbol], chance) for row, symbol, chance in found]
        return sorted(done, key=lambda pair: -pair[1])[:_BEAMS]
