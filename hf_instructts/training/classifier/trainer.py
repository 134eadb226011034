"""TRL's `SFTTrainer`, set up for the classifier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch
from datasets import Dataset, concatenate_datasets
from transformers import EarlyStoppingCallback, SchedulerType, TrainingArguments
from trl import SFTConfig, SFTTrainer

from ...core.errors import Refusal
from ...models.classifier.modeling_classifier import InstructTSClassifier
from ...models.classifier.prompt import IGNORED
from ..runs import RunArguments
from ..runs.flags import refuse_flags
from .examples import collate

VALIDATION_EXAMPLES = 128  # of each domain
COMMON_TOKENS = 1024  # tokenizers number the commonest first
MOST_USUAL_RUNS, VALIDATIONS_PER_RUN, PATIENCE = 8, 5, 3
SORTED_STEPS = 4
SCHEDULE_FLAGS = (
    "max_steps lr_scheduler_type warmup_steps eval_strategy eval_steps save_strategy save_steps logging_steps".split()
)
# What TRL adds to `TrainingArguments` is about loading a model and preparing text.
TEXT_FLAGS = sorted({flag.name for flag in fields(SFTConfig)} - {flag.name for flag in fields(TrainingArguments)})


@dataclass
class ClassifierTrainingArguments(RunArguments, SFTConfig):
    """`SFTConfig` with the classifier's defaults. The number of steps follows the task, not the data's size."""

    dataset_name: list[str] | None = field(  # type: ignore[assignment]
        default=None, metadata={"help": "A Hub id, folder, file or built-in name for each domain."}
    )
    early_stopping_patience: int | None = field(
        default=None, metadata={"help": "Stop after this many validations without a lower loss, and keep the best."}
    )
    learning_rate: float | None = field(
        default=None, metadata={"help": "The language model's peak rate: by default 1e-3 for LoRA, 1e-4 in full."}
    )
    vocabulary_stride: int = field(
        default=16, metadata={"help": "Each step's softmax samples one in this many rare tokens; 1 takes them all."}
    )
    projector_learning_rate: float = field(default=5e-4, metadata={"help": "The projector's peak learning rate."})
    per_device_train_batch_size: int = field(default=16, metadata={"help": "Series in each process's batch."})
    per_device_eval_batch_size: int = field(default=32, metadata={"help": "The same, for validation."})
    num_train_epochs: float | None = field(default=None, metadata={"help": "Epochs, in place of --max_steps."})
    lr_scheduler_type: str = field(default="linear", metadata={"help": "The learning rate's schedule."})
    warmup_steps: float = field(default=0.05, metadata={"help": "Warm-up steps, or a share of all steps."})
    adam_beta2: float = field(default=0.98, metadata={"help": "Adam's decay of squared gradients."})
    logging_steps: float = field(default=0.1, metadata={"help": "Steps between logs, or a share of all steps."})
    eval_strategy: str = field(default="steps", metadata={"help": "When to measure the validation loss."})
    eval_steps: float = field(default=0.2, metadata={"help": "Steps between validations, or a share of all steps."})
    max_length: int | None = field(default=None, metadata={"help": "Unused: a prompt is never cut."})

    def __post_init__(self) -> None:
        refuse_flags(self, TEXT_FLAGS, "the classifier writes its own prompts, whole and apart, and has its own loss")
        self.dataset_name = [self.dataset_name] if isinstance(self.dataset_name, str) else self.dataset_name
        if self.vocabulary_stride < 1:
            raise Refusal(f"--vocabulary_stride must be at least 1, not {self.vocabulary_stride}.")
        if self.early_stopping_patience:
            self.load_best_model_at_end, self.metric_for_best_model = True, "loss"
        if self.gradient_checkpointing is None:  # TRL would turn it on
            self.activation_checkpointing: bool = bool(self.activation_checkpointing)
        self.prediction_loss_only = True
        self.ddp_broadcast_buffers = False  # they are the frozen quantizers'
        super().__post_init__()
        self.dataset_kwargs, self.label_names = {"skip_prepare_dataset": True}, ["labels"]

    def has_default_schedule(self) -> bool:
        """Whether no flag says how long to train, how the rate falls, or when to validate and save."""
        return all(getattr(self, name) == getattr(type(self), name) for name in SCHEDULE_FLAGS)

    def follow_validation(self, usual_steps: int) -> None:
        """Train until the validation loss stops falling, at a rate that needs no known end, and keep the best."""
        self.max_steps: int = MOST_USUAL_RUNS * usual_steps
        self.lr_scheduler_type, self.warmup_steps = SchedulerType.INVERSE_SQRT, usual_steps // VALIDATIONS_PER_RUN
        self.eval_steps = self.save_steps = self.logging_steps = usual_steps // VALIDATIONS_PER_RUN
        self.early_stopping_patience = self.early_stopping_patience or PATIENCE
        self.load_best_model_at_end, self.metric_for_best_model, self.greater_is_better = True, "loss", False

    @property
    def step_size(self) -> int:
        """The examples of one optimizer step."""
        return self.train_batch_size * self.gradient_accumulation_steps * self.world_size


class DomainSampler(torch.utils.data.Sampler):
    """A random order in which each step's examples are of one domain, and of like length.

    They then share the start of their prompts, and need little padding. `lengths` has an array for each domain.
    """

    def __init__(self, lengths: Sequence[np.ndarray], step_size: int, seed: int) -> None:
        self.lengths, self.step_size, self.seed, self.epoch = lengths, step_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return sum(map(len, self.lengths))

    def __iter__(self) -> Iterator[int]:
        random, steps, rest, first = np.random.default_rng([self.seed, self.epoch]), [], [], 0
        for lengths in self.lengths:
            whole, part = np.split(random.permutation(len(lengths)), [len(lengths) - len(lengths) % self.step_size])
            order = np.lexsort([lengths[whole], np.arange(len(whole)) // (SORTED_STEPS * self.step_size)])
            steps.append(first + whole[order].reshape(-1, self.step_size))
            rest.append(first + part)
            first += len(lengths)
        return iter(np.concatenate([random.permutation(np.concatenate(steps)).ravel(), *rest]).tolist())


class ClassifierTrainer(SFTTrainer):
    """Trains an `InstructTSClassifier` on rows of `Prompter.example`, given as a data set for each domain.

    The loss is `SFTTrainer`'s, but computed by the model: logits are made for the answer only, and the start of the
    prompt once for the whole batch.
    """

    def __init__(
        self,
        model: InstructTSClassifier,
        args: ClassifierTrainingArguments,
        train: list[Dataset],
        validation: list[Dataset],
    ) -> None:
        patience = args.early_stopping_patience
        super().__init__(
            model,
            args,
            data_collator=collate,
            processing_class=model.tokenizer,
            train_dataset=concatenate_datasets(train),
            eval_dataset=concatenate_datasets(validation),
            callbacks=[EarlyStoppingCallback(patience)] if patience else None,
        )
        # Of the prompts: answers differ in length by their label, and a step should have all labels.
        self.prompt_lengths = [np.array([_prompt_length(row) for row in rows["labels"]]) for rows in train]
        self.is_always_scored = torch.arange(len(model.tokenizer)) < COMMON_TOKENS
        labels = pc.unique(pc.list_flatten(self.train_dataset.data["labels"])).to_pylist()
        answers = [model.prompter(domain["name"]).answers for domain in model.config.domains]
        self.is_always_scored[list({*labels, *chain.from_iterable(chain(*answers))} - {IGNORED})] = True
        model.__dict__.pop("forward", None)  # TRL's fused head, which would bypass the projector

    def compute_loss(
        self,
        model: torch.nn.Module,
        inputs: dict,
        return_outputs: bool = False,
        num_items_in_batch: torch.Tensor | int | None = None,
    ) -> Any:
        counts = self._token_counts() if model.training and self.args.vocabulary_stride > 1 else None
        outputs = model(**inputs, token_counts=counts, num_items_in_batch=num_items_in_batch)
        loss = outputs.loss
        if num_items_in_batch is not None and self.args.average_tokens_across_devices:
            loss = loss * self.accelerator.num_processes  # the count is of all processes, whose gradients are averaged
        return (loss, outputs) if return_outputs else loss

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        """Give the new parts a learning rate of their own."""
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.model))
            groups: dict[tuple[float, float], list] = {}
            for name, weight in self.model.named_parameters():
                if weight.requires_grad:
                    is_new = not name.startswith("language_model.")
                    rate = self.args.projector_learning_rate if is_new else self.args.learning_rate
                    groups.setdefault((rate, self.args.weight_decay * (name in decayed)), []).append(weight)
            optimizer, settings = self.get_optimizer_cls_and_kwargs(self.args, self.model)
            self.optimizer: Any = optimizer(
                [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
                **settings,
            )
        return self.optimizer

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """Write none along the way: a card in `output_dir` describes a finished model."""

    def _send_telemetry(self) -> None:
        """TRL would report each run to the Hub."""

    def _token_counts(self) -> torch.Tensor:
        """The step's sample of the vocabulary, whose logits would otherwise be most of a shallow model's work."""
        counts, stride = torch.zeros(len(self.is_always_scored)), self.args.vocabulary_stride
        counts[self.state.global_step % stride :: stride] = stride
        return counts.masked_fill(self.is_always_scored, 1).to(self.args.device)

    def _get_train_sampler(self, train_dataset: Any = None) -> DomainSampler:
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return DomainSampler(self.prompt_lengths, self.args.step_size, seed)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: torch.nn.Module | None = None) -> None:
        # A checkpoint is several folders, where `Trainer` expects one file.
        self.model.load_state_dict(InstructTSClassifier.from_pretrained(resume_from_checkpoint).state_dict())

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(self.state.best_model_checkpoint)


def _prompt_length(labels: list[int]) -> int:
    return next((place for place, label in enumerate(labels) if label != IGNORED), len(labels))
