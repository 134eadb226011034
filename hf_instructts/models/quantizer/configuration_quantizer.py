"""Configuration of the quantizer."""

from typing import Any

from ...core.base import InstructTSConfig
from ...core.errors import Refusal
from ...core.migrations import migrate_features, migrate_fitted_on


class InstructTSQuantizerConfig(InstructTSConfig):
    """Shape of a quantizer, which writes a series as patch codes followed by summary codes.

    Args:
        num_channels: Channels of every series.
        patch_size: Time steps that one patch code stands for.
        hidden_size: Width of the TCN encoder and decoder.
        num_blocks: Residual blocks in each of them.
        dropout: Dropout inside those blocks.
        code_dim: Width of a code's vector.
        codebook_size: Number of patch codes. With 0 there are summary codes only, and no TCN.
        codebook_decay: Decay of the codebook's moving averages.
        restart_dead_codes: Whether a code that falls out of use is moved onto a current patch.
        commitment_weight: Weight of the commitment loss beside the reconstruction loss.
        num_summary_codes: Codes that describe the whole series, learned from labels. 0 is reconstruction only.
        summary_codebook_size: Number of codes that each summary position chooses from.
        num_labels_seen: Labels that the summary was fitted to.
        num_rows_seen: How many rows it was fitted to; 0 if unknown.
        multi_label: Whether a series can have several of them.
        num_context_scores: Scores for what a series says about the label only together with its context.
        context: The numbers and categories that the readout weighs. Each has a `name`, and its `knots` or `levels`.
        text_columns: The columns of free text, whose words it weighs after all else. They have no part in the codes.
        features: The kind and the view of each part of the readout's features. `None` is what formats 1 and 2 had.
        dilations: Dilations of the summary's filters.
        num_filters: Filters for each view of the series and each dilation, a multiple of 8.
        num_steps: Soft thresholds on the series' statistics.
        filter_stride: The filters respond at one in this many time steps.
        num_cells: The shortest intervals of a series, a power of two.
        num_waves: Cosines of random sums of the intervals' statistics.
        fitted_on: The columns and labels that the summary was fitted to.
    """

    model_type = "instructts_quantizer"

    num_channels: int = 1
    patch_size: int = 16
    hidden_size: int = 64
    num_blocks: int = 2
    dropout: float = 0.0
    code_dim: int = 64
    codebook_size: int = 256
    codebook_decay: float = 0.99
    restart_dead_codes: bool = True
    commitment_weight: float = 0.25
    num_summary_codes: int = 0
    summary_codebook_size: int = 256
    num_labels_seen: int = 0
    num_rows_seen: int = 0
    multi_label: bool = False
    num_context_scores: int = 0
    context: list[dict[str, Any]] | None = None
    text_columns: list[str] | None = None
    features: list[list[str]] | None = None
    dilations: list[int] | None = None
    num_filters: int = 64
    num_steps: int = 2048
    filter_stride: int = 1
    num_cells: int = 1
    num_waves: int = 0
    fitted_on: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        for name in ("num_channels", "patch_size", "hidden_size", "code_dim", "num_steps"):
            if getattr(self, name) < 1:
                raise Refusal(f"`{name}` must be at least 1, not {getattr(self, name)}.")
        if self.codebook_size < (0 if self.num_summary_codes else 1):
            raise Refusal(f"`codebook_size` must be at least 1, not {self.codebook_size}.")
        if self.num_filters < 8 or self.num_filters % 8:
            raise Refusal(f"`num_filters` must be a positive multiple of 8, not {self.num_filters}.")
        self.fitted_on = migrate_fitted_on(self.fitted_on, self.format_version)
        super().__post_init__(**kwargs)

    def own_fields(self) -> dict[str, Any]:
        """The fields of this class, as a classifier's config holds them."""
        return {name: getattr(self, name) for name in InstructTSQuantizerConfig.__annotations__}

    @property
    def feature_parts(self) -> list[list[str]]:
        """The parts of `features`."""
        return migrate_features(self.features)

    @property
    def num_codes(self) -> int:
        """How many different codes there are: the patch codes, then a range for each summary position."""
        return self.codebook_size + self.num_summary_codes * self.summary_codebook_size
