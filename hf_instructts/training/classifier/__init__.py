"""Teach a language model to name the labels of one or more domains: `instructts train classifier`."""

import numpy as np
from datasets import Dataset

from ...evaluation.classification import classification_metrics, predict_probabilities
from ...pipelines.classification import TimeSeriesClassificationPipeline
from ..calibration import fit_temperature
from ..runs import report, save_run, train_or_resume
from .card import classifier_card, split_name
from .data import DomainData
from .examples import answer_examples, mix_with_variants
from .familiarity import record_training_series
from .setup import ClassifierRun, EncodedDomain, start_run
from .trainer import VALIDATION_EXAMPLES, ClassifierTrainer

COMMAND = "instructts train classifier"
CONTEXT_DROPOUT = 0.03


def main(argv: list[str] | None = None) -> None:
    """Train a classifier as the flags say, and save it with its card."""
    run = start_run(argv, COMMAND, default_steps, answers=True)
    args = run.args
    trainer = ClassifierTrainer(
        run.model,
        args,
        [_training_examples(domain, args.seed) for domain in run.domains],
        [_validation_examples(domain, args.seed) for domain in run.domains],
    )
    train_or_resume(trainer, data_id=run.identity())
    if not args.should_save:
        return
    run.model = trainer.accelerator.unwrap_model(run.model, keep_fp32_wrapper=False).eval()
    metrics = {
        split_name(run, domain, split): figures
        for domain in run.domains
        for split, figures in _calibrate_and_measure(run, domain).items()
    }
    save_run(run.model, args, classifier_card(run, metrics, COMMAND, argv))
    report(args, metrics)


def default_steps(data: DomainData) -> int:
    """A domain's share of a run. More labels take longer to learn; more rows do not."""
    return 250 + min(8 * max(0, len(data.domain.labels) - 6), 750)


def _training_examples(domain: EncodedDomain, seed: int) -> Dataset:
    rows = domain.train
    if domain.size and rows.scores is not None:
        parts = mix_with_variants(rows, domain.size, seed)
    else:
        parts = [rows.repeated(domain.size, seed)]
    return answer_examples(parts, domain.prompter, seed, CONTEXT_DROPOUT)


def _validation_examples(domain: EncodedDomain, seed: int) -> Dataset:
    rows = domain.validation.rows
    known = np.arange(len(rows)) if rows.multi_label else np.flatnonzero(rows.targets.any(1))
    watched = np.random.default_rng(0).permutation(known)[:VALIDATION_EXAMPLES]
    return answer_examples([domain.validation.select(watched)], domain.prompter, seed)


def _calibrate_and_measure(run: ClassifierRun, domain: EncodedDomain) -> dict[str, dict[str, float]]:
    model, name, rows = run.model, domain.data.domain.name, domain.validation.rows
    record_training_series(model, name, domain.data.splits["train"], run.args.seed)
    logits = model.score(domain.validation.prompts(domain.prompter), name)
    model.update_domain(name, temperature=fit_temperature(logits, rows.targets, rows.multi_label))
    probabilities = model.calibrate(logits, name).numpy()
    metrics = {"validation": classification_metrics(probabilities, rows.targets, rows.multi_label)}
    if test := domain.data.splits.get("test"):
        classify = TimeSeriesClassificationPipeline(model, device=run.args.device)
        probabilities = predict_probabilities(classify, test, domain=name)
        metrics["test"] = classification_metrics(probabilities, test.targets, rows.multi_label)
    return metrics
