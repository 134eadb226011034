"""The flags that the quantizer's and the classifier's recipes have in common."""

from dataclasses import dataclass, field
from typing import Any

from .reading_arguments import ReadingArguments


@dataclass(kw_only=True)
class LongTableArguments(ReadingArguments):
    """How to read a table, and where the series are in one with a row for each time."""

    time_column: str | None = field(default=None, metadata={"help": "For a long table: what orders the rows."})
    id_column: list[str] | None = field(
        default=None, metadata={"help": "For a long table: the columns that tell its series apart."}
    )

    @property
    def reading(self) -> dict[str, Any]:
        """The options for `load_labelled_dataset`."""
        ids = [self.id_column] if isinstance(self.id_column, str) else self.id_column
        return super().reading | {"time_column": self.time_column, "id_columns": ids}


@dataclass
class ColumnArguments(LongTableArguments):
    """Which columns to read, beside `series`."""

    label_column: str = field(default="label", metadata={"help": "The column with a label, or a list of labels."})
    context_columns: list[str] = field(default_factory=list, metadata={"help": "Columns to give as context."})
    group_column: str | None = field(
        default=None,
        metadata={"help": "Rows that share this column's value, such as a patient, are held out together."},
    )
    validation_fraction: float = field(
        default=0.1, metadata={"help": "The share of training rows held out, if there is no validation split."}
    )

    def __post_init__(self) -> None:
        self.context_columns = (
            [self.context_columns] if isinstance(self.context_columns, str) else self.context_columns
        )


@dataclass
class QuantizerArguments:
    """The quantizer's shape."""

    learn_from_labels: bool = field(
        default=True, metadata={"help": "Add summary codes, fitted to the labels. Off, it learns reconstruction only."}
    )
    num_patches: int | None = field(
        default=None,
        metadata={"help": "Patch codes for a long series: 8, or none beside a new classifier's summary codes."},
    )
    patch_size: int | None = field(default=None, metadata={"help": "Time steps for each patch code, set directly."})
    codebook_size: int = field(default=256, metadata={"help": "How many different patch codes there are."})
    code_dim: int = field(default=64, metadata={"help": "The width of a code's vector."})
    tcn_width: int = field(default=64, metadata={"help": "The width of the encoder and the decoder."})
    tcn_blocks: int = field(default=2, metadata={"help": "Residual blocks in each of them."})
    tcn_dropout: float = field(default=0.0, metadata={"help": "Dropout in those blocks."})
    restart_dead_codes: bool = field(default=True, metadata={"help": "Move unused codes to where the data is."})
    num_filters: int | None = field(
        default=None, metadata={"help": "The summary's filters for each view and dilation: 64, or 32 for one channel."}
    )
