"""Small logistic fits: the temperature that calibrates a classifier, and the tools for it."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch.nn import functional as F

TEMPERATURE_PRIOR = 0.3  # standard deviation of its logarithm


def fit_temperature(logits: torch.Tensor, targets: np.ndarray, multi_label: bool) -> float:
    """The divisor under which `(rows, labels)` logits best predict the targets. With few rows it stays near 1."""
    truth = torch.from_numpy(targets).double()

    def loss(logarithm: torch.Tensor) -> torch.Tensor:
        fit = log_loss(logits.double() / logarithm.exp(), truth, multi_label)
        return fit + (logarithm / TEMPERATURE_PRIOR).square().sum() / 2

    return minimise(loss, torch.zeros(1)).exp().item()


def minimise(loss: Callable[[torch.Tensor], torch.Tensor], start: torch.Tensor) -> torch.Tensor:
    """The float64 vector near `start` at which a smooth `loss` is least."""

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            parameters = torch.tensor(point, requires_grad=True)
            value = loss(parameters)
            return value.item(), torch.autograd.grad(value, parameters)[0].numpy()

    return torch.from_numpy(minimize(value_and_gradient, start.double().numpy(), jac=True, method="L-BFGS-B").x)


def log_loss(logits: torch.Tensor, targets: torch.Tensor, multi_label: bool, doubt: float = 0) -> torch.Tensor:
    """Summed cross-entropy of `(rows, labels)`, with a share `doubt` of each target spread evenly."""
    if multi_label:
        return F.binary_cross_entropy_with_logits(logits, targets * (1 - doubt) + doubt / 2, reduction="sum")
    return F.cross_entropy(logits, targets, reduction="sum", label_smoothing=doubt)
