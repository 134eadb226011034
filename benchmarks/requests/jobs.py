"""Generated series for seven jobs. The requests in this folder were written for them, so they must not change."""

import numpy as np
import pandas as pd


def _wave(steps: np.ndarray, period: float, phase: float = 0.0) -> np.ndarray:
    return np.sin(2 * np.pi * (steps / period + phase))


def job_series() -> dict[str, pd.Series | pd.DataFrame]:
    """Each series by its name."""
    rng, found = np.random.default_rng(2027), {}

    def dated(name: str, index: pd.Index, **columns: np.ndarray) -> None:
        frame = pd.DataFrame(columns, index)
        found[name] = frame if len(columns) > 1 else frame.iloc[:, 0]

    def noise(size: float) -> np.ndarray:
        return rng.normal(0, size, len(t))

    months = pd.date_range("2019-01-01", "2025-12-01", freq="MS")
    t = np.arange(len(months))
    season = 1 + 0.18 * _wave(t, 12, -0.25) + 0.3 * (months.month == 12)
    dated("monthly_demand", months, units=((900 + 6 * t) * season * (1 + noise(0.03))).round())

    days = pd.date_range("2022-01-01", "2024-12-31")
    t = np.arange(len(days))
    sales = (200 + 0.05 * t) * (1 + 0.3 * (days.dayofweek >= 5) + 0.15 * _wave(t, 365.25)) * (1 + noise(0.06))
    dated(
        "store_sales", days, sales=sales.round(), price=(9.5 + t // 180 * 0.25), returns=rng.poisson(6, len(t)) * 1.0
    )

    visits = (5000 + 3 * t) * (1 - 0.35 * (days.dayofweek >= 5)) * (1 + noise(0.05))
    visits[[200, 611, 900]] *= [4, 6, 3]
    visits[450:455] = 0
    dated("web_sessions", days, sessions=visits.round())

    hours = pd.date_range("2024-07-01", periods=24 * 42, freq="h")
    t = np.arange(len(hours))
    temperature = (21 + 4 * _wave(t, 24, -0.375) + noise(0.4) + 3 * (t >= 700)).round(2)
    temperature[[90, 333, 820]] += [25, -18, 30]
    temperature[[150, 151, 560]], temperature[250:253], temperature[400:430] = -999, np.nan, np.nan
    temperature[600:620] = temperature[600]
    dated("sensor_temperature", hours, temp_c=temperature)

    load = 420 + 110 * _wave(t, 24, -0.4) - 60 * (hours.dayofweek >= 5) + noise(12)
    solar = (160 * _wave(t, 24, -0.25)).clip(0) * rng.uniform(0.5, 1, 42).repeat(24)
    dated("site_energy", hours, load_kw=load.round(1), solar_kw=solar.round(1))

    t = np.arange(1000)
    dated("clean_signal", pd.RangeIndex(1000), value=10 + 0.004 * t + 2 * _wave(t, 50) + noise(0.15))

    trading = pd.bdate_range("2022-01-03", "2024-12-31")
    t = np.arange(len(trading))
    prices = {name: (start * np.exp((noise(0.014) + 0.0003).cumsum())).round(2) for name, start in _STOCKS.items()}
    dated("stock_prices", trading, **prices)
    dated("index_close", trading, close=(4000 * np.exp((noise(0.01) + 0.0002).cumsum())).round(2))

    seconds = pd.date_range("2024-05-06 10:00", periods=1800, freq="s")
    t = np.arange(len(seconds))
    rate = 72 + 3 * _wave(t, 240) + noise(1.2) + 45 * np.exp(-(((t - 1000) / 130) ** 2))
    rate[[300, 1500]], rate[640:655] = [210, 0], np.nan
    dated("heart_rate", seconds, bpm=rate.round())

    samples = pd.date_range("2024-05-06 10:00", periods=5000, freq="4ms")
    t = np.arange(len(samples))
    beats = 1.1 * np.exp(-(((t % 208 - 60) / 3) ** 2)) + 0.25 * np.exp(-(((t % 208 - 130) / 12) ** 2))
    dated("ecg", samples, mv=beats + 0.2 * _wave(t, 1000) + 0.05 * _wave(t, 5) + noise(0.015))
    return found


_STOCKS = {"AAPL": 170, "MSFT": 320, "XOM": 65}


def other_series() -> dict[str, pd.Series | pd.DataFrame]:
    """Series for the same jobs with other columns, dates and faults, so that later rounds differ from earlier."""
    rng, found = np.random.default_rng(2028), {}

    weeks = pd.date_range("2021-01-04", periods=208, freq="W-MON")
    t = np.arange(len(weeks))
    cases = (640 + 0.8 * t) * (1 + 0.25 * _wave(t, 52.18, -0.2)) * rng.normal(1, 0.05, len(t))
    cases[[74, 75, 150]] *= [1.9, 1.6, 0.1]
    found["weekly_shipments"] = pd.DataFrame(
        {"north": cases.round(), "south": (0.6 * cases + rng.normal(0, 20, len(t))).round()}, weeks
    )

    minutes = pd.date_range("2025-02-10", periods=1440, freq="5min")
    t = np.arange(len(minutes))
    pressure = (4.2 + 0.3 * _wave(t, 288) + rng.normal(0, 0.03, len(t)) + 0.0008 * (t - 900).clip(0)).round(3)
    pressure[[130, 777]], pressure[300:304], pressure[1010:1060] = [9.9, 0], np.nan, np.nan
    found["pump_pressure"] = pd.Series(pressure, minutes, name="pressure_bar")

    t = np.arange(600)
    found["two_features"] = pd.DataFrame(
        {"f1": _wave(t, 40) + rng.normal(0, 0.1, 600), "f2": 5 + 0.01 * t + rng.normal(0, 0.3, 600)}
    )

    trading = pd.bdate_range("2019-01-01", "2021-12-31")
    found["fund_nav"] = pd.Series(
        (25 * np.exp(rng.normal(0.0003, 0.009, len(trading)).cumsum())).round(3), trading, name="nav"
    )
    months = pd.date_range("2010-01-01", "2024-12-01", freq="MS")
    rates = 2.5 + rng.normal(0, 0.1, (len(months), 2)).cumsum(0) + [0, 1]
    found["yields"] = pd.DataFrame(rates.round(2), months, ["yield_2y", "yield_10y"])

    seconds = pd.date_range("2025-03-01 23:00", periods=3600, freq="2s")
    oxygen = (96.5 + rng.normal(0, 0.5, len(seconds))).round()
    oxygen[800:830], oxygen[2000:2012], oxygen[2900:2920] = oxygen[800:830] - 9, 0, np.nan
    found["overnight_spo2"] = pd.Series(oxygen, seconds, name="spo2")
    t = np.arange(6000)
    breaths = _wave(t, 400) + 0.1 * _wave(t, 83) + 0.0002 * t + rng.normal(0, 0.05, len(t))
    found["respiration"] = pd.Series(
        breaths, pd.date_range("2025-03-01 09:00", periods=len(t), freq="10ms"), name="resp"
    )

    halves = pd.date_range("2023-11-06", periods=48 * 56, freq="30min")
    t = np.arange(len(halves))
    demand = 38 + 9 * _wave(t, 48, -0.45) - 5 * (halves.dayofweek >= 5) + rng.normal(0, 1, len(t))
    found["feeder_demand"] = pd.Series(demand.round(2), halves, name="demand_mw")

    hours = pd.date_range("2025-09-01", periods=24 * 35, freq="h")
    t = np.arange(len(hours))
    views = (900 + 500 * _wave(t, 24, -0.35)) * rng.normal(1, 0.07, len(t))
    views[[200, 201, 530]] *= 7
    found["site_traffic"] = pd.DataFrame({"pageviews": views.round(), "signups": rng.poisson(views / 90) * 1.0}, hours)
    return found
