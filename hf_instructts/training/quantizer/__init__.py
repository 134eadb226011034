"""Train a quantizer: `instructts train quantizer`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from transformers import Trainer, set_seed

from ...core.errors import Refusal
from ...core.words import counted
from ...data.labelled import LabelledSeries, load_labelled_dataset, read_labelled
from ...data.series_column import SeriesColumn, read_series_column
from ...data.splits import with_validation
from ...evaluation.classification import classification_metrics
from ...evaluation.quantization import plot_quantizer, quantizer_metrics
from ...models.quantizer.configuration_quantizer import InstructTSQuantizerConfig
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ..labelled_arguments import ColumnArguments, QuantizerArguments
from ..runs import RunArguments, check_output_dir, parse_arguments, report, save_run, train_or_resume
from ..runs.card import build_model_card
from ..runs.flags import refuse_flags
from ..runs.output import bars_on_terminals_only, say
from ..sampling import sample
from .held_out import fair_scores, remember_scores
from .summary import fit_summary, fitted_rows, summary_settings

COMMAND = "instructts train quantizer"
DEFAULT_STEPS = 800
NUM_PATCHES = 8
SAMPLED_ROWS = 4096
VALIDATION_FLAGS = "eval_strategy eval_steps eval_on_start load_best_model_at_end metric_for_best_model".split()
WILD_SHARE = 0.001  # of a channel's values, at either end


@dataclass
class QuantizerTrainingArguments(RunArguments):
    """Training of the patch codes. Unless told otherwise it takes 800 steps, whatever the data's size."""

    learning_rate: float = field(default=3e-3, metadata={"help": "The peak learning rate."})
    per_device_train_batch_size: int = field(default=64, metadata={"help": "Series in each process's batch."})
    num_train_epochs: float | None = field(default=None, metadata={"help": "Epochs, in place of --max_steps."})
    lr_scheduler_type: str = field(default="cosine", metadata={"help": "The learning rate's schedule."})
    warmup_steps: float = field(default=0.05, metadata={"help": "Warm-up steps, or a share of all steps."})
    logging_steps: float = field(default=0.25, metadata={"help": "Steps between logs, or a share of all steps."})
    plot: str | None = field(default=None, metadata={"help": "Draw reconstructions and code usage in this file."})

    def __post_init__(self) -> None:
        refuse_flags(self, VALIDATION_FLAGS, "a quantizer is validated once, at the end")
        if self.num_train_epochs is None:
            self.num_train_epochs = 1
            self.max_steps: int = self.max_steps if self.max_steps > 0 else DEFAULT_STEPS
        self.ddp_find_unused_parameters = False
        self.ddp_broadcast_buffers = False  # the codebook keeps itself in step, and the rest do not change
        super().__post_init__()

    def share_batch(self) -> None:
        """Divide the batch among the processes, so that their number does not change the result."""
        self.per_device_train_batch_size = math.ceil(self.per_device_train_batch_size / self.world_size)


def new_quantizer(
    series: SeriesColumn, rows: LabelledSeries | None, shape: QuantizerArguments, columns: ColumnArguments
) -> InstructTSQuantizer:
    """An untrained quantizer that is scaled to the series and, given `rows`, has a summary for their labels."""
    fitted_on = rows and {
        **{name: getattr(columns, name) for name in ("label_column", "context_columns", "group_column")},
        "labels": rows.labels,
    }
    num_patches = NUM_PATCHES if shape.num_patches is None else shape.num_patches
    has_patches = bool(num_patches or shape.patch_size or not rows)
    config = InstructTSQuantizerConfig(
        num_channels=series.num_channels,
        patch_size=shape.patch_size
        if shape.patch_size is not None
        else choose_patch_size(series.lengths, num_patches if has_patches else 1),
        hidden_size=shape.tcn_width,
        num_blocks=shape.tcn_blocks,
        dropout=shape.tcn_dropout,
        code_dim=shape.code_dim,
        codebook_size=shape.codebook_size * has_patches,
        restart_dead_codes=shape.restart_dead_codes,
        fitted_on=fitted_on,
        **(summary_settings(rows, shape.num_filters) if rows else {}),
    )
    quantizer = InstructTSQuantizer(config)
    quantizer.set_scaling(*measure_scaling(sample(series, SAMPLED_ROWS, np.random.default_rng(0))))
    return quantizer.eval()


def train_quantizer(
    series: SeriesColumn,
    rows: LabelledSeries | None,
    shape: QuantizerArguments,
    columns: ColumnArguments,
    args: QuantizerTrainingArguments,
    is_held: np.ndarray,
) -> InstructTSQuantizer:
    """Train patch codes on `(channels, time)` arrays and, given `rows`, fit summary codes to their labels.

    `is_held` marks those of `rows` that will serve for validation.
    """
    set_seed(args.seed)
    quantizer = new_quantizer(series, rows, shape, columns)
    if quantizer.config.codebook_size:
        say(f"Training the patch codes on {counted(len(series), 'row')}")
        quantizer = _train_patch_codes(quantizer, series, repr(rows and rows.fingerprint()), args)
    if rows is not None:
        say(f"Fitting the readout to {counted(len(fitted_rows(rows)), 'row')}")
        if args.process_index == 0:  # one process fits, so that all have the same codes
            scores = fit_summary(quantizer.to(args.device), rows, is_held, args.seed)
            remember_scores(quantizer, rows.series.select(fitted_rows(rows)), scores)
        [weights] = broadcast_object_list(
            [{name: part.cpu() for name, part in quantizer.summary.state_dict().items()}]
        )
        quantizer.summary.load_state_dict(weights)
    return quantizer


