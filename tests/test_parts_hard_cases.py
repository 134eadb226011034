"""Kinds of real series whose parts are easily mistaken."""

import numpy as np
import pandas as pd
import pytest

from hf_instructts import describe
from hf_instructts.decomposition.splitting import split
from hf_instructts.edits import Remove, Season, Shifts, Spikes

SEEDS = range(3)


def events_of(values, kind):
    return [event for event in describe(values)["events"] if event["kind"] == kind]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_jump_that_slowly_wears_off_in_a_swinging_series_is_no_shift(edit, seed):
    """As an unemployment rate: three recessions, of which the last comes at a stroke."""
    t = np.arange(570)
    swings = np.interp(t, [0, 40, 90, 170, 260, 320, 375, 394, 430, 470, 569], [5, 3.5, 8, 4, 3, 7, 2.5, 3, 3, 2, 0])
    rate = 10 + swings + 2.5 * (t >= 395) + np.random.default_rng(seed).normal(0, 0.05, 570)
    assert np.array_equal(edit(rate, plan=Remove(Shifts()))["series"], rate)
    lasting = np.where(t >= 395, rate - swings + 3, rate)
    assert [event["start"] for event in events_of(lasting, "level shift")] == [395]


@pytest.mark.parametrize("seed", SEEDS)
def test_rises_that_a_positive_series_keeps_falling_back_from_are_no_shifts(edit, seed):
    t = np.arange(400)
    rate = np.interp(t, [0, 139, 140, 229, 230, 399], [7, 3, 6, 3.2, 8, 3]) + np.random.default_rng(seed).normal(
        0, 0.1, 400
    )
    assert edit(rate, plan=Remove(Shifts()))["series"].min() == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("periods", [[()], ["1 week", "1 year"]], ids=["together", "in turn"])
def test_a_cycle_that_multiplies_is_taken_from_a_dip_in_proportion(edit, seed, periods):
    t, dips = np.arange(1461), [364, 735, 1092]  # each at the top of both cycles
    level = 1000 * np.exp(np.random.default_rng(seed).normal(0, 0.05, 1461))
    level[dips] /= 10
    factor = np.exp(0.5 * np.cos(2 * np.pi * t / 7) + 0.7 * np.cos(2 * np.pi * t / 365.25))
    views = pd.Series(level * factor, pd.date_range("2020", periods=1461))
    after = edit(views, plan=[Remove(Season(period)) for period in periods])["series"].to_numpy()
    assert np.allclose(after[dips], level[dips] * factor.mean(), rtol=0.2)
    repaired = edit(views, plan=Remove(Spikes("down")))["series"].to_numpy()
    assert np.allclose(repaired[dips], 1000 * factor[dips], rtol=0.25)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shock_is_found_beside_wander_of_its_own_size(seed):
    t = np.arange(468)
    wander = 0.45 * np.sin(t / 14) + 0.4 * np.sin(t / 31) + t / 200 + np.random.default_rng(seed).normal(0, 0.04, 468)
    slumps = events_of(wander - 0.7 * (t >= 245) * np.exp((245 - t) / 12), "slump")
    (slump,) = [event for event in slumps if event["start"] == 245]
    assert slump["size"] == pytest.approx(-0.7, abs=0.25)
    assert 245 not in [event["start"] for event in events_of(wander, "slump")]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("order", [1, -1], ids=["end", "start"])
def test_a_burst_to_both_sides_is_repaired_at_an_end(edit, seed, order):
    values = np.random.default_rng(seed).normal(45, 1.5, 600)
    values[-9:] = [24, 59, 27, 58, 26, 35, 23, 65, 30]
    after = edit(values[::order].copy(), plan=Remove(Spikes()))["series"][::order]
    assert np.abs(after[-9:] - 45).max() < 3 and np.array_equal(after[:-12], values[:-12])
    assert not events_of(values[::order].copy(), "slump")


def test_a_dozen_points_have_a_cycle_only_if_it_is_plain():
    noise = np.random.default_rng(0).normal(size=(1000, 12))
    assert sum(bool(parts.cycles) for parts in split(noise)) <= 8
    clear = split(0.1 * noise[:50] + np.sin(np.arange(12) * np.pi / 2 + 0.4))
    assert all(parts.cycles[0][0] == pytest.approx(4, abs=0.2) for parts in clear)
