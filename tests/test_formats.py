"""Each form of data comes out with the values, labels and splits that went in."""

import datetime
import sys
import tracemalloc

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from hf_instructts.data.detection import load_format
from hf_instructts.data.formats.arrays import build_arrays, build_numpy
from hf_instructts.data.formats.rows import collect
from hf_instructts.data.formats.signals import ECG_LEADS, resample
from hf_instructts.data.formats.sleep_edf import build_sleep_edf
from hf_instructts.data.formats.table_builders import build_long, build_wide
from hf_instructts.data.formats.table_layout import as_series_table
from hf_instructts.data.formats.wfdb_records import build_wfdb
from hf_instructts.data.labelled import read_labelled
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.data.series_column import read_series_column

NAN = np.nan
CODES = "Dx,SNOMED CT Code,Notes\nfast,11,\nearly beat,22,We score 22 and 33 as the same.\nextra beat,33,\n"


def rows_by(splits, column):
    return {row[column]: row for rows in splits.values() for row in rows}


def assert_series(dataset, expected):
    for values, wanted in zip(read_series_column(dataset), expected, strict=True):
        np.testing.assert_array_equal(values, np.atleast_2d(wanted))


def heart(rate, seconds=2):
    """Three leads in µV, each with its own level."""
    return np.array([[100], [200], [300]]) + 500 * np.sin(2 * np.pi * 3 * np.arange(seconds * rate) / rate)


def write_challenge(folder, name, values, rate=100, gain="1000/mV", leads=("I", "II", "aVR"), dx="11", title=None):
    folder.mkdir(exist_ok=True)
    savemat(folder / f"{name}.mat", {"val": values.round().astype(np.int16)}, format="4")
    lines = [f"{title or name} {len(leads)} {rate} {values.shape[1]} 05-May-2020 14:50:55"]
    lines += [f"{name}.mat 16+24 {gain} 16 0 0 0 0 {lead}" for lead in leads]
    (folder / f"{name}.hea").write_text("\n".join([*lines, "#Age: NaN", "#Sex: F", f"#Dx: {dx}", ""]))


def test_records_of_any_rate_lead_order_and_gain_agree(tmp_path):
    write_challenge(tmp_path, "A0001", heart(100), dx="22,11,22,99")
    write_challenge(tmp_path, "A0002", heart(257), 257, dx="99")
    write_challenge(tmp_path, "A0003", heart(100)[::-1], leads=("AVR", "ii", "I"), dx="33")
    write_challenge(tmp_path, "A0004", 2 * heart(100), gain="2/uV")
    write_challenge(tmp_path, "A0005", heart(100) / 5, gain="200/mv")
    write_challenge(tmp_path / "g1", "HR00001", heart(100), gain="200/mV")
    write_challenge(tmp_path / "g1", "E00001", heart(100), gain="4880/mV", title="E00001.mat")
    (tmp_path / "dx_mapping_scored.csv").write_text(CODES)
    rows = rows_by(load_format(tmp_path), "recording")
    assert len(rows) == 7
    for row in rows.values():
        np.testing.assert_allclose(np.array(row["series"])[:, 5:-5], heart(100)[:, 5:-5], atol=3)
    assert [rows[f"A000{n}"]["label"] for n in (1, 2, 3)] == [["early beat", "fast"], [], ["extra beat"]]
    assert [rows["A0001"][name] for name in ("codes", "age", "sex")] == [["22", "11", "99"], None, "female"]
    merged = build_wfdb(tmp_path / "A0003.hea", merge_equivalent=True, rate=50, seconds=1, channels=["avr"])["train"]
    assert merged[0]["label"] == ["early beat"] and len(merged[0]["series"]) == 50


def test_copies_and_pieces_of_a_record_share_a_split(tmp_path):
    for number in range(6):
        for copy in "AQ":
            write_challenge(tmp_path, f"{copy}{number}", heart(100, 1) + number)
    write_challenge(tmp_path, "long", heart(100, 25))
    splits = build_wfdb(tmp_path, test_fraction=0.4)
    groups = [{name[1:] for name in rows["recording"]} for rows in splits.values()]
    assert len(groups) == 3 and sum(map(len, groups)) == 7
    pieces = [row["series"] for rows in splits.values() for row in rows if row["recording"] == "long"]
    assert len(pieces) == 3
    np.testing.assert_allclose(np.hstack(pieces), heart(100, 25), atol=0.51)


