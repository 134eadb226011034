import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from classifier_helpers import fill_root
from hypothesis import settings
from transformers import pipeline

import hf_instructts  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_assets(tmp_path_factory):
    """Keep what training caches out of the user's home, in this process and in those that it starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder := str(tmp_path_factory.mktemp("assets")))
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def edit():
    """The ready editor, as a user gets it."""
    return pipeline("time-series-editing")


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """A folder with rows and tiny language models, for classifiers."""
    return fill_root(tmp_path_factory.mktemp("classifier"))


@pytest.fixture
def like_windows(monkeypatch):
    """Let no file be deleted while this process has it memory-mapped. Only Linux can tell."""
    maps, unlink = Path("/proc/self/maps"), os.unlink

    def unlink_unless_mapped(path, *, dir_fd=None):
        whole = os.path.realpath(os.path.join("" if dir_fd is None else f"/proc/self/fd/{dir_fd}", path))
        if f" {whole}\n" in maps.read_text():
            raise PermissionError(f"{whole} is mapped")
        unlink(path, dir_fd=dir_fd)

    if maps.exists():
        monkeypatch.setattr(os, "unlink", unlink_unless_mapped)


@pytest.fixture
def planted():
    """The known parts of a series of 400 points."""
    t = np.arange(400)
    return {
        "trend": 0.03 * t,
        "season": 3 * np.sin(2 * np.pi * t / 23.5),
        "shift": 6.0 * (t >= 250),
        "spike": 9.0 * np.isin(t, [60, 310]),
        "dip": -9.0 * (t == 170),
        "noise": np.random.default_rng(0).normal(0, 0.4, 400),
    }


@pytest.fixture
def values(planted):
    return 50 + sum(planted.values())


@pytest.fixture
def daily():
    """Two years of days, with a weekly and a yearly cycle."""
    t = np.arange(730)
    cycles = 4 * np.sin(2 * np.pi * t / 7) + 6 * np.sin(2 * np.pi * t / 365.25)
    noise = np.random.default_rng(1).normal(0, 0.5, 730)
    return pd.Series(100 + 0.02 * t + cycles + noise, pd.date_range("2023-01-01", periods=730), name="sales")
