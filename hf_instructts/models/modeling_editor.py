"""An editor that is trained on series and their descriptions, with no before and after pairs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from .base import InstructTSPreTrainedModel
from .configuration_editor import MIN_LENGTH, InstructTSEditorConfig
from .editing import EditRequest, EditResult
from .editor_encoders import InstructionEncoder, SeriesEncoder, StatementHead
from .editor_flow import Flow
from .editor_paper import TwoTokenDecoder, contrastive_loss
from .editor_text import (
    BUNDLED,
    PLAUSIBLE,
    SentenceVectors,
    resolve_readings,
    sentence_key,
    spelling_vectors,
    split_sentences,
)
from .editor_units import Units
from .editor_windows import cut, join, prepare, span_weights, window_starts

PAPER_STRENGTH = 0.9
ALIGNMENT_WEIGHT = 0.05  # small, so that the encoders' gradients do not set how far the flow's are clipped
WINDOWS_PER_PASS = 64
FOLLOW_THROUGH_COST = 0.5  # the log-likelihood that doubling a change must gain
SOLVER_STEPS = 2  # between knots, for a flow that has no jumps
EXAMPLES_SHOWN = 6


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


@dataclass
class _Job:
    """One request, cut into windows of shape `(windows, channels, length)` in the network's units."""

    request: EditRequest
    said: np.ndarray  # (attributes,): the statement that the instruction makes, or -1
    scaled: np.ndarray  # (channels, time), gapless; zeros when generating
    starts: np.ndarray
    windows: np.ndarray
    factors: np.ndarray
    noise: np.ndarray
    held: np.ndarray  # (windows, 1, length): outside the span


