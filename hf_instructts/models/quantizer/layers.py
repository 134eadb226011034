"""The layers behind patch codes: a causal TCN and a moving-average codebook."""

import torch
from torch import distributed, nn
from torch.nn import functional as F

KERNEL_SIZE = 3


class CausalConvolution(nn.Module):
    """A dilated convolution over earlier positions, so that padding on the right changes nothing."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        # A linear layer over shifted copies: unlike `Conv1d`, it keeps full float32 precision on CUDA.
        self.linear = nn.Linear(KERNEL_SIZE * width, width)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """Map `(batch, patches, width)` to the same shape."""
        padded = F.pad(hidden, (0, 0, (KERNEL_SIZE - 1) * self.dilation, 0))
        taps = [padded.narrow(1, tap * self.dilation, hidden.shape[1]) for tap in range(KERNEL_SIZE)]
        return self.norm(self.dropout(self.linear(torch.cat(taps, -1)))).relu()


class TemporalConvolutionalNetwork(nn.Module):
    """A linear layer, residual blocks of two causal convolutions each, and a linear layer."""

    def __init__(self, inputs: int, width: int, outputs: int, num_blocks: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        dilations = [(1, 4)[block % 2] for block in range(num_blocks)]
        self.blocks = nn.ModuleList(
            nn.Sequential(CausalConvolution(width, dilation, dropout), CausalConvolution(width, 2 * dilation, dropout))
            for dilation in dilations
        )
        self.gains = nn.Parameter(torch.empty(num_blocks))
        self.last = nn.Linear(width, outputs)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map `(batch, patches, inputs)` to `(batch, patches, outputs)`."""
        hidden = self.first(inputs)
        for gain, block in zip(self.gains, self.blocks, strict=True):
            hidden = hidden + gain * block(hidden)
        return self.last(hidden)


class Codebook(nn.Module):
    """Code vectors that follow the moving average of the encoder outputs nearest to them."""

    vectors: torch.Tensor
    counts: torch.Tensor
    DEAD_SHARE = 0.05  # of an even share of the patches

    def __init__(self, size: int, dim: int, decay: float, restart: bool) -> None:
        super().__init__()
        self.decay, self.restart = decay, restart
        self.register_buffer("vectors", torch.empty(size, dim))
        self.register_buffer("counts", torch.empty(size))

    def forward(self, latents: torch.Tensor) -> torch.Tensor:
        """Return the nearest code of each of the `(patches, dim)` latents."""
        return nearest(latents, self.vectors)

    @torch.no_grad()
    def update(self, latents: torch.Tensor, codes: torch.Tensor) -> None:
        """Move the codes towards the `(patches, dim)` latents that chose them, in every process alike."""
        totals = torch.zeros(len(self.vectors), latents.shape[1] + 1, device=latents.device)
        totals.index_add_(0, codes, F.pad(latents.float(), (0, 1), value=1))
        totals, spares = sum_over_processes(totals), _draw(latents.float(), len(self.vectors))
        sums, counts = totals[:, :-1], totals[:, -1]
        is_first_batch = self.counts.sum() == 0
        self.counts.lerp_(counts, 1 - self.decay)
        rate = (1 - self.decay) / self.counts.clamp_min(1e-12)
        self.vectors += rate[:, None] * (sums - counts[:, None] * self.vectors)
        floor = self.DEAD_SHARE * counts.mean()
        dead = is_first_batch | ((self.counts < floor) & self.restart)
        self.vectors.copy_(torch.where(dead[:, None], spares, self.vectors))
        self.counts.copy_(torch.where(dead, 1.5 * floor, self.counts))  # some tens of steps in which to be chosen


def processes() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    is_shared = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)


def sum_over_processes(tensor: torch.Tensor) -> torch.Tensor:
    """Add up every process's `tensor`, in place."""
    if processes()[1] > 1:
        distributed.all_reduce(tensor)
    return tensor


def _draw(latents: torch.Tensor, count: int) -> torch.Tensor:
    """`(count, dim)` of all processes' latents: the ones that a single process would draw from the whole batch."""
    rank, world = processes()
    sizes = sum_over_processes(len(latents) * (torch.arange(world, device=latents.device) == rank))
    places = sum_over_processes(torch.rand(count).to(latents.device) * (rank == 0))
    picks = (places.double() * sizes.sum()).long() - sizes[:rank].sum()
    is_own = (picks >= 0) & (picks < len(latents))
    return sum_over_processes(latents[picks.clamp(0, len(latents) - 1)] * is_own[:, None])


def nearest(points: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """Index into `(..., codes, dim)` of the nearest to each of `(..., points, dim)`; in float64, against near ties."""
    points, vectors = points.detach().double(), vectors.double()
    return (vectors.square().sum(-1).unsqueeze(-2) - 2 * points @ vectors.mT).argmin(-1)
