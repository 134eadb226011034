"""What tuning and pre-training both start with: the model, a quantizer for each domain, and the encoded rows."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import numpy as np
from transformers import set_seed
from transformers.utils import logging
from trl.trainer.utils import disable_dropout_in_model

from ...core.errors import Refusal
from ...core.pretrained import load_config
from ...core.words import counted
from ...data.columns import refuse_rows
from ...data.labelled import LabelledSeries, read_labelled
from ...data.splits import hold_out, hold_out_labelled
from ...models.classifier.configuration_classifier import Domain, InstructTSClassifierConfig
from ...models.classifier.modeling_classifier import InstructTSClassifier
from ...models.classifier.prompt import Prompter
from ...models.quantizer.configuration_quantizer import InstructTSQuantizerConfig
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ...pipelines.loading import load_checkpoint
from ..encoded import EncodedSeries
from ..labelled_arguments import QuantizerArguments
from ..quantizer import QuantizerTrainingArguments, train_quantizer
from ..quantizer.codebooks import MAX_LABEL_CODES, question_codes
from ..quantizer.held_out import has_scores
from ..quantizer.summary import recover_scores
from ..runs import check_output_dir, last_checkpoint, parse_arguments
from ..runs.card import public_name
from ..runs.output import say
from .arguments import BackboneArguments, DomainArguments, DomainColumnArguments, DomainListArguments
from .data import DomainData, naming, read_domains
from .trainer import ClassifierTrainingArguments

LEARNING_RATES = {"projector": 0.0, "lora": 1e-3, "full": 1e-4}
MAX_EXAMPLES = 50_000  # of one domain; a longer run repeats them
MAX_VALIDATION_ROWS = 4096
PRETRAINED_PATCHES = 4  # beside summary codes. They add no accuracy, but pre-training has little else to predict
LAYERS_FOR_TEXT = 4
logger = logging.get_logger(__name__)


@dataclass
class EncodedDomain:
    """A domain that is ready for the trainer.

    Args:
        data: Its rows as they were read.
        prompter: The writer of its prompts.
        train: The rows that the language model may see.
        validation: Those that it may not.
        size: How many examples of it the run takes; 0 when epochs are over the rows themselves.
    """

    data: DomainData
    prompter: Prompter
    train: EncodedSeries
    validation: EncodedSeries
    size: int


@dataclass
class ClassifierRun:
    """A run of either recipe, up to the start of the language model's training."""

    args: ClassifierTrainingArguments
    backbone: BackboneArguments
    model: InstructTSClassifier
    domains: list[EncodedDomain]

    def identity(self) -> str:
        """Text that changes with the data, its codes, and the flags that `TrainingArguments` lacks."""
        domains = [(domain.data.identity(), domain.train.patch_codes) for domain in self.domains]
        return repr((self.backbone, domains, self.args.projector_learning_rate, self.args.vocabulary_stride))

    def describe(self) -> str:
        """What trains, and for how long."""
        args, layers = self.args, counted(self.model.config.num_layers or 0, "layer")
        length = counted(args.max_steps, "step") if args.max_steps > 0 else f"{args.num_train_epochs:g} epochs"
        length = (
            f"until the validation loss stops falling, {length} at most" if args.early_stopping_patience else length
        )
        return f"{layers} of {public_name(self.backbone.model_name_or_path)}, {length}"


