"""Next-token pre-training on the prompts of several domains, without answers: `instructts train pretrain`."""

from datasets import Dataset

from .classifier.card import classifier_card, split_name
from .classifier.examples import prompt_examples
from .classifier.setup import EncodedDomain, start_run
from .classifier.trainer import VALIDATION_EXAMPLES, ClassifierTrainer
from .runs import report, save_run, train_or_resume
from .runs.output import bars_on_terminals_only, say

COMMAND = "instructts train pretrain"
STEPS_PER_DOMAIN = 100


@bars_on_terminals_only()
def main(argv: list[str] | None = None) -> None:
    """Pre-train as the flags say, and save a checkpoint that `instructts train classifier` goes on from."""
    run = start_run(argv, COMMAND, lambda data: STEPS_PER_DOMAIN, answers=False)
    args = run.args
    train = [
        prompt_examples(domain.train.repeated(domain.size or len(domain.train.rows), args.seed), domain.prompter, True)
        for domain in run.domains
    ]
    validation = [_validation_examples(domain) for domain in run.domains]
    trainer = ClassifierTrainer(run.model, args, train, validation)
    say(f"Pre-training the language model: {run.describe()}")
    train_or_resume(trainer, data_id=run.identity())
    metrics = {
        split_name(run, domain, "validation"): {"loss": trainer.evaluate(examples)["eval_loss"]}
        for domain, examples in zip(run.domains, validation, strict=True)
    }
    if args.should_save:
        run.model = trainer.accelerator.unwrap_model(run.model, keep_fp32_wrapper=False)
        save_run(run.model, args, classifier_card(run, metrics, {}, COMMAND, argv))
        report(args, metrics)


def _validation_examples(domain: EncodedDomain) -> Dataset:
    rows = domain.validation.repeated(min(len(domain.validation.rows), VALIDATION_EXAMPLES), seed=0)
    return prompt_examples(rows, domain.prompter, learn_opening=False)
