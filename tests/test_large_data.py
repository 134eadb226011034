"""Files and columns that are too large for memory, with the limits lowered so that tiny ones count."""

import os
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, config

from hf_instructts.data import large_files, series_column
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.data.series_column import read_series_column
from hf_instructts.tables import text as table_text
from hf_instructts.training.editor.rows import as_windows


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return lambda: list((tmp_path / "cache").rglob("*.arrow"))


def count_all_as_large(monkeypatch):
    monkeypatch.setattr(large_files, "LARGE_BYTES", 0)
    monkeypatch.setattr(large_files, "BLOCK_BYTES", 400)
    monkeypatch.setattr(table_text, "CHUNK_CHARACTERS", 400)
    monkeypatch.setattr(series_column, "KEPT_BYTES", 0)
    monkeypatch.setattr(series_column, "BLOCK_ROWS", 7)
    monkeypatch.setattr(series_column, "BLOCK_BYTES", 100)


WRITERS = {
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "windows.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", encoding="cp1252"),
    "wide.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_large_file_reads_like_a_small_one_though_its_last_rows_change_the_types(name, tmp_path, cache, monkeypatch):
    frame = pd.DataFrame(
        {
            "series": [[row, 2, 3] for row in range(39)] + [[0.5, None]],
            "code": [str(row) for row in range(39)] + ["007"],
            "note": [None] * 39 + ["café,\nlate"],
            "label": range(40),
        }
    )
    WRITERS[name](frame, tmp_path / name)
    small = load_series_dataset(tmp_path / name)["train"]
    assert not cache()
    count_all_as_large(monkeypatch)
    large = load_series_dataset(tmp_path / name)["train"]
    assert [file["filename"] for file in large.cache_files] == list(map(str, cache())) != []
    assert large.to_dict() == small.to_dict()
    np.testing.assert_array_equal(read_series_column(large)[-1], [[0.5, np.nan]])


def test_a_changed_file_replaces_its_copy_even_with_the_same_size_and_date(tmp_path, cache, monkeypatch):
    count_all_as_large(monkeypatch)
    path = tmp_path / "rows.jsonl"
    for value in (1, 2):
        path.write_text(f'{{"series": [{value}]}}\n')
        os.utime(path, (0, 0))
        assert load_series_dataset(path)["train"][0] == {"series": [value]}
    assert len(cache()) == 1
    path.write_text('{"series": [1]}\n{"series": [1')
    with pytest.raises(ValueError, match=r"rows\.jsonl cannot be read"):
        load_series_dataset(path)
    assert not cache()


@pytest.mark.parametrize("large", [False, True])
def test_a_column_is_a_sequence_of_its_rows(large, monkeypatch):
    if large:
        count_all_as_large(monkeypatch)
    order = np.random.default_rng(0).permutation(30)
    rows = [np.full((2, row + 1), float(row)) for row in range(30)]
    series = read_series_column(Dataset.from_dict({"series": [row.tolist() for row in rows]}).select(order))
    assert (len(series), series.num_channels, series[-1].shape) == (30, 2, (2, order[-1] + 1))
    for index in (slice(None), slice(3, 20, 2), [5, 5, -1], order > 10, []):
        part = pickle.loads(pickle.dumps(series.select(index)))
        assert [row.tolist() for row in part] == [rows[row].tolist() for row in order[index]]
        assert part.lengths.tolist() == (order[index] + 1).tolist()
    with pytest.raises(IndexError):
        series[30]
    with pytest.raises(ValueError, match=r"(?s)20 bad rows.*row 1: The series is missing.*row 9: [^\n]*$"):
        read_series_column(Dataset.from_dict({"series": [[1.0], None] * 20}))


def test_a_file_in_another_format_is_loaded_by_its_builder(tmp_path):
    np.save(tmp_path / "series.npy", np.arange(24.0).reshape(2, 12))
    assert read_series_column(load_series_dataset(tmp_path / "series.npy")["train"]).lengths.tolist() == [12, 12]


HOURS = pd.date_range("2024-10-26 20:00", periods=12, freq="h", tz="Europe/Berlin")  # the clock goes back
LONG = pd.DataFrame({"id": np.repeat(["01", "02"], 12), "time": [*HOURS] * 2, "y": np.arange(24) + 0.5, "text": "A."})
LOCAL = LONG.assign(time=LONG.time.dt.tz_localize(None))
DAILY = LONG.assign(time=[*pd.date_range("2024-01-05", periods=12)] * 2)
LONG_FORMS = {
    "offsets": (LONG.to_csv(index=False), "time"),
    "a repeated hour": (LOCAL.to_csv(index=False, sep=";", decimal=","), "time"),
    "other spelling of names": (DAILY.rename(columns=str.upper).to_csv(index=False), "time"),
    "a row twice": (DAILY.iloc[[*range(24), 3]].to_csv(index=False), "time"),
    "newest first, no flag": (DAILY[::-1].to_csv(index=False), None),
    "a date and a clock": (LOCAL.assign(date=LOCAL.time.dt.date, time=LOCAL.time.dt.time).to_csv(index=False), "date"),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("form", LONG_FORMS)
def test_an_awkward_long_table_gives_the_clean_ones_windows(form, large, cache, tmp_path, monkeypatch):
    if large:
        count_all_as_large(monkeypatch)
    text, time = LONG_FORMS[form]
    (tmp_path / "long.csv").write_text(text)
    flags = SimpleNamespace(value_columns=["y"], time_column=time, id_column=time and "id", text_column="text")
    vars(flags).update(dict.fromkeys(["series_column", "group_column", "attribute_columns", "window_stride"]))
    windows = as_windows(load_series_dataset(tmp_path / "long.csv")["train"], flags, 4)
    assert list(windows["series"]) == LONG.y.to_numpy().reshape(6, 4).tolist()


def test_a_late_date_settles_the_order_of_the_first_and_a_message_names_the_flag(cache, tmp_path, monkeypatch):
    count_all_as_large(monkeypatch)
    (tmp_path / "open.csv").write_text(text := "day,y\n" + "01/02/2024,1\n03/04/2024,2\n" * 40)
    (tmp_path / "settled.csv").write_text(text + "13/04/2024,3\n")
    assert load_series_dataset(tmp_path / "settled.csv")["train"][0]["day"] == pd.Timestamp("2024-02-01")
    with pytest.raises(ValueError, match=r"the month first\. Say which with --day-first"):
        load_series_dataset(tmp_path / "open.csv")