def test_split_folders_are_kept_and_bad_records_are_named(tmp_path):
    write_challenge(tmp_path / "train", "A1", heart(100))
    write_challenge(tmp_path / "test", "A2", heart(100) + 1)
    assert {name: rows[0]["recording"] for name, rows in load_format(tmp_path).items()} == {
        "train": "A1",
        "test": "A2",
    }
    (tmp_path / "test/A2.mat").write_bytes(b"short")
    with pytest.raises(ValueError, match=r"A2\.hea cannot be read"):
        load_format(tmp_path)
    write_challenge(tmp_path / "test", "A2", heart(100)[:2], leads=("I", "II"))
    with pytest.raises(ValueError, match="A2 has no channel 'aVR'"):
        load_format(tmp_path)


def test_ptbxl_follows_its_folds(tmp_path):
    values, names = np.arange(240).reshape(20, 12), [lead.upper() for lead in ECG_LEADS]
    signals = {"fs": 100, "kind": "digital", "formats": "16", "channel_names": names, "units": ["mV"] * 12}
    for name in "abc":
        wfdb.write_signals(tmp_path / name, values, adc_gain=[1000] * 12, baseline=[0] * 12, missing="none", **signals)
    (tmp_path / "scp_statements.csv").write_text(",description,diagnostic_class\nIMI,inferior,MI\nSR,sinus,\n")
    table = {"ecg_id": [1, 2, 3], "patient_id": [5.0, 6, 7], "age": [300, 40, NAN], "sex": [0, 1, 1], "height": NAN}
    table |= {"weight": 70, "scp_codes": ["{'IMI': 15.0, 'SR': 0.0}", "{'SR': 0.0}", "{}"], "strat_fold": [8, 9, 10]}
    pd.DataFrame(table | {"filename_lr": list("abc")}).to_csv(tmp_path / "ptbxl_database.csv", index=False)
    splits = load_format(tmp_path)
    assert [(name, rows[0]["label"], rows[0]["age"], rows[0]["sex"]) for name, rows in splits.items()] == [
        ("train", ["myocardial infarction"], 90, "male"),
        ("validation", [], 40, "female"),
        ("test", [], None, "female"),
    ]
    assert_series(splits["train"], [values.T])


def test_resampling_removes_what_would_alias_and_keeps_gaps_in_place():
    time = np.arange(2000) / 500
    assert np.abs(resample(1e6 + np.sin(2 * np.pi * 90 * time), 500, 100)[20:-20] - 1e6).max() < 0.01
    gappy = np.where((time >= 1) & (time < 2), NAN, time)
    assert np.flatnonzero(np.isnan(resample(gappy, 500, 100))).tolist() == list(range(100, 200))


def write_night(folder, name, rate=4, unit="uV", late=0):
    """Each EEG value is the second that it was recorded in."""
    seconds = np.arange(200 * rate) / rate / (1000 if unit == "mV" else 1)
    signals = [edfio.EdfSignal(seconds, rate, label="EEG Fpz-Cz", physical_dimension=unit)]
    signals.append(edfio.EdfSignal(np.arange(200.0), 1, label="Temp rectal", physical_dimension="DegC"))
    start = datetime.datetime(1989, 4, 24, 23, 59, 45)
    patient = edfio.Patient(sex="F", name="Female_33yr")
    edfio.Edf(signals, patient=patient, starttime=start.time()).write(folder / f"{name}E0-PSG.edf")
    stages = [(0, 60, "W"), (60, 30, "4"), (90, 30, "?"), (120, 600, "R")]
    notes = [edfio.EdfAnnotation(onset, length, f"Sleep stage {stage}") for onset, length, stage in stages]
    start += datetime.timedelta(seconds=late)
    edfio.Edf([], annotations=notes, starttime=start.time()).write(folder / f"{name}EC-Hypnogram.edf")


def test_sleep_epochs_line_up_with_their_stages_and_subjects_stay_apart(tmp_path):
    write_night(tmp_path, "SC4001")
    write_night(tmp_path, "SC4002", rate=8, unit="mV")
    write_night(tmp_path, "SC4011", late=30)
    splits = load_format(tmp_path)
    assert sorted(sorted(set(rows["subject"])) for rows in splits.values()) == [["SC400"], ["SC401"]]
    rows = pd.concat(rows.to_pandas() for rows in splits.values())
    for row in rows.itertuples():
        np.testing.assert_allclose(row.series, row.start + np.arange(120) / 4, atol=0.05)
    nights = {name: dict(zip(night.start, night.label, strict=True)) for name, night in rows.groupby("recording")}
    assert nights["SC4002E0"] == {0: "wake", 30: "wake", 60: "stage 4 sleep", 120: "REM sleep", 150: "REM sleep"}
    assert nights["SC4011E0"] == {30: "wake", 60: "wake", 90: "stage 4 sleep", 150: "REM sleep"}
    assert set(rows.age) == {33} and set(rows.sex) == {"female"}
    trimmed = build_sleep_edf(tmp_path / "SC4001E0-PSG.edf", merge_deep_sleep=True, wake_minutes=0.5)["train"]
    assert trimmed["label"][:2] == ["wake", "stage 3 sleep"]
    (tmp_path / "SC4011EC-Hypnogram.edf").unlink()
    with pytest.raises(ValueError, match=r"SC4011E0-PSG\.edf has no hypnogram"):
        load_format(tmp_path)
    assert "label" not in load_format(tmp_path / "SC4011E0-PSG.edf")["train"].column_names


