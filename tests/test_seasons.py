import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from hf_instructts.core.timeline import Timeline
from hf_instructts.decomposition.splitting import split

MONTHS = pd.date_range("1995", periods=360, freq="MS")
T = np.arange(360)
SHAPE = np.array([-3, -2, 0, 1, 1, 2, 0, -1, -2, 0, 0, 4.0])[T % 12]


def parts_of(values, dates):
    return split([values], timelines=[Timeline(len(values), dates)])[0]


def walk(length, size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, length).cumsum()


def error(found, true):
    return np.std(found - true) / np.std(true)


@pytest.mark.parametrize("dates", [MONTHS, None])
def test_a_drifting_season_on_a_wandering_level_survives_a_shock(dates):
    season = SHAPE * (1 - T / 500) + np.roll(SHAPE, 5) * T / 400
    shock = 60 * np.exp(-(T - 302) / 6) * (T >= 302)
    cycles = parts_of(walk(360, 0.5) + season + shock, dates).cycles
    assert error(sum(signal for _, signal in cycles), season) < 0.2
    assert cycles[0][0] == 12


def test_a_season_that_multiplies_shrinks_with_the_level():
    dates = pd.date_range("2020", periods=360)
    level = np.where((T > 150) & (T < 220), 100, 1000) * np.exp(walk(360, 0.01))
    values = level * (1 + 0.4 * np.where(dates.day_of_week < 5, 0.4, -1))
    ((period, season),) = parts_of(values, dates).cycles
    assert period == 7 and np.abs((values - season) / level - 1).max() < 0.03


@pytest.mark.parametrize(("frequency", "length"), [("MS", 200), ("B", 300), ("h", 500)])
def test_a_random_walk_seldom_has_a_season(frequency, length):
    timeline = Timeline(length, pd.date_range("2001", periods=length, freq=frequency))
    found = split([100 + walk(length, seed=seed) for seed in range(50)], timelines=[timeline] * 50)
    assert sum(bool(parts.cycles) for parts in found) <= 3


def test_days_have_a_week_a_year_fixed_dates_and_moving_holidays():
    dates = pd.date_range("2015", "2021")
    t, rng = np.arange(len(dates)), np.random.default_rng(0)
    week, year = 3.0 * (dates.day_of_week == 5) - 3 / 7, 4 * np.sin(2 * np.pi * t / 365.25)
    days = 9.0 * (dates.strftime("%m-%d") == "02-14") - 8 * np.isin(dates.date, [easter(y) for y in range(2015, 2021)])
    values = week + year + days + walk(len(t), 0.05) + rng.normal(0, 0.3, len(t))
    for length in (len(t), len(t) - 100):
        parts = parts_of(values[:length], dates[:length])
        cycles = dict(parts.cycles)
        assert list(cycles) == [365.25, 7] and parts.feasts[0] == "14 February" and len(parts.feasts) == 2
        assert error(cycles[7], week[:length]) < 0.05 and error(cycles[365.25], (year + days)[:length]) < 0.12
        assert not parts.spikes


def test_a_cycle_that_is_not_the_calendars_keeps_its_own_period():
    t = np.arange(1500)
    values = np.sin(2 * np.pi * t / 28) + np.sin(2 * np.pi * t / 365.25) + walk(1500, 0.01)
    cycles = dict(parts_of(values, pd.date_range("2015", periods=1500)).cycles)
    assert sorted(cycles) == [28, 365.25] and error(cycles[28], np.sin(2 * np.pi * t / 28)) < 0.07


def test_hours_follow_the_local_clock_and_keep_the_day_apart_from_the_week():
    dates = pd.date_range("2024-03-04", periods=24 * 42, freq="h", tz="Europe/Berlin")
    day, week = 5.0 * (dates.hour == 9), -2.0 * (dates.day_of_week == 6)
    cycles = dict(parts_of(day + week + np.random.default_rng(0).normal(0, 0.1, len(day)), dates).cycles)
    assert error(cycles[24], day) < 0.05 and error(cycles[168], week) < 0.1


def test_a_weak_repeat_is_not_overdone():
    t, rng = np.arange(24 * 40), np.random.default_rng(0)
    strength = np.where(np.isin(t // 24, [7, 8, 20, 31]), 0.2, 1)
    values = 10 * strength * np.sin(2 * np.pi * t / 24) + rng.normal(0, 0.3, len(t))
    ((_, season),) = parts_of(values, pd.date_range("2024", periods=len(t), freq="h")).cycles
    assert np.std((values - season)[strength < 1]) < 2.5  # a fixed cycle would leave 5.7
