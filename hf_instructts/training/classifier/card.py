"""The model card of a classifier, or of a checkpoint that is only pre-trained."""

import math
import re

import numpy as np
import pandas as pd
from huggingface_hub import ModelCard

from ..runs.card import build_model_card, command_flags, public_name
from .setup import ClassifierRun, EncodedDomain


def split_name(run: ClassifierRun, domain: EncodedDomain, split: str) -> str:
    """What a split's figures are listed under."""
    return f"{domain.data.domain.name} {split}" if len(run.domains) > 1 else split


def classifier_card(
    run: ClassifierRun,
    metrics: dict[str, dict[str, float]],
    parts: dict[str, pd.DataFrame],
    command: str,
    argv: list[str] | None,
) -> ModelCard:
    """Describe every domain of the model, and the data and figures of this run."""
    model, first = run.model, run.domains[0]
    names = [fields["name"] for fields in model.config.domains]
    lines = ["| Domain | Channels | Labels | Context and features | Answers |", "|---|---|---|---|---|"]
    for name in names:
        domain = model.config.domain(name)
        cells = [name, domain.quantizer["num_channels"], model.prompter(name).label_list, ", ".join(domain.inputs)]
        lines.append("| " + " | ".join([*map(_cell, cells), "yes" if domain.answers else "no"]) + " |")
    for split, table in parts.items():
        lines += ["", "| " + " | ".join([_cell(split), *table.columns]) + " |", "|---" * (table.shape[1] + 1) + "|"]
        lines += [
            "| " + " | ".join([_cell(line), *map("{:.4g}".format, row)]) + " |" for line, *row in table.itertuples()
        ]
    domain, series = model.config.domain(first.data.domain.name), first.data.splits["train"].series
    if domain.answers:
        arguments = f"numpy.random.randn{(series.num_channels, math.ceil(np.median(series.lengths)))}"
        arguments += f", context={dict.fromkeys(domain.context_columns)}" if domain.context_columns else ""
        arguments += f", domain={domain.name!r}" if len(names) > 1 else ""
        usage = f'classify = pipeline("time-series-classification", model="MODEL")\nclassify({arguments})'
        usage = f"import hf_instructts, numpy\nfrom transformers import pipeline\n\n{usage}"
    else:
        flags = ["--model_name_or_path", "MODEL", "--dataset_name", "DATA", "--domain", domain.name]
        usage = f"from hf_instructts.training.classifier import main\n\nmain({[*flags, '--output_dir', 'out/tuned']})"
    trained_on = [domain.data.splits["train"].series for domain in run.domains]
    return build_model_card(
        run.args,
        command=command,
        argv=list(map(_without_inner_paths, command_flags(argv))),
        task="time-series-classification",
        summary=f"A {model.config.num_layers}-layer language model that reads series as codes, trained from "
        f"`{public_name(run.backbone.model_name_or_path)}` (tuning: {run.backbone.tuning}).\n\n" + "\n".join(lines),
        usage=usage,
        data="; ".join(f"{len(series):,} series of up to {series.lengths.max():,} steps" for series in trained_on)
        + ".",
        metrics=metrics,
        limits="It expects the training data's channels, units and sampling rate, and knows no other labels. Its "
        "probabilities are calibrated on rows like the training data. The validation rows set that calibration.",
        base_model=run.backbone.model_name_or_path,
    )


def _without_inner_paths(flag: str) -> str:
    """Shorten the local paths inside a flag: after `caption:`, and among the JSON of `--domain_settings`."""
    flag = re.sub(r'(?<=caption:)[^"]+', lambda path: public_name(path[0]), flag)
    return re.sub(r'"((?:[^"\\]|\\.)*)"', lambda text: f'"{public_name(text[1])}"', flag)


def _cell(value: object) -> str:
    """Users' words as the text of a Markdown cell."""
    return "".join(f"\\{mark}" if mark in "\\`*_[]<>|&!" else mark for mark in " ".join(str(value).split()))
