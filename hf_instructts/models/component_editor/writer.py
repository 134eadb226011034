"""The writer, which reads a whole request and writes a script for it."""

from collections.abc import Sequence

import torch
from torch import nn

from ...core.caches import Memo, Once
from .configuration_component_editor import InstructTSComponentEditorConfig
from .decoder import ScriptDecoder
from .encoder import AdaptedEncoder, low_rank_updates
from .scripts.drafts import Draft, read_draft
from .scripts.prompts import LONGEST_PROMPT, make_prompt
from .scripts.symbols import from_stored

_REMEMBERED_REQUESTS = 4096


class ScriptWriter(nn.Module):
    """The sentence encoder with an adapter of its own, and a decoder. One adapter for both made the tagger worse."""

    def __init__(self, config: InstructTSComponentEditorConfig) -> None:
        super().__init__()
        self.config, self.updates, self.decoder = config, low_rank_updates(config), ScriptDecoder(config)
        self.symbol_ids = {from_stored(symbol): index for index, symbol in enumerate(config.script_symbols)}
        self._adapted: Once[AdaptedEncoder] = Once()
        self._drafts: Memo[tuple, Draft] = Memo(_REMEMBERED_REQUESTS)

    def train(self, mode: bool = True) -> "ScriptWriter":
        """Set the mode, and forget what was written with weights that training may change."""
        self._drafts.clear()
        return super().train(mode)

    @property
    def _encoder(self) -> AdaptedEncoder:
        return self._adapted.get(lambda: AdaptedEncoder(self.config, self.updates))

    def forward(
        self, input_ids: torch.Tensor, mask: torch.Tensor, **targets: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        """The loss for the arguments of `ScriptDecoder.forward`, and the encoder's `(batch, tokens, width)` states."""
        hidden = self._encoder(input_ids, mask, self.training)
        return self.decoder(hidden, mask, **targets), hidden

    def write(self, request: str, names: Sequence[str] = (), step: str = "steps") -> Draft:
        """The likeliest scripts for a request, on a series with these columns and a `step` such as "days"."""
        key = request, tuple(names), step
        return self._drafts.get([key], lambda _: {key: self._write_new(*key)})[key]

    @torch.inference_mode()
    def _write_new(self, request: str, names: Sequence[str], step: str) -> Draft:
        prompt = make_prompt(request, names, step, self._encoder.tokenizer, self.symbol_ids)
        if len(prompt.input_ids) > LONGEST_PROMPT:
            return Draft()
        weight = self.decoder.marks.weight
        input_ids, copy_ids = (torch.from_numpy(ids[None]).to(weight.device) for ids in prompt[:2])
        hidden = self._encoder(input_ids, None, False).to(weight.dtype)
        marks = self.decoder.marks(hidden[0]).float().cpu().numpy()
        return read_draft(request, prompt, [*self.symbol_ids], self.decoder.write(hidden, copy_ids), marks)
