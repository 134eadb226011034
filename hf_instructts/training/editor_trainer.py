"""The `Trainer` of both decoders."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import Trainer

from ..models.editor_paper import balancing_weight
from ..models.modeling_editor import SOLVER_STEPS, InstructTSEditor
from .editor_arguments import EditorArguments
from .editor_data import Examples
from .muon import MuonAdamW

LEARNING_RATES = {"flow": 3e-3, "paper": 1e-4}
FIRST_PHASES = {"flow": 0.5, "paper": 0.5}
MUON_RATE_FACTOR, MUON_WEIGHT_DECAY = 5, 0.05
EPOCHS, MIN_STEPS, MAX_STEPS = 80, 3_000, 10_000
PATH_STEPS = 100  # steps between fresh paths for the jumps to learn from
JUMPS_PER_PATH = 12
SENTENCES_PER_STEP, JOINED_SENTENCES = 48, 16
UNWEIGHTED_EPOCHS = 11  # of the joint phase, before the gamma rule fixes the weight


class EditorTrainer(Trainer):
    """Train an `InstructTSEditor` in two phases.

    The flow first learns its velocity, with the encoders, and then its jumps from its own paths. The paper's decoder
    first aligns its encoders, and then also reconstructs.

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
        batch = args.train_batch_size * args.world_size * args.gradient_accumulation_steps
        self.epoch_steps = math.ceil(len(train) / batch)
        if args.max_steps <= 0:
            default = min(MAX_STEPS, max(MIN_STEPS, EPOCHS * self.epoch_steps))
            args.max_steps = math.ceil(args.num_train_epochs * self.epoch_steps) if args.num_train_epochs else default
        args.num_train_epochs = args.max_steps / self.epoch_steps
        args.learning_rate = args.learning_rate or LEARNING_RATES[decoder]
        share = FIRST_PHASES[decoder] if args.first_phase is None else args.first_phase
        if not 0 <= share < 1:
            raise ValueError(f"--first_phase must be from 0 up to, but not including, 1; it is {share}.")
        self.second_phase_start = int(share * args.max_steps)
        self.is_tuning = bool(args.model_name_or_path)
        if self.is_tuning:  # one phase: the flow's first, or the paper's second
            self.second_phase_start = args.max_steps if decoder == "flow" else 0
        self._paths: tuple[int, Tensor, Tensor] | None = None
        # A last batch of one row would break batch norm.
        args.dataloader_drop_last = args.dataloader_drop_last or len(train) % args.train_batch_size == 1 < len(train)
        if validation is None:
            args.eval_strategy = "no"
        super().__init__(model, args, list, train_dataset=train, eval_dataset=validation, **kwargs)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is not None or self.editor.config.decoder == "paper":
            return super().create_optimizer(*args, **kwargs)
        flows, rate = (self.editor.flows[-1], self.editor.jumps), self.args.learning_rate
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
        """The default schedule runs once in each phase, since the jumps should learn from a settled flow."""
        if self.lr_scheduler is not None or self.args.lr_scheduler_type != "warmup_stable_decay":
            return super().create_scheduler(num_training_steps, optimizer)
        switch, warmup = self.second_phase_start, self.args.get_warmup_steps(num_training_steps)

        def factor(step: int) -> float:
            start, stop = (0, switch) if step < switch else (switch, num_training_steps)
            return min(1, (step - start + 1) / (warmup + 1), (stop - step) / max(1, 0.6 * (stop - start)))

        self.lr_scheduler: Any = torch.optim.lr_scheduler.LambdaLR(optimizer or self.optimizer, factor)
        return self.lr_scheduler

    def compute_loss(self, model: Any, inputs: list[int], return_outputs: bool = False, **kwargs: Any) -> Any:
        examples = self.train_dataset if model.training else self.eval_dataset
        batch, steps_in = examples.batch(inputs), self.state.global_step - self.second_phase_start
        text_index = batch.pop("text_index")
        if self.editor.config.decoder == "paper":
            batch["text"] = examples.text[text_index]
            outputs = model(**self._prepare_input(batch), reconstruct=steps_in >= 0)
            if model.training:
                self._follow_paper_schedule(steps_in, outputs)
        elif model.training and steps_in >= 0:
            outputs = model(**self._sample_paths(steps_in, len(inputs)))
        else:
            if model.training:
                batch.update(_augment(batch["series"], batch["observed"], self.shift))
            outputs = model(**self._prepare_input(batch | _sample_sentences(examples)))
        return (outputs.loss, outputs) if return_outputs else outputs.loss

    def prediction_step(self, model: Any, inputs: list[int], *args: Any, **kwargs: Any) -> tuple[Tensor, None, None]:
        with self._seeded(inputs[0]):  # the same noise at every validation
            return self.compute_loss(model, inputs).detach(), None, None

    def _sample_paths(self, steps_in: int, count: int) -> dict[str, Tensor]:
        """Draw from the flow's paths: of training series to noise, and from there to another series' description."""
        editor, flow, block = self.editor, self.editor.flows[0], steps_in // PATH_STEPS
        if steps_in == 0 and self._paths is None:
            editor.jumps.load_state_dict(flow.state_dict())
        if self._paths is None or self._paths[0] != block:
            steps = min(PATH_STEPS, self.args.max_steps - self.second_phase_start)
            wanted = math.ceil(steps * self.args.train_batch_size / JUMPS_PER_PATH / 2)
            paths, levels = [], []
            # Seeded by the step, so that a resumed run makes the same paths again.
            with self._seeded(hash((self.args.seed, self.args.process_index, block))):
                for rows in torch.randint(len(self.train_dataset), (wanted,)).split(
                    64 if self.args.use_cpu else wanted
                ):
                    batch = self.train_dataset.batch(rows)
                    series = _augment(batch["series"], batch["observed"], self.shift)["series"].to(self.args.device)
                    source = batch["levels"].to(self.args.device)
                    target = torch.where(torch.rand_like(source.float()) < 0.5, source.roll(1, 0), source)
                    there = flow.to_noise(series, torch.randn_like(series), editor.condition(source), SOLVER_STEPS)
                    paths += [there, flow.from_noise(there, editor.condition(target), SOLVER_STEPS)]
                    levels += [source, target]
            self._paths = (block, torch.cat(paths, 1), torch.cat(levels))
        _, all_paths, all_levels = self._paths
        rows = torch.randint(len(all_levels), (count,))
        return {"paths": all_paths[:, rows], "levels": all_levels[rows]}

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Work without gradients, and without using up any of training's random numbers."""
        with torch.no_grad(), torch.random.fork_rng([self.args.device] if self.args.device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield

    def _prepare_inputs(self, inputs: list[int]) -> list[int]:
        return inputs  # row numbers: `compute_loss` looks them up

    def floating_point_ops(self, inputs: list[int]) -> int:
        return 0

    def _follow_paper_schedule(self, steps_in: int, outputs: Any) -> None:
        if self.is_tuning:  # few-shot tuning has a fixed weight
            return
        if steps_in == 0:
            self.optimizer.state.clear()  # the joint phase has a new optimiser
        if steps_in == min(
            UNWEIGHTED_EPOCHS * self.epoch_steps, (self.args.max_steps - self.second_phase_start) // 10
        ):
            losses = self.accelerator.reduce(
                torch.stack([outputs.alignment_loss, outputs.decoder_loss]).detach(), "mean"
            )
            self.editor.reconstruction_weight.fill_(balancing_weight(*losses.tolist(), self.args.gamma))  # type: ignore


def _sample_sentences(examples: Examples) -> dict[str, Tensor]:
    """Draw sentences, and join some pairs that speak of different attributes, as "London in winter" does."""
    first, second = torch.randint(len(examples.text), (2, SENTENCES_PER_STEP))
    text, levels, other = examples.text[first], examples.text_levels[first], examples.text_levels[second]
    joined = ((levels < 0) | (other < 0)).all(1) & (other >= 0).any(1) & (torch.arange(len(first)) < JOINED_SENTENCES)
    # The mean-pooled vector of two clauses is close to the sum of theirs.
    text[joined] = (text[joined] + examples.text[second[joined]]) * 0.6
    levels[joined] = torch.maximum(levels, other)[joined]
    return {"text": text, "text_levels": levels}


def _augment(series: Tensor, observed: Tensor, shift: float) -> dict[str, Tensor]:
    """Move windows a little in time and resize them a little about their means, which rarely changes a description."""
    count, channels, length = series.shape
    reach = int(shift * length)
    time = (torch.arange(length) + torch.randint(-reach, reach + 1, (count, 1, 1))).abs()
    time = (length - 1 - (length - 1 - time).abs()).expand(-1, channels, -1)  # mirrored at both ends
    moved, size = series.gather(-1, time), torch.empty(count, 1, 1).uniform_(0.95, 1.05)
    moved = (moved - moved.mean(-1, keepdim=True)) * size + series.mean(-1, keepdim=True)
    return {"series": moved, "observed": observed.gather(-1, time)}
