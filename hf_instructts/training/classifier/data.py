"""Read each data set of a run as a domain, before any training, so that a fault in one costs no work."""

from argparse import ArgumentError
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict
from transformers import HfArgumentParser

from ...core.errors import Refusal
from ...data.labelled import LabelledSeries, labels_in, load_labelled_dataset, read_label_cells, read_labelled
from ...models.classifier.configuration_classifier import MLP_SIZES, Domain
from ...models.classifier.implicit.features import check_features, feature_settings
from ..labelled_arguments import ColumnArguments, QuantizerArguments
from ..runs.card import public_name
from .arguments import DomainArguments, DomainColumnArguments, DomainListArguments

MAX_LABELS_NAMED = 100


@dataclass
class DomainData:
    """One data set of a run.

    Args:
        domain: Its labels and wording.
        is_new: Whether the model that the run starts from lacks it.
        dataset: Its splits as they were loaded, unless its rows were in memory.
        splits: Those that are used, checked.
        options: Its flags for the prompt and projector.
        columns: Its flags for the columns.
        shape: Its flags for a new quantizer.
    """

    domain: Domain
    is_new: bool
    dataset: DatasetDict | None
    splits: dict[str, LabelledSeries]
    options: DomainArguments
    columns: ColumnArguments
    shape: QuantizerArguments

    def learns_from_rows(self) -> bool:
        """Whether the language model has more to learn than to put one summary code into words."""
        return bool(self.domain.text_names) or not self.domain.quantizer["num_summary_codes"]

    def identity(self) -> str:
        """Text that changes with the training rows and with the flags."""
        domain = replace(self.domain, quantizer={})  # which follows from the rest
        return repr((self.splits["train"].fingerprint(), domain, self.options, self.columns, self.shape))


def read_domains(
    sources: list[str],
    listed: DomainListArguments,
    shared: tuple[Any, ...],
    known: list[Domain],
    needs_labels: bool,
    loaded: Mapping[str, LabelledSeries],
) -> list[DomainData]:
    """Read the data sets `sources`.

    Args:
        sources: The values of `--dataset_name`.
        listed: Their names and own flags.
        shared: The `DomainArguments`, `DomainColumnArguments` and `QuantizerArguments` that hold for all.
        known: The domains of the checkpoint that the run starts from.
        needs_labels: False for pre-training.
        loaded: The sources that are in memory already.
    """
    names = listed.domain or [Path(public_name(source)).stem for source in sources]
    if len(names) != len(sources) or len(set(names)) < len(names):
        raise Refusal(f"Give each of the {len(sources)} data sets a name of its own with --domain, not {names}.")
    stored = {domain.name: domain for domain in known}
    if unknown := sorted(set(listed.settings) - {*names, *stored}):
        raise Refusal(f"--domain_settings names {unknown}, and the domains are {[*(stored | dict.fromkeys(names))]}.")
    domains = []
    for name, source in zip(names, sources, strict=True):
        with naming(name, len(names) > 1):
            flags = _own_flags(shared, listed.settings.get(name, {}))
            domains.append(_read_domain(name, loaded.get(source, source), stored.get(name), needs_labels, *flags))
    return domains


@contextmanager
def naming(name: str, is_one_of_several: bool) -> Iterator[None]:
    """Say which of several domains a `Refusal` is about."""
    try:
        yield
    except Refusal as error:
        if not is_one_of_several:
            raise
        raise Refusal(f"Domain {name!r}: {error}") from error


def _own_flags(shared: tuple[Any, ...], own: dict[str, Any]) -> list[Any]:
    names = [[field.name for field in fields(arguments)] for arguments in shared]
    if unknown := sorted(set(own).difference(*names)):
        raise Refusal(f"--domain_settings cannot set {unknown}. It can set {sorted(set().union(*names))}.")
    parser = HfArgumentParser([type(arguments) for arguments in shared], exit_on_error=False)
    # As defaults, so that values given as text are read like flags: YAML takes 1e-1 for text.
    parser.set_defaults(**{name: value for arguments in shared for name, value in asdict(arguments).items()} | own)
    try:
        return list(parser.parse_args_into_dataclasses([], look_for_args_file=False))
    except ArgumentError as error:
        raise Refusal(f"In --domain_settings, {error}") from error