def start_run(
    argv: list[str] | None,
    command: str,
    default_steps: Callable[[DomainData], int],
    answers: bool,
    loaded: Mapping[str, LabelledSeries] | None = None,
) -> ClassifierRun:
    """Read the flags and the data, and build the model.

    Args:
        argv: The flags.
        command: The command's name.
        default_steps: Gives the steps that a domain takes, where the flags set none.
        answers: Whether the run teaches the model to answer.
        loaded: Training rows in memory, which `--dataset_name` may name.
    """
    classes = [ClassifierTrainingArguments, BackboneArguments, DomainListArguments]
    args, backbone, listed, *shared = parse_arguments(
        [*classes, DomainArguments, DomainColumnArguments, QuantizerArguments], argv, command
    )
    check_output_dir(args)
    config = load_config(backbone.model_name_or_path)
    base = config if isinstance(config, InstructTSClassifierConfig) else None
    if base and not base.has_language_model:
        raise Refusal(f"{backbone.model_name_or_path} is a readout alone, with no language model to go on from.")
    if base and backbone.num_layers not in (None, 0, base.num_layers):
        raise Refusal(
            f"--num_layers is {backbone.num_layers}, and the checkpoint to go on from has {base.num_layers}."
        )
    known = [base.domain(fields["name"]) for fields in base.domains] if base else []
    say("Reading the data")
    domains = read_domains(args.dataset_name, listed, tuple(shared), known, answers, loaded or {})

    resumed = InstructTSClassifier.from_pretrained(path) if (path := last_checkpoint(args)) else None
    quantizers = {}
    for data in (data for data in domains if data.is_new):
        with naming(data.domain.name, len(domains) > 1):
            quantizers[data.domain.name] = quantizer = _new_quantizer(data, resumed, args, answers)
        data.domain = replace(data.domain, quantizer=quantizer.config.own_fields())
    is_open = answers and any(data.learns_from_rows() for data in domains)
    sizes = _settle_schedule(args, backbone.tuning, [default_steps(data) for data in domains], is_open)

    say(f"Loading {public_name(backbone.model_name_or_path)}")
    set_seed(args.seed)
    model = _start_model(backbone, base is not None, _default_layers(domains, answers))
    for data in domains:
        set_seed(args.seed + len(model.quantizers))
        _add_domain(model, data, quantizers.get(data.domain.name))
    set_seed(args.seed)
    model.set_tuning(backbone.tuning, backbone.lora_rank, [data.domain.name for data in domains])
    disable_dropout_in_model(model)
    model.to(args.device)
    say("Encoding the rows")
    encoded = []
    for data, size in zip(domains, sizes, strict=True):
        model.update_domain(data.domain.name, answers=answers)
        with naming(data.domain.name, len(domains) > 1):
            encoded.append(_encode(model, data, size, args.seed))
    return ClassifierRun(args, backbone, model, encoded)


def encode_rows(model: InstructTSClassifier, name: str, rows: LabelledSeries) -> EncodedSeries:
    """Rows of the domain `name`, with their codes and implicit features."""
    return EncodedSeries.encode(rows, model.quantizer(name)).with_features(model.prompter(name), model.device)


