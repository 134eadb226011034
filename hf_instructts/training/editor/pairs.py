"""Series beside the flow's edits of them, from which the shortcut learns."""

import math
from dataclasses import dataclass

import torch
from accelerate import Accelerator
from torch import Tensor

from ...models.editor.decoding import WINDOWS_PER_PASS, Windows
from ...models.editor.modeling_editor import InstructTSEditor
from .examples import Examples

SOLVER_STEPS = 1
DOUBTED = 1e-3  # the weight of an edit in which the series encoder does not find its target
SMALLEST_SIZE = 0.05
GAINS = (0.8, 2.5)


@dataclass
class Pairs:
    """Edits of one attribute each: `(pairs, channels, length)` series, `(pairs, attributes)` levels, and weights."""

    series: Tensor
    edited: Tensor
    levels: Tensor
    edited_levels: Tensor
    weights: Tensor

    def sample(self, count: int) -> dict[str, Tensor]:
        """A batch for the model."""
        rows = torch.multinomial(self.weights, count, replacement=True)
        return {name: column[rows] for name, column in vars(self).items() if name != "weights"}


@torch.no_grad()
def make_pairs(editor: InstructTSEditor, examples: Examples, count: int, shift: float, team: Accelerator) -> Pairs:
    """Edit `count` training windows towards another statement, with the work shared among the processes.

    Each edit is also given backwards. A flow takes things out better than it makes them up, and backwards the thing
    that is put in is a real one.
    """
    batch = examples.batch(torch.randint(len(examples), (count,)).tolist())
    series, source = augment(batch["series"], batch["observed"], shift)["series"], batch["levels"]
    attributes = torch.tensor(editor.config.statement_attributes)
    others = source[:, attributes] != torch.arange(len(attributes))
    statements = torch.multinomial(others + 1e-9, 1)
    target = source.scatter(1, attributes[statements], statements)
    columns = series, torch.randn_like(series), torch.zeros_like(series[:, :1]).bool(), source, target
    windows, decoding = Windows(*(column.to(team.device) for column in columns)), editor.decoding

    size = math.ceil(count / team.num_processes)
    own = torch.arange(team.process_index * size, (team.process_index + 1) * size) % count
    parts = (windows[rows] for rows in own.split(WINDOWS_PER_PASS if team.device.type == "cpu" else size))
    flow = editor.flows[0]
    edits = [decoding.follow_through(part, decoding.through_noise(flow, SOLVER_STEPS, part))[:2] for part in parts]
    edited, found = (team.gather(torch.cat(column))[:count] for column in zip(*edits, strict=True))
    weights = torch.where((found == windows.target).all(1), 1.0, DOUBTED)
    series, levels = torch.cat([windows.series, edited]), torch.cat([windows.source, windows.target])
    return Pairs(series, series.roll(count, 0), levels, levels.roll(count, 0), weights.repeat(2))


def fit_sizes(editor: InstructTSEditor, pairs: Pairs) -> None:
    """Tell the shortcut how large each attribute's changes are."""
    assert editor.changes is not None
    weights = (pairs.levels != pairs.edited_levels) * pairs.weights[:, None]  # (pairs, attributes)
    squares = (pairs.edited - pairs.series).square().mean((1, 2))
    editor.changes.sizes.copy_(((squares @ weights + 1e-3) / (weights.sum(0) + 1e-3)).sqrt().clamp(min=SMALLEST_SIZE))


@torch.no_grad()
def fit_gains(editor: InstructTSEditor, pairs: Pairs) -> None:
    """Make the shortcut's changes towards each statement as large, on average, as those of `pairs`."""
    changes = editor.changes
    assert changes is not None
    changes.gains.fill_(1)
    held = torch.zeros_like(pairs.series[:, :1]).bool()
    columns = (pairs.series, torch.randn_like(pairs.series), pairs.levels, pairs.edited_levels, held)
    batches = zip(*(column.split(WINDOWS_PER_PASS) for column in columns), strict=True)
    made = torch.cat([changes.change(*batch) for batch in batches])
    attribute = (pairs.levels != pairs.edited_levels).byte().argmax(1, keepdim=True)
    statements = pairs.edited_levels.gather(1, attribute)[:, 0] % len(changes.gains)
    wanted, found = (
        torch.bincount(statements, pairs.weights * part.square().mean((1, 2)).sqrt(), len(changes.gains)) + 1e-6
        for part in (pairs.edited - pairs.series, made)
    )
    changes.gains.copy_((wanted / found).clamp(*GAINS))


def augment(series: Tensor, observed: Tensor, shift: float) -> dict[str, Tensor]:
    """Move windows a little in time and resize them a little about their means, which rarely changes a description."""
    count, channels, length = series.shape
    reach = int(shift * length)
    time = (torch.arange(length) + torch.randint(-reach, reach + 1, (count, 1, 1))).abs()
    time = (length - 1 - (length - 1 - time).abs()).expand(-1, channels, -1)  # mirrored at both ends
    moved, size = series.gather(-1, time), torch.empty(count, 1, 1).uniform_(0.95, 1.05)
    moved = (moved - moved.mean(-1, keepdim=True)) * size + series.mean(-1, keepdim=True)
    return {"series": moved, "observed": observed.gather(-1, time)}
