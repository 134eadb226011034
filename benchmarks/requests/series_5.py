"""Nine invented series, each with the faults that its job's data has."""

import numpy as np
import pandas as pd


def series() -> dict[str, pd.Series | pd.DataFrame]:
    rng = np.random.default_rng(2029)
    norm, tau, out = rng.normal, 2 * np.pi, {}
    # Demand planner: weekly units with promotions, a stock-out, returns and missing weeks.
    t, idx = np.arange(156), pd.date_range("2022-01-03", periods=156, freq="W-MON")
    v = (420 + 0.8 * t + 90 * np.sin(tau * (t - 12) / 52) + norm(0, 22, 156)).round()
    v[[20, 47, 73, 99, 125]] *= 2
    v[60:64], v[110], v[[33, 140]] = 0, -35, np.nan
    out["weekly_units"] = pd.Series(v, idx, name="units")
    # Sensor engineer: drift, error codes, a dropout and a stuck stretch; then an accelerometer with hum.
    t, idx = np.arange(1440), pd.date_range("2025-03-10", periods=1440, freq="5min")
    v = 62 + 3 * np.sin(tau * t / 288) + 0.002 * t + norm(0, 0.25, 1440)
    v[[130, 611, 1207]], v[400:418], v[900:937] = -999, np.nan, v[900]
    v[[255, 770, 1330]] += 18
    out["bearing_temp"] = pd.Series(v.round(2), idx, name="temp_c")
    t = np.arange(4000) / 1000
    v = 0.35 + np.sin(tau * 12 * t) + 0.4 * np.sin(tau * 50 * t) + 0.2 * np.sin(tau * 180 * t) + norm(0, 0.08, 4000)
    out["vibration"] = pd.Series(v, pd.Index(t, name="seconds"), name="accel_g")
    # ML engineer: server metrics with a scrape outage.
    t, idx = np.arange(1008), pd.date_range("2025-06-02", periods=1008, freq="10min")
    load = 1 - np.cos(tau * t / 144)
    df = pd.DataFrame(
        {
            "cpu": 25 + 20 * load + norm(0, 3, 1008),
            "mem": 48 + 0.015 * t + norm(0, 0.7, 1008),
            "latency_ms": (80 + 25 * load) * rng.lognormal(0, 0.15, 1008),
        },
        idx,
    )
    df.iloc[500:506] = np.nan
    out["server_metrics"] = df.round(2)
    # Risk analyst: closes with an unadjusted split, a bad tick and missing quotes.
    idx = pd.bdate_range("2023-01-02", periods=520)
    v = [180, 98, 64] * np.exp(np.cumsum(rng.standard_t(5, (520, 3)) * [0.011, 0.002, 0.008] + 0.0002, axis=0))
    df = pd.DataFrame(v, idx, ["equity", "bond", "oil"])
    df.loc["2024-06-10":, "equity"] /= 2
    df.loc["2023-09-14", "oil"] *= 10
    df.loc[pd.to_datetime(["2023-05-29", "2023-10-09", "2024-01-15", "2024-11-11"]), "bond"] = np.nan
    out["closes"] = df.round(2)
    # Physiologist: a treadmill test with strap faults; beat intervals with ectopic and missed beats.
    t = np.arange(1800)
    v = np.interp(t, [0, 300, 1200, 1320, 1799], [66, 68, 182, 128, 88]) + norm(0, 2, 1800)
    v[640:655], v[1010:1018], v[[150, 480, 1500]] = 0, np.nan, [228, 235, 231]
    out["heart_rate"] = pd.Series(v.round(), pd.Index(t, name="seconds"), name="bpm")
    t = np.arange(600)
    v = 860 + 35 * np.sin(tau * t / 4.6) + 25 * np.sin(tau * t / 12) + 0.08 * t + norm(0, 10, 600)
    v[[88, 301, 452]], v[[89, 302, 453]], v[[200, 530]] = [520, 540, 505], [1210, 1230, 1260], [1750, 1810]
    out["rr_intervals"] = pd.Series(v.round(), pd.Index(t, name="beat"), name="rr_ms")
    # Energy analyst: hourly site load and solar, with a meter gap, a spike and night-time negatives.
    idx = pd.date_range("2025-04-01", periods=1464, freq="h")
    h = idx.hour.to_numpy()
    load = 140 + 170 * ((h >= 7) & (h < 19) & (idx.dayofweek < 5)) + 30 * np.sin(tau * (h - 9) / 24) + norm(0, 9, 1464)
    sun = np.clip(np.sin(np.pi * (h - 6) / 13), 0, None) * np.repeat(rng.uniform(70, 230, 61), 24)
    load[345:353], load[1000] = np.nan, 2400
    out["site_power"] = pd.DataFrame({"load_kw": load, "solar_kw": sun - rng.uniform(0.2, 1.5, 1464)}, idx).round(1)
    # Web analyst: daily traffic with bots, a tracking outage and a double-firing tag.
    t, idx = np.arange(366), pd.date_range("2024-01-01", periods=366)
    v = (5200 + 6 * t) * np.where(idx.dayofweek > 4, 0.68, 1) * rng.lognormal(0, 0.05, 366)
    df = pd.DataFrame({"sessions": v, "pageviews": v * norm(3.1, 0.1, 366), "orders": rng.poisson(v / 50) * 1.0}, idx)
    df.loc["2024-03-12":"2024-03-13", "sessions"] *= 4
    df.loc["2024-07-16":"2024-07-18"] = 0
    df.loc["2024-09-02":"2024-09-15", "pageviews"] *= 2
    df.loc["2024-05-08", "orders"] = np.nan
    out["web_traffic"] = df.round()
    return out
