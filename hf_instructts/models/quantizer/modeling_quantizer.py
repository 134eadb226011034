"""The quantizer: series to codes and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from transformers import initialization as init
from transformers.utils import ModelOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.errors import Refusal
from ...core.series import is_one_series, read_series
from .configuration_quantizer import InstructTSQuantizerConfig
from .context import Context
from .layers import Codebook, TemporalConvolutionalNetwork, processes, sum_over_processes
from .summary import Summary

PATCH_LIMIT = 20  # scaled values are clipped to this, so that one wild reading cannot take over training
# Beside summary vectors of unit size, patch vectors are small. At full size they are noise that a language model
# takes thousands of steps to tune out. This is part of the checkpoint format.
PATCH_LOUDNESS = 0.1
VALUES_PER_PASS = 2**20


@dataclass
class QuantizerOutput(ModelOutput):
    """Result of a pass through the patch codes.

    Args:
        loss: Reconstruction loss plus the weighted commitment loss.
        reconstruction: Scaled values, of shape `(batch, channels, time)`.
        codes: Patch codes of shape `(batch, patches)`.
    """

    loss: torch.Tensor | None = None
    reconstruction: torch.Tensor | None = None
    codes: torch.Tensor | None = None


class InstructTSQuantizer(InstructTSPreTrainedModel):
    """Writes a series as one code for each patch, then as summary codes if it has learned from labels.

    Example:
        >>> codes = quantizer.encode(window)  # (channels, time), in its own units
        >>> approximation = quantizer.decode(codes, length=window.shape[-1])
    """

    config_class = InstructTSQuantizerConfig
    main_input_name = "values"
    runs_on_apple_gpus = False
    # Every float tensor, and no other: an integer buffer that matched would be cast as well.
    _keep_in_fp32_modules_strict = [
        *("encoder", "decoder", "codebook", "thresholds", "change_scale", "step_starts", "step_widths"),
        *("interval_scaling", "ramp_knots", "wave_weights"),
        *("readout", "summary.slices", "summary.offsets", "summary.vectors", "summary.context", "summary.words"),
    ]
    scaling: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__(config)
        patch, width = config.num_channels * config.patch_size, config.hidden_size
        depth = (config.num_blocks, config.dropout)
        # Each channel's centre and scale, as the bits of float64, which no change of the model's dtype can round.
        self.register_buffer("scaling", torch.zeros(2, config.num_channels, dtype=torch.int64))
        if config.codebook_size:
            self.encoder = TemporalConvolutionalNetwork(2 * patch, width, config.code_dim, *depth)
            self.codebook = Codebook(
                config.codebook_size, config.code_dim, config.codebook_decay, config.restart_dead_codes
            )
            self.decoder = TemporalConvolutionalNetwork(config.code_dim, width, patch, *depth)
        self.summary: Any = Summary(config) if config.num_summary_codes else None
        self.post_init()

    @property
    def device(self) -> torch.device:
        """Where it is. Without patch codes it has no parameter, by which `transformers` would tell."""
        return self.scaling.device

    @property
    def dtype(self) -> torch.dtype:
        """A quantizer computes in float32, whatever it is loaded in."""
        return torch.float32

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(2 * module.in_features) ** -0.5)
            init.zeros_(module.bias)
        elif isinstance(module, nn.LayerNorm):
            init.ones_(module.weight)
            init.zeros_(module.bias)
        elif isinstance(module, TemporalConvolutionalNetwork):
            init.constant_(module.gains, 0.1)
        elif isinstance(module, Codebook):
            init.normal_(module.vectors)
            init.zeros_(module.counts)
        elif isinstance(module, InstructTSQuantizer):
            identity = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, self.config.num_channels)
            init.copy_(module.scaling, identity.view(torch.int64))

    def set_scaling(self, centre: np.ndarray, scale: np.ndarray) -> None:
        """Store the `(channels,)` centre and scale that every series is measured against."""
        self.scaling.copy_(torch.from_numpy(np.stack([centre, scale]).astype(np.float64)).view(torch.int64))

    def get_scaling(self) -> np.ndarray:
        """Each channel's centre and scale, of shape `(2, channels, 1)`."""
        return self.scaling.cpu().numpy().view(np.float64)[..., None]

    def check_channels(self, values: np.ndarray) -> None:
        """Refuse a `(channels, time)` array with another number of channels than the model's."""
        if len(values) != self.config.num_channels:
            raise Refusal(
                f"The model takes series of {self.config.num_channels} channels, and this one has {len(values)} "
                f"(shape {values.shape}). One series is a (channels, time) array, or a DataFrame with a row per "
                "time; a list of lists is read as several series."
            )

    def scale(self, series: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Bring `(channels, time)` arrays from their own units to the model's."""
        for values in series:
            self.check_channels(values)
        centre, scale = self.get_scaling()
        return [np.minimum(np.maximum((values - centre) / scale, -1e9), 1e9) for values in series]  # faster than clip

    def pad(self, scaled: Sequence[np.ndarray]) -> torch.Tensor:
        """Stack scaled series as `(batch, channels, time)`, with NaN up to a whole number of patches."""
        time = self.config.patch_size * max(self.count_patches(values.shape[1]) for values in scaled)
        batch = np.full((len(scaled), self.config.num_channels, time), np.nan, np.float32)
        for row, values in zip(batch, scaled, strict=True):
            row[:, : values.shape[1]] = values
        return torch.from_numpy(batch)

    def count_patches(self, length: int) -> int:
        """How many patch codes a series of this length has."""
        return math.ceil(length / self.config.patch_size) if self.config.codebook_size else 0

    def count_codes(self, length: int) -> int:
        """How many codes it has in all."""
        return self.count_patches(length) + self.config.num_summary_codes

    def forward(self, values: torch.Tensor, return_loss: bool = True) -> QuantizerOutput:
        """Reconstruct the `(batch, channels, time)` result of `pad`. In training, also update the codebook."""
        target, present = self._patches(values)
        latents = self.encoder(torch.cat([target, 1 - present], -1)).float()
        codes = self.codebook(latents)
        chosen = self.codebook.vectors[codes]
        filled = present.any(-1)
        if self.training:
            self.codebook.update(latents.detach()[filled], codes[filled])
        output = self.decoder(latents + (chosen - latents).detach())  # straight-through gradient
        loss = None
        if return_loss:
            counts = torch.stack([present.float().sum(), filled.sum() * latents.shape[-1]])
            if self.training:  # processes' gradients are averaged, and their series may differ in length
                counts = sum_over_processes(counts) / processes()[1]
            commitment = F.mse_loss(latents[filled], chosen[filled], reduction="sum") / counts[1]
            loss = ((output - target).square() * present).sum() / counts[
                0
            ] + self.config.commitment_weight * commitment
        return QuantizerOutput(loss=loss, reconstruction=self._unpatch(output), codes=codes)

    @torch.no_grad()
    def encode(self, series: Any) -> Any:
        """Return the `(codes,)` of one series in its own units, or a list of them for a list or a 3-D array."""
        is_one = is_one_series(series) and getattr(series, "ndim", 0) != 3
        scaled = self.scale([read_series(item).values for item in ([series] if is_one else series)])
        codes = self.all_codes(scaled, self.read_out(scaled))
        return codes[0] if is_one else codes

    def read_out(self, scaled: Sequence[np.ndarray], contexts: Sequence[Context] | None = None) -> torch.Tensor | None:
        """The readout's `(batch, scores)` for scaled series in their contexts, if there is a readout."""
        if self.summary is None or not scaled:
            return None
        return self.summary.in_context(self.summary_scores(scaled), contexts)

    def all_codes(self, scaled: Sequence[np.ndarray], scores: torch.Tensor | None) -> list[torch.Tensor]:
        """The `(codes,)` of each scaled series: its patch codes, then the summary codes of its `read_out` scores."""
        codes = self.patch_codes(scaled)
        if scores is None:
            return codes
        return [torch.cat(parts) for parts in zip(codes, self.summary_codes(scores), strict=True)]

    @torch.no_grad()
    def decode(self, codes: Any, length: int | None = None) -> np.ndarray:
        """Rebuild a `(channels, time)` series in its own units from its codes, cut to `length` if that is given."""
        if not self.config.codebook_size:
            raise Refusal(
                "This quantizer has summary codes only, which do not keep a shape. Train with --num_patches."
            )
        codes = torch.as_tensor(codes, device=self.device)
        if codes.ndim != 1 or codes.is_floating_point() or ((codes < 0) | (codes >= self.config.num_codes)).any():
            raise Refusal(f"`codes` must be one series' integers from 0 to {self.config.num_codes - 1}.")
        patch_codes = codes[codes < self.config.codebook_size]
        covered = len(patch_codes) * self.config.patch_size
        if not covered or (length is not None and not 0 < length <= covered):
            raise Refusal(f"These codes stand for {covered} time steps, and `length` is {length}.")
        scaled = self._unpatch(self.decoder(self.codebook.vectors[patch_codes][None]))[0, :, :length]
        centre, scale = self.get_scaling()
        return scaled.double().cpu().numpy() * scale + centre

    @torch.no_grad()
    def patch_codes(self, scaled: Sequence[np.ndarray]) -> list[torch.Tensor]:
        """The `(patches,)` codes of each scaled series."""
        if not self.config.codebook_size:
            return [torch.zeros(0, dtype=torch.long)] * len(scaled)
        codes = []
        for part in _passes(scaled):
            target, present = self._patches(self.pad(part).to(self.device))
            with torch.autocast(self.device.type, enabled=False):
                padded = self.codebook(self.encoder(torch.cat([target, 1 - present], -1))).cpu()
            codes += [row[: self.count_patches(values.shape[1])] for row, values in zip(padded, part, strict=True)]
        return codes

    @torch.no_grad()
    def summary_scores(self, scaled: Sequence[np.ndarray]) -> torch.Tensor:
        """The `(batch, scores)` of scaled series alone, without their contexts."""
        with torch.autocast(self.device.type, enabled=False):
            return torch.cat([self.summary(part) for part in _passes(scaled)]).cpu()

    def summary_codes(self, scores: torch.Tensor) -> torch.Tensor:
        """The `(batch, num_summary_codes)` codes of `(batch, scores)`."""
        return self.summary.codes(scores).cpu() + self.config.codebook_size

    def code_vectors(self) -> torch.Tensor:
        """The `(num_codes, code_dim)` vectors of all codes, as a projector takes them."""
        if not self.config.codebook_size:
            return self.summary.vectors.flatten(0, 1)
        patches = self.codebook.vectors / self.codebook.vectors.square().mean().sqrt().clamp_min(1e-6)
        if self.summary is None:
            return patches
        return torch.cat([PATCH_LOUDNESS * patches, self.summary.vectors.flatten(0, 1)])

    def _patches(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Values with 0 in the gaps, and where they are present, both `(batch, patches, channels * patch_size)`."""
        patches = values.unflatten(2, (-1, self.config.patch_size)).transpose(1, 2).flatten(2)
        dtype = self.encoder.first.weight.dtype
        return patches.nan_to_num().clamp(-PATCH_LIMIT, PATCH_LIMIT).to(dtype), (~patches.isnan()).to(dtype)

    def _unpatch(self, patches: torch.Tensor) -> torch.Tensor:
        return patches.unflatten(2, (self.config.num_channels, -1)).transpose(1, 2).flatten(2)


def _passes(series: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    """Slices of `series` that are small enough to go through the model at once."""
    size = int(np.clip(VALUES_PER_PASS // max((values.size for values in series), default=1), 1, 256))
    return [series[start : start + size] for start in range(0, len(series), size)]
