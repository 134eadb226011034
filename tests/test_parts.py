import numpy as np
import pandas as pd
import pytest
from scipy import signal

from hf_instructts.core.timeline import Timeline
from hf_instructts.decomposition.shifts import staircase
from hf_instructts.decomposition.splitting import split

T = np.arange(360)


def noise(seed=0, size=0.1, length=360):
    return np.random.default_rng(seed).normal(0, size, length)


def parts_of(values, **options):
    return split([values], **options)[0]


def season(parts):
    return sum(cycle for _, cycle in parts.cycles)


def error(found, true):
    return np.nanstd(found - true) / np.std(true)


@pytest.mark.parametrize(
    "cycle",
    [
        np.sin(2 * np.pi * T / 24),
        np.sin(2 * np.pi * T / 17.37),
        np.sin(2 * np.pi * T / 150),
        (-1.0) ** T,
        signal.square(2 * np.pi * (T + 0.5) / 30),
        signal.square(2 * np.pi * T / 31.7 + 1),
        signal.sawtooth(2 * np.pi * (T + 0.5) / 20),
        4.0 * (T % 12 == 5),
        np.sin(2 * np.pi * T / 7) + np.sin(2 * np.pi * T / 30) + np.sin(2 * np.pi * T / 43),
        (1 + T / 100) * np.sin(2 * np.pi * T / 12),
    ],
    ids="whole fractional slow alternating square fractional-square saw pulses three growing".split(),
)
def test_cycles_of_any_shape_are_found_beside_a_trend(cycle):
    parts = parts_of(cycle + 0.01 * T + noise())
    assert error(season(parts), cycle) < 0.12
    assert error(parts.trend, 0.01 * T) < 0.05
    assert not parts.shifts and not parts.spikes


@pytest.mark.parametrize(("period", "size"), [(50, 0), (23.5, 0.15), (12.2, 0.1)])
def test_a_period_near_a_customary_one_stays_its_own(period, size):
    found = split([10 + np.sin(2 * np.pi * T / period) + noise(seed, size) for seed in range(20)])
    assert [parts.cycles[0][0] for parts in found] == pytest.approx([period] * 20, rel=0.003)
    assert sum(len(parts.cycles) > 1 for parts in found) <= (size > 0)  # a peak of the noise passes now and then


def test_a_day_stays_apart_from_the_week_that_holds_it():
    t = np.arange(168 * 6)
    parts = parts_of(3 * np.sin(2 * np.pi * t / 168) + np.sin(2 * np.pi * t / 24) + noise(length=len(t)))
    assert [period for period, _ in parts.cycles] == [168, 24]


@pytest.mark.parametrize("trend", [T / 50, (T / 100) ** 2, np.exp(T / 120), 4 / (1 + np.exp((180 - T) / 30))])
def test_curved_trends_are_not_taken_for_other_parts(trend):
    parts = parts_of(trend + noise(size=0.05))
    assert error(parts.trend, trend) < 0.04
    assert not parts.cycles and not parts.shifts and not parts.spikes


@pytest.mark.parametrize("missing", [0, 0.2])
def test_all_parts_are_found_together(planted, values, missing):
    gaps = np.random.default_rng(0).random(400) < missing
    gaps[[60, 170, 249, 250, 310]] = False
    parts = parts_of(np.where(gaps, np.nan, values))
    assert [event.position for event in parts.spikes] == [60, 170, 310]
    assert [(event.start, round(event.size)) for event in parts.shifts] == [(250, 6)]
    assert error(season(parts)[~gaps], planted["season"][~gaps]) < 0.06
    assert error(parts.trend, planted["trend"]) < 0.06


def test_a_wide_dip_is_one_event_and_a_long_one_is_two_shifts():
    assert [(e.start, e.stop) for e in parts_of(noise() - 3.0 * ((T >= 100) & (T < 112))).spikes] == [(100, 112)]
    assert [e.start for e in parts_of(noise() - 3.0 * ((T >= 100) & (T < 200))).shifts] == [100, 200]


def test_a_wild_value_does_not_overflow():
    parts = parts_of(np.where(T % 100 == 7, 1e100, noise()))
    assert np.isfinite(parts.remainder).all() and np.abs(parts.remainder).max() < 1e99


def test_a_sentinel_value_does_not_hide_the_rest():
    cycle = np.sin(2 * np.pi * T / 24)
    parts = parts_of(np.where(T == 77, 99999, cycle + noise()))
    assert [event.position for event in parts.spikes] == [77]
    assert error(season(parts), cycle) < 0.1


def test_noise_alone_seldom_has_parts():
    found = [parts_of(noise(seed)) for seed in range(40)]
    assert sum(p.trend.any() + bool(p.cycles) + bool(p.shifts) + bool(p.spikes) for p in found) <= 5


