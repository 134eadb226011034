"""Train a classifier, and first a quantizer if none is given: `instructts train classifier`."""

import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from datasets import DatasetDict
from huggingface_hub import ModelCard
from transformers import AutoModel, set_seed
from transformers.utils import logging
from trl.trainer.utils import disable_dropout_in_model

from ..data.labelled import LabelledSeries, has_labels, read_labelled
from ..data.loading import load_series_dataset
from ..data.splits import hold_out
from ..evaluation.classification import classification_metrics, predict_probabilities
from ..models.configuration_classifier import DEFAULT_TASK, DEFAULT_TEMPLATE, MLP_SIZES, TUNINGS, Domain
from ..models.modeling_classifier import InstructTSClassifier
from ..models.modeling_quantizer import InstructTSQuantizer
from ..models.pipeline_classification import TimeSeriesClassificationPipeline
from .calibration import fit_temperature
from .classifier_examples import EncodedSeries, mix_with_variants, tokenize
from .classifier_trainer import ClassifierTrainer, ClassifierTrainingArguments
from .labelled_arguments import ColumnArguments, QuantizerArguments
from .quantizer import DEFAULT_STEPS, QuantizerTrainingArguments, train_quantizer
from .runs import (
    build_model_card,
    check_output_dir,
    last_checkpoint,
    parse_arguments,
    public_name,
    report,
    save_run,
    train_or_resume,
)
from .summary import fit_readout

COMMAND = "instructts train classifier"
LEARNING_RATES = {"projector": 0.0, "lora": 3e-4, "full": 1e-4}
MAX_VARIANTS = 50_000
VALIDATION_EXAMPLES = 128
CONTEXT_DROPOUT = 0.03
logger = logging.get_logger(__name__)


@dataclass
class ClassifierArguments:
    """The language model, its prompt and its quantizer."""

    model_name_or_path: str = field(default="openai-community/gpt2", metadata={"help": "Any causal language model."})
    num_layers: int = field(default=2, metadata={"help": "How many of its layers to keep; 0 keeps all."})
    tuning: str = field(default="lora", metadata={"help": "What to train of it.", "choices": TUNINGS})
    lora_rank: int = field(default=16, metadata={"help": "The rank of the LoRA adapter."})
    projector: str = field(default="mlp", metadata={"help": "How codes are embedded.", "choices": ("mlp", "linear")})
    save_backbone: bool = field(default=False, metadata={"help": "Copy a frozen language model into the checkpoint."})
    task: str = field(default=DEFAULT_TASK, metadata={"help": "The instruction that the prompt opens with."})
    prompt_template: str = field(
        default=DEFAULT_TEMPLATE, metadata={"help": "The prompt, with {task}, {labels}, {series} and {context}."}
    )
    domain: str | None = field(default=None, metadata={"help": "A name for this kind of series; the data set's."})
    quantizer: str | None = field(default=None, metadata={"help": "A trained quantizer. Without one, one is trained."})
    quantizer_steps: int = field(default=DEFAULT_STEPS, metadata={"help": "Training steps of that new quantizer."})


