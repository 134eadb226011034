"""Nine invented working data sets, with the faults that such data has."""

import numpy as np
import pandas as pd


def series() -> dict[str, pd.Series | pd.DataFrame]:
    rng, out = np.random.default_rng(2038), {}

    def wave(t, period):
        return np.sin(2 * np.pi * t / period)

    i, t = pd.date_range("2023-01-01", "2024-12-31"), np.arange(731)
    s = pd.Series(rng.poisson((110 + 0.04 * t + 18 * wave(t, 365)) * np.where(i.dayofweek > 4, 1.3, 1)), i, float)
    s["2023-08-14":"2023-08-20"], s["2024-02-13"], s["2024-09-05"] = 0, 940, 810  # stockout, bulk orders
    s.iloc[[9, 375]], s.iloc[[140, 141, 520]] = [-22, -35], np.nan  # returns, failed loads
    out["sku_sales"] = s.rename("units")
    i, t = pd.date_range("2025-01-06", periods=104, freq="W-MON"), np.arange(104)
    d = pd.DataFrame(
        {
            k: (v * (1 + 0.2 * wave(t, 52)) + rng.normal(0, v / 20, 104)).round()
            for k, v in {"north": 1200, "south": 800, "online": 450}.items()
        },
        i,
    )
    d.iloc[30:33, 1] = np.nan
    out["regional_forecast"] = d
    i, t = pd.date_range("2024-05-06", periods=2880, freq="min"), np.arange(2880)
    d = pd.DataFrame(
        {
            "temp_c": 68 + 3 * wave(t, 480) + rng.normal(0, 0.25, 2880),
            "pressure_bar": 4.2 + t * 0.0002 + rng.normal(0, 0.02, 2880),
            "flow_lpm": 120 + 8 * wave(t, 240) + rng.normal(0, 1.5, 2880),
        },
        i,
    )
    d.iloc[[200, 201, 1333, 2500], 0], d.iloc[[410, 990, 1720, 2610], 1] = -999, [9.1, 8.4, 9.8, 7.9]
    d.iloc[600:690, 2], d.iloc[1500:1503, 2], d.iloc[2000:2045, 2] = d.iloc[600, 2], np.nan, np.nan
    out["pump_sensors"] = d
    t = np.arange(1000)
    out["train_signal"] = pd.Series(20 + 0.005 * t + 4 * wave(t, 50) + rng.normal(0, 0.3, 1000), name="value")
    i = pd.bdate_range("2022-01-03", "2024-12-31")
    d = pd.DataFrame(
        np.exp(rng.normal(0.0003, [0.016, 0.009, 0.004], (len(i), 3)).cumsum(0)) * [180, 410, 1.12],
        i,
        ["ACME", "INDEX", "EURUSD"],
    ).round(4)
    d.loc[:"2023-06-09", "ACME"] *= 2  # unadjusted split
    d.loc["2024-03-14", "INDEX"] *= 10  # bad tick
    d.loc[pd.to_datetime(["2022-07-04", "2023-07-04", "2023-12-25", "2024-12-25"]), ["ACME", "INDEX"]] = np.nan
    out["closing_prices"] = d
    t = np.arange(5000) / 250
    beat = sum(
        a * np.exp(-(((t % 0.84 - m) / w) ** 2))
        for a, m, w in [(0.12, 0.15, 0.03), (1.2, 0.3, 0.014), (0.3, 0.55, 0.05)]
    )
    v = beat + 0.3 * wave(t, 5) + 0.08 * wave(t, 0.02) + 0.4 + rng.normal(0, 0.015, 5000)
    out["ecg_250hz"] = pd.Series(v, pd.Index(t, name="seconds"), name="mV")
    i, t = pd.date_range("2024-10-08 09:00", periods=1800, freq="s"), np.arange(1800)
    v = (np.interp(t, [0, 300, 1320, 1500, 1799], [64, 66, 182, 110, 85]) + rng.normal(0, 1.8, 1800)).round()
    v[520:528], v[1100:1104], v[[700, 905, 1410]] = 0, 0, [238, 245, 231]  # strap dropouts, double counts
    out["heart_rate"] = pd.Series(v, i, name="bpm")
    i = pd.date_range("2024-01-01", "2024-06-30 23:00", freq="h")
    h, n = i.hour.to_numpy(), len(i)
    d = pd.DataFrame(
        {
            "load_kw": 300 + 170 * ((h > 6) & (h < 19) & (i.dayofweek < 5)) + 40 * wave(h - 9, 24),
            "solar_kw": 190 * wave(h - 6, 24).clip(0) * rng.uniform(0.3, 1, n) - 0.6,
        },
        i,
    )
    d["load_kw"] += rng.normal(0, 14, n)
    d.loc["2024-03-12":"2024-03-13", "load_kw"], d.loc["2024-04-18 10:00", "load_kw"] = np.nan, 6553.5
    out["site_power"] = d.round(1)
    i, t = pd.date_range("2024-01-01", "2024-12-31"), np.arange(366)
    v = (5000 + 6 * t) * np.where(i.dayofweek > 4, 0.65, 1) * rng.lognormal(0, 0.05, 366)
    d = pd.DataFrame({"sessions": v, "pageviews": v * rng.normal(3.1, 0.1, 366), "orders": rng.poisson(v * 0.02)}, i)
    d.loc["2024-04-08":"2024-04-21", "pageviews"] *= 2  # tag fired twice
    d.loc["2024-07-16":"2024-07-18", "sessions"] *= 5  # bots
    d.loc["2024-10-01":"2024-10-03"] = 0  # tracking outage
    out["site_traffic"] = d.round()
    return out