def test_skipped_timestamps_do_not_shift_the_phase():
    slots = np.delete(T, np.r_[40:45, 100, 200:203])
    cycle, days = np.sin(2 * np.pi * slots / 9), Timeline(len(slots), pd.to_datetime(slots, unit="D"))
    assert error(season(parts_of(cycle + noise(length=len(slots)), timelines=[days])), cycle) < 0.05


def test_a_random_walk_seldom_has_a_slow_cycle():
    walks = split(np.random.default_rng(0).normal(size=(300, 100)).cumsum(1))
    assert sum(any(period > 100 / 8 for period, _ in parts.cycles) for parts in walks) <= 4
    cycle = np.sin(2 * np.pi * T / 160)
    assert error(season(parts_of(8 * cycle + noise().cumsum())), 8 * cycle) < 0.1


def test_a_huge_value_hides_no_shift():
    parts = parts_of(np.where(T == 30, 1e15, noise() + (T >= 200)))
    assert [event.start for event in parts.shifts] == [200] and not parts.cycles
    assert abs(parts.without_spikes[30]) < 0.3


def test_an_outlier_in_a_short_cycle_gets_the_value_of_its_place():
    parts = parts_of(np.array([100, 200, 300, 400, 100, 20000, 300, 400, 100, 200.0]))
    assert parts.without_spikes[5] == pytest.approx(200, abs=0.5)


def test_many_shifts_do_not_hide_each_other():
    starts, rng = np.array([500, 760, 850, 1000, 1110, 1400, 1450, 1500, 1550]), np.random.default_rng(0)
    values = rng.normal(size=2000) + staircase(starts, np.array([8, 4, -9, 6, -4, 7, -7, 4, -5]), 2000)
    assert [event.start for event in parts_of(values).shifts] == pytest.approx(starts, abs=2)


@pytest.mark.parametrize("bends", [[220], [100, 240]])
def test_a_trend_may_change_at_a_point(bends):
    trend = np.clip(T, bends[0], [*bends, 360][1]) / 20
    parts = parts_of(trend + noise())
    assert [event.start for event in parts.trend_changes] == pytest.approx(bends, abs=3)
    assert [event.size for event in parts.trend_changes] == pytest.approx([0.05, -0.05][: len(bends)], abs=0.003)
    assert error(parts.trend, trend) < 0.02 and not parts_of((T / 100) ** 2 + noise()).trend_changes


def test_a_smooth_slump_is_found_on_a_trend():
    (slump,) = parts_of(T / 100 - 2 * np.exp(-(((T - 200) / 20) ** 2)) + noise()).slumps
    assert (slump.start, slump.stop, slump.size) == pytest.approx((170, 230, -2), rel=0.1)
    assert not any(parts_of(values + noise()).slumps for values in (T / 100, 2.0 * (T > 150), np.sin(T / 9)))


def test_a_stuck_stretch_is_flat_but_nightly_zeros_are_not():
    assert parts_of(np.where((T >= 90) & (T < 110), 7, noise())).flats == [(90, 110, 90, 7)]
    assert not parts_of(np.maximum(np.sin(2 * np.pi * T / 24) + 0.3, 0)).flats


@pytest.mark.parametrize("frequency", [None, "D", "MS"])
def test_a_channel_has_exactly_the_same_parts_alone_and_among_others(frequency):
    rng, rows, timelines = np.random.default_rng(0), [], []
    for length in [24, 24, 24, 170, 185, *[200] * 8, 301, 301]:
        t = np.arange(length)
        phases = 2 * np.pi * t / [[rng.choice([7, 12])], *rng.uniform(2, length / 2, (2, 1))]
        shapes = [t / length, (1 + t / length) * np.sin(phases[0]), signal.square(phases[1]), np.sin(phases[2])]
        shapes += [t > rng.integers(length), 3 * (t == rng.integers(length)), rng.normal(0, 0.1, length).cumsum()]
        values = 20 + rng.normal(0, 0.2, length) + (rng.normal(0, 3, 7) * rng.integers(0, 2, 7)) @ shapes
        rows.append(np.where(rng.random(length) < rng.choice([0, 0.1]), np.nan, values))
        timelines.append(Timeline(length, frequency and pd.date_range("2001", periods=length, freq=frequency)))
    for row, timeline, together in zip(rows, timelines, split(rows, [12], timelines), strict=True):
        alone = parts_of(row, periods=[12], timelines=[timeline])
        for name in ("trend", "cycles", "shifts", "spikes", "slumps", "remainder", "noise"):
            np.testing.assert_equal(getattr(together, name), getattr(alone, name))