def main(argv: list[str] | None = None) -> None:
    """Train a classifier as the flags say, and save it with its card."""
    args, options, columns, shape = parse_arguments(
        [ClassifierTrainingArguments, ClassifierArguments, ColumnArguments, QuantizerArguments], argv, COMMAND
    )
    check_output_dir(args)
    dataset = load_series_dataset(args.dataset_name)
    splits = _read_splits(dataset, columns)
    rows = splits["train"]
    domain = Domain(
        name=options.domain or Path(public_name(args.dataset_name)).stem,
        labels=rows.labels,
        multi_label=rows.multi_label,
        context_columns=list(rows.contexts[0]),
        task=options.task,
        template=options.prompt_template,
        projector_sizes=list(MLP_SIZES) if options.projector == "mlp" else [],
    )
    if options.num_layers < 0:
        raise ValueError(f"--num_layers must be 0, for all, or more, not {options.num_layers}.")
    set_seed(args.seed)
    model = InstructTSClassifier.from_backbone(options.model_name_or_path, options.num_layers or None)
    model.set_tuning(options.tuning, options.lora_rank)
    disable_dropout_in_model(model)
    if options.save_backbone:
        model.config.backbone = model.config.backbone_revision = None

    quantizer, held_out = _find_or_train_quantizer(dataset, rows, options, shape, columns, args)
    set_seed(args.seed)
    model.add_domain(domain, quantizer)
    model.to(args.device)
    prompter = model.prompter()
    encoded = EncodedSeries.encode(rows, model.quantizers[0], held_out)
    encoded.prompts(prompter, "train")  # a row that cannot fit is named now, by its place in the data
    if "test" in splits:
        _check_fit(model, splits["test"])
    if "validation" in splits:
        trained, source = np.arange(len(rows)), EncodedSeries.encode(splits["validation"], model.quantizers[0])
        validated = np.arange(len(source.rows))
    else:
        is_held = _choose_validation(rows, columns.validation_fraction, args.seed)
        trained, source, validated = np.flatnonzero(~is_held), encoded, np.flatnonzero(is_held)
    validation = source.select(validated)
    validation_prompts = validation.prompts(prompter, "validation")

    size = _settle_schedule(args, options.tuning, rows)
    parts = mix_with_variants(encoded, trained, size, args.seed) if size and encoded.scores is not None else None
    known = validated if rows.multi_label else validated[validation.rows.targets.any(1)]
    watched = np.random.default_rng(0).permutation(known)[:VALIDATION_EXAMPLES]
    trainer = ClassifierTrainer(
        model,
        args,
        train_dataset=tokenize(parts or [encoded.select(trained)], prompter, args.seed, CONTEXT_DROPOUT),
        eval_dataset=tokenize([source.select(watched)], prompter, args.seed),
    )
    train_or_resume(trainer, data_id=repr((rows.fingerprint(), options, columns, shape)))
    if not args.should_save:
        return

    model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
    targets = validation.rows.targets
    model.config.domains[0]["temperature"] = fit_temperature(
        model.score(validation_prompts), targets, rows.multi_label
    )
    probabilities = model.probabilities(validation_prompts).numpy()
    metrics = {"validation": classification_metrics(probabilities, targets, rows.multi_label)}
    if test := splits.get("test"):
        probabilities = predict_probabilities(TimeSeriesClassificationPipeline(model, device=args.device), test)
        metrics["test"] = classification_metrics(probabilities, test.targets, rows.multi_label)
    save_run(model, args, _card(model, rows, metrics, options, args, argv))
    report(args, metrics)


def default_steps(rows: LabelledSeries) -> int:
    """The length of a run. More labels, and context, take longer to learn; more rows do not."""
    return min(250 + 8 * max(0, len(rows.labels) - 6), 1000) + 150 * bool(rows.contexts[0])


def _read_splits(dataset: DatasetDict, columns: ColumnArguments) -> dict[str, LabelledSeries]:
    """Read every split before any training, so that a fault in one costs no work. An unlabelled test split is left."""
    if "train" not in dataset:
        raise ValueError(f"The data set has no train split; its splits are {list(dataset)}.")
    names = (columns.label_column, columns.context_columns)
    splits = {"train": read_labelled(dataset["train"], *names, columns.group_column)}
    for split in ("validation", "test"):
        if split in dataset and (split == "validation" or has_labels(dataset[split], columns.label_column)):
            splits[split] = read_labelled(dataset[split], *names, split=split, labels=splits["train"].labels)
    channels = {split: len(rows.series[0]) for split, rows in splits.items()}
    if len(set(channels.values())) > 1:
        raise ValueError(f"The splits differ in their number of channels: {channels}.")
    return splits


