"""The tables that the editing page starts with."""

import numpy as np
import pandas as pd


def _daily_sales() -> pd.DataFrame:
    rng, t = np.random.default_rng(0), np.arange(730)
    weekly = np.array([-6, -4, -2, 0, 4, 12, -4])[t % 7]
    sales = 200 + 0.12 * t + weekly + 25 * np.sin(2 * np.pi * t / 365.25) + rng.normal(0, 3, len(t))
    sales[[110, 327, 692]] += [60, 90, 95]
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=len(t)), "sales": sales.round()})


def _sensor() -> pd.DataFrame:
    rng, t = np.random.default_rng(1), np.arange(600)
    reading = 20 + 2 * np.sin(2 * np.pi * t / 48) + 5 * (t >= 380) - 7 * np.isin(t, [90, 250])
    return pd.DataFrame({"step": t, "reading": (reading + rng.normal(0, 0.4, len(t))).round(2)})


EXAMPLES = {"Daily sales (generated)": _daily_sales, "A faulty sensor (generated)": _sensor}
