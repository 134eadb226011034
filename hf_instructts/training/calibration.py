"""Small logistic fits: the blend and temperature that calibrate a classifier, and the tools for it."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch.nn import functional as F

BLEND_PRIOR = (3.0, 0.3)  # standard deviations of the share's log-odds and of the temperature's logarithm


def fit_blend(
    readout: torch.Tensor | None, answers: torch.Tensor | None, targets: np.ndarray, multi_label: bool
) -> tuple[float, float]:
    """The readout's share in a mean of two `(rows, labels)` logits, and its divisor, that best predict the targets.

    With few rows the share stays near a half, and the divisor near 1. Logits that are `None` get no share.
    """
    truth = torch.from_numpy(targets).double()
    given = torch.stack([logits.double() for logits in (readout, answers) if logits is not None])

    def loss(point: torch.Tensor) -> torch.Tensor:
        logits = given[-1].lerp(given[0], point[0].sigmoid()) / point[1].exp()
        return log_loss(logits, truth, multi_label).sum() + (point / torch.tensor(BLEND_PRIOR)).square().sum() / 2

    odds, logarithm = minimise(loss, torch.zeros(2))
    return odds.sigmoid().item() if len(given) > 1 else float(readout is not None), logarithm.exp().item()


def minimise(loss: Callable[[torch.Tensor], torch.Tensor], start: torch.Tensor) -> torch.Tensor:
    """The float64 vector near `start` at which a smooth `loss` is least."""

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            parameters = torch.tensor(point, requires_grad=True)
            value = loss(parameters)
            return value.item(), torch.autograd.grad(value, parameters)[0].numpy()

    best = minimize(value_and_gradient, start.double().numpy(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return torch.from_numpy(best.x)


def log_loss(logits: torch.Tensor, targets: torch.Tensor, multi_label: bool, doubt: float = 0) -> torch.Tensor:
    """Each row's cross-entropy for `(rows, labels)`, with a share `doubt` of each target spread evenly."""
    if multi_label:
        return F.binary_cross_entropy_with_logits(logits, targets * (1 - doubt) + doubt / 2, reduction="none").sum(1)
    return F.cross_entropy(logits, targets, reduction="none", label_smoothing=doubt)
