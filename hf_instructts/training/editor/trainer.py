"""The `Trainer` of both decoders."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import RandomSampler
from tqdm import tqdm
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments

from ...models.editor.modeling_editor import InstructTSEditor, InstructTSEditorOutput
from ...models.editor.paper import balancing_weight
from ..editor_arguments import EditorArguments
from ..runs.flags import refuse_flags
from .examples import Examples
from .muon import MuonAdamW
from .pairs import Pairs, augment, fit_gains, fit_sizes, make_pairs

LEARNING_RATES = {"flow": 3e-3, "paper": 1e-4}
FIRST_PHASES = {"flow": 0.4, "paper": 0.5}
MUON_RATE_FACTOR, MUON_WEIGHT_DECAY = 5, 0.05
OPTIMIZER_FLAGS = ("optim", "optim_args", "adam_beta1", "adam_beta2", "adam_epsilon")
EPOCHS, MIN_STEPS, MAX_STEPS = 80, 6_000, 12_000
PAIR_STEPS = 100  # steps between fresh edits for the shortcut to learn from
USES_PER_PAIR = 16
CALIBRATION_PAIRS, VALIDATION_PAIRS = 1_200, 256
PHASES = {
    "flow": ("learning what series of each description look like", "learning to make its edits in a few passes"),
    "paper": ("aligning series and descriptions", "learning to reconstruct series"),
}
SENTENCES_PER_STEP, JOINED_SENTENCES = 48, 16
UNWEIGHTED_EPOCHS = 11  # of the joint phase, before the gamma rule fixes the weight


class PhaseNames(TrainerCallback):
    """Say which of two phases the steps from here on belong to, as their losses cannot be compared."""

    def __init__(self, names: tuple[str, str], switch: int) -> None:
        self.names, self.switch, self.said = names, switch, -1

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, *others: Any, **kwargs: Any) -> None:
        phase = int(state.global_step >= self.switch)
        if phase != self.said and args.should_save:
            first, last = ((1, self.switch), (self.switch + 1, state.max_steps))[phase]
            tqdm.write(f"Phase {phase + 1} of 2, steps {first:,} to {last:,}: {self.names[phase]}.", sys.stderr)
        self.said = phase


class EditorTrainer(Trainer):
    """Train an `InstructTSEditor` in two phases.

    The flow first learns its velocity, with the encoders, and then teaches its edits to the shortcut. The paper's
    decoder first aligns its encoders, and then also reconstructs.

    Several processes give the model that one gives with the same total batch. Each reads the whole batch, draws the
    same random numbers and runs the small encoders on all of it, and then decodes its own share.

    Args:
        model: The editor.
        args: Its settings. A rate, a number of steps or a first phase that is unset gets a default here.
        train: From `make_examples`.
        validation: The same, or `None`.
        shift: The flow sees each window moved by up to this share of its length.
    """

    def __init__(
        self,
        model: InstructTSEditor,
        args: EditorArguments,
        train: Examples,
        validation: Examples | None = None,
        shift: float = 0.02,
        **kwargs: Any,
    ) -> None:
        self.editor, self.shift, decoder = model, shift, model.config.decoder
        if decoder == "flow":
            refuse_flags(args, OPTIMIZER_FLAGS, "the flow has an optimizer of its own")
        if args.lr_scheduler_type == "warmup_stable_decay":
            refuse_flags(args, ["lr_scheduler_kwargs"], "an editor's default schedule follows its phases")
        self.whole_batch = args.train_batch_size * args.world_size
        self.epoch_steps = max(1, len(train) // (self.whole_batch * args.gradient_accumulation_steps))
        if args.max_steps <= 0:
            default = min(MAX_STEPS, max(MIN_STEPS, EPOCHS * self.epoch_steps))
            args.max_steps = math.ceil(args.num_train_epochs * self.epoch_steps) if args.num_train_epochs else default
        args.num_train_epochs = args.max_steps / self.epoch_steps
        args.learning_rate = args.learning_rate or LEARNING_RATES[decoder]
        share = FIRST_PHASES[decoder] if args.first_phase is None else args.first_phase
        self.second_phase_start = int(share * args.max_steps)
        self.is_tuning = bool(args.model_name_or_path)
        if self.is_tuning:  # one phase: the flow's first, or the paper's second
            self.second_phase_start = args.max_steps if decoder == "flow" else 0
        self._pairs: tuple[int, Pairs] | None = None
        if validation is None:
            args.eval_strategy = "no"
        super().__init__(model, args, list, train_dataset=train, eval_dataset=validation, **kwargs)
        if not self.is_tuning:
            self.add_callback(PhaseNames(PHASES[decoder], self.second_phase_start))

    def _get_train_sampler(self, train_dataset: Any = None) -> RandomSampler:
        """An epoch is whole steps: the few windows left over differ each time, and too few windows are repeated."""
        size = self.epoch_steps * self.whole_batch * self.args.gradient_accumulation_steps
        return RandomSampler(self.train_dataset, num_samples=size)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is not None or self.editor.config.decoder == "paper":
            return super().create_optimizer(*args, **kwargs)
        flows, rate = filter(None, (self.editor.flows[-1], self.editor.changes)), self.args.learning_rate
        parts = [part for flow in flows for part in (flow.blocks, flow.mixer, flow.patches)]
        hidden = [weight for part in parts for weight in part.parameters() if weight.ndim == 2]
        rest = [weight for weight in self.editor.parameters() if all(weight is not other for other in hidden)]
        groups = [
            {"params": rest, "weight_decay": self.args.weight_decay},
            {"params": hidden, "muon": True, "lr": MUON_RATE_FACTOR * rate, "weight_decay": MUON_WEIGHT_DECAY},
        ]
        self.optimizer: Any = MuonAdamW(groups, rate, betas=(0.9, 0.98), fused=not self.args.fp16)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """The default schedule runs once in each phase, since the shortcut should learn from a settled flow."""
        if self.lr_scheduler is not None or self.args.lr_scheduler_type != "warmup_stable_decay":
            return super().create_scheduler(num_training_steps, optimizer)
        switch, warmup = self.second_phase_start, self.args.get_warmup_steps(num_training_steps)

        def factor(step: int) -> float:
            start, stop = (0, switch) if step < switch else (switch, num_training_steps)
            return min(1, (step - start + 1) / (warmup + 1), (stop - step) / max(1, 0.6 * (stop - start)))

        self.lr_scheduler: Any = torch.optim.lr_scheduler.LambdaLR(optimizer or self.optimizer, factor)
        return self.lr_scheduler

    def compute_loss(
        self, model: torch.nn.Module, inputs: list[int], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        if model.training:
            rows = self.accelerator.gather(torch.tensor(inputs, device=self.args.device)).tolist()
            first = self.args.process_index * len(inputs)
            with self._seeded(self.state.global_step, *rows):
                outputs = self._losses(model, self.train_dataset, rows, slice(first, first + len(inputs)))
        else:
            with self._seeded(inputs[0]):  # the same noise at every validation
                outputs = self._losses(model, self.eval_dataset, inputs, slice(None))
        return (outputs.loss, outputs) if return_outputs else outputs.loss

    @torch.no_grad()
    def prediction_step(
        self, model: torch.nn.Module, inputs: list[int], *args: Any, **kwargs: Any
    ) -> tuple[Tensor, None, None]:
        return self.compute_loss(model, inputs), None, None

    def _losses(
        self, model: torch.nn.Module, examples: Examples, rows: list[int], share: slice
    ) -> InstructTSEditorOutput:
        steps_in = self.state.global_step - self.second_phase_start
        # A validation comes after its step has been counted.
        if self.editor.config.decoder == "flow" and steps_in >= (0 if model.training else 1):
            pairs = self._current_pairs(steps_in // PAIR_STEPS) if model.training else self._validation_pairs
            return model(**pairs.sample(len(rows)), share=share)
        batch = examples.batch(rows)
        text_index = batch.pop("text_index")
        if self.editor.config.decoder == "flow":
            if model.training:
                batch.update(augment(batch["series"], batch["observed"], self.shift))
            return model(
                **self._prepare_input(batch | sample_sentences(examples.text, examples.text_levels)), share=share
            )
        batch["text"] = examples.text[text_index]
        outputs = model(**self._prepare_input(batch), reconstruct=steps_in >= 0, share=share)
        if model.training:
            self._follow_paper_schedule(steps_in, outputs)
        return outputs

    def _current_pairs(self, block: int) -> Pairs:
        """The flow's edits, which are made afresh every `PAIR_STEPS` steps."""
        if self._pairs is None or self._pairs[0] != block:
            steps = min(PAIR_STEPS, self.args.max_steps - self.second_phase_start)
            batch = self.whole_batch * self.args.gradient_accumulation_steps
            self._pairs = block, self._make_pairs(self.train_dataset, math.ceil(steps * batch / USES_PER_PAIR), block)
            if not block:
                fit_sizes(self.editor, self._pairs[1])
        return self._pairs[1]

    @cached_property
    def _validation_pairs(self) -> Pairs:
        return self._make_pairs(self.eval_dataset, min(len(self.eval_dataset), VALIDATION_PAIRS), -3)

    def _make_pairs(self, examples: Examples, count: int, key: int) -> Pairs:
        with self._seeded(key), self.editor.evaluating():  # seeded, so that a resumed run makes the same again
            return make_pairs(self.editor, examples, count, self.shift, self.accelerator)

    def calibrate(self) -> None:
        """After training, match the size of the shortcut's changes to the flow's. Every process must call this."""
        if self.editor.config.decoder == "flow" and not self.is_tuning:
            pairs = self._make_pairs(self.train_dataset, min(CALIBRATION_PAIRS, 4 * self.args.max_steps), -1)
            with self._seeded(-2):
                fit_gains(self.editor, pairs)

    @contextmanager
    def _seeded(self, *keys: int) -> Iterator[None]:
        """Draw random numbers that depend only on the run's seed and `keys`, and so are alike in every process."""
        with torch.random.fork_rng([self.args.device] if self.args.device.type == "cuda" else []):
            torch.manual_seed(hash((self.args.seed, *keys)))
            yield

    def _prepare_inputs(self, inputs: list[int]) -> list[int]:
        return inputs  # row numbers: `compute_loss` looks them up

    def floating_point_ops(self, inputs: list[int]) -> int:
        return 0

    def _follow_paper_schedule(self, steps_in: int, outputs: InstructTSEditorOutput) -> None:
        if self.is_tuning:  # few-shot tuning has a fixed weight
            return
        if steps_in == 0:
            self.optimizer.state.clear()  # the joint phase has a new optimiser
        if steps_in == min(
            UNWEIGHTED_EPOCHS * self.epoch_steps, (self.args.max_steps - self.second_phase_start) // 10
        ):
            assert outputs.alignment_loss is not None and outputs.decoder_loss is not None
            losses = self.accelerator.reduce(
                torch.stack([outputs.alignment_loss, outputs.decoder_loss]).detach(), "mean"
            )
            if losses.isfinite().all():  # otherwise the run is about to stop, with its cause
                self.editor.reconstruction_weight.fill_(balancing_weight(*losses.tolist(), self.args.gamma))  # type: ignore


def sample_sentences(features: Tensor, said: Tensor) -> dict[str, Tensor]:
    """Draw sentences, and join some pairs that speak of different attributes, as "London in winter" does."""
    first, second = torch.randint(len(features), (2, SENTENCES_PER_STEP))
    text, levels, other = features[first], said[first], said[second]
    joined = ((levels < 0) | (other < 0)).all(1) & (other >= 0).any(1) & (torch.arange(len(first)) < JOINED_SENTENCES)
    # The mean-pooled vector of two clauses is close to the sum of theirs.
    text[joined] = (text[joined] + features[second[joined]]) * 0.6
    levels[joined] = torch.maximum(levels, other)[joined]
    return {"text": text, "text_levels": levels}
