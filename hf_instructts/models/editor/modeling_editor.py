"""An editor that is trained on series and their descriptions, with no before and after pairs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.errors import Refusal
from ...edits.requests import EditRequest, EditResult
from .configuration_editor import InstructTSEditorConfig
from .decoding import WINDOWS_PER_PASS, FlowEditing, edit_by_paper
from .encoders import InstructionEncoder, SeriesEncoder, StatementHead
from .flow import Flow, as_condition
from .jobs import plan, with_gaps
from .paper import TwoTokenDecoder, contrastive_loss
from .reading import Likeness, read_instructions
from .text import BUNDLED, SentenceVectors, bundled_encoder, spelling_vectors
from .units import Units
from .windows import first_windows

ALIGNMENT_WEIGHT = 0.05  # small, so that the encoders' gradients do not set how far the flow's are clipped


@dataclass
class InstructTSEditorOutput(ModelOutput):
    """Training losses.

    Args:
        loss: The weighted sum of the other two.
        alignment_loss: How far series and text are from meeting in the shared space.
        decoder_loss: The flow's loss, or the paper's reconstruction loss.
    """

    loss: Tensor | None = None
    alignment_loss: Tensor | None = None
    decoder_loss: Tensor | None = None


class InstructTSEditor(InstructTSPreTrainedModel):
    """The editing paper's series and instruction encoders, with a flow or with the paper's decoder.

    The flow finds which statements hold for a series, runs the series to noise under them, and runs it back under the
    instruction's. Use it through `pipeline("time-series-editing", model=...)`.
    """

    config_class = InstructTSEditorConfig
    main_input_name = "series"
    accepts_loss_kwargs = False
    runs_on_apple_gpus = False

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__(config)
        if not config.statements:
            raise Refusal("The config has no `statements`. Make an editor with `instructts train editor`.")
        self.series_encoder = SeriesEncoder(config)
        self.instruction_encoder = InstructionEncoder(config)
        if config.decoder == "flow":
            self.head = StatementHead(config)
            self.flows: Any = torch.nn.ModuleList(Flow(config) for _ in range(max(config.statement_flows) + 1))
            self.jumps = Flow(config)  # distilled from flows[0]
        else:
            self.decoder = TwoTokenDecoder(config)
            self.register_buffer("reconstruction_weight", torch.ones(()))
        # The mean sentence vector of each statement's phrasings: what "far from all it knows" is measured from.
        self.register_buffer("statement_vectors", torch.zeros(len(config.statements), config.text_size))
        self.units = Units.from_config(config.units, config.num_channels)
        # The frozen text encoder is no submodule, so it is neither trained nor saved with the weights.
        self.sentence_vectors = SentenceVectors(config.text_encoder or "", config.text_encoder_revision)
        self.post_init()

    def _init_weights(self, module: torch.nn.Module) -> None:
        """Keep each layer's own initialisation."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint, and fetch the text encoder that it may hold."""
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if model.config.text_encoder == BUNDLED:
            model.sentence_vectors = SentenceVectors(bundled_encoder(str(pretrained_model_name_or_path), kwargs))
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the model. A text encoder from a local folder is copied in, so that the checkpoint can be moved."""
        name = self.config.text_encoder
        if name and (name == BUNDLED or os.path.isdir(name)):
            self.sentence_vectors.model.save(os.path.join(save_directory, BUNDLED), create_model_card=False)
            self.config.text_encoder, self.config.text_encoder_revision = BUNDLED, None
        super().save_pretrained(save_directory, *args, **kwargs)

    def forward(
        self,
        levels: Tensor,
        series: Tensor | None = None,
        observed: Tensor | None = None,
        text: Tensor | None = None,
        text_levels: Tensor | None = None,
        paths: Tensor | None = None,
        reconstruct: bool = True,
        share: slice = slice(None),
    ) -> InstructTSEditorOutput:
        """Compute the training loss.

        Args:
            levels: Shape `(batch, attributes)`: the statements that hold for each series, -1 where unsaid.
            series: Scaled and gapless, of shape `(batch, channels, length)`.
            observed: The same shape; 0 where a value was filled in.
            text: `text_features` of shape `(texts, features)`: of any sentences for the flow, and of each series'
                description for the paper's decoder.
            text_levels: For the flow, `(texts, attributes)`: what each sentence says.
            paths: In place of all but `levels`, the flow's `(knots, batch, channels, length)` paths, to train jumps.
            reconstruct: For the paper's decoder, false in the contrastive phase.
            share: The rows that this process decodes. Every process is given the whole batch and the same random
                state, so that batch norm, the contrastive loss and the noise are those of a single process.
        """
        if paths is not None:
            decoding = self.jumps.jump_loss(paths, self.condition(levels), share)
            return InstructTSEditorOutput(decoding, decoder_loss=decoding)
        series_points, text_points = self.series_encoder(series), self.instruction_encoder(text)
        if self.config.decoder == "flow":
            assert text_levels is not None
            pairs = ((series_points, levels), (text_points, text_levels))
            alignment = -sum(self.head.log_likelihood(*pair).mean() for pair in pairs)
            decoding = self.flows[-1].matching_loss(series, observed, self.condition(levels), share)
            return InstructTSEditorOutput(ALIGNMENT_WEIGHT * alignment + decoding, alignment, decoding)
        alignment = contrastive_loss(series_points, text_points)
        if not reconstruct:
            return InstructTSEditorOutput(alignment, alignment)
        assert series is not None and observed is not None
        errors = self.decoder(series_points, text_points, share) - series[share]
        decoding = (errors**2 * observed[share]).sum((1, 2)).mean()
        return InstructTSEditorOutput(alignment + self.reconstruction_weight.clone() * decoding, alignment, decoding)

    def text_features(self, texts: Sequence[str]) -> Tensor:
        """What the instruction encoder takes for each text, of shape `(texts, features)`, on the CPU."""
        if not self.config.text_encoder:
            return self.condition(torch.from_numpy(np.stack([self.read(text) for text in texts])))
        vectors = self.sentence_vectors(texts, self.device)
        return torch.from_numpy(
            np.hstack([vectors, spelling_vectors(texts)]) if self.config.decoder == "flow" else vectors
        )

    @torch.no_grad()
    def embed_text(self, texts: Sequence[str]) -> Tensor:
        """The points of `texts` on the shared sphere, of shape `(texts, embedding_size)`."""
        return self.instruction_encoder(self.text_features(texts).to(self.device, self.dtype))

    @torch.no_grad()
    def embed_series(self, series: Sequence[np.ndarray]) -> Tensor:
        """The points on the shared sphere, `(series, embedding_size)`, of `(channels, time)` arrays' first windows."""
        blocks = (series[start : start + WINDOWS_PER_PASS] for start in range(0, len(series), WINDOWS_PER_PASS))
        return torch.cat([self.embed_windows(torch.from_numpy(first_windows(part, self.config))) for part in blocks])

    def embed_windows(self, windows: Tensor) -> Tensor:
        """The points `(windows, embedding_size)` of scaled, gapless `(windows, channels, length)`."""
        parts = windows.split(WINDOWS_PER_PASS)
        return torch.cat([self.series_encoder(part.to(self.device, self.dtype)) for part in parts])

    @torch.no_grad()
    def infer_levels(self, series: Sequence[np.ndarray]) -> np.ndarray:
        """The statement that the flow's series encoder finds for each attribute: `(series, attributes)`, -1 unsaid."""
        blocks = (series[start : start + WINDOWS_PER_PASS] for start in range(0, len(series), WINDOWS_PER_PASS))
        return torch.cat([self.head.likeliest(self.embed_series(part)) for part in blocks]).cpu().numpy()

    @torch.no_grad()
    def read(self, instruction: str) -> np.ndarray:
        """Find the statement that `instruction` makes about each attribute: `(attributes,)` indices, -1 for none.

        The paper's decoder takes a text whole, so for it only sentences of `config.statements` are listed.

        Raises:
            Refusal: If a sentence is far from all that the editor was trained on, or contradicts another.
        """
        return read_instructions(self.config, self._compare, [instruction])[instruction]

    def _compare(self, sentences: list[str]) -> Likeness:
        similarities = self.sentence_vectors(sentences, self.device) @ self.statement_vectors.float().cpu().numpy().T
        if self.config.decoder == "paper":
            return similarities, None
        return similarities, self.head(self.embed_text(sentences))[..., :-1].exp().cpu().numpy()

    @torch.no_grad()
    def edit(self, requests: list[EditRequest]) -> list[EditResult]:
        """Answer the pipeline's checked requests."""
        if self.training:
            try:
                return self.eval().edit(requests)
            finally:
                self.train()
        said = read_instructions(self.config, self._compare, [request.instruction for request in requests])
        spaced = [with_gaps(request, self.config.length) for request in requests]
        jobs = [plan(request, self.config) for request, _ in spaced]
        if self.config.decoder == "paper":
            text = self.embed_text([request.instruction for request in requests])
            results = edit_by_paper(self.decoder, self.embed_windows, text, self.units, jobs)
        else:
            editing = FlowEditing(
                self.config, self.flows, self.jumps, self.head, self.embed_windows, self.units, self.device
            )
            results = editing.edit(jobs, [said[request.instruction] for request in requests])
        pairs = zip(results, spaced, strict=True)
        return [EditResult(result.values[:, places], result.applied) for result, (_, places) in pairs]

    def condition(self, levels: Tensor) -> Tensor:
        """The 0/1 vectors `(batch, statements)` of `(batch, attributes)` statement indices, -1 for unsaid."""
        return as_condition(levels, len(self.config.statements))