def write_ts(path, data, timestamps="false", labels="@classLabel true Up DOWN"):
    path.write_text(
        f"# a note\n@problemName P\n@timeStamps {timestamps}\n@univariate false\n{labels}\n@data\n{data}\n"
    )


def test_ts_files_are_paired_and_keep_lengths_gaps_and_spelling(tmp_path):
    write_ts(tmp_path / "P_TRAIN.ts", "1,?,3:4,5,6:Up\n1,2:3:DOWN")
    write_ts(tmp_path / "P_TEST.ts", "(0,1),(1,2),(2,3),(4,5):(1,7):Up", timestamps="true")
    for path in (tmp_path, tmp_path / "P_TRAIN.ts"):
        splits = load_format(path)
        assert_series(splits["train"], [[[1, NAN, 3], [4, 5, 6]], [[1, 2], [3, NAN]]])
        assert_series(splits["test"], [[[1, 2, 3, NAN, 5], [NAN, 7, NAN, NAN, NAN]]])
        assert splits["train"]["label"] == ["Up", "DOWN"]
    assert load_format(tmp_path / "P_TEST.ts").num_rows == {"train": 1}
    write_ts(tmp_path / "P_TEST.ts", "1,2:3,4")
    with pytest.raises(ValueError, match=r"P_TEST\.ts cannot be read: Row 0 ends in '3,4'"):
        load_format(tmp_path)


def test_the_archives_tsv_files_have_the_label_first(tmp_path):
    (tmp_path / "P_TRAIN.tsv").write_text("-1\t0.5\t2\t3\tNaN\n1.0\t1\tNaN\t3\t4\n")
    train = load_format(tmp_path)["train"]
    assert train["label"] == [-1, 1]
    assert_series(train, [[0.5, 2, 3], [1, NAN, 3, 4]])


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    write_challenge(tmp_path, "A1", heart(100))
    monkeypatch.setitem(sys.modules, "wfdb", None)
    with pytest.raises(ImportError, match=r"hf_instructts\[wfdb\]"):
        load_format(tmp_path)


def test_arrays_are_found_by_name_and_lose_no_digit(tmp_path):
    x = 1e9 + np.random.default_rng(0).normal(size=(4, 2, 16))
    one_hot = np.eye(2)[[0, 1, 1, 0]]
    arrays = {"X_train": x.transpose(0, 2, 1), "y_train": one_hot, "subject_train": np.array([b"a"] * 4)}
    np.savez(tmp_path / "set.npz", **arrays, test_x=x[:1], test_y=one_hot[1:2], rate=50)
    splits = load_format(tmp_path / "set.npz")
    assert_series(splits["train"], x)
    assert (splits["train"]["label"], splits["test"]["label"]) == ([0, 1, 1, 0], [1])
    assert splits["train"][0]["subject"] == "a"
    np.save(tmp_path / "X.npy", x[:, 0])
    np.save(tmp_path / "y.npy", [[1, 1], [0, 0], [0, 1], [1, 0]])
    assert load_format(tmp_path / "X.npy")["train"]["label"] == [[0, 1], [], [1], [0]]
    assert_series(build_arrays([x[0, :, :5].T, x[1].T]), [x[0, :, :5], x[1]])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.array([[1], [1, 2]], object)}, "never unpickled"),
        ({"X": np.ones((3, 8)), "y": np.ones(2)}, "3 series, and 2 values"),
        ({"X": np.ones((3, 8, 6))}, "either axis could be time"),
        ({"X": np.ones((3, 8), complex)}, "real numbers"),
        ({"a": np.ones((3, 8)), "b": np.ones((3, 8))}, "Name the series"),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        build_numpy(tmp_path / "set.npz")


