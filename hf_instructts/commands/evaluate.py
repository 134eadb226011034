"""`instructts evaluate`: score a trained editor on held-out series."""

import argparse
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from transformers import pipeline

from ..data.loading import load_series_dataset
from ..data.templates import load_paraphrases
from ..evaluation.edit_suite import EditSuite
from ..evaluation.editor_plots import plot_embedding_space, plot_strength_sweep
from ..models.modeling_editor import InstructTSEditor
from ..training.editor_data import cut_splits, split_off_validation

PLOTTED_SERIES = 600


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "instructts evaluate",
        description="Edit held-out series towards each other level of each attribute, and score the results.",
    )
    add = parser.add_argument
    add("--model", required=True, help="the folder or Hub id of an editor from `instructts train editor`")
    add("--dataset_name", required=True, help="a Hub id, folder, file or built-in name")
    add("--split", help="the split to edit; by default test, or else validation. The judge learns from train")
    add("--series_column", default="series")
    add("--text_column", default="text")
    add("--attribute_columns", nargs="+", help="columns that describe a series, in place of text")
    add("--value_columns", nargs="+", help="as in training, for a long table")
    add("--id_column", help="as in training, for a long table")
    add("--group_column", help="as in training, for a data set that has only a train split")
    add("--time_column", help="as in training, for a data set that has only a train split")
    add(
        "--pair_column",
        help="rows with one value here are each other's ground truth, for MSE and MAE (synthetic: draw)",
    )
    add("--one_sentence", action="store_true", help="give only the sentence that changes")
    add("--paraphrases", help='reword the instructions from this JSON file, or from "heldout"')
    add("--strength", type=float)
    add("--max_edits", type=int, default=1000)
    add("--seed", type=int, default=42, help="as in training, so that a split made there is made again")
    add("--output", type=Path, help="a JSON file for the scores")
    add("--plots", type=Path, help="a folder for a strength sweep and the embedding space")
    return parser


def main(argv: list[str] | None = None) -> None:
    """Print the editor's scores beside those of making no edit."""
    args = build_parser().parse_args(argv)
    if args.max_edits < 1:
        raise ValueError(f"--max_edits must be at least 1, not {args.max_edits}.")
    editor = pipeline("time-series-editing", model=args.model)
    if not isinstance(editor.model, InstructTSEditor):
        raise ValueError(f"{args.model} is not an editor from `instructts train editor`.")
    dataset = load_series_dataset(args.dataset_name)
    if args.value_columns:
        dataset = cut_splits(dataset, args, editor.model.config.length)
    split = args.split or ("test" if "test" in dataset else "validation")
    if split == "validation":
        dataset = split_off_validation(dataset, args)
    has_dtw = find_spec("dtaidistance") is not None
    suite = EditSuite.from_dataset(
        dataset,
        editor.model,
        split,
        series_column=args.series_column,
        text_column=args.text_column,
        attribute_columns=args.attribute_columns,
        pair_column=args.pair_column or ("draw" if args.dataset_name == "synthetic" else None),
        max_edits=args.max_edits,
        dtw_references=8 * has_dtw,
        seed=args.seed,
    )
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


def _save_plots(editor: Any, suite: EditSuite, source: np.ndarray, instruction: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plot_strength_sweep(editor, source, instruction).savefig(folder / "strength_sweep.png", dpi=120)
    for attribute, levels in enumerate(suite.held_out_levels.T):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(levels >= 0))[:PLOTTED_SERIES]
        texts = [suite.conditions.phrasings[levels[row]][0] for row in rows]
        if len(set(texts)) > 1:
            figure = plot_embedding_space(editor.model, [suite.held_out[row] for row in rows], texts)
            figure.savefig(folder / f"embedding_space_{attribute}.png", dpi=120)
