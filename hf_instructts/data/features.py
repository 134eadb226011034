"""Plain signal statistics of fixed-length series. They involve no learning."""

import numpy as np

QUANTILES = [0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1]
BANDS = 10
TINY = 1e-12
BLOCK_VALUES = 2**18  # the work takes some twenty times the memory of its input


def signal_features(series: np.ndarray) -> np.ndarray:
    """Level, spread, trend, largest step, spectrum and roughness of each channel.

    Args:
        series: Gapless values of shape `(rows, channels, time)`.

    Returns:
        Shape `(rows, features)`.
    """
    step = max(1, BLOCK_VALUES // series[0].size)
    return np.concatenate([_features(series[start : start + step]) for start in range(0, len(series), step)])


def _features(series: np.ndarray) -> np.ndarray:
    rows, _, length = series.shape
    values = series.reshape(-1, length).astype(np.float64)
    changes = np.diff(values)
    blocks = np.stack([block.std(-1) for block in np.array_split(values, max(1, length // 10), axis=-1)], -1)
    curve, step, stepless_curve, residual = _fit_curve_and_step(values)
    power = np.abs(np.fft.rfft(residual * np.hanning(length))[:, 1:]) ** 2 / length
    edges = np.unique(np.geomspace(1, power.shape[1] + 1, BANDS + 1).astype(int))[:-1] - 1
    columns = [
        np.quantile(values, QUANTILES, axis=-1).T,
        np.quantile(changes, QUANTILES, axis=-1).T,
        np.quantile(blocks, [0.1, 0.5, 0.9], axis=-1).T,
        curve,
        step,
        stepless_curve,
        stepless_curve[:, 2] / (np.abs(stepless_curve[:, 1]) + TINY),
        np.log(np.add.reduceat(power, edges, axis=-1) + TINY),
        np.log(power.max(-1) + TINY),
        power.argmax(-1),
        np.log(values.std(-1) + TINY),
        np.log(residual.std(-1) + TINY),
        changes.std(-1) / (values.std(-1) + TINY),
    ]
    return np.column_stack(columns).reshape(rows, -1)


def _fit_curve_and_step(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fit a parabola, then a parabola with a step at the sharpest change.

    Returns:
        The first fit's coefficients `(rows, 3)`, the step's size `(rows,)`, the second fit's other coefficients
        `(rows, 3)` and its residual `(rows, time)`.
    """
    length = values.shape[1]
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, length), 2)  # (time, 3)
    # A taper keeps cycles from leaking into the coefficients.
    weight = np.sqrt(np.hanning(length + 2)[1:-1])
    solve = np.linalg.pinv(basis * weight[:, None] ** 0.5).T * weight[:, None] ** 0.5  # (time, 3)
    padded = np.pad(values, ((0, 0), (1, 1)), mode="edge")
    jumps = padded[:, 2:-1] + padded[:, 3:] - padded[:, 1:-2] - padded[:, :-3] + 2 * np.diff(values)
    steps = (np.arange(length) > np.abs(jumps).argmax(-1)[:, None]).astype(float)
    curve, step_curve = values @ solve, steps @ solve
    rest, step_rest = values - curve @ basis.T, steps - step_curve @ basis.T
    # Measured on the changes, where a step stands out from slow cycles.
    size = (np.diff(rest) * np.diff(step_rest)).sum(-1) / ((np.diff(step_rest) ** 2).sum(-1) + TINY)
    return curve, size, curve - size[:, None] * step_curve, rest - size[:, None] * step_rest
