"""Train an editor on series and their descriptions: `instructts train editor`, or `train_editor` from Python."""

import logging

import numpy as np
import torch
from datasets import DatasetDict
from huggingface_hub import ModelCard
from transformers import set_seed

from ...core.errors import Refusal
from ...data.conditions import Conditions
from ...data.loading import load_series_dataset
from ...data.series_column import sample_rows
from ...evaluation.edit_suite import EditSuite
from ...models.editor.modeling_editor import InstructTSEditor
from ...pipelines.editing import TimeSeriesEditingPipeline
from ...pipelines.loading import load_checkpoint
from ..editor_arguments import EditorArguments
from ..runs import check_output_dir, parse_arguments, save_run, train_or_resume
from ..runs.card import build_model_card, public_name
from .data import new_editor, paraphrases_of
from .examples import make_examples
from .few_shot import few_shot_trainer
from .rows import Rows, as_windows, read_rows, split_rows
from .trainer import EditorTrainer

logger = logging.getLogger(__name__)

COMMAND = "instructts train editor"
VALIDATION_ROWS = 10_000


def train_editor(
    args: EditorArguments, dataset: DatasetDict | None = None, argv: list[str] | None = None
) -> InstructTSEditor:
    """Train an editor, or teach `args.model_name_or_path` new conditions, and save it in `args.output_dir`.

    Args:
        args: The settings.
        dataset: Splits with a row per series, in place of `args.dataset_name`. `test` is never read.
        argv: The flags to show on the card.

    Raises:
        Refusal: Before training starts, for bad rows, missing columns or a finished model in the way.
    """
    check_output_dir(args)
    set_seed(args.seed)
    splits = dataset
    if splits is None:
        splits = load_series_dataset(args.dataset_name or "", args.dataset_config, **args.reading)
    if "train" not in splits:
        raise Refusal(f"The data set has no train split; its splits are {list(splits)}.")
    windows = as_windows(splits["train"], args, args.window_length)
    train = read_rows(windows, "train", args)
    if args.model_name_or_path:
        base = load_checkpoint(args.model_name_or_path, "--model_name_or_path", InstructTSEditor, dtype=torch.float32)
        trainer = few_shot_trainer(base.to(args.device), train, args)
    else:
        if "validation" in splits:
            validation = read_rows(as_windows(splits["validation"], args, args.window_length), "validation", args)
        else:
            train, validation = map(train.select, split_rows(windows, args, args.window_length))
        validation = validation.select(sample_rows(len(validation.series), VALIDATION_ROWS))
        model, conditions = new_editor(train, validation, args)
        texts = (conditions.phrasings, paraphrases_of(args))
        examples = [
            make_examples(model, rows.series, rows.descriptions, levels, *texts, args.output_dir)
            for rows, levels in zip((train, validation), np.split(conditions.levels, [len(train.series)]), strict=True)
        ]
        trainer = EditorTrainer(model, args, *examples)  # type: ignore[arg-type]
    model = trainer.editor
    if args.should_save:
        logger.warning(f"Learning from {len(train.series):,} series:\n{_list_statements(model)}")
    settings = (args.gamma, args.first_phase, args.text_encoder, args.model_name_or_path, model.config.statements)
    train_or_resume(trainer, repr((trainer.train_dataset.fingerprint(), settings, paraphrases_of(args))))
    trainer.calibrate()
    model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    model.eval()
    if args.should_save:
        figures = {}
        try:
            if args.validation_edits and not args.model_name_or_path:
                figures = _validate(model, train, validation, conditions, args)
                logger.warning(_explained(figures))
        finally:  # a failure in scoring must not cost the run
            save_run(model, args, _card(model, args, argv, len(train.series), figures))
    return model


def main(argv: list[str] | None = None) -> None:
    """Run `train_editor` with the command line's flags."""
    (args,) = parse_arguments([EditorArguments], argv, COMMAND)
    train_editor(args, argv=argv)


def _validate(
    model: InstructTSEditor, train: Rows, validation: Rows, conditions: Conditions, args: EditorArguments
) -> dict[str, float]:
    suite = EditSuite(conditions, train.series, validation.series, max_edits=args.validation_edits, dtw_references=0)
    edited = suite.score(suite.run(TimeSeriesEditingPipeline(model=model, device=args.device)))
    unedited = suite.score(suite.sources)
    figures = {name: edited[name] for name in ("made", "kept")}
    return figures | {f"{name} with no edit": unedited[name] for name in figures}


def _explained(figures: dict[str, float]) -> str:
    meanings = {
        "made": "of the edits gave the statement that was asked for",
        "kept": "of the other attributes stayed as they should",
    }
    lines = [
        f"- {name}: {figures[name]:.1%} {meaning} ({figures[f'{name} with no edit']:.1%} with no edit)"
        for name, meaning in meanings.items()
        if not np.isnan(figures[name])
    ]
    return "\n".join(
        ["Edits of held-out series, one attribute at a time, as a separate classifier judges them:", *lines]
    )


def _list_statements(model: InstructTSEditor) -> str:
    pairs = list(zip(model.config.statements, model.config.statement_attributes, strict=True))
    lines = ([text for text, a in pairs if a == attribute] for attribute in range(model.config.num_attributes))
    return "\n".join("- " + " | ".join(line) for line in lines)


def _card(
    model: InstructTSEditor, args: EditorArguments, argv: list[str] | None, rows: int, figures: dict
) -> ModelCard:
    config = model.config
    origin = f" It was tuned from `{public_name(args.model_name_or_path)}`." if args.model_name_or_path else ""
    return build_model_card(
        args,
        command=COMMAND,
        argv=argv,
        task="time-series-editing",
        summary=f"A time series editor with the {config.decoder} decoder.{origin} It knows these statements, a line "
        f"for each attribute:\n\n{_list_statements(model)}",
        usage="import hf_instructts\nfrom transformers import pipeline\n\n"
        'edit = pipeline("time-series-editing", model="MODEL")\n'
        f'edit(series, instruction={config.statements[-1]!r})["series"]',
        data=f"{rows:,} series, seen as windows of {config.length} points and {config.num_channels} channel(s); "
        f"{args.max_steps:,} steps.",
        metrics={"validation": figures},
        limits="An edit shows what such a series looks like in the training data, not what would have happened. "
        '"Made" and "kept" are the shares of edited and of untouched attributes that a gradient-boosting judge on '
        "signal statistics finds at their target level, so they are no better than that judge.",
        base_model=config.text_encoder if config.text_encoder_revision else None,
    )
