"""Tables stream through both commands, here in chunks of a few rows, and a failure loses nothing."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from transformers import pipeline

from hf_instructts.commands import classify as classify_command
from hf_instructts.commands import edit as edit_command
from hf_instructts.data import unlabelled
from hf_instructts.tables import parquet as table_parquet
from hf_instructts.tables import stream as table_stream
from hf_instructts.tables import text as table_text
from hf_instructts.tables import writing as table_writing
from hf_instructts.tables.file import read_chunks, read_table, write_table
from instructts_cli import main

CLASSIFIER = str(Path(__file__).parent / "checkpoints/format-1/full_classifier")
SERIES = [np.linspace(90, 110 - 6 * i, 32) for i in range(7)]
DEMANDS = ["calm", "busy"] * 3 + ["calm"]


@pytest.fixture(scope="module")
def classify():
    return pipeline("time-series-classification", model=CLASSIFIER)


@pytest.fixture(autouse=True)
def calls(edit, classify, monkeypatch):
    """Makes the chunks small, and notes how many rows each call of the editor gets."""
    calls = []

    def editor(frames, **options):
        calls.append([len(row["series"]) for row in frames])
        return edit(frames, **options)

    monkeypatch.setattr(edit_command, "load_pipeline", lambda *args, **kwargs: editor)
    monkeypatch.setattr(classify_command, "load_pipeline", lambda *args, **kwargs: classify)
    monkeypatch.setattr(table_text, "CHUNK_CHARACTERS", 2_000)
    monkeypatch.setattr(table_text, "_BLOCK_BYTES", 64)
    monkeypatch.setattr(table_parquet, "CHUNK_BYTES", 2_000)
    monkeypatch.setattr(table_stream, "GROUP_VALUES", 300)
    monkeypatch.setattr(unlabelled, "BATCH_ROWS", 3)
    return calls


def long_table(rooms=8, days=30):
    t, room = np.tile(np.arange(days), rooms), np.arange(rooms).repeat(days)
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(t, "D")).strftime("%d/%m/%Y")
    return pd.DataFrame({"date": dates, "room": [f"{r:03}" for r in room], "y": (room + 1) * t})


@pytest.mark.parametrize(
    ("order", "source", "target"),
    [("room", "csv", "csv"), ("date", "parquet", "parquet"), ("any", "csv", "parquet"), ("any", "parquet", "tsv")],
)
def test_series_are_edited_whole_and_a_few_at_a_time(tmp_path, calls, order, source, target):
    frame = long_table().sample(frac=1, random_state=0)
    frame = (frame if order == "any" else frame.sort_values([order, "y"])).reset_index(drop=True)
    write_table(frame, path := tmp_path / f"in.{source}")
    main(["edit", str(path), "Remove the trend.", "--no-plot", "--output", str(tmp_path / f"out.{target}")])
    result = read_table(tmp_path / f"out.{target}")
    assert result.y.to_numpy() == pytest.approx(14.5 * (frame.room.astype(int) + 1))
    assert result.room.tolist() == frame.room.tolist() and len(list(tmp_path.iterdir())) == 2
    assert np.concatenate(calls).tolist() == [30] * 8 and 1 < max(map(len, calls)) < 8


def test_series_longer_than_a_chunk_are_told_apart(tmp_path, calls):
    long_table(2, 200).to_csv(tmp_path / "in.csv", index=False)
    main(["edit", str(tmp_path / "in.csv"), "Remove the trend.", "--no-plot"])
    assert read_table(tmp_path / "in_edited.csv").y.to_numpy() == pytest.approx([99.5] * 200 + [199] * 200)


def test_what_shows_late_in_a_file_holds_for_all_of_it(tmp_path):
    late = {"whole": 1, "gap": None, "part": 0.5, "code": "007", "word": "é"}
    frame = pd.DataFrame([dict.fromkeys(late, 1)] * 300 + [late], dtype=object)
    frame.to_csv(tmp_path / "in.csv", index=False, encoding="cp1252")
    chunks = list(read_chunks(tmp_path / "in.csv"))
    assert len(chunks) > 2 and [dtype.kind for dtype in chunks[0].dtypes] == list("iffOO")
    pd.testing.assert_frame_equal(pd.concat(chunks, ignore_index=True), read_table(tmp_path / "in.csv"))


def test_a_late_bad_row_is_named_before_any_edit(tmp_path, calls):
    frame = long_table().astype(object)
    frame.loc[230, "y"] = "oops"
    frame.to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(SystemExit, match="'oops' in row 232"):
        main(["edit", str(tmp_path / "in.csv"), "Remove the trend."])
    assert not calls


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_full_disk_leaves_the_earlier_output(tmp_path, monkeypatch, suffix):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_table(long_table(1), tmp_path / f"in{suffix}")
    (tmp_path / f"in_edited{suffix}").write_text("earlier")
    monkeypatch.setattr(table_writing.os, "fsync", full)
    with pytest.raises(SystemExit, match="No space left"):
        main(["edit", str(tmp_path / f"in{suffix}"), "Remove the trend.", "--no-plot"])
    assert (tmp_path / f"in_edited{suffix}").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_killed_run_leaves_the_earlier_output(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    code = f"""
