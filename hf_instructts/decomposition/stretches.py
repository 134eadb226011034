"""Events that last a while: slumps, surges and flat stretches of one `(time,)` series."""

import numpy as np

from ..core.masks import edges_of
from .rows import in_sigmas, quantile, running_median, spread
from .spikes import Event

_SHORTEST, _SHORTEST_FLAT = 5, 6  # points
_SHORTEST_BASELINE, _FINEST = 25, 1000  # points
_BASELINES = (
    1 / 2,
    1 / 8,
    1 / 32,
)  # the widths of the running medians that a slump may leave, as shares of the series
# Set on the training half of the fetal heart rate traces, beside simulated noise, walks and curves.
_DEPTH = 4.0  # robust standard deviations of the series' wander
_SIBLING = 0.45  # beside an event that is so deep, one with this share of its depth counts too
_NEAR_BASELINE = 0.1  # of its depth: an event ends where it is back within this, or half a standard deviation
_RECOVERY = 0.5  # of its depth: what an event at either end of the series must have come back
_CALM = 0.6  # of the wander around the trend: the least wander that a running median is taken to leave
# A shock's leap is so many standard deviations of the steps, and so many times all but this share of them.
_LEAP, _RARE, _LEAPS = 8, 2.5, 0.02
_LONGEST_SHOCK = 6  # it fits into the series this many times
_MOST_SHOCKS = 20
_CHANCE = 1e-3  # that a flat stretch is a run of ordinary repeated values
_HABITUAL, _UNUSUAL = 5, 3  # it is also this many times as long as the fifth longest, unlike a night's zeros


def find_slumps(values: np.ndarray, rest: np.ndarray, floor: float) -> list[Event]:
    """The slumps and surges of values without gaps or cycles: stretches that leave a running median and come back.

    `rest` is the values without their trend and level shifts, and no event is smaller than `floor`.
    """
    length, events = len(values), []
    smooth = running_median(values[None], _SHORTEST)[0]
    least = max(_CALM * _sigma(rest), floor / _DEPTH)
    is_taken = np.zeros(length, bool)
    for width in [int(share * length) | 1 for share in _BASELINES if share * length >= _SHORTEST_BASELINE]:
        excess = smooth - _baseline(smooth, width, least)
        for sign in (-1, 1):
            # Many slumps would pass for wander, so that is measured on the other side too.
            away = sign * (values - smooth + excess)
            opposite = float(spread(np.minimum(away, 0), 0.75)) / in_sigmas(0.5)
            sigma = max(min(_sigma(away), max(opposite, _sigma(away) / 2)), least)
            needed = sigma * (_DEPTH + np.log(length / width / 2))  # a narrower median makes more tries
            if (sign * excess).max() <= needed:
                continue
            found = _excursions(sign * excess, sign * smooth, _SIBLING * needed, sigma)
            deepest = max((event.size for event in found), default=0)
            for event in [one for one in found if deepest > needed and one.size > min(needed, _SIBLING * deepest)]:
                if not is_taken[event.start : event.stop].any():
                    is_taken[event.start : event.stop] = True
                    events.append(event._replace(size=sign * event.size))
    return sorted(events)


def find_shocks(values: np.ndarray, times: np.ndarray, floor: float) -> list[Event]:
    """The slumps and surges that start with a leap like no other of the series, however far it wanders by degrees.

    `values` lie at `times`, and have no cycles, spikes or level shifts.
    """
    if len(values) < _SHORTEST_BASELINE:
        return []
    steps = np.diff(values) * (np.diff(times) == 1)  # across a gap, a leap may be a slow move
    sizes = np.abs(steps - quantile(steps))
    least = max(_LEAP * _sigma(steps), _RARE * float(quantile(sizes, 1 - _LEAPS)), floor)
    events: list[Event] = []
    leaps = np.flatnonzero(sizes > least)
    for start in np.sort(leaps[np.argsort(-sizes[leaps], kind="stable")[:_MOST_SHOCKS]] + 1).tolist():
        leap, before = steps[start - 1], values[max(start - _SHORTEST, 0) : start]
        away = (values[start : start + len(values) // _LONGEST_SHOCK] - quantile(before)) / leap
        is_new = not events or events[-1].stop < start
        if is_new and away[0] > _RECOVERY and (is_back := away < _NEAR_BASELINE).any():
            width = int(is_back.argmax())
            peak = int(away[:width].argmax())
            if width >= _SHORTEST and away[peak] < 1 / _RECOVERY:
                events.append(Event(start, start + width, start + peak, float(away[peak] * leap)))
    return events


def _sigma(values: np.ndarray) -> float:
    return float(spread(values - quantile(values), 0.5)) / in_sigmas(0.5)


def _baseline(values: np.ndarray, width: int, least: float) -> np.ndarray:
    """A running median around the usual slope, taken again without the points that are far from it."""
    if (step := width // _FINEST) > 1:  # so wide a median needs only some of the points
        coarse = _baseline(values[::step], width // step | 1, least)
        return np.interp(np.arange(len(values)), np.arange(0, len(values), step), coarse)
    line = np.arange(len(values)) * (quantile(values[width:] - values[:-width]) / width)
    values = values - line
    baseline = running_median(values[None], width)[0]
    for _ in range(2):
        near = np.flatnonzero(np.abs(values - baseline) <= 2 * max(_sigma(values - baseline), least))
        if len(near) >= _SHORTEST:
            narrower = max(width * len(near) // len(values), _SHORTEST) | 1
            baseline = np.interp(np.arange(len(values)), near, running_median(values[None, near], narrower)[0])
    return baseline + line


def _excursions(excess: np.ndarray, values: np.ndarray, needed: float, sigma: float) -> list[Event]:
    """The runs above the baseline that reach `needed`, and that the values themselves rise to and fall from."""
    runs, events = np.transpose(edges_of(excess > sigma / 2)), []
    for first, last in runs[np.unique(runs[:, 0].searchsorted(np.flatnonzero(excess > needed), "right") - 1)].tolist():
        peak = first + int(excess[first:last].argmax())
        height = float(excess[peak])
        inside = np.flatnonzero(excess[first:last] > _NEAR_BASELINE * height) + first
        start, stop = int(inside[0]), int(inside[-1]) + 1
        # The level on either side, or at an end of the series the lowest value of the event's own.
        reach = (stop - start) // 2 + 1
        before, after = values[max(start - reach, 0) : start], values[stop : stop + reach]
        sides = [
            quantile(side, 0.25) if len(side) else own.min()
            for side, own in ((before, values[: peak + 1]), (after, values[peak:]))
        ]
        if stop - start >= _SHORTEST and values[peak] - max(sides) > _RECOVERY * height:
            events.append(Event(start, stop, peak, height))
    return events


def find_flats(values: np.ndarray) -> list[Event]:
    """The stretches in which a series that otherwise moves keeps one value, which is the event's size."""
    repeats = values[1:] == values[:-1]
    starts, stops = edges_of(repeats)
    sizes = stops - starts
    habit = np.sort(sizes)[-_HABITUAL] if len(sizes) >= _HABITUAL else 0
    usual = (repeats.sum() - sizes + 1) / (len(repeats) - sizes + 2)  # the share of repeats elsewhere
    is_flat = (sizes + 1 >= _SHORTEST_FLAT) & (sizes > _UNUSUAL * habit) & (usual < 0.5)
    is_flat &= len(values) * usual**sizes < _CHANCE
    pairs = zip(starts[is_flat].tolist(), stops[is_flat].tolist(), strict=True)
    return [Event(start, stop + 1, start, float(values[start])) for start, stop in pairs]
