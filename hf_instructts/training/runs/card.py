"""The model card of a run."""

import math
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from transformers import TrainingArguments


def build_model_card(
    args: TrainingArguments,
    *,
    command: str,
    argv: Sequence[str] | None,
    task: str,
    summary: str,
    usage: str,
    data: str,
    metrics: Mapping[str, Mapping[str, float]],
    limits: str,
    base_model: str | None = None,
) -> ModelCard:
    """Describe a run, with Hub metadata and without local paths.

    Args:
        args: The run's `RunArguments`. Its `dataset_name` may be a list.
        command: The command's name, such as `"instructts train editor"`.
        argv: Its flags, as given to `parse_arguments`.
        task: The task's name, such as `"time-series-editing"`.
        summary: What the model is.
        usage: Python code that uses it, in which `MODEL` stands for its name.
        data: What it was trained on.
        metrics: Measured figures, by split (`"validation"`, `"test"`) and then by name. With several data sets, a
            key such as `"NAME test"` names the data set too.
        limits: Where it should not be trusted.
        base_model: The pretrained model that it builds on.
    """
    name = args.hub_model_id or Path(args.output_dir).resolve().name
    given = args.dataset_name or "unnamed"
    datasets = [public_name(str(one)) for one in (given if isinstance(given, list | tuple) else [given])]
    results = [
        EvalResult(task, _as_id(dataset), dataset, metric, round(float(value), 4), dataset_split=split)
        for key, figures in metrics.items()
        for dataset, split in [_dataset_and_split(key, datasets)]
        for metric, value in figures.items()
        if math.isfinite(value)
    ]
    metadata = ModelCardData(
        model_name=name,
        library_name="transformers",
        tags=["hf_instructts", "time-series", task],
        base_model=base_model if base_model and not os.path.exists(base_model) else None,
        eval_results=results or None,
    )
    flags = [_public_flag(flag) for flag in _without_token(command_flags(argv), args.hub_token)]
    table = [["Data", "Split", "Metric", "Value"], ["---"] * 4]
    table += [[row.dataset_name, row.dataset_split or "", row.metric_type, f"{row.metric_value:g}"] for row in results]
    rows = [f"| {' | '.join(cells[len(datasets) == 1 :])} |" for cells in table]
    sources = ", ".join(f"`{dataset}`" for dataset in datasets)
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {name}\n\n{summary}",
        f"## Use\n\n```python\n{usage.strip().replace('MODEL', name)}\n```",
        f"## Training\n\n```bash\n{command} {shlex.join(flags)}\n```\n\nData: {sources}. {data}",
        "\n".join(["## Results\n", *rows]) if results else "",
        f"## Limits\n\n{limits}",
    ]
    return ModelCard("\n\n".join(filter(None, sections)) + "\n")


def public_name(name: str) -> str:
    """Return a Hub id or a word as it is, and only the last part of a local path."""
    is_path = os.path.isabs(name) or name.startswith(("../", "./", "~")) or os.path.exists(name)
    return Path(os.path.abspath(name)).name if is_path else name


def command_flags(argv: Sequence[str] | None) -> list[str]:
    """`argv` as text, or the command line's flags for `None`."""
    return [str(flag) for flag in (sys.argv[1:] if argv is None else argv)]


def _dataset_and_split(key: str, datasets: list[str]) -> tuple[str, str]:
    name, _, split = key.rpartition(" ")
    if name and split in ("train", "validation", "test"):
        return public_name(name), split
    name = max((name for name in datasets if key.startswith(f"{name} ")), key=len, default="")
    return name or ", ".join(datasets), key.removeprefix(f"{name} ")


def _as_id(name: str) -> str:
    """A data set's name in the form of an id. The Hub rejects a card with anything else as `dataset.type`."""
    if re.fullmatch(r"([\w-]+/)?[\w.-]+", name, re.ASCII):
        return name
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-") or "unnamed"


def _public_flag(flag: str) -> str:
    name, equals, value = flag.partition("=") if flag.startswith("--") else ("", "", flag)
    return name + equals + (value and public_name(value))


def _without_token(flags: list[str], token: str | None) -> list[str]:
    """Leave out the token's flag, and hide its value wherever else it stands."""
    names = ("--hub_token", "--hub-token")
    pairs = zip(["", *flags], flags, strict=False)
    kept = [flag for before, flag in pairs if before not in names and not flag.startswith(names)]
    return [flag.replace(token, "TOKEN") for flag in kept] if token else kept
