"""Settings of an editor that is trained on series and their descriptions."""

import math
from dataclasses import field
from typing import Any

from ...core.base import InstructTSConfig
from ...core.errors import Refusal
from ...core.migrations import editor_has_jumps

# What a new editor is trained with. Encoding a sentence with the paper's takes longer than all of a flow's edit.
TEXT_ENCODERS = {
    "flow": "sentence-transformers/all-MiniLM-L6-v2",
    "paper": "sentence-transformers/paraphrase-mpnet-base-v2",
}
MIN_LENGTH, MAX_LENGTH = 8, 2048


class InstructTSEditorConfig(InstructTSConfig):
    """Config of `InstructTSEditor`. A size of 0 is replaced by the decoder's default, and saved as such.

    Args:
        decoder: `"flow"`, a conditional rectified flow, or `"paper"`, the editing paper's two-token transformer.
        length: The number of points that the networks see at once.
        num_channels: The number of channels of a series.
        units: How values are scaled, as `units.fit_units` returns it. Empty for no scaling.
        statements: What the descriptions say, a sentence for each level of each attribute.
        statement_attributes: The attribute of each statement, from 0. Statements of one attribute exclude each other.
        statement_flows: The flow network that knows each statement: 0, or one added by few-shot tuning.
        paraphrases: The other ways to say each statement that training was given, which few-shot tuning rehearses.
        text_encoder: A sentence-transformers model, frozen and not stored here. `None` for attribute vectors, and
            empty for the decoder's default.
        text_encoder_revision: The commit of `text_encoder` that was used in training.
        text_size: The size of its vectors.
        refusal_similarity: A sentence whose cosine with every statement is lower than this is refused.
        num_resolutions: The paper's k: the number of CNNs, and of MLPs.
        embedding_size: The size of the shared space, rounded down to a multiple of k.
        hidden_size: The flow's width.
        num_layers: The decoder's depth.
        patch_size: Points per token of the flow.
        knots: The flow's times between which it is solved, from nearly the data (0) to noise (1).
        solver_steps: 0 edits by the shortcut. Otherwise the flow itself runs, in this many midpoint steps of two
            passes between knots.
        has_jumps: Whether the networks are those of formats 1 to 3, whose shortcut jumps from knot to knot.
        follow_through: Rising factors on the flow's change, among which the series encoder picks. `[1.0]` for none.
    """

    model_type = "instructts_editor"

    decoder: str = "flow"
    length: int = 200
    num_channels: int = 1
    units: dict = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)
    statement_attributes: list[int] = field(default_factory=list)
    statement_flows: list[int] = field(default_factory=list)
    paraphrases: dict[str, list[str]] = field(default_factory=dict)
    text_encoder: str | None = ""
    text_encoder_revision: str | None = None
    text_size: int = 0
    refusal_similarity: float = 0.0
    num_resolutions: int = 8
    embedding_size: int = 0
    hidden_size: int = 0
    num_layers: int = 0
    patch_size: int = 0
    knots: list[float] = field(default_factory=lambda: [0.03, 0.25, 0.55, 0.8, 1.0])
    solver_steps: int = 0
    has_jumps: bool = False
    follow_through: list[float] = field(default_factory=lambda: [1.0, 1.2, 1.4, 1.7, 2.1])

    def __post_init__(self, **kwargs: Any) -> None:
        if self.decoder not in ("flow", "paper"):
            raise Refusal(f"`decoder` must be 'flow' or 'paper', not {self.decoder!r}.")
        if not MIN_LENGTH <= self.length <= MAX_LENGTH:
            raise Refusal(f"An editor's window has {MIN_LENGTH} to {MAX_LENGTH} points, not {self.length}.")
        if len(self.statements) != len(self.statement_attributes):
            raise Refusal("`statement_attributes` must have one entry for each of `statements`.")
        if len(self.knots) < 2 or self.knots != sorted(set(self.knots)) or self.knots[0] <= 0 or self.knots[-1] != 1:
            raise Refusal(f"`knots` must rise from above 0 to 1, not {self.knots}.")
        self.has_jumps |= editor_has_jumps(self.format_version)
        self.statement_flows = self.statement_flows or [0] * len(self.statements)
        if self.text_encoder == "":
            self.text_encoder = TEXT_ENCODERS[self.decoder]
        if self.text_encoder and not self.text_size:
            self.text_size = 384 if self.text_encoder == TEXT_ENCODERS["flow"] else 768
        is_paper = self.decoder == "paper"
        size = self.embedding_size or (768 if is_paper else 192)
        if not 1 <= self.num_resolutions <= size:
            raise Refusal(f"`num_resolutions` must be from 1 to {size}, not {self.num_resolutions}.")
        self.embedding_size = size - size % self.num_resolutions
        self.num_layers = self.num_layers or (8 if is_paper else 4)
        self.patch_size = self.patch_size or max(min(8, math.ceil(self.length / 20)), math.ceil(self.length / 64))
        values_per_token = self.patch_size * self.num_channels
        self.hidden_size = self.hidden_size or min(256, max(96, 32 * math.ceil(values_per_token / 16)))
        super().__post_init__(**kwargs)

    @property
    def num_attributes(self) -> int:
        return max(self.statement_attributes, default=-1) + 1
