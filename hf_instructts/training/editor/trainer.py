"""The `Trainer` of both decoders."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import RandomSampler
from transformers import Trainer

from ...models.editor.decoding import SOLVER_STEPS, WINDOWS_PER_PASS
from ...models.editor.modeling_editor import InstructTSEditor, InstructTSEditorOutput
from ...models.editor.paper import balancing_weight
from ..editor_arguments import EditorArguments
from ..runs.flags import refuse_flags
from .examples import Examples
from .muon import MuonAdamW

LEARNING_RATES = {"flow": 3e-3, "paper": 1e-4}
FIRST_PHASES = {"flow": 0.5, "paper": 0.5}
MUON_RATE_FACTOR, MUON_WEIGHT_DECAY = 5, 0.05
OPTIMIZER_FLAGS = ("optim", "optim_args", "adam_beta1", "adam_beta2", "adam_epsilon")
EPOCHS, MIN_STEPS, MAX_STEPS = 80, 3_000, 10_000
PATH_STEPS = 100  # steps between fresh paths for the jumps to learn from
JUMPS_PER_PATH = 12
SENTENCES_PER_STEP, JOINED_SENTENCES = 48, 16
UNWEIGHTED_EPOCHS = 11  # of the joint phase, before the gamma rule fixes the weight


class EditorTrainer(Trainer):
    """Train an `InstructTSEditor` in two phases.

    The flow first learns its velocity, with the encoders, and then its jumps from its own paths. The paper's decoder
    first aligns its encoders, and then also reconstructs.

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
        self._paths: tuple[int, Tensor, Tensor] | None = None
        if validation is None:
            args.eval_strategy = "no"
        super().__init__(model, args, list, train_dataset=train, eval_dataset=validation, **kwargs)

    def _get_train_sampler(self, train_dataset: Any = None) -> RandomSampler:
        """An epoch is whole steps: the few windows left over differ each time, and too few windows are repeated."""
        size = self.epoch_steps * self.whole_batch * self.args.gradient_accumulation_steps
        return RandomSampler(self.train_dataset, num_samples=size)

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
        if self.editor.config.decoder == "flow" and model.training and steps_in >= 0:
            return model(**self._sample_paths(steps_in, len(rows)), share=share)
        batch = examples.batch(rows)
        text_index = batch.pop("text_index")
        if self.editor.config.decoder == "flow":
            if model.training:
                batch.update(_augment(batch["series"], batch["observed"], self.shift))
            return model(
                **self._prepare_input(batch | sample_sentences(examples.text, examples.text_levels)), share=share
            )
        batch["text"] = examples.text[text_index]
        outputs = model(**self._prepare_input(batch), reconstruct=steps_in >= 0, share=share)
        if model.training:
            self._follow_paper_schedule(steps_in, outputs)
        return outputs

    def _sample_paths(self, steps_in: int, count: int) -> dict[str, Tensor]:
        """Draw from the flow's paths, which are made afresh every `PATH_STEPS` steps."""
        block = steps_in // PATH_STEPS
        if steps_in == 0 and self._paths is None:
            self.editor.jumps.load_state_dict(self.editor.flows[0].state_dict())
        if self._paths is None or self._paths[0] != block:
            steps = min(PATH_STEPS, self.args.max_steps - self.second_phase_start)
            batch = self.whole_batch * self.args.gradient_accumulation_steps
            with self._seeded(block):  # so that a resumed run makes the same paths again
                self._paths = (block, *self._make_paths(math.ceil(steps * batch / JUMPS_PER_PATH / 2)))
        _, all_paths, all_levels = self._paths
        rows = torch.randint(len(all_levels), (count,))
        return {"paths": all_paths[:, rows], "levels": all_levels[rows]}

    @torch.no_grad()
    def _make_paths(self, count: int) -> tuple[Tensor, Tensor]:
        """Run `count` training windows to noise, and from there to another's description.

        Returns:
            The paths `(knots, 2 * count, channels, length)`, and their levels `(2 * count, attributes)`.
        """
        args, editor, flow = self.args, self.editor, self.editor.flows[0]
        batch = self.train_dataset.batch(torch.randint(len(self.train_dataset), (count,)).tolist())
        series, source = _augment(batch["series"], batch["observed"], self.shift)["series"], batch["levels"]
        target = torch.where(torch.rand(source.shape) < 0.5, source.roll(1, 0), source)
        series, noise, source, target = self._prepare_input([series, torch.randn_like(series), source, target])
        size = math.ceil(count / args.world_size)
        own = torch.arange(args.process_index * size, (args.process_index + 1) * size) % count
        paths = []
        for rows in own.split(WINDOWS_PER_PASS if args.use_cpu else size):
            there = flow.to_noise(series[rows], noise[rows], editor.condition(source[rows]), SOLVER_STEPS)
            back = flow.from_noise(there, editor.condition(target[rows]), SOLVER_STEPS)
            paths.append(torch.stack([there, back]).movedim(2, 0))  # (rows, 2, knots, channels, length)
        gathered = self.accelerator.gather(torch.cat(paths).contiguous())[:count]
        return gathered.flatten(0, 1).movedim(1, 0), torch.stack([source, target], 1).flatten(0, 1)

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


def _augment(series: Tensor, observed: Tensor, shift: float) -> dict[str, Tensor]:
    """Move windows a little in time and resize them a little about their means, which rarely changes a description."""
    count, channels, length = series.shape
    reach = int(shift * length)
    time = (torch.arange(length) + torch.randint(-reach, reach + 1, (count, 1, 1))).abs()
    time = (length - 1 - (length - 1 - time).abs()).expand(-1, channels, -1)  # mirrored at both ends
    moved, size = series.gather(-1, time), torch.empty(count, 1, 1).uniform_(0.95, 1.05)
    moved = (moved - moved.mean(-1, keepdim=True)) * size + series.mean(-1, keepdim=True)
    return {"series": moved, "observed": observed.gather(-1, time)}