def _find_or_train_quantizer(
    dataset: DatasetDict,
    rows: LabelledSeries,
    options: ClassifierArguments,
    shape: QuantizerArguments,
    columns: ColumnArguments,
    args: ClassifierTrainingArguments,
) -> tuple[InstructTSQuantizer, torch.Tensor | None]:
    """The quantizer, and the held-out summary scores of `rows` if it was fitted to them."""
    if checkpoint := last_checkpoint(args):
        quantizer = InstructTSClassifier.from_pretrained(checkpoint).quantizers[0]
    elif options.quantizer:
        quantizer = AutoModel.from_pretrained(options.quantizer, trust_remote_code=False)
        if not isinstance(quantizer, InstructTSQuantizer):
            raise ValueError(f"--quantizer {options.quantizer} is a {type(quantizer).__name__}, not a quantizer.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            shared = {name: getattr(args, name) for name in ("bf16", "fp16", "disable_tqdm", "seed", "use_cpu")}
            run = QuantizerTrainingArguments(folder, max_steps=options.quantizer_steps, save_strategy="no", **shared)
            return train_quantizer(rows.series, rows if shape.learn_from_labels else None, shape, columns, run)
    fitted_on = dict(quantizer.config.fitted_on or {})
    if not fitted_on:
        return quantizer, None
    fingerprint, needed = fitted_on.pop("fingerprint"), [fitted_on["label_column"], *fitted_on["context_columns"]]
    if {*needed, fitted_on["group_column"]} <= {*dataset["train"].column_names, None}:
        fitted = read_labelled(dataset["train"], **fitted_on)
        if fitted.fingerprint() == fingerprint:
            return quantizer, fit_readout(quantizer.to(args.device), fitted).held_out
    logger.warning("The quantizer was fitted to other rows. Where they overlap with these, validation is too hopeful.")
    return quantizer, None


def _choose_validation(rows: LabelledSeries, fraction: float, seed: int) -> np.ndarray:
    """Which rows to hold out from the language model, leaving it some of every label."""
    strata = [target.tobytes() for target in rows.targets]
    is_held = hold_out(len(rows), fraction, groups=rows.groups, strata=strata, seed=seed)
    if (lost := ~rows.targets[~is_held].any(0)).any():
        has_lost = rows.targets[:, lost].any(1)
        is_held[has_lost] = hold_out(len(rows), fraction, strata=strata, seed=seed)[has_lost]
    return is_held if is_held.any() else hold_out(len(rows), fraction, strata=strata, seed=seed)


def _check_fit(model: InstructTSClassifier, test: LabelledSeries) -> None:
    codes = [[0] * model.quantizers[0].count_codes(values.shape[1]) for values in test.series]
    EncodedSeries(test, model.quantizers[0], codes, None).prompts(model.prompter(), "test")


def _settle_schedule(args: ClassifierTrainingArguments, tuning: str, rows: LabelledSeries) -> int:
    """Fill in the rate and the steps that were left open, and return how many examples the run will see."""
    args.learning_rate = LEARNING_RATES[tuning] if args.learning_rate is None else args.learning_rate
    if args.num_train_epochs is not None and args.max_steps <= 0:
        return 0  # epochs are over the rows themselves
    args.num_train_epochs = 1
    args.max_steps = args.max_steps if args.max_steps > 0 else default_steps(rows)
    per_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    return min(args.max_steps * per_step, MAX_VARIANTS)


def _card(
    model: InstructTSClassifier,
    rows: LabelledSeries,
    metrics: dict[str, dict[str, float]],
    options: ClassifierArguments,
    args: ClassifierTrainingArguments,
    argv: list[str] | None,
) -> ModelCard:
    domain, lengths = model.config.domain(), [values.shape[1] for values in rows.series]
    shape = (len(rows.series[0]), math.ceil(np.median(lengths)))
    context = f", context={dict.fromkeys(domain.context_columns)}" if domain.context_columns else ""
    return build_model_card(
        args,
        command=COMMAND,
        argv=argv,
        task="time-series-classification",
        summary=f"Gives a series of {shape[0]} channels a probability for each of: {model.prompter().label_list}. "
        f"The first {model.config.num_layers} layers of `{public_name(options.model_name_or_path)}` "
        f"(tuning: {options.tuning}) read it as codes.",
        usage="import hf_instructts, numpy\nfrom transformers import pipeline\n\n"
        'classify = pipeline("time-series-classification", model="MODEL")\n'
        f"classify(numpy.random.randn{shape}{context})",
        data=f"{len(rows):,} series of up to {max(lengths):,} steps.",
        metrics=metrics,
        limits="It expects the training data's channels, units and sampling rate, and knows no other labels. Its "
        "probabilities are calibrated on rows like the training data. The validation rows set that calibration.",
        base_model=options.model_name_or_path,
    )
