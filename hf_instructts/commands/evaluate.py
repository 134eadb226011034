"""`instructts evaluate`: score a trained editor on held-out series, or hand a classifier on."""

import argparse
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..data.columns import read_column, require_columns
from ..data.loading import load_series_dataset
from ..data.templates import load_paraphrases
from ..evaluation.edit_suite import EditSuite
from ..evaluation.editor_plots import plot_embedding_space, plot_strength_sweep
from ..models.editor.modeling_editor import InstructTSEditor
from ..pipelines.editing import TimeSeriesEditingPipeline
from ..pipelines.loading import checkpoint_task, load_pipeline
from ..training.editor.rows import as_windows, read_rows, split_rows
from ..training.runs.card import command_flags
from . import evaluate_classifier

PLOTTED_SERIES = 600


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "instructts evaluate",
        description="For an editor: edit held-out series towards each other level of each attribute, and score that.",
    )
    add = parser.add_argument
    add("--model", required=True, help="the folder or Hub id of an editor from `instructts train editor`")
    add("--dataset_name", required=True, help="a Hub id, folder, file or built-in name")
    add("--dataset_config", help="the data set's configuration")
    add("--split", help="the split to edit; by default test, or else validation. The judge learns from train")
    add("--series_column", default="series")
    add("--text_column", default="text")
    add("--attribute_columns", nargs="+", help="columns that describe a series, in place of text")
    add("--value_columns", nargs="+", help="as in training, for a long table")
    add("--id_column", "--id-column", help="as in training, for a long table")
    add("--window_stride", type=int, help="as in training, for a long table")
    add(
        "--validation_fraction", type=float, default=0.1, help="as in training, for a data set with only a train split"
    )
    add("--group_column", help="as in training, for a data set that has only a train split")
    add(
        "--time_column",
        "--time-column",
        help="as in training, for a long table or a data set that has only a train split",
    )
    add(
        "--pair_column",
        help="rows with one value here are each other's ground truth, for MSE and MAE (synthetic: draw)",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="as in training, for a table that is read in two ways")
    add("--day_first", "--day-first", action=argparse.BooleanOptionalAction, help="likewise")
    add("--encoding", help="likewise")
    add("--sheet", help="likewise")
    add("--one_sentence", action="store_true", help="give only the sentence that changes")
    add("--paraphrases", help='reword the instructions from this JSON file, or from "heldout"')
    add("--strength", type=float)
    add("--max_edits", type=int, default=1000)
    add("--seed", type=int, default=42, help="as in training, so that a split made there is made again")
    add("--output", type=Path, help="a JSON file for the scores")
    add("--plots", type=Path, help="a folder for a strength sweep and the embedding space")
    return parser


def main(argv: list[str] | None = None) -> None:
    """Score the model with the flags of its kind."""
    first = argparse.ArgumentParser("instructts evaluate", add_help=False)
    first.add_argument("--model")
    model = first.parse_known_args(argv)[0].model
    if model is None and {"-h", "--help"} & set(command_flags(argv)):
        print(evaluate_classifier.build_parser().format_help())
    if model is not None and checkpoint_task(model) == "time-series-classification":
        evaluate_classifier.main(argv)
    else:
        _score_editor(build_parser().parse_args(argv))


def _score_editor(args: argparse.Namespace) -> None:
    """Print the editor's scores beside those of making no edit."""
    if args.max_edits < 1:
        raise Refusal(f"--max_edits must be at least 1, not {args.max_edits}.")
    editor = load_pipeline(args.model, task="time-series-editing")
    if not isinstance(editor.model, InstructTSEditor):
        raise Refusal(f"{args.model} is not an editor from `instructts train editor`.")
    has_dtw = find_spec("dtaidistance") is not None
    split, suite = _make_suite(args, editor.model, dtw_references=8 * has_dtw)
    instructions = suite.instructions(args.one_sentence, args.paraphrases and load_paraphrases(args.paraphrases))
    outputs = suite.run(editor, instructions, strength=args.strength)
    made = [edit for edit, source in enumerate(suite.sources) if outputs[edit] is not source]
    if not made:
        editor.model.read(instructions[0])  # raises the refusal, which says what the editor knows
    scores = {"no edit": suite.score(suite.sources), "editor": suite.score(outputs)}
    print(f"{len(outputs):,} edits of the {split} split, {len(outputs) - len(made):,} of them refused.")
    print(f"The judge is right about {suite.judge_accuracy():.1%} of the unedited series' attributes.")
    print(pd.DataFrame(scores).T.to_string(float_format="{:.3f}".format))
    if not has_dtw:
        print("For ΔDTW: pip install 'hf_instructts[dtw]'")
    if args.output:
        args.output.parent.mkdir(parents=True, exist_ok=True)
        table = json.loads(pd.DataFrame(scores).to_json())  # null for what is undefined
        args.output.write_text(json.dumps(table, indent=2) + "\n")
    if args.plots:
        _save_plots(editor, suite, suite.sources[made[0]], instructions[made[0]], args.plots)


def _make_suite(args: argparse.Namespace, model: InstructTSEditor, dtw_references: int) -> tuple[str, EditSuite]:
    """The name of the held-out split, and its edits. A missing validation split is made as training makes it."""
    reading = {name: vars(args)[name] for name in ("decimal", "day_first", "encoding", "sheet")}
    dataset, length = load_series_dataset(args.dataset_name, args.dataset_config, **reading), model.config.length
    split = args.split or ("test" if "test" in dataset else "validation")
    if split == "train" or "train" not in dataset or split not in (*dataset, "validation"):
        raise Refusal(f"Scoring needs a train split and another one, {split!r}; the data set has {list(dataset)}.")
    windows = as_windows(dataset["train"], args, length)
    train = read_rows(windows, "train", args)
    if split in dataset:
        windows = as_windows(dataset[split], args, length)
        held_out = read_rows(windows, split, args)
    else:
        rows = split_rows(windows, args, length)
        (train, held_out), windows = map(train.select, rows), windows.select(rows[1])
    pair_column = args.pair_column or ("draw" if args.dataset_name == "synthetic" else None)
    require_columns(windows, [pair_column], split)
    return split, EditSuite.from_rows(
        train.series,
        held_out.series,
        train.descriptions + held_out.descriptions,
        model,
        bool(args.attribute_columns),
        pairs=read_column(windows, pair_column) if pair_column else None,
        max_edits=args.max_edits,
        dtw_references=dtw_references,
        seed=args.seed,
    )


def _save_plots(
    editor: TimeSeriesEditingPipeline, suite: EditSuite, source: np.ndarray, instruction: str, folder: Path
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plot_strength_sweep(editor, source, instruction).savefig(folder / "strength_sweep.png", dpi=120)
    for attribute, levels in enumerate(suite.held_out_levels.T):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(levels >= 0))[:PLOTTED_SERIES]
        texts = [suite.conditions.phrasings[levels[row]][0] for row in rows]
        if len(set(texts)) > 1:
            figure = plot_embedding_space(editor.model, list(suite.held_out[rows]), texts)
            figure.savefig(folder / f"embedding_space_{attribute}.png", dpi=120)
