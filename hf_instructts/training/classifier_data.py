"""Read each data set of a run as a domain, before any training, so that a fault in one costs no work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from datasets import DatasetDict
from transformers import AutoConfig

from ..data.labelled import LabelledSeries, has_labels, load_labelled_dataset, read_labelled
from ..models.configuration_classifier import MLP_SIZES, Domain
from ..models.implicit_features import check_features, feature_settings
from .classifier_arguments import DomainArguments, DomainListArguments
from .labelled_arguments import ColumnArguments, QuantizerArguments
from .runs import public_name
from .summary import MAX_LABEL_CODES


@dataclass
class DomainData:
    """One data set of a run.

    Args:
        domain: Its labels and wording.
        is_new: Whether the model that the run starts from lacks it.
        dataset: Its splits as they were loaded.
        splits: Those that are used, checked.
        options: Its flags for the prompt and projector.
        columns: Its flags for the columns.
        shape: Its flags for a new quantizer.
    """

    domain: Domain
    is_new: bool
    dataset: DatasetDict
    splits: dict[str, LabelledSeries]
    options: DomainArguments
    columns: ColumnArguments
    shape: QuantizerArguments

    def only_names_a_code(self) -> bool:
        """Whether one summary code holds each answer. One layer can put that in words; combining tokens takes two."""
        has_summary = self.shape.learn_from_labels
        if not self.is_new:
            has_summary = bool(self.domain.quantizer["num_summary_codes"])
        elif self.options.quantizer:
            config = AutoConfig.from_pretrained(self.options.quantizer, trust_remote_code=False)
            has_summary = bool(getattr(config, "num_summary_codes", 0))
        shares_codes = self.domain.multi_label and len(self.domain.labels) > MAX_LABEL_CODES
        return has_summary and not shares_codes and not self.domain.text_names

    def identity(self) -> str:
        """Text that changes with the training rows and with the flags."""
        return repr((self.splits["train"].fingerprint(), self.domain, self.options, self.columns, self.shape))


def read_domains(
    sources: list[str], listed: DomainListArguments, shared: tuple[Any, ...], known: list[Domain], needs_labels: bool
) -> list[DomainData]:
    """Read the data sets `sources`.

    Args:
        sources: The values of `--dataset_name`.
        listed: Their names and own flags.
        shared: The `DomainArguments`, `ColumnArguments` and `QuantizerArguments` that hold for all.
        known: The domains of the checkpoint that the run starts from.
        needs_labels: False for pre-training.
    """
    names = listed.domain or [Path(public_name(source)).stem for source in sources]
    if len(names) != len(sources) or len(set(names)) < len(names):
        raise ValueError(f"Give each of the {len(sources)} data sets a name of its own with --domain, not {names}.")
    stored = {domain.name: domain for domain in known}
    if unknown := sorted(set(listed.settings) - {*names, *stored}):
        raise ValueError(
            f"--domain_settings names {unknown}, and the domains are {[*(stored | dict.fromkeys(names))]}."
        )
    domains = []
    for name, source in zip(names, sources, strict=True):
        with naming(name, len(names) > 1):
            flags = _own_flags(shared, listed.settings.get(name, {}))
            domains.append(_read_domain(name, source, stored.get(name), needs_labels, *flags))
    return domains


@contextmanager
def naming(name: str, is_one_of_several: bool) -> Iterator[None]:
    """Say which of several domains a `ValueError` is about."""
    try:
        yield
    except ValueError as error:
        if not is_one_of_several:
            raise
        raise ValueError(f"Domain {name!r}: {error}") from error


def _own_flags(shared: tuple[Any, ...], own: dict[str, Any]) -> list[Any]:
    names = [[field.name for field in fields(arguments)] for arguments in shared]
    if unknown := sorted(set(own).difference(*names)):
        raise ValueError(f"--domain_settings cannot set {unknown}. It can set {sorted(set().union(*names))}.")
    pairs = zip(shared, names, strict=True)
    return [replace(arguments, **{name: own[name] for name in part if name in own}) for arguments, part in pairs]


def _read_domain(
    name: str,
    source: str,
    stored: Domain | None,
    needs_labels: bool,
    options: DomainArguments,
    columns: ColumnArguments,
    shape: QuantizerArguments,
) -> DomainData:
    dataset = load_labelled_dataset(source)
    if "train" not in dataset:
        raise ValueError(f"The data set has no train split; its splits are {list(dataset)}.")
    if stored is not None:
        columns = _inherit_columns(columns, stored, dataset["train"].column_names)
    is_labelled = needs_labels or has_labels(dataset["train"], columns.label_column)
    if not is_labelled and stored is None and shape.learn_from_labels and not options.quantizer:
        raise ValueError(
            f"The data has no labels in a column {columns.label_column!r}, to fit summary codes to. Name them with "
            "--label_column, or pass --learn_from_labels false."
        )
    names = (columns.label_column if is_labelled else None, columns.context_columns)
    train = read_labelled(dataset["train"], *names, columns.group_column)
    if stored is not None and is_labelled:
        train = _in_stored_labels(train, stored)
    splits = {"train": train}
    if "validation" in dataset:
        splits["validation"] = read_labelled(dataset["validation"], *names, split="validation", labels=train.labels)
    if needs_labels and "test" in dataset and has_labels(dataset["test"], columns.label_column):
        splits["test"] = read_labelled(dataset["test"], *names, split="test", labels=train.labels)
    channels = {split: rows.series.num_channels for split, rows in splits.items()}
    channels |= {"checkpoint": stored.quantizer["num_channels"]} if stored else {}
    if len(set(channels.values())) > 1:
        raise ValueError(f"The splits differ in their number of channels: {channels}.")

    domain = stored or Domain(name, [], projector_sizes=list(MLP_SIZES) if options.projector == "mlp" else [])
    if is_labelled and (train.labels, train.multi_label) != (domain.labels, domain.multi_label):
        domain = replace(domain, labels=train.labels, multi_label=train.multi_label, answer_start="")
    domain = replace(
        domain,
        context_columns=list(train.contexts[0]),
        task=domain.task if options.task is None else options.task,
        template=domain.template if options.prompt_template is None else options.prompt_template,
        features=domain.features if options.features is None else list(map(feature_settings, options.features)),
    )
    check_features(domain.features)
    return DomainData(domain, stored is None, dataset, splits, options, columns, shape)


def _inherit_columns(columns: ColumnArguments, stored: Domain, present: list[str]) -> ColumnArguments:
    """The columns that the domain was trained with, wherever the flags name no others."""
    fitted_on = stored.quantizer.get("fitted_on") or {}
    earlier = {name: fitted_on[name] for name in ("label_column", "group_column") if fitted_on.get(name) in present}
    earlier["context_columns"] = stored.context_columns
    default = ColumnArguments()
    return replace(
        columns, **{name: earlier[name] for name in earlier if getattr(columns, name) == getattr(default, name)}
    )


def _in_stored_labels(rows: LabelledSeries, stored: Domain) -> LabelledSeries:
    labels = stored.labels or (stored.quantizer["fitted_on"] or {}).get("labels", [])
    multi_label = stored.multi_label if stored.labels else stored.quantizer["multi_label"]
    if rows.multi_label == multi_label and set(rows.labels) <= set(labels):
        return rows.with_labels(labels)
    if stored.quantizer["num_summary_codes"]:
        raise ValueError(
            f"The checkpoint's domain {stored.name!r} has summary codes for the labels {labels}, and this data "
            f"has {rows.labels}. Add it as a new domain, with another name in --domain."
        )
    return rows
