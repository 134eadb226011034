"""The search for the cycles of many series at once: any shape, and whole or fractional periods."""

import numpy as np

from .spectrum import Spectrum
from .trend import Polynomials
from .waves import HARMONICS, Cycle, Waves

FEWEST_REPEATS = 1.9
_MAX_CYCLES = 6
_ROUGH_HARMONICS = 8  # a candidate is first fitted with this many
_ROUGH_SIGNIFICANCE = 0.4  # and goes on if it then has this share of the power that it needs
_RUN = 2.2  # weak harmonics count together while they have this many times the power of the noise
_CHANCE_REPEATS = 8  # with fewer repeats, a cycle may be a stretch of a random walk


def select(cycles: list[Cycle], rows: np.ndarray) -> list[Cycle]:
    """A copy of the cycles of some rows."""
    return [cycle[rows] for cycle in cycles if cycle.period[rows].any()]


def store(cycles: list[Cycle], rows: np.ndarray, new: list[Cycle], shape: tuple[int, ...]) -> None:
    """Replace the cycles of some rows of `(rows, observed)` values."""
    cycles += [Cycle.none(*shape) for _ in new[len(cycles) :]]
    for index, cycle in enumerate(cycles):
        cycle[rows] = new[index] if index < len(new) else Cycle.none(1, 1)