def _train_patch_codes(
    quantizer: InstructTSQuantizer, series: SeriesColumn, rows_id: str, args: QuantizerTrainingArguments
) -> InstructTSQuantizer:
    def collate(positions: list[int]) -> dict[str, torch.Tensor]:
        return {"values": quantizer.pad(quantizer.scale(list(series.select(positions))))}

    step_size = args.train_batch_size * args.world_size  # whole batches, which any number of processes divide alike
    order = np.resize(
        np.random.default_rng(args.seed).permutation(len(series)), len(series) + -len(series) % step_size
    )
    trainer = Trainer(quantizer, args, collate, train_dataset=order.tolist())
    train_or_resume(trainer, repr((rows_id, quantizer.config.fitted_on, len(series), quantizer.scaling.tolist())))
    return trainer.accelerator.unwrap_model(quantizer, keep_fp32_wrapper=False).eval()


def choose_patch_size(lengths: np.ndarray, num_patches: int) -> int:
    """The patch size that gives nearly all series `num_patches` codes at most, and the longest a few times that."""
    if num_patches < 1:
        raise Refusal(f"--num_patches must be at least 1, not {num_patches}.")
    return math.ceil(max(np.quantile(lengths, 0.95), lengths.max() / 8) / num_patches)


def measure_scaling(series: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation, with the outermost thousandth of its values pulled in."""
    channels = np.concatenate(series, 1)
    centre, scale = np.zeros(len(channels)), np.ones(len(channels))
    for channel, values in enumerate(channels):
        if (values := values[~np.isnan(values)]).size:
            tamed = values.clip(*np.quantile(values, [WILD_SHARE, 1 - WILD_SHARE], method="nearest"))
            centre[channel] = tamed.mean()
            scale[channel] = next((part.std() for part in (tamed, values) if np.ptp(part) > 0), 1)
    return centre, scale


@bars_on_terminals_only()
def main(argv: list[str] | None = None) -> None:
    """Train a quantizer as the flags say, and save it with its card."""
    args, columns, shape = parse_arguments(
        [QuantizerTrainingArguments, ColumnArguments, QuantizerArguments], argv, COMMAND
    )
    check_output_dir(args)
    if shape.num_patches == 0:
        raise Refusal("--num_patches must be at least 1 here. Only a classifier can do without patch codes.")
    say("Reading the data")
    dataset = load_labelled_dataset(args.dataset_name, **columns.reading)
    splits = with_validation(dataset, columns.validation_fraction, group_column=columns.group_column, seed=args.seed)
    rows = None
    if shape.learn_from_labels and columns.label_column not in dataset["train"].column_names:
        raise Refusal(
            f"The data has no column {columns.label_column!r}; its columns are {dataset['train'].column_names}. "
            "Name the labels with --label_column, or pass --learn_from_labels false."
        )
    if shape.learn_from_labels:  # from every training row, as the summary validates itself on held-out folds
        rows = read_labelled(dataset["train"], columns.label_column, columns.context_columns, columns.group_column)
    series = read_series_column(splits["train"])
    validation = read_series_column(splits["validation"], split="validation")
    watched = sample(validation, SAMPLED_ROWS, np.random.default_rng(0))
    quantizer = train_quantizer(series, rows, shape, columns, args, np.zeros(len(rows or ()), bool))
    if not args.should_save:
        return

    metrics = {"validation": quantizer_metrics(quantizer, watched)}
    if rows is not None:
        probabilities = quantizer.summary.probabilities(fair_scores(quantizer, rows.series)).numpy()
        metrics["held-out folds"] = classification_metrics(probabilities, rows.targets, rows.multi_label)
    config = quantizer.config
    card = build_model_card(
        args,
        command=COMMAND,
        argv=argv,
        task="time-series-quantization",
        summary=f"Writes a series of {config.num_channels} channels as one of {config.codebook_size} codes for every "
        f"{config.patch_size} steps, followed by {config.num_summary_codes} summary codes.",
        usage="import hf_instructts, numpy\nfrom transformers import AutoModel\n\n"
        'quantizer = AutoModel.from_pretrained("MODEL")\n'
        f"codes = quantizer.encode(numpy.random.randn{series[0].shape})\nrebuilt = quantizer.decode(codes)",
        data=f"{len(series):,} series.",
        metrics=metrics,
        limits="The codes suit series with the training data's channels, units and sampling rate.",
    )
    save_run(quantizer, args, card)
    report(args, metrics)
    if args.plot:
        plot_quantizer(quantizer, watched, args.plot)
