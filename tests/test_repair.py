import numpy as np
import pandas as pd
import pytest

from hf_instructts.decomposition.repair import expected_values
from hf_instructts.edits import Remove, Shifts, Spikes

T = np.arange(360)


def test_a_gap_without_cycles_is_a_straight_line():
    values = np.array([1, 2, np.nan, 50, 8, np.nan, 7])
    filled = expected_values(values, np.isin(np.arange(7), [2, 3]))
    np.testing.assert_allclose(filled, [1, 2, 4, 6, 8, np.nan, 7])


def test_a_long_gap_follows_the_cycle():
    true = 0.01 * T + np.sin(2 * np.pi * T / 24)
    values, gap = true + np.random.default_rng(0).normal(0, 0.05, 360), (T >= 100) & (T < 170)
    filled = expected_values(np.where(gap, -99, values), gap)
    assert np.abs(filled - true)[gap].max() < 0.2
    np.testing.assert_array_equal(filled[~gap], values[~gap])


@pytest.mark.parametrize("factor", [0.05, 4, 10])
def test_an_outlier_on_a_cycle_that_multiplies_leaves_no_hole(edit, factor):
    steps = np.arange(400)
    expected = (200 + 0.1 * steps) * (1 + 0.3 * np.sin(steps * 2 * np.pi / 7))
    for seed in range(3):
        counts = pd.Series(np.random.default_rng(seed).poisson(expected) * 1.0, pd.date_range("2023", periods=400))
        counts.iloc[[200, 302]] *= factor
        after = edit(counts, plan=Remove(Spikes()))["series"]
        assert after.iloc[[200, 302]].tolist() == pytest.approx(expected[[200, 302]], rel=0.15)


def test_a_shock_that_wears_off_is_no_level_shift(edit):
    rate = 4 + np.random.default_rng(0).normal(0, 0.05, 400).cumsum() / 2
    shocked, shifted = rate.copy(), rate.copy()
    shocked[340:] += 9 * np.linspace(1, -1, 60).clip(0)
    shifted[340:] += 9
    assert min(edit(shocked, plan=Remove(Shifts()))["series"]) > 3
    assert edit(shifted, plan=Remove(Shifts()))["series"] == pytest.approx(rate, abs=0.5)