class InstructTSEditor(InstructTSPreTrainedModel):
    """The editing paper's series and instruction encoders, with a flow or with the paper's decoder.

    The flow finds which statements hold for a series, runs the series to noise under them, and runs it back under the
    instruction's. Use it through `pipeline("time-series-editing", model=...)`.
    """

    config_class = InstructTSEditorConfig
    main_input_name = "series"
    accepts_loss_kwargs = False

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__(config)
        if not config.statements:
            raise ValueError("The config has no `statements`. Make an editor with `instructts train editor`.")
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
        self._sentence_vectors: SentenceVectors | None = None
        self.post_init()

    def _init_weights(self, module: torch.nn.Module) -> None:
        """Keep each layer's own initialisation."""

    @property
    def sentence_vectors(self) -> SentenceVectors:
        """The frozen text encoder. It is no submodule, so it is neither trained nor saved with the weights."""
        if self._sentence_vectors is None:
            config = self.config
            self._sentence_vectors = SentenceVectors(
                config.text_encoder, config.text_encoder_revision, self.name_or_path
            )
        return self._sentence_vectors

    @sentence_vectors.setter
    def sentence_vectors(self, vectors: SentenceVectors | None) -> None:
        self._sentence_vectors = vectors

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
        """
        if paths is not None:
            decoding = self.jumps.jump_loss(paths, self.condition(levels))
            return InstructTSEditorOutput(decoding, decoder_loss=decoding)
        series_points, text_points = self.series_encoder(series), self.instruction_encoder(text)
        if self.config.decoder == "flow":
            assert text_levels is not None
            pairs = ((series_points, levels), (text_points, text_levels))
            alignment = -sum(self.head.log_likelihood(*pair).mean() for pair in pairs)
            decoding = self.flows[-1].matching_loss(series, observed, self.condition(levels))
            return InstructTSEditorOutput(ALIGNMENT_WEIGHT * alignment + decoding, alignment, decoding)
        alignment = contrastive_loss(series_points, text_points)
        if not reconstruct:
            return InstructTSEditorOutput(alignment, alignment)
        decoding = ((self.decoder(series_points, text_points) - series) ** 2 * observed).sum((1, 2)).mean()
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
        windows = np.stack([prepare(values, self.config)[0][0] for values in series])
        return torch.cat([self.series_encoder(part.to(self.dtype)) for part in self._tensor(windows).split(256)])

    @torch.no_grad()
    def infer_levels(self, series: Sequence[np.ndarray]) -> np.ndarray:
        """The statement that the flow's series encoder finds for each attribute: `(series, attributes)`, -1 unsaid."""
        return self._likeliest(self.embed_series(series)).cpu().numpy()

    def read(self, instruction: str) -> np.ndarray:
        """Find the statement that `instruction` makes about each attribute: `(attributes,)` indices, -1 for none.

        The paper's decoder takes a text whole, so for it only sentences of `config.statements` are listed.

        Raises:
            ValueError: If a sentence is far from all that the editor was trained on, or contradicts another.
        """
        config = self.config
        known = {sentence_key(statement): index for index, statement in enumerate(config.statements)}
        sentences, readings = [], []
        for sentence in split_sentences(instruction) or [instruction]:
            reading = np.zeros((config.num_attributes, len(config.statements)))
            if (index := known.get(sentence_key(sentence))) is not None:
                reading[config.statement_attributes[index], index] = 1
            elif not config.text_encoder or self._similarity(sentence) < config.refusal_similarity:
                raise self._refusal(sentence)
            elif config.decoder == "paper":
                continue
            else:
                reading = self.head(self.embed_text([sentence]))[0, :, :-1].exp().detach().cpu().numpy()
                if reading.max() < PLAUSIBLE:
                    raise self._refusal(sentence)
            sentences.append(sentence)
            readings.append(reading)
        return resolve_readings(sentences, np.stack(readings)) if readings else np.full(config.num_attributes, -1)

    @torch.no_grad()
    def edit(self, requests: list[EditRequest]) -> list[EditResult]:
        """Answer the pipeline's checked requests."""
        was_training = self.training
        self.eval()
        try:
            said = {text: self.read(text) for text in dict.fromkeys(request.instruction for request in requests)}
            jobs = [self._plan(request, said[request.instruction]) for request in requests]
            return self._edit_by_flow(jobs) if self.config.decoder == "flow" else self._edit_by_paper(jobs)
        finally:
            self.train(was_training)

    def _plan(self, request: EditRequest, said: np.ndarray) -> _Job:
        length, values = self.config.length, request.values
        if values is None:
            scaled = np.zeros((self.config.num_channels, request.length or length))
            starts = window_starts(scaled.shape[1], length)
            windows = np.zeros((len(starts), len(scaled), length))
            factors = np.ones(1)
        elif values.shape[1] < MIN_LENGTH:
            raise ValueError(f"The series has {values.shape[1]} points, and this editor needs at least {MIN_LENGTH}.")
        else:
            windows, starts, factors, scaled = prepare(values, self.config, request.span)
        # Drawn for the whole stretch, so that overlapping windows agree.
        noise = np.random.default_rng(request.seed).standard_normal((len(scaled), starts[-1] - starts[0] + length))
        first, stop = request.span or (0, np.inf)
        positions = starts[:, None, None] + np.arange(length)
        held = (positions < first) | (positions >= stop)
        return _Job(request, said, scaled, starts, windows, factors, cut(noise, starts - starts[0], length), held)

    def _edit_by_flow(self, jobs: list[_Job]) -> list[EditResult]:
        windows, noise, held = (self._gather(jobs, name) for name in ("windows", "noise", "held"))
        counts = [len(job.starts) for job in jobs]
        fresh = self._per_window(jobs, [job.request.values is None for job in jobs]).bool()
        said = self._per_window(jobs, [job.said for job in jobs]).long()
        points = torch.cat([self.series_encoder(part.to(self.dtype)) for part in windows.split(WINDOWS_PER_PASS)])
        source = self._likeliest(points)
        if fresh.any():
            source[fresh] = self._per_window(jobs, [self.draw_levels(job.request.seed) for job in jobs]).long()[fresh]
        target = torch.where(said < 0, source, said)

        edited = windows.clone()
        for flow, steps, rows in self._passes(torch.cat([source, target], 1), (source != target).any(-1) | fresh):
            path, given = noise[rows].repeat(len(self.config.knots), 1, 1, 1), rows[~fresh[rows]]
            if len(given):
                path[:, ~fresh[rows]] = flow.to_noise(
                    windows[given], noise[given], self.condition(source[given]), steps
                )
            path = flow.from_noise(path, self.condition(target[rows]), steps, held[rows].bool())
            edited[rows] = path[0] / (1 - self.config.knots[0])
            if len(given):
                edited[given] = self._follow_through(windows[given], edited[given], target[given])

        results = []
        columns = (tensor.cpu().split(counts) for tensor in (edited - windows, source, target))
        for job, change, before, after in zip(jobs, *columns, strict=True):
            strength = 1.0 if job.request.strength is None else job.request.strength
            results.append(EditResult(self._assemble(job, strength * change), self._describe(job, before, after)))
        return results

    def _follow_through(self, windows: Tensor, edited: Tensor, target: Tensor) -> Tensor:
        """Enlarge each change as far as makes the series encoder clearly surer of `target`.

        The flow carries an extreme series to an extreme one, which may stop just short of a level's threshold.
        """
        best, scores = edited.clone(), torch.full((len(edited),), -torch.inf, device=self.device)
        for factor in self.config.follow_through:
            cost = FOLLOW_THROUGH_COST * (factor - 1)
            rows = (scores < -cost).nonzero()[:, 0]  # the others cannot gain
            if not len(rows):
                break
            candidates = torch.lerp(windows[rows], edited[rows], factor)
            score = (
                self.head.log_likelihood(self.series_encoder(candidates.to(self.dtype)), target[rows]).sum(-1) - cost
            )
            better = score > scores[rows]
            best[rows[better]], scores[rows[better]] = candidates[better], score[better]
        return best

    def _passes(self, levels: Tensor, chosen: Tensor) -> Iterator[tuple[Any, int, Tensor]]:
        """The first network that knows some `chosen` windows' `levels`, its solver steps, and those windows' rows."""
        needed = torch.tensor([*self.config.statement_flows, 0], device=self.device)[levels].amax(-1)
        for index, flow in enumerate(self.flows):
            rows = (chosen & (needed == index)).nonzero()[:, 0]
            steps = self.config.solver_steps or (SOLVER_STEPS if index else 0)
            yield from (
                (flow if steps else self.jumps, steps, part) for part in rows.split(WINDOWS_PER_PASS) if len(part)
            )

    def _likeliest(self, points: Tensor) -> Tensor:
        best = self.head(points).argmax(-1)
        return best.masked_fill(best == len(self.config.statements), -1)

    def _edit_by_paper(self, jobs: list[_Job]) -> list[EditResult]:
        weights = []
        for request in (job.request for job in jobs):
            weight = PAPER_STRENGTH if request.strength is None else request.strength
            if weight > 1:
                raise ValueError(f"The paper's decoder takes a `strength` from 0 to 1, not {weight:g}.")
            weights.append(1.0 if request.values is None else weight)
        windows = self._gather(jobs, "windows")
        text = self.embed_text([job.request.instruction for job in jobs])
        counts = [len(job.starts) for job in jobs]
        text = text.repeat_interleave(torch.tensor(counts, device=self.device), 0)
        columns = (tensor.to(self.dtype).split(256) for tensor in (windows, text, self._per_window(jobs, weights)))
        edited = torch.cat([self.decoder.edit(self.series_encoder(x), c, w) for x, c, w in zip(*columns, strict=True)])
        return [
            EditResult(self._assemble(job, change), f"Decoded at w = {weight:g} towards {job.request.instruction!r}")
            for job, change, weight in zip(jobs, (edited - windows).cpu().split(counts), weights, strict=True)
        ]

    def _assemble(self, job: _Job, changes: Tensor) -> np.ndarray:
        """Add each window's change to the series. Values with no change come back exactly."""
        total, values = job.scaled.shape[1], job.request.values
        change = join(changes.double().numpy() * job.factors, job.starts, total, self.units.is_level_free)
        change *= span_weights(total, job.request.span)
        with np.errstate(over="ignore"):  # the pipeline reports it
            edited = self.units.floored(self.units.decode(job.scaled + change), values)
        return edited if values is None else np.where(change == 0, values, edited)

    def _describe(self, job: _Job, before: Tensor, after: Tensor) -> str:
        statements = self.config.statements
        if job.request.values is None:
            return "Generated: " + " ".join(statements[index] for index in after[0].tolist())
        if job.request.strength == 0:
            return "Nothing, at strength 0."
        notes = []
        for old, new in zip(before.T, job.said.tolist(), strict=True):
            if new >= 0 and len(replaced := old[old != new]):
                was = int(replaced.mode().values)
                notes.append(f"Changed {statements[was]!r} to" if was >= 0 else "Applied")
                notes.append(repr(statements[new]))
        if not notes:
            return "Nothing, as the series already fits: " + " ".join(statements[i] for i in job.said if i >= 0)
        if len(job.starts) > 1:
            notes.append(f"(in each of {len(job.starts)} windows of {self.config.length} points that needed it)")
        return " ".join(notes)

    def draw_levels(self, seed: int) -> np.ndarray:
        """A statement for each attribute, for what an instruction to generate leaves open."""
        random, attributes = np.random.default_rng(seed), np.array(self.config.statement_attributes)
        return np.array([random.choice(np.flatnonzero(attributes == a)) for a in range(self.config.num_attributes)])

    def _similarity(self, sentence: str) -> float:
        vector = self._tensor(self.sentence_vectors([sentence], self.device))[0]
        return float((self.statement_vectors.float() @ vector).max())

    def _refusal(self, sentence: str) -> ValueError:
        statements, attributes = self.config.statements, self.config.statement_attributes
        # Take the attributes in turn, so that each is shown.
        order = sorted(range(len(statements)), key=lambda index: attributes[:index].count(attributes[index]))
        examples = ", ".join(repr(statements[index]) for index in order[:EXAMPLES_SHOWN])
        return ValueError(
            f"{sentence!r} is far from everything that this editor was trained on. It knows {len(statements)} "
            f"statements (`model.config.statements`), such as {examples}"
        )

    def condition(self, levels: Tensor) -> Tensor:
        """The 0/1 vectors `(batch, statements)` of `(batch, attributes)` statement indices, -1 for unsaid."""
        return (levels[..., None] == torch.arange(len(self.config.statements), device=levels.device)).any(1).float()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _gather(self, jobs: list[_Job], name: str) -> Tensor:
        return self._tensor(np.concatenate([getattr(job, name) for job in jobs]))

    def _per_window(self, jobs: list[_Job], values: Sequence[Any]) -> Tensor:
        return self._tensor(np.repeat(np.array(values), [len(job.starts) for job in jobs], 0))
