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