def _read_domain(
    name: str,
    source: str | LabelledSeries,
    stored: Domain | None,
    needs_labels: bool,
    options: DomainArguments,
    given: DomainColumnArguments,
    shape: QuantizerArguments,
) -> DomainData:
    if isinstance(source, str):
        fits_summary = stored is None and shape.learn_from_labels and not options.quantizer
        dataset, splits, columns = _read_splits(source, given, stored, needs_labels, fits_summary)
    else:
        dataset, splits, columns = None, {"train": source}, _choose_columns(given, None, [])
        columns.context_columns = list(source.contexts[0])
        if stored and (stored.labels, stored.multi_label) != (source.labels, source.multi_label):
            raise Refusal(f"The checkpoint's domain {name!r} has the labels {stored.labels}. Name another `domain`.")
    train, is_labelled = splits["train"], bool(splits["train"].labels)
    channels = {split: rows.series.num_channels for split, rows in splits.items()}
    channels |= {"checkpoint": stored.quantizer["num_channels"]} if stored else {}
    if len(set(channels.values())) > 1:
        raise Refusal(f"The splits differ in their number of channels: {channels}.")

    domain = stored or Domain(name, [], projector_sizes=list(MLP_SIZES) if options.projector == "mlp" else [])
    if is_labelled and (train.labels, train.multi_label) != (domain.labels, domain.multi_label):
        domain = replace(domain, labels=train.labels, multi_label=train.multi_label, answer_start="")
    domain = replace(
        domain,
        label_column=columns.label_column if is_labelled else domain.label_column,
        group_column=columns.group_column,
        context_columns=list(train.contexts[0]),
        task=domain.task if options.task is None else options.task,
        template=domain.template if options.prompt_template is None else options.prompt_template,
        features=domain.features if options.features is None else list(map(feature_settings, options.features)),
    )
    check_features(domain.features)
    return DomainData(domain, stored is None, dataset, splits, options, columns, shape)


def _read_splits(
    source: str, given: DomainColumnArguments, stored: Domain | None, needs_labels: bool, fits_summary: bool
) -> tuple[DatasetDict, dict[str, LabelledSeries], ColumnArguments]:
    """A data set as it is loaded, the splits that the run uses, and the columns that they were read by."""
    dataset = load_labelled_dataset(source, **given.reading)
    if "train" not in dataset:
        raise Refusal(f"The data set has no train split; its splits are {list(dataset)}.")
    columns = _choose_columns(given, stored, dataset["train"].column_names)
    cells = _label_cells(dataset["train"], columns.label_column)
    is_labelled = needs_labels or bool(labels_in(cells))
    if not is_labelled and fits_summary:
        raise Refusal(
            f"The data has no labels in a column {columns.label_column!r}, to fit summary codes to. Name them with "
            "--label_column, or pass --learn_from_labels false."
        )
    names = (columns.label_column if is_labelled else None, columns.context_columns)
    known = _stored_labels(stored, cells) if stored and is_labelled else {}
    train = read_labelled(dataset["train"], *names, columns.group_column, **known)
    splits = {"train": train}
    for split in ("validation", "test") if needs_labels else ("validation",):
        if split in dataset and (not is_labelled or _is_scorable(dataset[split], split, columns.label_column, train)):
            splits[split] = read_labelled(
                dataset[split], *names, split=split, labels=train.labels, multi_label=train.multi_label
            )
    return dataset, splits, columns


def _choose_columns(given: DomainColumnArguments, stored: Domain | None, present: list[str]) -> ColumnArguments:
    """The columns that the flags name, or else those that the domain was trained with, or else the defaults."""
    earlier: dict[str, Any] = {}
    if stored is not None:
        fitted_on = stored.quantizer.get("fitted_on") or {}  # a run without labels leaves them to the quantizer
        label_column = stored.label_column or fitted_on.get("label_column")
        names = {"label_column": label_column, "group_column": stored.group_column}
        earlier = {name: column for name, column in names.items() if column in present}
        earlier["context_columns"] = stored.context_columns
    return ColumnArguments(**earlier | {name: value for name, value in asdict(given).items() if value is not None})


def _label_cells(rows: Dataset, column: str) -> list[Any]:
    return read_label_cells(rows, column) if column in rows.column_names else []


def _is_scorable(rows: Dataset, split: str, column: str, train: LabelledSeries) -> bool:
    """False for a split whose labels are withheld: absent, empty, or one placeholder such as -1 throughout."""
    found = labels_in(_label_cells(rows, column))
    if found.isdisjoint(train.labels) and len(found) > 1:
        raise Refusal(
            f"The {split} split has labels such as {sorted(found)[:5]}, and none of the train split's, such as "
            f"{train.labels[:5]}. Give both the same spelling and type."
        )
    return not found.isdisjoint(train.labels)


def _stored_labels(stored: Domain, cells: list[Any]) -> dict[str, Any]:
    """The arguments of `read_labelled` for data with some or all of the domain's labels; none for other labels."""
    labels = stored.labels or (stored.quantizer["fitted_on"] or {}).get("labels", [])
    multi_label = stored.multi_label if stored.labels else stored.quantizer["multi_label"]
    found, has_lists = labels_in(cells), any(isinstance(cell, list) for cell in cells)
    if len(found) < 2 - multi_label:  # nothing to tell apart, which `read_labelled` says
        return {}
    if found <= set(labels) and (multi_label or not has_lists):
        return {"labels": labels, "multi_label": multi_label}
    if stored.quantizer["num_summary_codes"]:
        raise Refusal(
            f"The checkpoint's domain {stored.name!r} has summary codes for the labels {labels}, and this data has "
            f"{'lists of ' * has_lists}{sorted(found)[:MAX_LABELS_NAMED]}. Add it as a new domain, with another name "
            "in --domain."
        )
    return {}
