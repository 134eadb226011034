"""Nine invented working data sets, with the faults that such data has."""

import numpy as np
import pandas as pd


def series() -> dict[str, pd.Series | pd.DataFrame]:
    rng, out = np.random.default_rng(2037), {}

    def noise(sd, n):
        return rng.normal(0, sd, n)

    def wave(t, period):
        return np.sin(2 * np.pi * np.asarray(t) / period)

    # Demand planner: promotions, a stockout, a booked return, missing reports, a keying error.
    t, i = np.arange(156), pd.date_range("2022-01-03", periods=156, freq="W-MON")
    s = pd.Series(420 + 0.8 * t + 80 * wave(t - 12, 52) + noise(20, 156), i, name="units").round()
    s.iloc[[20, 73, 125]] += 600
    s.iloc[88:91], s.iloc[54], s.iloc[[35, 110]] = 0, -45, np.nan
    out["sku_weekly"] = s
    i = pd.date_range("2024-01-01", "2024-12-31")
    d = pd.DataFrame(
        {
            c: rng.poisson(m * (1 + 0.3 * (i.dayofweek > 4))) * 1.0
            for c, m in [("north", 120), ("south", 80), ("online", 55)]
        },
        i,
    )
    d.loc["2024-04-08":"2024-04-12", "south"], d.loc["2024-09-17", "north"] = np.nan, 1260
    out["region_sales"] = d
    # Sensor engineer: drift, spikes, error codes, a stuck reading, gaps.
    t, i = np.arange(2880), pd.date_range("2025-03-10", periods=2880, freq="min")
    d = pd.DataFrame(
        {"temp_c": 62 + 3 * wave(t, 1440) + noise(0.2, 2880), "pressure_bar": 4.2 + 0.0002 * t + noise(0.03, 2880)}, i
    )
    d.iloc[[310, 1222, 2405], 0], d.iloc[840:900, 0] = -999, d.iloc[840, 0]
    d.iloc[[150, 700, 1650, 2600], 1] += 3
    d.iloc[500:504, 1] = d.iloc[2000:2090, 1] = np.nan
    out["pump"] = d
    # ML engineer: a fairly clean signal to be corrupted or prepared.
    t = np.arange(1000)
    out["train_signal"] = pd.Series(20 + 0.005 * t + 4 * wave(t, 50) + noise(0.4, 1000), name="value")
    # Risk analyst: an unadjusted split, a bad tick, holidays.
    i = pd.bdate_range("2023-01-02", "2024-12-31")
    d = pd.DataFrame(
        {
            c: p * np.exp(noise(v, len(i)).cumsum())
            for c, p, v in [("ACME", 180, 0.015), ("BOLT", 42, 0.02), ("INDEX", 3900, 0.008)]
        },
        i,
    )
    d.loc["2024-06-10":, "ACME"] /= 2
    d.loc["2023-08-15", "BOLT"] *= 100
    d.loc[pd.to_datetime(["2023-07-04", "2023-12-25", "2024-07-04", "2024-12-25"])] = np.nan
    out["prices"] = d.round(2)
    # Physiologist: ECG at 250 Hz with hum and wander; a chest strap at 1 Hz with dropouts.
    t = np.arange(5000) / 250
    v = sum(
        a * np.exp(-(((t % 0.8 - c) / w) ** 2))
        for a, c, w in [(0.12, 0.15, 0.03), (1.1, 0.3, 0.015), (0.25, 0.55, 0.05)]
    )
    v = v + 0.3 * wave(t, 5) + 0.08 * wave(t, 0.02) + noise(0.01, 5000)
    out["ecg"] = pd.Series(v, pd.Index(t, name="seconds"), name="mV")
    t, i = np.arange(1800), pd.date_range("2025-05-06 09:00", periods=1800, freq="s")
    s = pd.Series(np.interp(t, [0, 300, 1320, 1500, 1799], [64, 66, 182, 115, 88]) + noise(1.5, 1800), i).round()
    s.iloc[600:612], s.iloc[[420, 910, 1555]] = 0, [228, 241, 235]
    out["heart_rate"] = s.rename("bpm")
    # Energy analyst: a meter outage, a catch-up spike, solar going negative at night.
    i = pd.date_range("2024-05-01", "2024-07-31 23:00", freq="h")
    n, h = len(i), i.hour.values
    d = pd.DataFrame(
        {
            "load_kw": 300 + 170 * ((h >= 8) & (h < 18) & (i.dayofweek < 5)) + noise(15, n),
            "solar_kw": np.maximum(wave(h - 6, 24), 0) * np.repeat(rng.uniform(90, 360, 92), 24) - 0.6,
        },
        i,
    )
    d.loc["2024-06-12", "load_kw"], d.loc["2024-07-09 03:00", "load_kw"] = np.nan, 2900
    out["site_power"] = d
    # Web analyst: a bot burst, a tracking outage, a tag that fired twice.
    t, i = np.arange(366), pd.date_range("2024-01-01", "2024-12-31")
    v = (5000 + 6 * t) * np.where(i.dayofweek > 4, 0.7, 1) * (1 + noise(0.04, 366))
    d = pd.DataFrame({"sessions": v.round(), "conversions": rng.poisson(v * 0.025) * 1.0}, i)
    d.loc["2024-03-12":"2024-03-14", "sessions"] += 22000
    d.loc["2024-08-06":"2024-08-08"] = 0
    d.loc["2024-10-01":"2024-10-14", "conversions"] *= 2
    out["web_traffic"] = d
    return out
