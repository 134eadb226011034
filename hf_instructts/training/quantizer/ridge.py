"""Ridge regression that also predicts each training row as if its fold had been left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional as F

PENALTIES = (0.01, 0.1, 1.0)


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
) -> list[RidgeFit]:
    """Fit each set of targets, with the penalty under which its held-out predictions agree best with it.

    One eigendecomposition gives every penalty's fit and, through the hat matrix, every fold's, without refitting.

    Args:
        features: Of shape `(rows, features)`. They are standardised here.
        target_sets: Tensors of shape `(rows, targets)`, each column with mean zero.
        folds: Of shape `(rows,)`; rows of one value are left out together. Those of -1 never are.
        penalties: The choices, relative to a row's mean squared length.
    """
    rows, width = features.shape
    mean, scale = features.mean(0), (features.std(0, correction=0) + 1e-3) * width**0.5
    inputs = (features - mean) / scale
    # `components` is U·S of the singular value decomposition, found from the smaller Gram matrix.
    if rows > width:
        variances, directions = torch.linalg.eigh(inputs.T @ inputs)
        components = inputs @ directions
    else:
        variances, directions = torch.linalg.eigh((inputs @ inputs.T).double())
        variances, directions = variances.float(), directions.float()
        components = directions * variances.clamp_min(0).sqrt()
    targets, sizes = torch.cat(list(target_sets), 1), [targets.shape[1] for targets in target_sets]
    variances = variances.clamp_min(0)
    held_outs = []
    for penalty in penalties:
        # The hat matrix is root @ root.T; the constant column stands for the intercept.
        root = F.pad(components * (variances + penalty).rsqrt(), (0, 1), value=rows**-0.5)
        residuals = targets - root @ (root.T @ targets)
        held_outs.append((targets - _held_out_residuals(root, residuals, folds)).split(sizes, 1))

    fits = []
    for truth, guesses in zip(target_sets, zip(*held_outs, strict=True), strict=True):
        best = int(F.cosine_similarity(torch.stack(guesses).flatten(1), truth.flatten()[None]).argmax())
        projected = (components if rows > width else directions).T @ truth
        solution = directions @ (projected / (variances + penalties[best])[:, None])
        weight = (solution if rows > width else inputs.T @ solution) / scale[:, None]
        fits.append(RidgeFit(weight, -mean @ weight, guesses[best]))
    return fits


def _held_out_residuals(root: torch.Tensor, residuals: torch.Tensor, folds: torch.Tensor) -> torch.Tensor:
    held_out = residuals.clone()
    for fold in folds[folds >= 0].unique():
        part, errors = root[folds == fold], residuals[folds == fold]
        identity = torch.eye(min(part.shape), device=root.device)
        if len(part) <= part.shape[1]:
            held_out[folds == fold] = torch.linalg.solve(identity - part @ part.T, errors)
        else:  # the same by Woodbury's identity, with a smaller matrix
            held_out[folds == fold] = errors + part @ torch.linalg.solve(identity - part.T @ part, part.T @ errors)
    return held_out
