"""The cycles of a series: any shape, whole or fractional periods, and an amplitude and phase that may drift."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from .parts_spectrum import Spectrum
from .parts_trend import Polynomials, roughness

FEWEST_REPEATS = 1.9
_MAX_CYCLES = 6
_MAX_HARMONICS = 60
_PHASE_BINS = 4096
_ENVELOPE_BLOCKS = 128


@dataclass
class Cycle:
    """One repeating pattern.

    Args:
        period: Its length in steps.
        harmonics: Which multiples of its frequency it is made of, of shape `(harmonics,)`.
        weights: The complex amplitude of each harmonic.
        signal: Its values at the observed positions.
        fixed: Whether the period is known, so that fitting leaves it alone.
        background: The power of the noise around its harmonics.
    """

    period: float
    harmonics: np.ndarray
    weights: np.ndarray
    signal: np.ndarray
    fixed: bool = False
    background: float = 0.0


class CycleFinder:
    """Finds the cycles of values at the observed positions `seen`, strongest first, each in linear time.

    Args:
        seen: The observed positions, from 0.
        polynomials: The fitter of trends at those positions.
        expected: Periods that the calendar or the user suggests. They need less evidence than a period searched for.
        floor: The amplitude under which nothing counts.
    """

    def __init__(self, seen: np.ndarray, polynomials: Polynomials, expected: list[float], floor: float) -> None:
        self.seen, self.polynomials, self.floor = seen, polynomials, floor
        self.length = int(seen[-1]) + 1
        self.expected = np.array([period for period in expected if 2 <= period <= self.length / FEWEST_REPEATS])

    def find(self, values: np.ndarray) -> list[Cycle]:
        """The significant cycles of `(observed,)` values."""
        cycles: list[Cycle] = []
        if len(values) < 6:
            return cycles
        self._values, rest = values, self._detrend(values)
        spectrum = Spectrum(rest, self.seen)
        refused: list[float] = []
        while len(cycles) < _MAX_CYCLES and len(refused) < 2:
            if (candidate := self._candidate(spectrum, cycles, refused)) is None:
                break
            cycle, new_rest, new_spectrum = self._extract(rest, spectrum, *candidate, cycles)
            if cycle is None:
                refused.append(candidate[0])
                continue
            cycles.append(cycle)
            rest, spectrum, refused = new_rest, new_spectrum, []
            if len(cycles) > 1 and self._interfere(cycles):
                rest = self.refit(rest, cycles)
                spectrum = Spectrum(rest, self.seen)
        return cycles

    def refit(self, rest: np.ndarray, cycles: list[Cycle], degree: int = 3) -> np.ndarray:
        """Fit each cycle again beside the others, and return what is left."""
        for _ in range(2 if self._interfere(cycles) else 1):
            for index, cycle in enumerate(cycles):
                rest = rest + cycle.signal
                cycle.signal = self._evaluate(cycle.period, cycle.harmonics, cycle.weights)
                period = cycle.period if cycle.fixed else self._refine(rest, cycle, degree)
                cycles[index] = self._fit(rest, period, cycle.harmonics, degree)
                cycles[index].fixed, cycles[index].background = cycle.fixed, cycle.background
                rest = self._detrend(rest - cycles[index].signal, degree)
        return rest

    def modulate(self, rest: np.ndarray, cycle: Cycle, level: np.ndarray) -> None:
        """Let the amplitude follow `level`, and amplitude and phase drift, as far as `rest` gives evidence for it."""
        count, repeats = len(rest), self.length / cycle.period
        blocks = min(_ENVELOPE_BLOCKS, count // 2)
        starts = np.arange(blocks) * count // blocks
        middles = starts + (np.diff(starts, append=count) - 1) / 2
        axis = self.polynomials.axis[middles.astype(int)]
        slope = self._evaluate(cycle.period, cycle.harmonics, 1j * cycle.harmonics * cycle.weights)
        slope *= np.sqrt(cycle.signal @ cycle.signal / max(slope @ slope, 1e-30))
        level = (level - level.mean()) / (level.std() + self.floor)
        carriers = [cycle.signal, slope, cycle.signal * level]
        # Terms in order of need: amplitude with level, then ever faster drifts of amplitude and of phase.
        drifts = [axis] + [np.cos(np.pi * k * (axis + 1) / 2) for k in range(2, min(int(0.6 * repeats), blocks // 3))]
        shapes = np.array([np.ones(blocks)] * 3 + [drift for drift in drifts for _ in range(2)])  # (terms, blocks)
        carrier = np.array([0, 1, 2] + [0, 1] * len(drifts))
        products = np.zeros((3, 3, blocks))
        for i, j in zip(*np.triu_indices(3), strict=True):
            products[i, j] = products[j, i] = np.add.reduceat(carriers[i] * carriers[j], starts)
        gram = np.einsum("ib,jb,ijb->ij", shapes, shapes, products[carrier][:, carrier])
        moments = (shapes * np.array([np.add.reduceat(c * rest, starts) for c in carriers])[carrier]).sum(1)
        lower = np.linalg.cholesky(gram + (1e-4 * gram[0, 0] + 1e-30) * np.eye(len(gram)))
        scores = np.linalg.solve(lower, moments)
        evidence = np.cumsum(scores[2:] ** 2 / max(cycle.background, self.floor**2) - 3.5)
        if evidence.max() < 7:
            return
        terms = int(evidence.argmax()) + 3
        weights = np.linalg.solve(lower[:terms, :terms].T, scores[:terms])
        for index, signal in enumerate(carriers):
            envelope = (weights * (carrier[:terms] == index)) @ shapes[:terms]
            cycle.signal = cycle.signal + signal * np.interp(np.arange(count), middles, envelope)

    def sharpen(self, rest: np.ndarray, cycle: Cycle) -> None:
        """Give a cycle the sharp edges that its harmonics can only ring around, as a square wave has."""
        steps = np.abs(np.diff(cycle.signal, prepend=cycle.signal[0], append=cycle.signal[-1]))
        steps, sigma = np.maximum(steps[1:], steps[:-1]), roughness(rest) + self.floor
        is_exact = cycle.period == round(cycle.period) and cycle.period <= 2 * _MAX_HARMONICS
        if is_exact or len(cycle.harmonics) < 3 or steps.max() < max(4 * sigma, 3 * np.median(steps)):
            return
        order = np.argsort(self.seen % cycle.period)
        width = int(np.clip(self.length / cycle.period / 2, 3, 15)) | 1
        correction = np.empty_like(rest)
        correction[order] = ndimage.median_filter((rest + cycle.signal)[order], width, mode="wrap")
        correction -= cycle.signal
        # On an edge itself, a misfit that is smaller than the edge is a matter of timing.
        on_edge = (steps > 0.5 * steps.max()) & (np.abs(rest) < 1.3 * steps) & (np.abs(rest) > 2.5 * sigma)
        cycle.signal = cycle.signal + np.where(on_edge, rest, correction * (np.abs(correction) > 1.5 * sigma))

    def _detrend(self, values: np.ndarray, degree: int = 3) -> np.ndarray:
        return values - self.polynomials.fit(values, degree)

    def _interfere(self, cycles: list[Cycle]) -> bool:
        """Whether two cycles are so close in frequency that each one's fit disturbs the other's."""
        return bool((np.diff(sorted(self.length / cycle.period for cycle in cycles)) < 30).any())

    def _taken(self, frequencies: np.ndarray, cycles: list[Cycle], within: float) -> np.ndarray:
        lines = np.concatenate([[-np.inf], *(cycle.harmonics * self.length / cycle.period for cycle in cycles)])
        return (np.abs(frequencies[:, None] - lines) < within).any(1)

    def _candidate(self, spectrum: Spectrum, cycles: list[Cycle], refused: list[float]) -> tuple[float, bool] | None:
        """The period most worth fitting, and whether it is an expected one."""
        expected, peaks = self.length / self.expected, spectrum.peaks(FEWEST_REPEATS - 0.15)
        frequencies = np.concatenate([expected, peaks])
        is_expected = np.arange(len(frequencies)) < len(expected)
        free = ~self._taken(frequencies, cycles, 1.1) & ~np.isin(self.length / frequencies, refused)
        if not free.any():
            return None
        frequencies, is_expected = frequencies[free], is_expected[free]
        power = spectrum.at(frequencies)
        needed = spectrum.threshold(frequencies, np.where(is_expected, 2, self.length))
        # A cycle with few repeats raises its own background, so it is judged after it has been taken out.
        needed = np.where(frequencies < 12, np.minimum(needed, 2.5), 0.7 * needed)
        smallest = max([self.floor] + [0.03 * np.abs(cycle.weights).max() for cycle in cycles])
        *background, white = spectrum.background(np.append(frequencies, self.length / 4))
        # In a series long enough to show its noise floor, a slow peak near that floor is not worth fitting.
        is_faint = (frequencies < 12) & ~is_expected & (power < 7 * white) & (self.length >= 100)
        power *= (power > needed * background) & (4 * power > smallest**2 * len(self.seen)) & ~is_faint
        if not power.any():
            return None
        best = power.argmax()
        return self.length / frequencies[best], bool(is_expected[best])

    def _fundamental(self, spectrum: Spectrum, period: float, cycles: list[Cycle]) -> float:
        """The period of the pattern of which `period` is a harmonic: the lower harmonics have to be there too."""
        frequency = self.length / period
        divisors = np.arange(2, min(int(frequency / FEWEST_REPEATS), _MAX_HARMONICS) + 1)
        strong = 0.02 * spectrum.at(np.array([frequency]))[0]
        for divisor in divisors[spectrum.at(frequency / divisors) > strong][::-1]:
            lower = frequency / divisor * np.arange(1, divisor)
            power = spectrum.at(lower)
            if divisor > 4 and np.median(power) < 10 * strong:
                continue
            present = (power > strong) & (power > 9 * spectrum.background(lower, lower[0]))
            if present[0] and present.mean() > 0.6 and not self._taken(lower[:1], cycles, 1.1)[0]:
                return period * divisor
        return period

    def _extract(
        self, rest: np.ndarray, spectrum: Spectrum, period: float, is_expected: bool, cycles: list[Cycle]
    ) -> tuple[Cycle | None, np.ndarray, Spectrum]:
        """Fit the cycle near `period`. Returns it, or `None` if it is not significant, and what is left without it."""
        found, period = period, self._fundamental(spectrum, period, cycles)
        main = round(period / found)
        for top in (0, 8):
            harmonics = np.union1d([main], self._harmonics(period, cycles)[:top])
            cycle = self._fit(rest, period, harmonics)
            cycle.weights[(np.abs(cycle.weights) < 0.2 * np.abs(cycle.weights).max())] = 0
            period = self._refine(rest, cycle)
        if period > self.length / FEWEST_REPEATS * 1.03:
            return None, rest, spectrum
        harmonics = np.union1d([main], self._harmonics(period, cycles))
        cycle = self._snap(rest, self._fit(rest, period, harmonics), spectrum, cycles)
        frequency, harmonics = self.length / cycle.period, cycle.harmonics
        left = Spectrum(self._detrend(rest - cycle.signal), self.seen)
        background = np.maximum(left.background(harmonics * frequency, frequency), 1e-3 * self.floor**2)
        power = np.abs(cycle.weights) ** 2 * len(self.seen) / 4
        is_expected = bool(np.isclose(cycle.period, self.expected).any())
        needed = spectrum.threshold(harmonics * frequency, 2 if is_expected else self.length)
        if frequency < 4.5:
            needed = np.maximum(needed, self._wander(cycle, left, is_expected) / background)
        if not (power > needed * background)[(harmonics <= main) | (power > 0.3 * power.max())].any():
            return None, rest, spectrum
        keep = self._own_harmonics(harmonics, power, background) | (harmonics == main)
        fixed, cycle = cycle.fixed, self._fit(rest, cycle.period, harmonics[keep])
        cycle.fixed, cycle.background = fixed, float(np.average(background[keep], weights=power[keep]))
        if frequency > 15 and main == 1 and power[0] > 0.7 * power.sum():
            cycle.background = min(cycle.background, left.flanks(frequency))  # a wandering period has a broad peak
        rest = self._detrend(rest - cycle.signal)
        return cycle, rest, Spectrum(rest, self.seen)

    def _wander(self, cycle: Cycle, left: Spectrum, is_expected: bool) -> float:
        """The power that a cycle with few repeats needs, since slow wander or an S-shaped trend can pass for one."""
        frequency = self.length / cycle.period
        nearby = left.at(np.arange(1, 2 * frequency, 0.5)).sum() / 2
        if is_expected:
            return nearby
        # A trend leaves a ripple behind its cubic, but one that is smaller than the cubic term itself.
        rest = self._values - cycle.signal
        if np.var(self.polynomials.fit(rest, 3) - self.polynomials.fit(rest, 2)) > cycle.signal.var():
            return np.inf
        if frequency > 3.2:
            return 2 * nearby
        slow, fast = left.background(np.array([frequency, self.length / 4]), frequency)
        return max(7 * nearby, 150 * (slow - 4 * fast))

    def _harmonics(self, period: float, cycles: list[Cycle]) -> np.ndarray:
        harmonics = np.arange(1, min(int(period / 2 + 0.01), _MAX_HARMONICS, len(self.seen) // 4 + 1) + 1)
        return harmonics[~self._taken(harmonics * self.length / period, cycles, 0.8)]

    @staticmethod
    def _own_harmonics(harmonics: np.ndarray, power: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The harmonics that rise above the noise, less those that are a cycle of their own, as a day is in a week."""
        ratio = power / background
        # A sharp shape has a long run of weak harmonics, which only count together.
        run = np.cumsum(np.minimum(ratio, 8) - 2.2)
        keep = ((ratio > 7) & (harmonics <= 6)) | (
            (np.arange(len(run)) <= run.argmax()) & (run.max() > 0) & (ratio > 1)
        )
        for index in np.flatnonzero((harmonics >= 5) & (ratio > 10)):
            own, leak = harmonics[index], 3 * (harmonics[index] > 14)  # between two harmonics, a cycle leaks into both
            below = power[(2 * harmonics >= own - 1) & (harmonics < own - leak)]
            if power[index] > 6 * below.max(initial=0):
                keep &= (harmonics % own != 0) & (np.abs(harmonics - own) > leak)
        return keep

    def _snap(self, rest: np.ndarray, cycle: Cycle, spectrum: Spectrum, cycles: list[Cycle]) -> Cycle:
        """Prefer an expected or whole period where it fits about as well."""
        frequency = self.length / cycle.period
        noise = spectrum.background(np.array([frequency]), frequency)[0]
        misfit = np.sum(self._detrend(rest - cycle.signal) ** 2)
        for period in [*self.expected.tolist(), float(round(cycle.period))]:
            if abs(self.length / period - frequency) < 0.4:
                other = self._fit(rest, period, np.union1d(cycle.harmonics[:1], self._harmonics(period, cycles)))
                allowed = misfit + min((8 if period in self.expected else 4) * noise, 0.15 * misfit) + self.floor**2
                if np.sum(self._detrend(rest - other.signal) ** 2) <= allowed:
                    other.fixed = period in self.expected or frequency > 5
                    return other
        return cycle

    def _refine(self, rest: np.ndarray, cycle: Cycle, degree: int = 3) -> float:
        """One Gauss-Newton step on the period."""
        slope = self._evaluate(cycle.period, cycle.harmonics, 1j * cycle.harmonics * cycle.weights)
        slope = self._detrend(slope * self.polynomials.axis, degree)
        drift = slope @ (rest - cycle.signal) / max(slope @ slope, 1e-30)  # radians at either end of the series
        return max(self.length / (self.length / cycle.period + float(np.clip(drift / np.pi, -0.3, 0.3))), 2.0)

    def _phases(self, period: float) -> tuple[np.ndarray, int]:
        if period == round(period) and period <= _PHASE_BINS:
            return self.seen % round(period), round(period)
        return (self.seen * (_PHASE_BINS / period) + 0.5).astype(int) & (_PHASE_BINS - 1), _PHASE_BINS

    def _evaluate(self, period: float, harmonics: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _shape(*self._phases(period), harmonics, weights)

    def _fit(self, values: np.ndarray, period: float, harmonics: np.ndarray, degree: int = 3) -> Cycle:
        """Least squares on the harmonics and a polynomial. Folding by phase gives all the sums in one pass."""
        phases, bins = self._phases(period)
        harmonics = harmonics.astype(int)
        degree = min(degree, max(1, len(values) // 6)) if self.length / period < 20 else 0
        powers = np.vander(self.polynomials.axis, degree + 1, increasing=True).T
        folded = fft.fft([np.bincount(phases, weights, bins) for weights in (values, *powers)])  # (2 + degree, bins)
        lines = np.concatenate([harmonics, -harmonics]) % bins
        cross = folded[1:, lines].T
        gram = np.block([[folded[1, (lines[:, None] - lines) % bins], cross], [cross.conj().T, powers @ powers.T]])
        gram[np.diag_indices(len(lines))] += 1e-9 * len(values) + 1e-3 * (self.length - len(values) > 0)
        solution = np.linalg.solve(gram, np.concatenate([folded[0, lines], powers @ values]))
        weights = 2 * solution[: len(harmonics)]
        return Cycle(float(period), harmonics, weights, _shape(phases, bins, harmonics, weights))


def _shape(phases: np.ndarray, bins: int, harmonics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    lines = np.zeros(bins, complex)
    np.add.at(lines, harmonics % bins, weights)
    return (fft.ifft(lines).real * bins)[phases]
