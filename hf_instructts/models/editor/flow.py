"""A conditional rectified flow between series (time 0) and noise (time 1)."""

from itertools import pairwise

import torch
from torch import Tensor

from .configuration_editor import InstructTSEditorConfig
from .network import FlowNetwork


class Flow(FlowNetwork):
    """The flow's loss, and its runs to and from noise. A `condition` is a `(batch, statements)` 0/1 vector."""

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__(config, len(config.statements), has_source=False)

    def move(self, state: Tensor, start: Tensor, end: Tensor, condition: Tensor, steps: int) -> Tensor:
        """Carry `state` from `start` to `end`: by one jump if `steps` is 0, and otherwise by midpoint steps."""
        if not steps:
            return state + (end - start)[:, None, None] * self(state, start, end, condition)
        # Even in the root of time, so finer near the data.
        times = [torch.lerp(start.sqrt(), end.sqrt(), half / (2 * steps)) ** 2 for half in range(2 * steps + 1)]
        for now, middle, then in zip(times[::2], times[1::2], times[2::2], strict=False):
            halfway = state + (middle - now)[:, None, None] * self(state, now, now, condition)
            state = state + (then - now)[:, None, None] * self(halfway, middle, middle, condition)
        return state

    def to_noise(self, series: Tensor, noise: Tensor, condition: Tensor, steps: int) -> Tensor:
        """The path `(knots, batch, channels, length)` from `series` to noise. A little `noise` picks the variant."""
        path = [torch.lerp(series, noise, self.config.knots[0])]
        for start, end in pairwise(self._knots(series)):
            path.append(self.move(path[-1], start, end, condition, steps))
        return torch.stack(path)

    def from_noise(self, path: Tensor, condition: Tensor, steps: int, held: Tensor | None = None) -> Tensor:
        """The path that ends where `path` does under `condition`. It retraces `path` where `held` is true."""
        path, knots = path.clone(), self._knots(path[0])
        for knot in reversed(range(len(knots) - 1)):
            state = self.move(path[knot + 1], knots[knot + 1], knots[knot], condition, steps)
            path[knot] = state if held is None else torch.where(held, path[knot], state)
        return path

    def matching_loss(self, series: Tensor, observed: Tensor, condition: Tensor, share: slice) -> Tensor:
        """Flow matching on a `share` of gapless `(batch, channels, length)` series, over the `observed` values."""
        velocity, first = torch.randn_like(series) - series, 0.7 * self.config.knots[0]
        time = first + (1 - first) * torch.rand(len(series), 1, 1, device=series.device) ** 1.2
        state, time = (series + time * velocity)[share], time[share]
        errors = self(state, time.flatten(), time.flatten(), condition[share]) - velocity[share]
        # Slow shapes are settled near the noise end, where their share of the error is small.
        return (errors**2 * observed[share] * (1 + 3 * time)).mean()

    def _knots(self, batch: Tensor) -> Tensor:
        return torch.tensor(self.config.knots, device=batch.device)[:, None].expand(-1, len(batch))