def test_tables_are_left_to_the_table_loader(tmp_path):
    (tmp_path / "rows.csv").write_text("series,label\n[1],a\n")
    np.save(tmp_path / "weights.npy", np.ones(3))
    assert load_format(tmp_path) is load_format(tmp_path / "rows.csv") is load_format(tmp_path / "absent") is None
    write_challenge(tmp_path / "raw", "A1", heart(100))
    (tmp_path / "rows.csv").rename(tmp_path / "train.csv")
    assert load_format(tmp_path) is None


def test_a_collection_is_not_held_in_memory():
    tracemalloc.start()
    dataset = collect({"series": np.full((4, 2**16), row, np.float32), "row": row} for row in range(80))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dataset.data.nbytes / 2 and dataset.with_format("numpy")[79]["series"].min() == 79


def read_as_series(frame, path, **options):
    frame.to_csv(path, **{"index": False} | options)
    return as_series_table(load_series_dataset(path)["train"])


@pytest.mark.parametrize(
    "names", [list(range(12)), [f"t{step}" for step in range(12)], list(pd.date_range("2024-01-01", periods=12).date)]
)
@pytest.mark.parametrize("index", [False, True])
def test_wide_tables_are_read_in_time_order(tmp_path, names, index):
    values = np.arange(36).reshape(3, 12) * 1.5
    values[0, 3] = values[1, 9:] = NAN
    frame = pd.DataFrame(values, columns=names).assign(label=["a", "b", "a"])
    dataset = read_as_series(frame, tmp_path / "wide.csv", index=index)
    assert_series(dataset, [values[0], values[1, :9], values[2]])
    assert read_labelled(dataset).labels == ["a", "b"]
    assert_series(build_wide(frame[sorted(frame, key=str)]).select([2]), [values[2]])


def test_a_wide_table_may_have_channels():
    frame = pd.DataFrame({f"{axis}_{t}": [level + t] for t in range(4) for axis, level in (("x", 0), ("y", 10))})
    assert_series(as_series_table(Dataset.from_pandas(frame)), [[[0, 1, 2, 3], [10, 11, 12, 13]]])


@settings(max_examples=12)
@given(
    st.lists(st.integers(2, 12), min_size=2, max_size=4),
    st.sampled_from([int, "{:03}".format, lambda key: pd.Timestamp(2020, 1, key + 1)]),
    st.sampled_from([int, str, lambda step: pd.Timestamp("2024-03-31", tz="CET") + pd.Timedelta(hours=step)]),
)
def test_shuffled_long_tables_give_the_series_back(lengths, make_id, make_time):
    rows = [
        {"id": make_id(key), "time": make_time(t), "ch1": 100 * key + t, "ch2": -t, "label": key % 2, "age": 30 + key}
        for key, length in enumerate(lengths)
        for t in range(length)
    ]
    dataset = as_series_table(Dataset.from_pandas(pd.DataFrame(rows).sample(frac=1, random_state=0)))
    assert_series(dataset, [[100 * key + np.arange(n), -np.arange(n)] for key, n in enumerate(lengths)])
    assert [(row["id"], row["label"], row["age"]) for row in dataset] == [
        (make_id(key), key % 2, 30 + key) for key in range(len(lengths))
    ]


def test_a_long_table_may_name_channels_and_skip_times():
    frame = pd.DataFrame({"id": "a", "t": [0, 1, 2, 4, 1], "variable": list("xxxxy"), "value": [1, 2, 3, 5, 7]})
    expected = [[[1, 2, 3, NAN, 5], [NAN, 7, NAN, NAN, NAN]]]
    assert_series(as_series_table(Dataset.from_pandas(frame)), expected)
    with pytest.raises(ValueError, match="row 4: Its time occurs twice"):
        build_long(frame, "id", "t", "value")
    assert build_long(frame.assign(id=[1, 1, "b", "b", "b"]), "id", None, "value")["id"] == ["1", "b"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": [0, 1], **{f"ch{n}": [0.5, 1.5] for n in range(5)}}, "build_long"),
        ({str(n): [1, 2] if n == 0 else [0.5, 1.5] for n in range(6)}, "build_wide"),
        ({"id": [1, 1], "time": [0, 1], "row_id": [7, 8], "value": [0.5, 1.5]}, "build_long"),
        ({"id": [1, 1], "time": [0, 1], "label": [0, 1], "value": [0.5, 1.5]}, "label changes within a series"),
    ],
)
def test_doubtful_tables_are_refused(columns, cause):
    with pytest.raises(ValueError, match=cause):
        as_series_table(Dataset.from_dict(columns))
