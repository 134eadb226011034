"""AdamW with Muon's orthogonalised updates for hidden matrices, with which the flow trains in far fewer steps."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class MuonAdamW(torch.optim.AdamW):
    """Groups marked `"muon": True` take Muon's step, and the others AdamW's.

    `torch.optim.Muon` takes only matrices, where `Trainer` takes one optimizer, and works in bf16, which most CPUs
    emulate slowly.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"] if group.get("muon") else []:
                if weight.grad is not None:
                    state = self.state[weight]
                    if not state:
                        state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                    momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                    by_shape[weight.shape].append((weight, weight.grad.lerp(momentum, MOMENTUM)))
                    weight.grad = None  # so that AdamW passes over it
            for (rows, columns), pairs in by_shape.items():
                weights, directions = zip(*pairs, strict=True)
                for weight, update in zip(weights, orthogonalize(torch.stack(directions)), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update, alpha=group["lr"] * max(1, rows / columns) ** 0.5)
        return super().step(closure)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of `(count, rows, columns)` matrices close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
