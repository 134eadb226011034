"""The search for the cycles of many series at once: any shape, and whole or fractional periods.

The highest peak of a periodogram is fitted with its harmonics, judged against the background that it leaves, and
taken out; then the next. Frequencies are in repeats over a row. The thresholds were set on simulated series, so that
noise, random walks and curved trends seldom pass.
"""

import numpy as np

from .harmonics import free_harmonics, fundamental, is_taken, own_harmonics, worth_fitting
from .rows import count, dot, extent, variance
from .spectrum import Spectrum
from .trend import Polynomials
from .waves import FEWEST_REPEATS, HARMONICS, Cycle, Waves, select, store

_MAX_CYCLES = 6
_FEWEST_POINTS = 6
_FAINTEST = 0.03  # of the amplitude of a row's strongest cycle
_INTERFERING = 30  # cycles whose frequencies are closer than this are fitted again together
_SLOW = 12  # a cycle with fewer repeats raises its own background,
_SLOW_OVER_BACKGROUND, _SLOW_OVER_NOISE = 2.5, 7  # so that this much is enough for it to be fitted and judged
_SHOWS_NOISE = 100  # the length from which a periodogram shows its floor of noise
_CANDIDATE_SIGNIFICANCE = 0.7  # other peaks are fitted if they have this share of the power that they need
_ROUGH_HARMONICS = 8  # a candidate is first fitted with this many
_ROUGH_SIGNIFICANCE = 0.4  # and goes on if it then has this share
_EXPECTED_TRIES = 8  # an expected period is judged like the best of so many, and any other like the best of all
_TELLING = 0.3  # of the strongest harmonic's power: a weaker one proves nothing
_NEAR = 0.4  # a frequency this close to an expected or whole period's may be that one
_VERY_SLOW = 4.5  # a cycle with fewer repeats could be a bend of the trend


