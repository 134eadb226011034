"""Nine invented series and tables, with the faults that such data has."""

import numpy as np
import pandas as pd


def series() -> dict[str, pd.Series | pd.DataFrame]:
    rng, out, tau = np.random.default_rng(2036), {}, 2 * np.pi
    n = rng.normal
    i, t = pd.date_range("2022-01-03", periods=156, freq="W-MON"), np.arange(156)
    s = pd.Series((420 + 0.9 * t + 80 * np.sin(tau * t / 52) + n(0, 22, 156)).round(), i, name="units")
    s.iloc[[46, 98, 151]] += 520  # promotions
    s.iloc[70:73], s.iloc[30], s.iloc[[15, 120]] = 0, -35, np.nan  # stockout, returns, missing reports
    out["weekly_demand"] = s
    i = pd.date_range("2023-01-01", periods=72, freq="MS")
    base = (1 + 0.2 * np.cos(tau * (i.month.to_numpy() - 7) / 12))[:, None] * [1200, 800, 350]
    out["regional_plan"] = pd.DataFrame((base * n(1, 0.05, (72, 3))).round(), i, ["north", "south", "export"])
    i, t = pd.date_range("2024-05-06", periods=2880, freq="min"), np.arange(2880)
    d = pd.DataFrame(
        {
            "temp_c": 62 + 3 * np.sin(tau * t / 1440) + n(0, 0.25, 2880),
            "pressure_bar": 4.2 + 0.0002 * t + n(0, 0.02, 2880),
            "flow_lpm": 118 + n(0, 1.5, 2880),
        },
        i,
    )
    d.iloc[[300, 301, 1210, 2500], 0], d.iloc[840:885, 0] = -999, d.iloc[840, 0]  # error code, stuck sensor
    d.iloc[[222, 975, 1730, 2600], 1] += 2.5
    d.iloc[1980:, 2] += 9
    d.iloc[600:604, 2] = d.iloc[1500:1560, 2] = np.nan
    out["pump_skid"] = d
    i, t = pd.date_range("2024-09-02", periods=2016, freq="5min"), np.arange(2016)
    load = np.sin(tau * (t - 96) / 288)
    out["server_metrics"] = pd.DataFrame(
        {
            "cpu": 45 + 18 * load + n(0, 3, 2016),
            "mem": 58 + n(0, 0.1, 2016).cumsum(),
            "latency_ms": (80 + 15 * load) * rng.lognormal(0, 0.15, 2016),
        },
        i,
    )
    t = np.arange(1000)
    out["train_signal"] = pd.Series(10 + 0.004 * t + 2 * np.sin(tau * t / 50) + n(0, 0.3, 1000), name="y")
    i = pd.bdate_range("2022-01-03", "2024-12-31")
    r = rng.standard_t(5, (len(i), 3)) * [0.009, 0.0025, 0.006] + 0.0002
    d = pd.DataFrame(np.exp(r.cumsum(0)) * [240, 100, 1800], i, ["equity", "bond", "gold"]).round(2)
    d.loc["2023-06-12":, "equity"] /= 2  # unadjusted split
    d.loc["2024-02-14", "gold"] *= 10
    d.loc[["2022-07-04", "2022-12-26", "2023-07-04", "2023-12-25", "2024-07-04", "2024-12-25"], "bond"] = np.nan
    out["asset_prices"] = d
    t = np.arange(5000) / 250  # 250 Hz, index in seconds
    p = t % 0.8
    qrs = sum(
        a * np.exp(-(((p - c) / w) ** 2)) for a, c, w in [(0.12, 0.2, 0.03), (1.1, 0.36, 0.014), (0.3, 0.6, 0.05)]
    )
    v = qrs + 0.25 * np.sin(tau * 0.2 * t) + 0.06 * np.sin(tau * 50 * t) + 0.4 + n(0, 0.01, 5000)
    v[3000:3125] += n(0, 0.8, 125)  # movement
    out["ecg"] = pd.Series(v, pd.Index(t, name="seconds"), name="ecg_mv")
    i = pd.date_range("2024-03-01", "2024-06-30 23:00", freq="h")
    h, m = i.hour.to_numpy(), len(i)
    sun = np.clip(np.sin(np.pi * (h - 6) / 13), 0, None) * rng.uniform(60, 180, m // 24).repeat(24)
    d = pd.DataFrame(
        {
            "load_kw": 210 + 150 * np.exp(-(((h - 15) / 5) ** 2)) * np.where(i.dayofweek < 5, 1, 0.4) + n(0, 10, m),
            "solar_kw": np.where(sun > 0.1, sun, -rng.uniform(0.2, 1, m)),
        },
        i,
    )
    d.loc["2024-04-16", "load_kw"], d.loc["2024-05-09 14:00", "load_kw"] = np.nan, 3400
    out["site_power"] = d
    i = pd.date_range("2024-01-01", "2024-12-31")
    v = np.linspace(5000, 7000, 366) * np.where(i.dayofweek < 5, 1, 0.65) * n(1, 0.05, 366)
    d = pd.DataFrame({"sessions": v.round(), "orders": rng.poisson(v * 0.022).astype(float)}, i)
    d.loc["2024-03-12":"2024-03-14", "sessions"] += 16000  # bots
    d.loc["2024-08-05":"2024-08-18", "sessions"] *= 2  # tag fired twice
    d.loc["2024-06-04":"2024-06-06"] = 0  # tracking outage
    out["web_traffic"] = d
    return out