import os, sys, types
sys.modules["hf_instructts"] = package = types.ModuleType("hf_instructts")  # spares the import of torch
package.__path__ = [{str(Path(table_writing.__file__).parents[1])!r}]
from hf_instructts.tables.writing import replacing
with replacing("out.csv") as file:
    file.write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    assert (tmp_path / "out.csv").read_text() == "earlier"


def rows():
    series = [values.tolist() for values in SERIES]
    return pd.DataFrame({"id": [f"{i:03}" for i in range(7)], "Series ": series, "DEMAND": DEMANDS})


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "jsonl", "folder", "long", "wide"])
def test_classify_reads_every_form_alike(tmp_path, classify, form):
    path, frame = tmp_path / f"in.{form}", rows()
    if form == "folder":
        test = Dataset.from_pandas(frame).cast_column("DEMAND", ClassLabel(names=["busy", "calm"]))
        DatasetDict(train=test.select([0]), test=test).save_to_disk(path)
    elif form == "wide":
        frame.drop(columns="Series ").join(pd.DataFrame(SERIES).add_prefix("t")).to_csv(path, index=False)
    elif form == "long":
        frame = frame.explode("Series ").rename(columns={"Series ": "y"}).assign(t=np.tile(range(32), 7))
        frame.sample(frac=1, random_state=0).to_csv(path, index=False)
    else:
        write_table(frame, path)
    output = tmp_path / ("out.csv" if form == "parquet" else "out.parquet")
    main(["classify", str(path), "--model", CLASSIFIER, "--output", str(output)])
    result = read_table(output).sort_values("id")
    wanted = classify(SERIES, context=[{"demand": demand} for demand in DEMANDS])
    assert result.id.tolist() == rows().id.tolist()
    for (_, row), scores in zip(result.iterrows(), wanted, strict=True):
        assert row.prediction == scores[0]["label"]
        assert [row[f"p({s['label']})"] for s in scores] == pytest.approx([s["score"] for s in scores], abs=1e-5)


def test_classify_takes_a_skipped_timestamp_for_a_gap(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=32, freq="h"), "y": SERIES[0], "demand": "calm"})
    frame.drop(index=range(8, 20)).to_csv(tmp_path / "skipping.csv", index=False)
    frame.assign(y=frame.y.drop(range(8, 20))).to_csv(tmp_path / "gappy.csv", index=False)
    for name in ("skipping", "gappy"):
        main(["classify", str(tmp_path / f"{name}.csv"), "--model", CLASSIFIER])
    assert (tmp_path / "skipping_labels.csv").read_text() == (tmp_path / "gappy_labels.csv").read_text()


def test_classify_keeps_cells_as_typed_and_takes_long_series(tmp_path):
    series = json.dumps(SERIES[0].tolist()).replace(" ", " " * 5_000)
    (tmp_path / "in.csv").write_text(f"day;price;series;demand\n01/02/2024;1,50;{series};calm\n")
    main(["classify", str(tmp_path / "in.csv"), "--model", CLASSIFIER])
    assert (tmp_path / "in_labels.csv").read_text().splitlines()[1].startswith('01/02/2024,"1,50",calm,')


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("[1, oops]", [], "Row 7 of .*in.csv: .*not a list of numbers"),
        (json.dumps([SERIES[0].tolist()] * 5), [], "Row 7: .*channel"),
        ("[1, 2]", ["--context-columns", "age"], "no column 'age'"),
        ("[1, 2]", ["--domain", "sleep"], "--domain: "),
        ("[1, 2]", ["--features", "absent.py:peaks"], "absent.py"),
    ],
    ids=["cell", "channels", "context", "domain", "features"],
)
def test_classify_names_the_fault_and_leaves_the_earlier_output(tmp_path, cell, flags, message):
    frame = rows()
    frame.loc[5, "Series "] = cell
    write_table(frame, tmp_path / "in.csv")
    (tmp_path / "in_labels.csv").write_text("earlier")
    with pytest.raises(SystemExit, match=message):
        main(["classify", str(tmp_path / "in.csv"), "--model", CLASSIFIER, *flags])
    assert (tmp_path / "in_labels.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
