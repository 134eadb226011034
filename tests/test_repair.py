import numpy as np

from hf_instructts.decomposition.repair import expected_values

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