class CycleFinder:
    """Finds the cycles of `(rows, time)` values, each in linear time.

    Cycles come as a list whose first item holds every row's strongest, whose second the next strongest, and so on.

    Args:
        polynomials: The fitter of trends.
        expected: Periods that the calendar or the user suggests. They need less evidence than a period searched for.
        floor: The amplitude under which nothing counts.
    """

    def __init__(self, polynomials: Polynomials, expected: list[float], floor: float) -> None:
        self.polynomials, self.floor, self.waves = polynomials, floor, Waves(polynomials)
        self.expected = np.array([period for period in expected if 2 <= period <= polynomials.count / FEWEST_REPEATS])

    def find(self, values: np.ndarray) -> list[Cycle]:
        """The significant cycles."""
        cycles: list[Cycle] = []
        rows = np.flatnonzero(count(values) >= _FEWEST_POINTS)
        rest = self.polynomials.detrend(values[rows])
        while len(rows) and len(cycles) < _MAX_CYCLES:
            known = select(cycles, rows)
            new = self._next(values[rows], rest, known)
            if not len(found := np.flatnonzero(new.period)):
                break
            rows, known = rows[found], select([*known, new], found)
            rest = self.polynomials.detrend(rest[found] - known[-1].signal)
            if len(close := np.flatnonzero(_interfere(known, extent(rest)))):
                refitted = select(known, close)
                rest[close] = self.refit(rest[close], refitted, np.full(len(close), 3))
                store(known, close, refitted, rest.shape)
            store(cycles, rows, known, values.shape)
        return cycles

    def refit(self, rest: np.ndarray, cycles: list[Cycle], degree: np.ndarray) -> np.ndarray:
        """Fit each cycle again beside the others and a polynomial of each row's `degree`. Returns what is left."""
        for again in (True, _interfere(cycles, extent(rest))):
            for all_rows in cycles:
                if not len(rows := np.flatnonzero((all_rows.period > 0) & again)):
                    continue
                cycle = all_rows[rows]
                values = rest[rows] + cycle.signal
                if len(loose := np.flatnonzero(~cycle.fixed)):
                    plain = cycle[loose]
                    plain.signal = self.waves.evaluate(plain, plain.weights)
                    cycle.period[loose] = self._refine(values[loose], plain, degree[rows[loose]])
                new = self.waves.fit(values, cycle.period, cycle.used, degree[rows])
                new.fixed, new.background = cycle.fixed, cycle.background
                all_rows[rows], rest[rows] = new, self.polynomials.detrend(values - new.signal, degree[rows])
        return rest

    def _next(self, values: np.ndarray, rest: np.ndarray, known: list[Cycle]) -> Cycle:
        """The strongest cycle in what the `known` ones leave. A row whose best candidate fails gets a second try."""
        spectrum, new = Spectrum(rest), Cycle.none(*rest.shape)
        for period in self._candidates(spectrum, known):
            if len(rows := np.flatnonzero((period > 0) & (new.period == 0))):
                others = select(known, rows)
                found, cycle = self._extract(values[rows], rest[rows], spectrum[rows], period[rows], others)
                new[rows[found]] = cycle
        return new

    def _candidates(self, spectrum: Spectrum, cycles: list[Cycle]) -> np.ndarray:
        """The two periods most worth fitting, of shape `(2, rows)`; 0 where there is none."""
        (peaks, is_peak), length = spectrum.peaks(FEWEST_REPEATS - 0.15), spectrum.length
        frequencies, expected = np.concatenate([length[:, None] / self.expected, peaks], 1), len(self.expected)
        is_expected, power = np.arange(frequencies.shape[1]) < expected, spectrum.at(frequencies)
        amplitudes = [_FAINTEST * np.abs(cycle.weights).max(1) for cycle in cycles]
        smallest = np.max([np.full(len(peaks), self.floor), *amplitudes], 0)
        worth = ~is_taken(frequencies, length, cycles) & (power > (smallest**2 * spectrum.count / 4)[:, None])
        worth &= np.concatenate([frequencies[:, :expected] >= FEWEST_REPEATS, is_peak], 1)
        noise = spectrum.background(length / 4) * (length >= _SHOWS_NOISE)
        worth &= (frequencies >= _SLOW) | is_expected | (power >= _SLOW_OVER_NOISE * noise[:, None])
        rows, columns = np.nonzero(worth)
        tried = frequencies[rows, columns]
        needed = spectrum[rows].threshold(tried, np.where(columns < expected, _EXPECTED_TRIES, length[rows]))
        needed = np.where(tried < _SLOW, np.minimum(needed, _SLOW_OVER_BACKGROUND), _CANDIDATE_SIGNIFICANCE * needed)
        # The slowest leak over the whole of a long row's background.
        is_slowest = tried < _VERY_SLOW
        needed *= np.where(is_slowest & (columns < expected), 0, 1 - 0.5 * (is_slowest & (noise[rows] > 0)))
        worth[rows, columns] = power[rows, columns] > needed * spectrum[rows].background(tried)
        best = np.arange(len(peaks)), np.argsort(-power * worth, kind="stable")[:, :2].T
        return length / frequencies[best] * worth[best]

    def _extract(
        self, values: np.ndarray, rest: np.ndarray, spectrum: Spectrum, period: np.ndarray, cycles: list[Cycle]
    ) -> tuple[np.ndarray, Cycle]:
        """Fit the cycle near each row's `period`. Returns the rows in which it is significant, and their cycles."""
        main = fundamental(spectrum, period, cycles)
        period, is_main = period * main, main[:, None] == HARMONICS
        period = self._refine(rest, self.waves.fit(rest, period, is_main))
        free = free_harmonics(spectrum, period, cycles)
        rough = self.waves.fit(rest, period, is_main | (free & (free.cumsum(1) <= _ROUGH_HARMONICS)))
        left, period = Spectrum(self.polynomials.detrend(rest - rough.signal)), self._refine(rest, rough)
        is_near = self._significance(values, rough, left, main, rough=True) > _ROUGH_SIGNIFICANCE
        rows = np.flatnonzero(is_near & (period <= spectrum.length / FEWEST_REPEATS * 1.03))
        if not len(rows):
            return rows, rough[rows]
        rest, period, main, is_main = rest[rows], period[rows], main[rows], is_main[rows]
        spectrum, cycles = spectrum[rows], select(cycles, rows)
        wanted = worth_fitting(left[rows], period, rough.used[rows], self.floor)
        cycle = self.waves.fit(rest, period, is_main | (free_harmonics(spectrum, period, cycles) & wanted))
        left = Spectrum(self._snap(rest, cycle, spectrum, cycles, wanted))
        found = np.flatnonzero(self._significance(values[rows], cycle, left, main) > 1)
        return rows[found], self._prune(rest[found], cycle[found], left[found], is_main[found])

    def _background(self, cycle: Cycle, left: Spectrum, harmonics: np.ndarray) -> np.ndarray:
        """The power to expect without the cycle at some `(rows, harmonics)`, and 1 at the others."""
        (rows, columns), background = np.nonzero(harmonics), np.ones(harmonics.shape)
        first = left.length[rows] / cycle.period[rows]
        background[harmonics] = np.maximum(left[rows].background(first * (columns + 1), first), 1e-3 * self.floor**2)
        return background

    def _significance(
        self, values: np.ndarray, cycle: Cycle, left: Spectrum, main: np.ndarray, rough: bool = False
    ) -> np.ndarray:
        """The power of each row's most telling harmonic, over what chance could give it.

        The period of a `rough` fit may yet move to an expected one nearby, and is judged as leniently.
        """
        frequency, power = left.length / cycle.period, _power(cycle, left)
        distances = np.abs(frequency[:, None] - left.length[:, None] / self.expected)
        is_expected = (distances <= (_NEAR if rough else 1e-6)).any(1)
        telling = cycle.used & ((main[:, None] >= HARMONICS) | (power > _TELLING * power.max(1, keepdims=True)))
        rows, columns = np.nonzero(telling)
        needed, tries = np.where(telling, self._background(cycle, left, telling), np.inf), left.length[rows]
        needed[telling] *= left[rows].threshold(
            frequency[rows] * (columns + 1), np.where(is_expected[rows], _EXPECTED_TRIES, tries)
        )
        if len(few := np.flatnonzero(frequency < _VERY_SLOW)):
            needed[few] = np.maximum(needed[few], self._wander(values[few], cycle[few], left[few], is_expected[few]))
        return (power / needed).max(1)

    def _wander(self, values: np.ndarray, cycle: Cycle, left: Spectrum, is_expected: np.ndarray) -> np.ndarray:
        """The power that a cycle with few repeats needs, since slow wander or an S-shaped trend can pass for one."""
        frequency, low = left.length / cycle.period, np.arange(1, 2 * _VERY_SLOW, 0.5)
        nearby = (left.at(np.tile(low, (len(values), 1))) * (low < 2 * frequency[:, None])).sum(1) / 2
        slow, fast = (left.background(at, frequency) for at in (frequency, left.length / 4))
        # Up to three repeats need far more, above all where slow movement outweighs the noise.
        needed = np.where(frequency > 3.2, 2 * nearby, np.maximum(7 * nearby, 150 * (slow - 4 * fast)))
        # A trend leaves a ripple behind its cubic, but one that is smaller than the cubic term itself.
        rest = values - cycle.signal
        cubic = self.polynomials.detrend(rest, 2) - self.polynomials.detrend(rest, 3)
        needed[variance(cubic) > cycle.signal.var(1)] = np.inf
        return np.where(is_expected, nearby, needed)[:, None]

    def _prune(self, rest: np.ndarray, cycle: Cycle, left: Spectrum, is_main: np.ndarray) -> Cycle:
        """Fit the cycle with only the harmonics that are its own."""
        frequency, power = left.length / cycle.period, _power(cycle, left)
        background = self._background(cycle, left, cycle.used)
        keep = own_harmonics(cycle.used, power, background) | is_main
        pruned = self.waves.fit(rest, cycle.period, keep)
        pruned.fixed, pruned.background = cycle.fixed, (background * power * keep).sum(1) / (power * keep).sum(1)
        # A wandering period has a broad peak, so the noise around a plain wave of many repeats is judged from afar.
        is_plain = (frequency > 15) & is_main[:, 0] & (power[:, 0] > 0.7 * power.sum(1))
        pruned.background = np.minimum(pruned.background, np.where(is_plain, left.flanks(frequency), np.inf))
        return pruned

    def _snap(
        self, rest: np.ndarray, cycle: Cycle, spectrum: Spectrum, cycles: list[Cycle], wanted: np.ndarray
    ) -> np.ndarray:
        """Move the cycle to an expected or whole period where that fits about as well. Returns what it leaves."""
        frequency, left = spectrum.length / cycle.period, self.polynomials.detrend(rest - cycle.signal)
        noise, misfit = spectrum.background(frequency, frequency), dot(left, left)
        is_open, lowest = np.ones(len(rest), bool), cycle.used.argmax(1)[:, None] + 1 == HARMONICS
        for period in [*self.expected[:, None].repeat(len(rest), 1), np.rint(cycle.period)]:
            if not len(rows := np.flatnonzero(is_open & (np.abs(spectrum.length / period - frequency) < _NEAR))):
                continue
            period = period[rows]
            free = free_harmonics(spectrum[rows], period, select(cycles, rows))
            other = self.waves.fit(rest[rows], period, lowest[rows] | (free & wanted[rows]))
            is_expected = (period[:, None] == self.expected).any(1)
            other.fixed = is_expected | (frequency[rows] > 5)  # with fewer repeats, a better trend may yet move it
            other_left = self.polynomials.detrend(rest[rows] - other.signal)
            # A chi-squared of 4 for a whole period and 8 for an expected one, but only a small share of the misfit.
            leeway = np.minimum(np.where(is_expected, 8, 4) * noise[rows], 0.15 * misfit[rows]) + self.floor**2
            fits = dot(other_left, other_left) <= misfit[rows] + leeway
            cycle[rows[fits]], left[rows[fits]], is_open[rows[fits]] = other[fits], other_left[fits], False
        return left

    def _refine(self, rest: np.ndarray, cycle: Cycle, degree: int | np.ndarray = 3) -> np.ndarray:
        """One Gauss-Newton step on the period, of at most 0.3 repeats, led by the strong harmonics."""
        sizes, left, length = np.abs(cycle.weights), rest - cycle.signal, extent(rest)
        strong = cycle.weights * (sizes >= 0.2 * sizes.max(1, keepdims=True))
        axis = np.arange(rest.shape[1]) * (2 / length[:, None]) - 1
        slope = self.waves.evaluate(cycle, strong * (1j * HARMONICS)) * axis
        slope = self.polynomials.detrend(slope + 0 * left, degree)  # with the gaps of the values
        drift = dot(slope, left) / np.maximum(dot(slope, slope), 1e-30)  # radians at the ends
        return np.maximum(length / (length / cycle.period + (drift / np.pi).clip(-0.3, 0.3)), 2.0)


def _power(cycle: Cycle, spectrum: Spectrum) -> np.ndarray:
    """The height of each harmonic in a periodogram."""
    return np.abs(cycle.weights) ** 2 * (spectrum.count[:, None] / 4)


def _interfere(cycles: list[Cycle], length: np.ndarray) -> np.ndarray:
    """Whether two cycles of a row are so close in frequency that each one's fit disturbs the other's."""
    frequencies = np.sort([length / np.where(cycle.period, cycle.period, np.nan) for cycle in cycles], 0)
    return np.count_nonzero(frequencies[1:] - frequencies[:-1] < _INTERFERING, 0) > 0