def _settle_schedule(args: ClassifierTrainingArguments, tuning: str, steps: list[int], is_open: bool) -> list[int]:
    """Fill in the rate and the steps that were left open, and return how many examples each domain gives."""
    args.learning_rate = LEARNING_RATES[tuning] if args.learning_rate is None else args.learning_rate
    if args.num_train_epochs is not None and args.max_steps <= 0:
        return [0] * len(steps)
    if is_open and args.has_default_schedule():
        args.follow_validation(sum(steps))
    args.num_train_epochs = 1
    args.max_steps = args.max_steps if args.max_steps > 0 else sum(steps)
    batches = np.ceil(np.array(steps) * min(args.max_steps, MAX_EXAMPLES * len(steps) // args.step_size) / sum(steps))
    return [max(1, int(count)) * args.step_size for count in batches]


def _default_layers(domains: Sequence[DomainData], answers: bool) -> int:
    """One layer can name a summary code. Free text needs several to be understood."""
    if any(data.domain.text_columns for data in domains):
        return LAYERS_FOR_TEXT
    [first, *others] = domains
    shares_codes = first.domain.multi_label and len(first.domain.labels) > MAX_LABEL_CODES
    return 2 if others or not answers or shares_codes or first.learns_from_rows() else 1


def _start_model(backbone: BackboneArguments, is_checkpoint: bool, default_layers: int) -> InstructTSClassifier:
    if is_checkpoint:
        model = load_checkpoint(backbone.model_name_or_path, "--model_name_or_path", InstructTSClassifier)
    else:
        layers = default_layers if backbone.num_layers is None else backbone.num_layers
        model = InstructTSClassifier.from_backbone(backbone.model_name_or_path, layers or None)
    if backbone.save_backbone:
        model.config.backbone = model.config.backbone_revision = None
    return model


def _new_quantizer(
    data: DomainData, resumed: InstructTSClassifier | None, args: ClassifierTrainingArguments, answers: bool
) -> InstructTSQuantizer:
    """The quantizer that a new domain has from an interrupted run, is given, or trains now."""
    name, options, rows = data.domain.name, data.options, data.splits["train"]
    if resumed is not None and any(fields["name"] == name for fields in resumed.config.domains):
        quantizer = resumed.quantizer(name)
    elif options.quantizer:
        quantizer = load_checkpoint(options.quantizer, "--quantizer", InstructTSQuantizer)
    else:
        with tempfile.TemporaryDirectory() as folder:
            shared = {flag: getattr(args, flag) for flag in ("bf16", "fp16", "disable_tqdm", "seed", "use_cpu")}
            run = QuantizerTrainingArguments(folder, max_steps=options.quantizer_steps, save_strategy="no", **shared)
            run.share_batch()
            shape, labelled = data.shape, rows if data.shape.learn_from_labels else None
            if labelled and shape.num_patches is None and shape.patch_size is None:
                shape = replace(shape, num_patches=0 if answers else PRETRAINED_PATCHES)
            quantizer = train_quantizer(rows.series, labelled, shape, data.columns, run, _held_out(data, args.seed))
    _check_labels(quantizer.config, rows)
    return quantizer


def _add_domain(model: InstructTSClassifier, data: DomainData, quantizer: InstructTSQuantizer | None) -> None:
    """Bring a domain into the model with its new quantizer, or update the one that the model has."""
    name, domain = data.domain.name, data.domain
    if quantizer is not None:
        model.add_domain(_with_question_codes(domain, quantizer), quantizer)
        return
    if not model.config.domain(name).labels:
        domain = _with_question_codes(domain, model.quantizer(name))
    model.update_domain(name, **{key: value for key, value in asdict(domain).items() if key != "name"})


def _with_question_codes(domain: Domain, quantizer: InstructTSQuantizer) -> Domain:
    codes = question_codes(quantizer.summary) if domain.multi_label and quantizer.summary else []
    return replace(domain, question_codes=codes)


def _check_labels(config: InstructTSQuantizerConfig, rows: LabelledSeries) -> None:
    seen = (config.fitted_on or {}).get("labels", rows.labels)  # format 1 has only their number
    fits = (seen, config.num_labels_seen, config.multi_label) == (rows.labels, len(rows.labels), rows.multi_label)
    if rows.labels and config.num_summary_codes and not fits:
        raise Refusal(
            f"The quantizer's summary codes were fitted to other labels than this data's {rows.labels}. Leave out "
            "--quantizer, to train one for them."
        )


def _find_held_out_scores(quantizer: InstructTSQuantizer, data: DomainData) -> None:
    """For a summary that was fitted on another computer, try whether the training rows are those of its fit."""
    if quantizer.summary is None or has_scores(quantizer):
        return
    fitted_on = {"labels": data.domain.labels, **(quantizer.config.fitted_on or {})}
    with suppress(Refusal):  # other rows need not have those columns
        rows = data.splits["train"]
        if data.dataset is not None:
            rows = read_labelled(data.dataset["train"], **fitted_on, multi_label=quantizer.config.multi_label)
        recover_scores(quantizer, rows)
    if not has_scores(quantizer):
        logger.warning("The quantizer was fitted to other rows. Where these overlap them, validation is too hopeful.")


def _encode(model: InstructTSClassifier, data: DomainData, size: int, seed: int) -> EncodedDomain:
    """Encode no more rows than the run can use."""
    prompter, quantizer, rows = (
        model.prompter(data.domain.name),
        model.quantizer(data.domain.name),
        data.splits["train"],
    )
    for split, part in data.splits.items():
        _check_fit(prompter, quantizer, part, split)
    _find_held_out_scores(quantizer, data)

    def encode(source: LabelledSeries, chosen: np.ndarray, limit: int) -> EncodedSeries:
        if limit and len(chosen) > limit:
            strata = [target.tobytes() for target in source.targets[chosen]]
            chosen = chosen[~hold_out(len(chosen), 1 - limit / len(chosen), strata=strata, seed=seed)]
        return encode_rows(model, data.domain.name, source.select(chosen))

    source, is_held = data.splits.get("validation", rows), _held_out(data, seed)
    trained, validated = (
        np.flatnonzero(~is_held),
        np.flatnonzero(is_held) if source is rows else np.arange(len(source)),
    )
    train = encode(rows, trained, size if data.domain.features or not size else MAX_EXAMPLES)
    return EncodedDomain(data, prompter, train, encode(source, validated, MAX_VALIDATION_ROWS), size)


def _held_out(data: DomainData, seed: int) -> np.ndarray:
    """Which training rows serve for validation."""
    rows = data.splits["train"]
    if "validation" in data.splits:
        return np.zeros(len(rows), bool)
    return hold_out_labelled(rows.targets, data.columns.validation_fraction, groups=rows.groups, seed=seed)


def _check_fit(prompter: Prompter, quantizer: InstructTSQuantizer, rows: LabelledSeries, split: str) -> None:
    """Name the rows whose prompts cannot fit, by their place in the data."""
    faults = {}
    for row, (length, context) in enumerate(zip(rows.series.lengths.tolist(), rows.contexts, strict=True)):
        try:
            prompter.check_length(quantizer.count_codes(length), context)
        except Refusal as error:
            faults[row] = str(error)
    refuse_rows(faults, f"the {split} split")
