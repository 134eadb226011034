"""Ridge regression that also predicts each training row as if its fold had been left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from scipy.linalg.lapack import dtrtri
from torch.nn import functional as F

PENALTIES = (0.001, 0.01, 0.1, 1.0, 5.0)
TRIAL_ROWS = (512, 2048)  # the penalties are tried on a quarter of the rows, within these bounds
INTERCEPT = 1000  # the square of a constant feature, so large that its weight is as good as free
LEAST_PENALTY = 4e-7  # for each row: more than the rounding of a Gram matrix in float32


@dataclass
class RidgeFit:
    """A linear model.

    Args:
        weight: Of shape `(features, targets)`.
        bias: Of shape `(targets,)`.
        held_out: Of shape `(rows, targets)`: each row's prediction by the model fitted without its fold.
    """

    weight: torch.Tensor
    bias: torch.Tensor
    held_out: torch.Tensor


def fit_ridge(
    features: torch.Tensor,
    target_sets: Sequence[torch.Tensor],
    folds: torch.Tensor,
    penalties: Sequence[float] = PENALTIES,
    standardise: bool = True,
) -> list[RidgeFit]:
    """Fit each set of targets, with the penalty under which its held-out predictions agree best with it.

    One factorisation gives the fit and, through the hat matrix, every fold's, without refitting.

    Args:
        features: Of shape `(rows, features)`, on the CPU.
        target_sets: Tensors of shape `(rows, targets)`, each column with mean zero.
        folds: Of shape `(rows,)`; rows of one value are left out together. Those of -1 never are.
        penalties: The choices, relative to a row's mean squared length.
        standardise: Whether each feature is brought to the same size, or only all of them together.
    """
    rows, width = features.shape
    inputs = features - (mean := features.mean(0))
    variances = inputs.square().mean(0)
    scale = ((variances if standardise else variances.mean(0, keepdim=True)).sqrt() + 1e-3) * width**0.5
    inputs /= scale
    tried = torch.from_numpy(np.sort(np.random.default_rng(0).permutation(rows)[: np.clip(rows // 4, *TRIAL_ROWS)]))
    trial = _Problem(inputs[tried], folds[tried])
    whole = trial if len(tried) == rows else _Problem(inputs, folds)
    sizes, samples = [targets.shape[1] for targets in target_sets], torch.cat(list(target_sets), 1)[tried]
    trials = [trial.solve(samples, penalty)[1].split(sizes, 1) for penalty in penalties]
    fits = []
    solve = cache(partial(whole.solve, torch.cat(list(target_sets), 1)))  # sets of one penalty share the work
    for place, targets in enumerate(target_sets):
        guesses = torch.stack([trial[place].flatten() for trial in trials])
        best = penalties[int(F.cosine_similarity(guesses, targets[tried].flatten()[None]).argmax())]
        weight, held_out = (part.split(sizes, 1)[place] for part in solve(max(best, LEAST_PENALTY * rows)))
        weight = weight.double() / scale[:, None]
        fits.append(RidgeFit(weight, -mean.double() @ weight, held_out.double()))
    return fits


class _Problem:
    """Centred `(rows, features)` inputs, with the smaller of their two Gram matrices."""

    def __init__(self, inputs: torch.Tensor, folds: torch.Tensor) -> None:
        self.inputs, self.is_wide = inputs, inputs.shape[1] >= len(inputs)
        self.folds = [(folds == fold).nonzero()[:, 0] for fold in folds[folds >= 0].unique()]
        short = (inputs if self.is_wide else inputs.T).numpy()
        self.gram = torch.from_numpy(short @ short.T).double()  # NumPy computes only half of it

    def solve(self, targets: torch.Tensor, penalty: float) -> tuple[torch.Tensor, torch.Tensor]:
        """The `(features, targets)` weights, and the `(rows, targets)` held-out predictions."""
        shifted = self.gram + INTERCEPT * self.is_wide
        shifted.diagonal().add_(penalty)
        # The inverse of `shifted` is `root @ root.T`.
        root = torch.from_numpy(dtrtri(torch.linalg.cholesky(shifted).numpy(), lower=True, overwrite_c=True)[0]).T
        if self.is_wide:
            duals = root @ (root.T @ targets.double())
            errors = penalty * duals
            for fold in self.folds:
                errors[fold] = torch.linalg.solve(root[fold] @ root[fold].T, duals[fold])
            return self.inputs.T @ duals.float(), targets - errors.float()
        hat = F.pad(self.inputs @ root.float(), (0, 1), value=len(targets) ** -0.5)  # likewise a root
        projected = hat.T @ targets
        errors = targets - hat @ projected
        for fold in self.folds:
            part, identity = hat[fold], torch.eye(min(len(fold), hat.shape[1]))
            if len(part) == len(identity):
                errors[fold] = torch.linalg.solve(identity - part @ part.T, errors[fold])
            else:  # the same by Woodbury's identity, with a smaller matrix
                errors[fold] += part @ torch.linalg.solve(identity - part.T @ part, part.T @ errors[fold])
        return root.float() @ projected[:-1], targets - errors
