# ruff: noqa: RUF009  (`HfArg` is `dataclasses.field`)
"""The flags of `instructts train editor`."""

from dataclasses import dataclass

from transformers.hf_argparser import HfArg

from ..core.errors import Refusal
from ..models.editor.configuration_editor import MAX_LENGTH, MIN_LENGTH, TEXT_ENCODERS
from .reading_arguments import ReadingArguments
from .runs import RunArguments


@dataclass
class EditorArguments(ReadingArguments, RunArguments):
    """`TrainingArguments` with an editor's data and model. Those that are `None` get a value that suits both."""

    dataset_config: str | None = HfArg(default=None, help="The data set's configuration.")
    series_column: str = HfArg(default="series", help="The column of series.")
    text_column: str = HfArg(default="text", help="The column of descriptions.")
    attribute_columns: list[str] | None = HfArg(
        default=None, help="Columns whose values describe a series, in place of text."
    )
    paraphrases: str = HfArg(
        default="train", help='A JSON file {"sentence": ["paraphrase", ...]}; "train", built in; or "none".'
    )
    value_columns: list[str] | None = HfArg(
        default=None, help="For a long table, with a row per time: the columns of values."
    )
    id_column: str | None = HfArg(default=None, help="For a long table: the column that tells recordings apart.")
    window_stride: int | None = HfArg(
        default=None, help="For a long table: points between windows. By default their length."
    )
    window_length: int | None = HfArg(
        default=None, help="Points that the editor sees at once, 8 to 2,048. By default the median series' length."
    )
    time_column: str | None = HfArg(
        default=None, help="Orders a long table. The latest rows become the validation split."
    )
    group_column: str | None = HfArg(
        default=None, help="Rows with one value here, such as a patient, stay in one split."
    )
    validation_fraction: float = HfArg(
        default=0.1, help="The share of rows to validate on, if there is no validation split."
    )

    model_name_or_path: str | None = HfArg(
        default=None, help="A trained editor to teach new conditions from a few examples."
    )
    decoder: str = HfArg(default="flow", help='"flow", or "paper" for the two-token transformer.')
    text_encoder: str | None = HfArg(
        default=None,
        help='A sentence-transformers model, or "none" for attribute vectors. By default '
        + ", ".join(f"{name} ({decoder})" for decoder, name in TEXT_ENCODERS.items()),
    )
    scaling: str = HfArg(
        default="auto", help='"global", "series" (each by its own mean and spread), "none" or "auto".'
    )
    num_resolutions: int = HfArg(default=8, help="The paper's k: the number of CNNs and of MLPs.")
    embedding_size: int = HfArg(default=0, help="The size of the shared space; 0 for the decoder's default.")
    hidden_size: int = HfArg(default=0, help="The flow's width; 0 for the default.")
    num_layers: int = HfArg(default=0, help="The decoder's depth; 0 for the default.")
    gamma: float = HfArg(default=1.0, help="Paper's decoder: reconstruction weighs 10^-gamma of the contrastive loss.")
    first_phase: float | None = HfArg(
        default=None, help="The share of steps before jumps (flow) or reconstruction (paper) start."
    )
    validation_edits: int = HfArg(
        default=300, help="How many edits of the validation split to score for the model card."
    )

    learning_rate: float | None = HfArg(
        default=None, help="AdamW's peak rate. The flow's hidden matrices take 5 times as much."
    )
    num_train_epochs: float | None = HfArg(
        default=None, help="Passes over the data. By default, steps are set by its size."
    )
    per_device_train_batch_size: int = HfArg(default=64, help="Series per step and process.")
    per_device_eval_batch_size: int = HfArg(default=256, help="Series per validation batch.")
    lr_scheduler_type: str = HfArg(
        default="warmup_stable_decay", help="The schedule. By default it decays in each phase."
    )
    warmup_steps: float = HfArg(default=0.01, help="Warm-up steps, or a share of all steps.")
    eval_strategy: str = HfArg(default="steps", help="When to compute the validation loss.")
    eval_steps: float | None = HfArg(default=0.2, help="Steps between validations, or a share of all steps.")
    ddp_find_unused_parameters: bool | None = HfArg(default=True, help="Some weights rest during the first phase.")

    def __post_init__(self) -> None:
        if self.decoder not in TEXT_ENCODERS:
            raise Refusal(f"--decoder must be 'flow' or 'paper', not {self.decoder!r}.")
        if self.window_length is not None and not MIN_LENGTH <= self.window_length <= MAX_LENGTH:
            raise Refusal(f"--window_length must be {MIN_LENGTH} to {MAX_LENGTH:,}, not {self.window_length:,}.")
        if self.first_phase is not None and not 0 <= self.first_phase < 1:
            raise Refusal(f"--first_phase must be from 0 up to, but not including, 1; it is {self.first_phase}.")
        self.text_encoder = self.text_encoder or TEXT_ENCODERS[self.decoder]
        super().__post_init__()
