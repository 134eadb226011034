"""`instructts evaluate` for a classifier: its scores on labelled series, in all and for each label."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..core.words import counted
from ..data.labelled import LabelledSeries, labels_in, load_labelled_dataset, read_label_cells, read_labelled
from ..evaluation.classification import (
    BRIEF_METRICS,
    classification_metrics,
    confusion_matrix,
    label_scores,
    predict_probabilities,
)
from ..evaluation.classifier_plots import plot_calibration, plot_confusion
from ..models.classifier.configuration_classifier import Domain
from ..models.classifier.implicit.features import load_function
from ..pipelines.loading import load_pipeline
from .classify import choose_domain
from .common import refuse_to_overwrite

PRINTED_LABELS = 20  # a confusion matrix of more goes into the files only


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "instructts evaluate", description="For a classifier: label held-out series, and score the answers."
    )

    def add(name: str, **options: object) -> None:
        parser.add_argument(*dict.fromkeys([name, name.replace("_", "-")]), **options)  # type: ignore[arg-type]

    add("--model", required=True, help="a classifier's folder or Hub id")
    add("--dataset_name", required=True, help="a Hub id, folder, file or built-in name")
    add("--split", help="by default test, or else validation, or else the only one")
    add("--domain", help="which of a model's several domains to answer for")
    add("--label_column", help="by default that of training")
    add("--context_columns", nargs="*", help="by default all that the model was trained with")
    add("--time_column", help="as in training, for a long table")
    add("--id_column", nargs="+", dest="id_columns", help="likewise")
    add("--decimal", choices=[".", ","], metavar="MARK", help="as in training, for a table that is read in two ways")
    add("--day_first", action=argparse.BooleanOptionalAction, help="likewise")
    add("--encoding", help="likewise")
    add("--sheet", help="likewise")
    add("--features", nargs="+", default=[], metavar="FILE.py:FUNCTION", help="your own, as in training; they are run")
    add("--allow_unfamiliar", action="store_true", help="take a length or values far from those of training")
    add("--device", help="such as cpu or cuda; by default a GPU if there is one")
    add("--output", type=Path, help="a JSON file for the scores")
    add("--plots", type=Path, help="a folder for the confusion matrix and the calibration plot")
    return parser


def main(argv: list[str] | None = None) -> None:
    """Print the scores, those of each label, the confusion matrix, and the scores without each context column."""
    args = build_parser().parse_args(argv)
    if args.output:
        refuse_to_overwrite(Path(args.dataset_name), args.output)
    for function in args.features:
        load_function(function)
    classify = load_pipeline(args.model, args.device, "time-series-classification")
    domain = choose_domain(classify.model.config, args.model, args.domain)
    split, rows = _read_split(args, domain)
    options = {"domain": domain.name, "allow_unfamiliar": args.allow_unfamiliar}
    probabilities, names = predict_probabilities(classify, rows, **options), list(map(str, rows.labels))
    metrics = classification_metrics(probabilities, rows.targets, rows.multi_label)
    tables = {
        "labels": label_scores(probabilities, rows.targets, rows.multi_label).set_axis(names),
        "confusion": confusion_matrix(probabilities, rows.targets, rows.multi_label, names),
    }
    if rows.contexts[0]:
        lines = {"all context": metrics}
        for name in rows.contexts[0]:
            hidden = replace(rows, contexts=[context | {name: None} for context in rows.contexts])
            without = predict_probabilities(classify, hidden, **options)
            lines[f"without {name!r}"] = classification_metrics(without, rows.targets, rows.multi_label)
        tables["context"] = pd.DataFrame(lines).T[BRIEF_METRICS]

    caveat = " If the model was trained on them, these figures are too hopeful." * (split == "train")
    print(f"{counted(len(rows), 'row')} of {args.dataset_name}{f', split {split}' * (not caveat)}.{caveat}\n")
    print(pd.Series(metrics).to_string(float_format="{:.3f}".format))
    for key, table in tables.items():
        if key != "confusion" or table.shape[1] <= PRINTED_LABELS:
            print(f"\n{table.to_string(float_format='{:.3f}'.format, na_rep='-')}")
    if args.output:
        parts = {key: table.to_json(orient="index") for key, table in tables.items()}  # null for what is undefined
        parts = {"metrics": pd.Series(metrics).to_json(), **parts}
        args.output.parent.mkdir(parents=True, exist_ok=True)
        args.output.write_text(json.dumps({key: json.loads(part) for key, part in parts.items()}, indent=2) + "\n")
    if args.plots:
        args.plots.mkdir(parents=True, exist_ok=True)
        plot_confusion(tables["confusion"]).savefig(args.plots / "confusion.png", dpi=120)
        plot_calibration(probabilities, rows.targets, rows.multi_label, names).savefig(
            args.plots / "calibration.png", dpi=120
        )
        print(f"\nDrew confusion.png and calibration.png in {args.plots}")


def _read_split(args: argparse.Namespace, domain: Domain) -> tuple[str, LabelledSeries]:
    reading = ("time_column", "id_columns", "decimal", "day_first", "encoding", "sheet")
    dataset = load_labelled_dataset(args.dataset_name, **{name: vars(args)[name] for name in reading})
    usual = [name for name in ("test", "validation") if name in dataset] or list(dataset)
    if (split := args.split or usual[0]) not in dataset:
        raise Refusal(f"The data set has no split {split!r}; it has {list(dataset)}.")
    column = args.label_column or domain.label_column or "label"
    context = domain.context_columns if args.context_columns is None else args.context_columns
    present = dataset[split].column_names
    if column not in present:
        raise Refusal(f"The data has no column {column!r}; it has {present}. Name the labels with --label_column.")
    if absent := [name for name in context if name not in present]:
        raise Refusal(
            f"The data lacks the context {absent}. Add it, or name the columns to use with --context_columns."
        )
    known = {
        "split": split if len(dataset) > 1 else "only",
        "labels": domain.labels,
        "multi_label": domain.multi_label,
    }
    rows = read_labelled(dataset[split], column, context, **known)  # type: ignore[arg-type]
    if not np.any(rows.targets):
        found = sorted(labels_in(read_label_cells(dataset[split], column)))
        raise Refusal(
            f"Column {column!r} has labels such as {found[:5]}, and none of the model's, such as {domain.labels[:5]}. "
            "Give both the same spelling and type, or name another --label_column."
        )
    return split, rows
