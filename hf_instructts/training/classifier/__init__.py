"""Teach a language model to name the labels of one or more domains: `instructts train classifier`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from datasets import Dataset

from ..familiarity import record_training_series
from ..runs import report, save_run, train_or_resume
from ..runs.output import bars_on_terminals_only, say
from ..scoring import Scorer
from .card import classifier_card, split_name
from .data import DomainData
from .examples import answer_examples, training_examples
from .setup import ClassifierRun, EncodedDomain, encode_rows, start_run
from .trainer import VALIDATION_EXAMPLES, ClassifierTrainer

COMMAND = "instructts train classifier"
STILL_FALLING = 0.95  # the last validation loss, over the lowest before it


@dataclass
class Results:
    """What a run measured, under the names of its domains' splits.

    Args:
        metrics: The figures of the validation rows, and of any test rows.
        parts: The last of those without each input and part of the model.
    """

    metrics: dict[str, dict[str, float]]
    parts: dict[str, pd.DataFrame]


@bars_on_terminals_only()
def main(argv: list[str] | None = None) -> None:
    """Train a classifier as the flags say, and save it with its card."""
    run = start_run(argv, COMMAND, default_steps, answers=True)
    results = train_classifier(run)
    if run.args.should_save:
        save_run(run.model, run.args, classifier_card(run, results.metrics, results.parts, COMMAND, argv))
        report(run.args, results.metrics)


def train_classifier(run: ClassifierRun) -> Results:
    """Train the run's language model and then, in the main process, calibrate and measure the whole."""
    args, results = run.args, Results({}, {})
    trainer = ClassifierTrainer(
        run.model,
        args,
        [training_examples(domain.train, domain.prompter, domain.size, args.seed) for domain in run.domains],
        [_validation_examples(domain, args.seed) for domain in run.domains],
    )
    say(f"Training the language model: {run.describe()}")
    train_or_resume(trainer, data_id=run.identity())
    run.model = trainer.accelerator.unwrap_model(run.model, keep_fp32_wrapper=False).eval()
    if any(domain.data.learns_from_rows() for domain in run.domains):
        _say_how_it_ended(trainer)
    if args.should_save:
        say("Calibrating and scoring")
        for domain in run.domains:
            _calibrate_and_measure(run, domain, results)
    return results


def default_steps(data: DomainData) -> int:
    """A domain's share of a run. More labels take longer to learn; more rows do not."""
    return 250 + min(8 * max(0, len(data.domain.labels) - 6), 750)


def _validation_examples(domain: EncodedDomain, seed: int) -> Dataset:
    rows = domain.validation.rows
    known = np.arange(len(rows)) if rows.multi_label else np.flatnonzero(rows.targets.any(1))
    watched = domain.validation.select(np.random.default_rng(0).permutation(known)[:VALIDATION_EXAMPLES])
    return Dataset.from_list(list(answer_examples(watched, domain.prompter, np.random.default_rng(seed))))


def _say_how_it_ended(trainer: ClassifierTrainer) -> None:
    losses = {entry["step"]: entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry}
    *earlier, last = losses.values() or [0]
    if earlier and last < STILL_FALLING * min(earlier):
        say("The validation loss was still falling at the last step. Train for longer, with --max_steps.")
    elif losses and trainer.args.load_best_model_at_end:
        say(f"Keeping step {min(losses, key=losses.__getitem__):,}, which had the lowest validation loss")


def _calibrate_and_measure(run: ClassifierRun, domain: EncodedDomain, results: Results) -> None:
    name, splits = domain.data.domain.name, {"validation": domain.validation}
    record_training_series(run.model, name, domain.data.splits["train"], run.args.seed)
    scorer = Scorer(run.model, name)
    scorer.calibrate(domain.validation)
    if test := domain.data.splits.get("test"):
        splits["test"] = encode_rows(run.model, name, test)
    for split, encoded in splits.items():
        results.metrics[key := split_name(run, domain, split)] = scorer.metrics(encoded)
    results.parts[key] = table = scorer.parts(encoded)
    say(table.rename_axis(columns=key).to_string(float_format="{:.3f}".format))