def without(values: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
    """Values less their cycles."""
    for cycle in cycles:
        values = values - cycle.signal
    return values


class CycleFinder:
    """Finds the cycles of `(rows, observed)` values, each in linear time.

    Cycles come as a list whose first item holds every row's strongest, whose second the next strongest, and so on.

    Args:
        seen: The observed positions, from 0.
        polynomials: The fitter of trends at those positions.
        expected: Periods that the calendar or the user suggests. They need less evidence than a period searched for.
        floor: The amplitude under which nothing counts.
    """

    def __init__(self, seen: np.ndarray, polynomials: Polynomials, expected: list[float], floor: float) -> None:
        self.seen, self.polynomials, self.floor, self.waves = seen, polynomials, floor, Waves(seen, polynomials)
        self.length = int(seen[-1]) + 1
        self.expected = np.array([period for period in expected if 2 <= period <= self.length / FEWEST_REPEATS])

    def find(self, values: np.ndarray) -> list[Cycle]:
        """The significant cycles."""
        cycles: list[Cycle] = []
        rows, rest = np.arange(len(values)), self.polynomials.detrend(values)
        while len(self.seen) >= 6 and len(cycles) < _MAX_CYCLES:
            known = select(cycles, rows)
            new = self._next(values[rows], rest, known)
            if not len(found := np.flatnonzero(new.period)):
                break
            rows, known = rows[found], select([*known, new], found)
            rest = self.polynomials.detrend(rest[found] - known[-1].signal)
            if len(close := np.flatnonzero(self._interfere(known))):
                refitted = select(known, close)
                rest[close] = self.refit(rest[close], refitted, np.full(len(close), 3))
                store(known, close, refitted, rest.shape)
            store(cycles, rows, known, values.shape)
        return cycles

    def refit(self, rest: np.ndarray, cycles: list[Cycle], degree: np.ndarray) -> np.ndarray:
        """Fit each cycle again beside the others and a polynomial of each row's `degree`. Returns what is left."""
        for again in (True, self._interfere(cycles)):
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

    def drop_chance(self, values: np.ndarray, cycles: list[Cycle]) -> None:
        """Drop the slow cycles that a random walk makes by chance, which explain little of its independent steps."""
        for cycle in cycles:
            is_slow = (self.length < _CHANCE_REPEATS * cycle.period) & ~(cycle.period[:, None] == self.expected).any(1)
            if not len(rows := np.flatnonzero(is_slow)):
                continue
            rest = without(values, cycles)[rows]
            both = np.diff([rest, rest + cycle.signal[rows]])
            steps, steps_with_cycle = both - both.mean(2, keepdims=True)
            left, total = np.vecdot(steps, steps), np.vecdot(steps_with_cycle, steps_with_cycle)
            correlation = np.vecdot(steps[:, 1:], steps[:, :-1]) / np.maximum(left, 1e-30)
            is_walk = (correlation > -0.3 - 5 / len(self.seen)) & (correlation < 0.35)
            is_walk &= 200 * self.polynomials.detrend(rest).var(1) > left  # it strays as far as such steps lead
            explained = (total - left) * len(self.seen) / np.maximum(left, 1e-30)  # chi-squared, for a walk
            cycle[rows[is_walk & (explained < 13 + 4 * cycle.used[rows].sum(1))]] = Cycle.none(1, 1)

    def _next(self, values: np.ndarray, rest: np.ndarray, known: list[Cycle]) -> Cycle:
        """The strongest cycle in what the `known` ones leave. A row whose best candidate fails gets a second try."""
        spectrum, new = Spectrum(rest, self.seen), Cycle.none(*rest.shape)
        for period in self._candidates(spectrum, known):
            if len(rows := np.flatnonzero((period > 0) & (new.period == 0))):
                found, cycle = self._extract(
                    values[rows], rest[rows], spectrum[rows], period[rows], select(known, rows)
                )
                new[rows[found]] = cycle
        return new

    def _interfere(self, cycles: list[Cycle]) -> np.ndarray:
        """Whether two cycles of a row are so close in frequency that each one's fit disturbs the other's."""
        frequencies = np.sort([self.length / np.where(cycle.period, cycle.period, np.nan) for cycle in cycles], 0)
        return np.count_nonzero(frequencies[1:] - frequencies[:-1] < 30, 0) > 0

    def _taken(self, frequencies: np.ndarray, cycles: list[Cycle], within: float) -> np.ndarray:
        """Whether `(rows, any)` frequencies lie near a harmonic of the cycles, which every row has."""
        taken = np.zeros(frequencies.shape, bool)
        for cycle in cycles:
            first = self.length / cycle.period[:, None]
            nearest = np.minimum(np.maximum(np.rint(frequencies / first), 1), len(HARMONICS)).astype(int)
            is_used = cycle.used[np.arange(len(first))[:, None], nearest - 1]
            taken |= is_used & (np.abs(frequencies - nearest * first) < within)
        return taken

    def _candidates(self, spectrum: Spectrum, cycles: list[Cycle]) -> np.ndarray:
        """The two periods most worth fitting, of shape `(2, rows)`; 0 where there is none."""
        peaks, is_peak = spectrum.peaks(FEWEST_REPEATS - 0.15)
        count, expected = len(peaks), len(self.expected)
        frequencies = np.concatenate([np.broadcast_to(self.length / self.expected, (count, expected)), peaks], 1)
        is_expected, power = np.arange(frequencies.shape[1]) < expected, spectrum.at(frequencies)
        smallest = np.max([np.full(count, self.floor), *(0.03 * np.abs(c.weights).max(1) for c in cycles)], 0)
        worth = ~self._taken(frequencies, cycles, 1.1) & (4 * power > smallest[:, None] ** 2 * len(self.seen))
        worth[:, expected:] &= is_peak
        if self.length >= 100:  # long enough to show a noise floor, near which a slow peak is not worth fitting
            white = spectrum.background(np.full(count, self.length / 4))
            worth &= (frequencies >= 12) | is_expected | (power >= 7 * white[:, None])
        rows, columns = np.nonzero(worth)
        tried = frequencies[rows, columns]
        needed = spectrum.threshold(tried, np.where(columns < expected, 2, self.length))
        # A cycle with few repeats raises its own background, so it is judged after it has been taken out.
        needed = np.where(tried < 12, np.minimum(needed, 2.5), 0.7 * needed)
        worth[rows, columns] = power[rows, columns] > needed * spectrum[rows].background(tried)
        best = np.arange(count), np.argsort(-power * worth, kind="stable")[:, :2].T
        return self.length / frequencies[best] * worth[best]

    def _fundamental(self, spectrum: Spectrum, period: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
        """Which harmonic `period` is of the pattern that it belongs to: the lower harmonics have to be there too."""
        frequency, main = self.length / period, np.ones(len(period), int)
        strong, firsts = 0.02 * spectrum.at(frequency)[:, None], frequency[:, None] / HARMONICS[1:]
        possible = (firsts >= FEWEST_REPEATS) & (spectrum.at(firsts) > strong) & ~self._taken(firsts, cycles, 1.1)
        rows, columns = np.nonzero(possible)
        if not len(rows):
            return main
        first, below, strong = firsts[rows, columns], columns + 1, strong[rows]  # `below` harmonics lie below
        power = spectrum[rows].at(first[:, None] * HARMONICS[: below.max()]) * (
            HARMONICS[: below.max()] <= below[:, None]
        )
        present = power > strong
        holds = (present.sum(1) > 0.6 * below) & ((below < 4) | (2 * (power >= 10 * strong).sum(1) >= below))
        for harmonics in (HARMONICS[: below.max()] == 1, HARMONICS[: below.max()] > 1):  # the first settles most
            pairs, lower = np.nonzero(present & harmonics & holds[:, None])
            background = spectrum[rows[pairs]].background(first[pairs] * (lower + 1), first[pairs])
            present[pairs, lower] = power[pairs, lower] > 9 * background
            holds &= present[:, 0] & (present.sum(1) > 0.6 * below)
        np.maximum.at(main, rows[holds], below[holds] + 1)
        return main

    def _extract(
        self, values: np.ndarray, rest: np.ndarray, spectrum: Spectrum, period: np.ndarray, cycles: list[Cycle]
    ) -> tuple[np.ndarray, Cycle]:
        """Fit the cycle near each row's `period`. Returns the rows in which it is significant, and their cycles."""
        main = self._fundamental(spectrum, period, cycles)
        period, is_main = period * main, main[:, None] == HARMONICS
        period = self._refine(rest, self.waves.fit(rest, period, is_main))
        free = self._harmonics(period, cycles)
        rough = self.waves.fit(rest, period, is_main | (free & (free.cumsum(1) <= _ROUGH_HARMONICS)))
        left, period = Spectrum(self.polynomials.detrend(rest - rough.signal), self.seen), self._refine(rest, rough)
        # A rough fit is enough to show that a candidate is far from significant.
        is_near = self._significance(values, rough, left, main, rough=True) > _ROUGH_SIGNIFICANCE
        rows = np.flatnonzero(is_near & (period <= self.length / FEWEST_REPEATS * 1.03))
        if not len(rows):
            return rows, rough[rows]
        rest, period, main, is_main, cycles = rest[rows], period[rows], main[rows], is_main[rows], select(cycles, rows)
        wanted = self._reach(left[rows], period, rough.used[rows])
        cycle = self.waves.fit(rest, period, is_main | (self._harmonics(period, cycles) & wanted))
        left = Spectrum(self._snap(rest, cycle, spectrum[rows], cycles, wanted), self.seen)
        found = np.flatnonzero(self._significance(values[rows], cycle, left, main) > 1)
        return rows[found], self._prune(rest[found], cycle[found], left[found], is_main[found])

    def _reach(self, left: Spectrum, period: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """The harmonics worth fitting: the `fitted` ones, and on for as long as they top the power between them."""
        first = self.length / period[:, None]
        between = left.at(first * (np.arange(len(HARMONICS) + 3) - 0.5).clip(1.5))
        between = between[:, :-3] + between[:, 1:-2] + between[:, 2:-1] + between[:, 3:]
        ratio = np.minimum(4 * left.at(first * HARMONICS) / (between + 1e-3 * self.floor**2), 8)
        last = (fitted * HARMONICS).max(1, keepdims=True)
        run = np.cumsum((ratio - _RUN) * ((last < HARMONICS) & (period[:, None] / 2 + 0.01 >= HARMONICS)), 1)
        return np.maximum(last, (run.argmax(1)[:, None] + 1) * 1.25) >= HARMONICS

    def _power(self, cycle: Cycle) -> np.ndarray:
        return np.abs(cycle.weights) ** 2 * (len(self.seen) / 4)

    def _background(self, cycle: Cycle, left: Spectrum, harmonics: np.ndarray) -> np.ndarray:
        """The power to expect without the cycle at some `(rows, harmonics)`, and 1 at the others."""
        (rows, columns), background = np.nonzero(harmonics), np.ones(harmonics.shape)
        first = self.length / cycle.period[rows]
        background[harmonics] = np.maximum(left[rows].background(first * (columns + 1), first), 1e-3 * self.floor**2)
        return background

    def _significance(
        self, values: np.ndarray, cycle: Cycle, left: Spectrum, main: np.ndarray, rough: bool = False
    ) -> np.ndarray:
        """The power of each row's most telling harmonic, over what chance could give it.

        The period of a `rough` fit may yet move to an expected one nearby, and is judged as leniently.
        """
        frequency, power = self.length / cycle.period, self._power(cycle)
        is_expected = (np.abs(frequency[:, None] - self.length / self.expected) <= (0.4 if rough else 1e-6)).any(1)
        telling = cycle.used & ((main[:, None] >= HARMONICS) | (power > 0.3 * power.max(1, keepdims=True)))
        (rows, columns), needed = (
            np.nonzero(telling),
            np.where(telling, self._background(cycle, left, telling), np.inf),
        )
        needed[telling] *= left.threshold(frequency[rows] * (columns + 1), np.where(is_expected[rows], 2, self.length))
        if len(few := np.flatnonzero(frequency < 4.5)):
            needed[few] = np.maximum(needed[few], self._wander(values[few], cycle[few], left[few], is_expected[few]))
        return (power / needed).max(1)

    def _prune(self, rest: np.ndarray, cycle: Cycle, left: Spectrum, is_main: np.ndarray) -> Cycle:
        """Fit the cycle with only the harmonics that are its own."""
        frequency, power, background = (
            self.length / cycle.period,
            self._power(cycle),
            self._background(cycle, left, cycle.used),
        )
        keep = _own_harmonics(cycle.used, power, background) | is_main
        pruned = self.waves.fit(rest, cycle.period, keep)
        pruned.fixed, pruned.background = cycle.fixed, (background * power * keep).sum(1) / (power * keep).sum(1)
        # A wandering period has a broad peak.
        is_plain = (frequency > 15) & is_main[:, 0] & (power[:, 0] > 0.7 * power.sum(1))
        pruned.background = np.minimum(pruned.background, np.where(is_plain, left.flanks(frequency), np.inf))
        return pruned

    def _wander(self, values: np.ndarray, cycle: Cycle, left: Spectrum, is_expected: np.ndarray) -> np.ndarray:
        """The power that a cycle with few repeats needs, since slow wander or an S-shaped trend can pass for one."""
        frequency, low = self.length / cycle.period, np.arange(1, 9, 0.5)
        nearby = (left.at(np.tile(low, (len(values), 1))) * (low < 2 * frequency[:, None])).sum(1) / 2
        slow, fast = (left.background(at, frequency) for at in (frequency, np.full(len(values), self.length / 4)))
        needed = np.where(frequency > 3.2, 2 * nearby, np.maximum(7 * nearby, 150 * (slow - 4 * fast)))
        # A trend leaves a ripple behind its cubic, but one that is smaller than the cubic term itself.
        rest = values - cycle.signal
        needed[(self.polynomials.fit(rest, 3) - self.polynomials.fit(rest, 2)).var(1) > cycle.signal.var(1)] = np.inf
        return np.where(is_expected, nearby, needed)[:, None]

    def _harmonics(self, period: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
        """The harmonics that the series can show and no other cycle has."""
        shown = np.minimum(period[:, None] / 2 + 0.01, len(self.seen) // 4 + 1) >= HARMONICS
        return shown & ~self._taken(HARMONICS * (self.length / period[:, None]), cycles, 0.8) if cycles else shown

    def _snap(
        self, rest: np.ndarray, cycle: Cycle, spectrum: Spectrum, cycles: list[Cycle], wanted: np.ndarray
    ) -> np.ndarray:
        """Move the cycle to an expected or whole period where that fits about as well. Returns what it leaves."""
        frequency, left = self.length / cycle.period, self.polynomials.detrend(rest - cycle.signal)
        noise, misfit = spectrum.background(frequency, frequency), np.vecdot(left, left)
        is_open, lowest = np.ones(len(rest), bool), cycle.used.argmax(1)[:, None] + 1 == HARMONICS
        for period in [*self.expected[:, None].repeat(len(rest), 1), np.rint(cycle.period)]:
            if not len(rows := np.flatnonzero(is_open & (np.abs(self.length / period - frequency) < 0.4))):
                continue
            period = period[rows]
            other = self.waves.fit(
                rest[rows], period, lowest[rows] | (self._harmonics(period, select(cycles, rows)) & wanted[rows])
            )
            is_expected = (period[:, None] == self.expected).any(1)
            other.fixed, other_left = (
                is_expected | (frequency[rows] > 5),
                self.polynomials.detrend(rest[rows] - other.signal),
            )
            leeway = np.minimum(np.where(is_expected, 8, 4) * noise[rows], 0.15 * misfit[rows]) + self.floor**2
            fits = np.vecdot(other_left, other_left) <= misfit[rows] + leeway
            cycle[rows[fits]], left[rows[fits]], is_open[rows[fits]] = other[fits], other_left[fits], False
        return left

    def _refine(self, rest: np.ndarray, cycle: Cycle, degree: int | np.ndarray = 3) -> np.ndarray:
        """One Gauss-Newton step on the period, led by the strong harmonics."""
        sizes = np.abs(cycle.weights)
        slope = self.waves.evaluate(
            cycle, cycle.weights * (1j * HARMONICS) * (sizes >= 0.2 * sizes.max(1, keepdims=True))
        )
        slope = self.polynomials.detrend(slope * self.polynomials.axis, degree)
        drift = np.vecdot(slope, rest - cycle.signal) / np.maximum(
            np.vecdot(slope, slope), 1e-30
        )  # radians at the ends
        return np.maximum(self.length / (self.length / cycle.period + (drift / np.pi).clip(-0.3, 0.3)), 2.0)


def _own_harmonics(used: np.ndarray, power: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The harmonics that rise above the noise, less those that are a cycle of their own, as a day is in a week."""
    ratio = power / background
    # A sharp shape has a long run of weak harmonics, which only count together.
    run = np.cumsum((np.minimum(ratio, 8) - _RUN) * used, 1)
    in_run = (run.argmax(1)[:, None] + 1 >= HARMONICS) & (run.max(1, keepdims=True) > 0)
    keep = ((ratio > 7) & (HARMONICS <= 6)) | (in_run & (ratio > 1))
    rows, columns = np.nonzero((HARMONICS >= 5) & (ratio > 10))
    own = HARMONICS[columns, None]
    leak = 3 * (own > 14)  # between two harmonics, a cycle leaks into both
    below = power[rows] * ((own - 1 <= 2 * HARMONICS) & (own - leak > HARMONICS))
    apart = power[rows, columns] > 6 * below.max(1)
    own, leak = own[apart], leak[apart]
    np.logical_and.at(keep, rows[apart], (HARMONICS % own != 0) & (np.abs(HARMONICS - own) > leak))
    return keep
