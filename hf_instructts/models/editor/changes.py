"""A flow from noise straight to the change that one attribute's edit makes. It learns from the edits of a `Flow`."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from .configuration_editor import InstructTSEditorConfig
from .network import FlowNetwork, as_condition, fixed_filters

TIMES = (1.0, 0.65, 0.3, 0.0)  # a pass starts at each but the last
PLACED_SHARE, PLACE_WIDTHS = 0.2, (0.15, 0.7)  # of the edits in training, and of a window
SLOWEST = 4  # cosines, whose error counts once more: a trend is told by small differences in them


class ChangeFlow(FlowNetwork):
    """Levels are `(batch, attributes)` statement indices, -1 for unsaid, and an edit's two differ in one attribute.

    Attributes:
        sizes: The root mean square of each attribute's changes, in which the network sees them.
        gains: For each statement, and last for "unsaid". So few passes shrink what is left to chance, such as new
            noise, and this restores its size.
    """

    sizes: Tensor
    gains: Tensor

    def __init__(self, config: InstructTSEditorConfig) -> None:
        self.known = config.statement_flows.count(0)  # those of few-shot tuning come later, and are not its own
        super().__init__(config, 3 * self.known, has_source=True)
        self.sizes = nn.Buffer(torch.ones(config.num_attributes))
        self.gains = nn.Buffer(torch.ones(self.known + 1))

    def change(self, series: Tensor, noise: Tensor, before: Tensor, after: Tensor, held: Tensor) -> Tensor:
        """What to add to `(batch, channels, length)` series, where the `(batch, 1, length)` mask is not `held`."""
        state, condition = noise, self._condition(before, after)
        for now, then in pairwise(TIMES):
            time = torch.full((len(series),), now, device=series.device)
            guess = self(state * ~held, time, time, condition, series, held, snap=not then)
            state = torch.lerp(guess, state, then / now)
        attribute = (before != after).byte().argmax(1)
        factor = self.sizes[attribute].float() * self.gains[after.gather(1, attribute[:, None])[:, 0]].float()
        return state * factor[:, None, None]

    def loss(self, series: Tensor, edited: Tensor, before: Tensor, after: Tensor, share: slice) -> Tensor:
        """The error in a `share` of the changes from `series` to `edited`. Its root forgives an odd wrong edit."""
        change = (edited - series) / self.sizes[(before != after).byte().argmax(1), None, None]
        time = (1.1 * torch.rand(len(series), device=series.device)).clamp(0.05, 1)
        held = _draw_held(change)
        state = torch.lerp(change, torch.randn_like(change), time[:, None, None]) * ~held
        inputs = (state, time, time, self._condition(before, after), series, held)
        free = ~held[share]
        errors = (self(*(tensor[share] for tensor in inputs)) - change[share]) * free
        slow = errors @ fixed_filters(self.config.length, series.device)[1][:, :SLOWEST]
        count = free.sum((1, 2)) * series.shape[1]

        def root(part: Tensor, floor: float) -> Tensor:
            return ((part.float() ** 2).sum((1, 2)) / count + floor).sqrt().mean()

        return root(errors, 1e-3) + (root(errors.diff(), 1e-3) + root(slow, 1e-4)) / 2

    def _condition(self, before: Tensor, after: Tensor) -> Tensor:
        """The statements that go, those that come, and those that stay."""
        old, new = as_condition(before, self.known), as_condition(after, self.known)
        return torch.cat([old * (1 - new), new * (1 - old), old * new / 2], 1)


def _draw_held(change: Tensor) -> Tensor:
    """For some changes, all but a stretch where much of it happens. So it learns to put an event where it may."""
    count, _, length = change.shape
    peaks = torch.stack([change, change.diff(prepend=change[..., :1])]).square().sum(2) ** 2  # (2, count, length)
    weights = (peaks / peaks.sum(2, keepdim=True).clamp(min=1e-20)).sum(0).cumsum(1)
    chosen, width, lead, point = torch.rand(4, count, 1, device=change.device)
    width = length * (PLACE_WIDTHS[0] + (PLACE_WIDTHS[1] - PLACE_WIDTHS[0]) * width)
    start = (weights < point * weights[:, -1:]).sum(1, keepdim=True) - width * (0.2 + 0.6 * lead)
    time = torch.arange(length, device=change.device)
    return ((chosen < PLACED_SHARE) & ((time < start - 1) | (time > start + width)))[:, None]
