"""How the flows of a trained editor change windows from their own statements to others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from .changes import ChangeFlow
from .configuration_editor import InstructTSEditorConfig
from .encoders import StatementHead
from .flow import Flow
from .network import as_condition

WINDOWS_PER_PASS = 64
QUIET_BATCHES = 8  # so few need no progress bar
FOLLOW_THROUGH_COST = 0.5  # the log-likelihood that doubling a change must gain
REPAIRS = 2
SOLVER_STEPS = 2  # between knots, where the flow itself runs


@dataclass
class Windows:
    """Windows to edit.

    Args:
        series: Shape `(windows, channels, length)`.
        noise: The same shape. It picks what the series leaves open.
        held: Shape `(windows, 1, length)`: true where nothing may change.
        source: Shape `(windows, attributes)`: the statements that hold, -1 for unsaid.
        target: Those that are to hold.
    """

    series: Tensor
    noise: Tensor
    held: Tensor
    source: Tensor
    target: Tensor

    def __getitem__(self, rows: Tensor) -> "Windows":
        return Windows(*(column[rows] for column in vars(self).values()))


@dataclass
class Decoding:
    """The parts of an editor with which it edits.

    Args:
        config: The editor's.
        flows: The network of each round of training.
        shortcut: Does the edits of the first in fewer passes.
        head: Reads statements from points on the shared sphere.
        embed: Gives the points of `(windows, channels, length)`.
    """

    config: InstructTSEditorConfig
    flows: Sequence[Flow]
    shortcut: ChangeFlow | Flow
    head: StatementHead
    embed: Callable[[Tensor], Tensor]

    def levels(self, series: Tensor) -> Tensor:
        """The statements that the series encoder finds in `(windows, channels, length)`."""
        return self.head.likeliest(self.embed(series))

    def edit(self, windows: Windows) -> Tensor:
        """The edited series. Those whose target is their source come back exactly."""
        edited = windows.series.clone()
        differs = (windows.source != windows.target).any(1) & ~windows.held.all(2)[:, 0]
        levels = torch.cat([windows.source, windows.target], 1)
        for flow, steps, rows in with_progress(list(self._passes(levels, differs))):
            part = windows[rows]
            if isinstance(flow, ChangeFlow):
                edited[rows] = self._by_changes(flow, part)
            else:
                edited[rows] = self.follow_through(part, self.through_noise(flow, steps, part))[0]
        return edited

    def generate(self, noise: Tensor, levels: Tensor) -> Tensor:
        """New series of `(windows, attributes)` levels, from `(windows, channels, length)` noise."""
        series, knots = torch.empty_like(noise), self.config.knots
        for flow, steps, rows in self._passes(levels, torch.ones_like(levels[:, 0]).bool()):
            flow, steps = (self.flows[0], SOLVER_STEPS) if isinstance(flow, ChangeFlow) else (flow, steps)
            path = flow.from_noise(noise[rows].repeat(len(knots), 1, 1, 1), self._condition(levels[rows]), steps)
            series[rows] = path[0] / (1 - knots[0])
        return series

    def through_noise(self, flow: Flow, steps: int, windows: Windows) -> Tensor:
        """Run windows to noise under their own statements, and back under their targets'."""
        path = flow.to_noise(windows.series, windows.noise, self._condition(windows.source), steps)
        path = flow.from_noise(path, self._condition(windows.target), steps, windows.held)
        return path[0] / (1 - self.config.knots[0])

    def _by_changes(self, flow: ChangeFlow, windows: Windows) -> Tensor:
        """Edit, and then edit back any attribute that has moved along, or again one that has not moved."""
        edited, found, scores = self.follow_through(windows, _one_by_one(flow, windows))
        is_whole = ~windows.held.any(2)[:, 0]  # the encoder cannot judge a window that is edited in part
        for attempt in range(1, REPAIRS + 1):
            rows = ((found != windows.target).any(1) & is_whole).nonzero()[:, 0]
            if not len(rows):
                break
            again = windows[rows]
            again.series, again.source, again.noise = edited[rows], found[rows], again.noise * (-1) ** attempt
            repaired = self.follow_through(again, _one_by_one(flow, again))
            better = repaired[2] > scores[rows]
            for whole, part in zip((edited, found, scores), repaired, strict=True):
                whole[rows[better]] = part[better]
        return edited

    def follow_through(self, windows: Windows, edited: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Enlarge each change as far as makes the series encoder clearly surer of the target.

        A flow carries an extreme series to an extreme one, which may stop just short of a level's threshold.

        Returns:
            The series, the levels that the encoder finds in them, and their scores.
        """
        best, found = edited.clone(), windows.target.clone()
        scores = torch.full((len(edited),), -torch.inf, device=edited.device)
        for factor in self.config.follow_through:
            cost = FOLLOW_THROUGH_COST * (factor - 1)
            rows = (scores < -cost).nonzero()[:, 0]  # the others cannot gain
            if not len(rows):
                break
            candidates = torch.lerp(windows.series[rows], edited[rows], factor)
            points = self.embed(candidates)
            score = self.head.log_likelihood(points, windows.target[rows]).sum(-1) - cost
            better = score > scores[rows]
            for whole, part in ((best, candidates), (found, self.head.likeliest(points)), (scores, score)):
                whole[rows[better]] = part[better]
        return best, found, scores

    def _passes(self, levels: Tensor, chosen: Tensor) -> Iterator[tuple[Flow | ChangeFlow, int, Tensor]]:
        """The first network that knows some `chosen` windows' `levels`, its solver steps, and those windows' rows."""
        needed = torch.tensor([*self.config.statement_flows, 0], device=levels.device)[levels].amax(-1)
        for index, flow in enumerate(self.flows):
            rows = (chosen & (needed == index)).nonzero()[:, 0]
            steps = self.config.solver_steps or (SOLVER_STEPS if index else 0)
            network = flow if steps else self.shortcut
            yield from ((network, steps, part) for part in rows.split(WINDOWS_PER_PASS) if len(part))

    def _condition(self, levels: Tensor) -> Tensor:
        return as_condition(levels, len(self.config.statements))


def _one_by_one(flow: ChangeFlow, windows: Windows) -> Tensor:
    """Change each window's attributes in turn."""
    series, levels = windows.series.clone(), windows.source.clone()
    while len(rows := (levels != windows.target).any(1).nonzero()[:, 0]):
        before, target, held = levels[rows], windows.target[rows], windows.held[rows]
        differs = before != target
        levels[rows] = after = torch.where(differs & (differs.cumsum(1) == 1), target, before)
        series[rows] += flow.change(series[rows], windows.noise[rows], before, after, held) * ~held
    return series


def draw_levels(config: InstructTSEditorConfig, seed: int) -> np.ndarray:
    """A statement for each attribute, for what an instruction to generate leaves open."""
    random, attributes = np.random.default_rng(seed), np.array(config.statement_attributes)
    return np.array([random.choice(np.flatnonzero(attributes == index)) for index in range(config.num_attributes)])


def with_progress(batches: list) -> Iterable:
    """The batches, with a bar if they are many and slow."""
    is_quiet = len(batches) <= QUIET_BATCHES
    return batches if is_quiet else tqdm(batches, "Editing windows", unit="batch", delay=3, leave=False)
