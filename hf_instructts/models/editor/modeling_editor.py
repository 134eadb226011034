"""An editor that is trained on series and their descriptions, with no before and after pairs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.errors import Refusal
from ...core.remote_code import IS_INSTALLED
from ...core.timeline import Timeline, Timelines
from ...edits.apply import apply_plans
from ...edits.ops.conditions import Condition, ConditionEditor, ConditionTask
from ...edits.requests import EditRequest, EditResult
from .changes import ChangeFlow
from .configuration_editor import InstructTSEditorConfig
from .decoding import WINDOWS_PER_PASS, Decoding
from .encoders import InstructionEncoder, SeriesEncoder, StatementHead
from .flow import Flow
from .instructions import Instructions
from .network import as_condition
from .paper import TwoTokenDecoder, contrastive_loss, edit_by_paper
from .readers import READERS, Readers
from .tasks import ConditionRunner
from .text import BUNDLED, SentenceVectors, bundled, spelling_vectors, split_sentences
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

    With the flow, an instruction becomes a plan of the editor's own conditions and of ready edits. Use it
    through `pipeline("time-series-editing", model=...)`.
    """

    config_class = InstructTSEditorConfig
    main_input_name = "series"
    accepts_loss_kwargs = False
    series_per_batch = 256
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
            # Each does the edits of flows[0] in fewer passes.
            self.jumps = Flow(config) if config.has_jumps else None
            self.changes = None if config.has_jumps else ChangeFlow(config)
        else:
            self.decoder = TwoTokenDecoder(config)
            self.register_buffer("reconstruction_weight", torch.ones(()))
        # The mean sentence vector of each statement's phrasings: what "far from all it knows" is measured from.
        self.register_buffer("statement_vectors", torch.zeros(len(config.statements), config.text_size))
        self.units = Units.from_config(config.units, config.num_channels)
        # The frozen text encoder is no submodule, so it is neither trained nor saved with the weights.
        self.sentence_vectors = SentenceVectors(config.text_encoder or "", config.text_encoder_revision)
        self.instructions = Instructions(config, Readers(), self._guess if config.text_encoder else None)
        self.post_init()

    def _init_weights(self, module: torch.nn.Module) -> None:
        """Keep each layer's own initialisation."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint, and fetch the text encoder that it may hold."""
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        name = str(pretrained_model_name_or_path)
        if model.config.text_encoder == BUNDLED:
            model.sentence_vectors = SentenceVectors(bundled(name, BUNDLED, kwargs))
        if not IS_INSTALLED:
            model.instructions.readers = Readers(partial(bundled, name, READERS, kwargs))
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the model. A text encoder from a local folder is copied in, so that the checkpoint can be moved."""
        name = self.config.text_encoder
        if name and (name == BUNDLED or os.path.isdir(name)):
            self.sentence_vectors.model.save(os.path.join(save_directory, BUNDLED), create_model_card=False)
            self.config.text_encoder, self.config.text_encoder_revision = BUNDLED, None
        if self.config.decoder == "flow":
            self.instructions.readers.save(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)

    def forward(
        self,
        levels: Tensor,
        series: Tensor | None = None,
        observed: Tensor | None = None,
        text: Tensor | None = None,
        text_levels: Tensor | None = None,
        edited: Tensor | None = None,
        edited_levels: Tensor | None = None,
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
            edited: In place of the text, an edit of each series, to train the shortcut.
            edited_levels: Its levels, which differ in one attribute.
            reconstruct: For the paper's decoder, false in the contrastive phase.
            share: The rows that this process decodes. Every process is given the whole batch and the same random
                state, so that batch norm, the contrastive loss and the noise are those of a single process.
        """
        if edited is not None:
            assert self.changes is not None and series is not None and edited_levels is not None
            decoding = self.changes.loss(series, edited, levels, edited_levels, share)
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
        """Find the statement that `instruction` asks for of each attribute: `(attributes,)` indices, -1 for none.

        The paper's decoder takes a text whole, so for it only sentences of `config.statements` are listed.

        Raises:
            Refusal: If the instruction names something that the editor was not trained on, or contradicts itself.
        """
        if self.config.decoder == "flow":
            return np.array(self.instructions.levels(instruction, Timeline(self.config.length)))
        return np.array(self._stated([instruction])[instruction])

    def _guess(self, sentence: str) -> tuple[int, float]:
        """The instruction encoder's likeliest statement, and its probability; 0 for a sentence far from all."""
        with self.evaluating():
            probabilities = self.head(self.embed_text([sentence]))[0, :, :-1].exp().amax(0)
        is_near = self._nearness([sentence])[0] >= self.config.refusal_similarity
        return int(probabilities.argmax()), float(probabilities.max()) * is_near

    def _nearness(self, sentences: list[str]) -> np.ndarray:
        return (self.sentence_vectors(sentences, self.device) @ self.statement_vectors.float().cpu().numpy().T).max(1)

    def _stated(self, instructions: Sequence[str]) -> dict[str, list[int]]:
        """For the paper's decoder, the levels of each instruction's known sentences. The others must be near one."""
        known, sentences = self.instructions.known, {text: split_sentences(text) or [text] for text in instructions}
        new = list(dict.fromkeys(one for some in sentences.values() for one in some if known.find(one) is None))
        if new and not self.config.text_encoder:
            raise known.unknown(new[0])
        if new and (nearness := self._nearness(new)).min() < self.config.refusal_similarity:
            raise known.unknown(new[nearness.argmin()])
        return {text: known.levels([s for s in some if known.find(s) is not None]) for text, some in sentences.items()}

    @torch.no_grad()
    def edit(self, requests: list[EditRequest]) -> list[EditResult]:
        """Answer the pipeline's checked requests."""
        if self.config.decoder == "paper":
            texts = [request.instruction for request in requests]
            self._stated(texts)
            with self.evaluating():
                text = self.embed_text(texts)
                return edit_by_paper(self.decoder, self.embed_windows, text, self.units, requests, self.config)
        timelines, keys = Timelines(), []
        for request in requests:
            new = self.config.num_channels, request.length or self.config.length
            channels, length = new if request.values is None else request.values.shape
            timeline = timelines.get(length, request.times, request.first_rows)
            keys.append((request.instruction, tuple(request.names or [""] * channels), timeline))
        plans = self.instructions.plans(keys)
        pairs = [(request, plans[key]) for request, key in zip(requests, keys, strict=True)]
        own = [replace(request, plan=planned[0], quotes=planned[1]) for request, planned in pairs if planned]
        others = [request for request, planned in pairs if not planned]
        results = iter(self.apply_plans(own, timelines))
        ready = iter(self.instructions.readers.ready.edit(others) if others else [])
        return [next(results if planned else ready) for _, planned in pairs]

    def apply_plans(self, requests: list[EditRequest], timelines: Timelines | None = None) -> list[EditResult]:
        """Carry out each request's plan. With no series, its first condition describes the one to generate."""
        if self.config.decoder == "paper":
            return apply_plans(requests, timelines)
        wishes = {index: first for index, request in enumerate(requests) if (first := _to_generate(request))}
        with self.evaluating():
            settings = [(step.statements, requests[i].length, requests[i].seed) for i, step in wishes.items()]
            generated = dict(zip(wishes, self._runner.generate(settings) if wishes else (), strict=True))
            rest = [
                replace(one, values=generated[i][0], plan=(one.plan or ())[1:], quotes=one.quotes[1:])
                if i in generated
                else one
                for i, one in enumerate(requests)
            ]
            results = apply_plans(rest, timelines, ConditionEditor(self.config.num_channels, self._carry_out))
        for index, (_, said) in generated.items():
            applied = f"{said} {results[index].applied}" if rest[index].plan else said
            results[index] = replace(results[index], applied=applied, plan=requests[index].plan, touched=None)
        return results

    def _carry_out(self, tasks: list[ConditionTask]) -> list[tuple[np.ndarray, str]]:
        return self._runner.edit(tasks)

    @property
    def decoding(self) -> Decoding:
        """The flows, and what they need of the encoders."""
        shortcut = self.changes or self.jumps
        assert shortcut is not None
        return Decoding(self.config, self.flows, shortcut, self.head, self.embed_windows)

    @property
    def _runner(self) -> ConditionRunner:
        return ConditionRunner(self.decoding, self.instructions.known, self.units, self.device)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Leave training mode for a while, if it is on."""
        was_training = self.training
        try:
            self.eval() if was_training else None
            yield
        finally:
            self.train() if was_training else None

    def condition(self, levels: Tensor) -> Tensor:
        """The 0/1 vectors `(batch, statements)` of `(batch, attributes)` statement indices, -1 for unsaid."""
        return as_condition(levels, len(self.config.statements))


def _to_generate(request: EditRequest) -> Condition | None:
    first = request.plan[0] if request.plan and request.values is None else None
    return first if isinstance(first, Condition) and first.where is None else None
