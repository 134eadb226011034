"""An edited cell has the result's digits and its column's look; any other keeps its value, in every format."""

import io
import json
import sys
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_instructts.commands import edit as command
from hf_instructts.core.errors import Refusal
from hf_instructts.data import large_files
from hf_instructts.data.labelled import load_labelled_dataset
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.tables import text as table_text
from hf_instructts.tables.changes import find_changes
from hf_instructts.tables.file import TableFile, read_table, write_table
from hf_instructts.training.editor_arguments import EditorArguments
from hf_instructts.training.labelled_arguments import ColumnArguments
from hf_instructts.training.runs import RunArguments, parse_arguments
from instructts_cli import main

NAN = np.nan
CLASSIFIER = str(Path(__file__).parent / "checkpoints/format-1/full_classifier")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command with a function of each series' frame for an editor, and gives the output's path."""

    def run(source, change=lambda frame: frame + 1, *flags, instruction="Edit it.", to=None):
        def editor(rows, **_):
            frames = [row["series"] for row in rows]
            if short := [position for position, frame in enumerate(frames) if len(frame) < 2]:
                raise Refusal("It is too short.", short[0])
            return [{"series": change(frame), "applied": "Done Δ.", "plan": None} for frame in frames]

        monkeypatch.setattr(command, "load_pipeline", lambda *args, **kwargs: editor)
        if isinstance(source, str):
            (tmp_path / "in.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "in.csv"
        target = tmp_path / f"out{to or source.suffix}"
        main(["edit", str(source), instruction, "--no-plot", "--output", str(target), *flags])
        return target

    return run


def column(cells, separator=";"):
    return f"t{separator}y\n" + "".join(f"{t}{separator}{cell}\n" for t, cell in enumerate(cells.split("|")))


def swap_gaps(frame):
    """Gaps become 7.5, and the value 1 becomes a gap."""
    return frame.fillna(7.5).mask(frame == 1)


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("0.12|0.13|99999999", lambda y: y * 1.1, "0.132|0.143|109999998.9"),
        ("100000000.10|135000000.10", lambda y: y + 0.25, "100000000.35|135000000.35"),
        ("1700000000000.125|0.5", lambda y: y + 1, "1700000000001.125|1.5"),
        ("0.1|0.2", lambda y: y * 3 - 0.3, "0.0|0.3"),
        ("1|2", lambda y: y / 3, "0.33333333333|0.66666666667"),
        ("983,60|1.200,00", lambda y: y + 100, "1.083,60|1.300,00"),
        ("400.00|12.50", lambda y: y * 1.2, "480.00|15.00"),
        ("1 200,5 €|900,0 €", lambda y: y * 1000, "1 200 500,0 €|900 000,0 €"),
        ("1'200.5|900.5", lambda y: y + 100, "1'300.5|1'000.5"),
        ("1,23,456.5|5.5", lambda y: y * 10, "12,34,565.0|55.0"),
        ("($4.00)|$1.00", lambda y: -y, "$4.00|($1.00)"),
        ("+1.5%|-2.5%", lambda y: -y, "-1.5%|+2.5%"),
        ("1.50E-07|2.25E-07", lambda y: y * 2, "3.00E-07|4.50E-07"),
        ("0.5|0.25", lambda y: y / 1e6, "0.0000005|0.00000025"),
        ("$1.00|NA|$2.00|NA|", swap_gaps, "NA|$7.50|$2.00|$7.50|$7.50"),
        ("1|2|3", swap_gaps, "|2|3"),
    ],
)
def test_an_edited_cell_has_the_digits_of_the_result_and_the_look_of_its_column(run, old, change, new):
    assert run(column(old), change).read_text(encoding="utf-8") == column(new)


@given(st.lists(st.tuples(*[st.floats(-1e18, 1e18).filter(lambda x: abs(x) > 1e-18)] * 2), min_size=1, max_size=9))
def test_rounding_is_by_each_cell_alone(pairs):
    old, new = np.array(pairs).T
    written = pd.Series(old)
    written.update(find_changes(pd.DataFrame({"y": old}), new[:, None], denoise=True).get("y", written))
    assert (abs(written - new) <= 1e-10 * abs(new) + 1e-13 * abs(old)).all()


def test_gaps_are_filled_in_short_rows_and_made_in_a_lone_column(run):
    assert run("t,note,y\n0,a,1\n1\n2,b,\n3,c,4", swap_gaps).read_text() == "t,note,y\n0,a,\n1,,7.5\n2,b,7.5\n3,c,4"
    assert run("y\n2\n1\n3\n", swap_gaps).read_text() == 'y\n2\n""\n3\n'


@pytest.mark.parametrize("source", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("target", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
def test_gaps_come_and_go_in_every_format(run, tmp_path, source, target):
    write_table(pd.DataFrame({"t": range(4), "y": [1, NAN, 3, NAN], "z": "a"}), path := tmp_path / f"in{source}")
    output = run(path, swap_gaps, to=target)
    result = pd.read_json(output, lines=True) if target == ".jsonl" else read_table(output)
    assert result.fillna(-1).to_dict("list") == {"t": [0, 1, 2, 3], "y": [-1, 7.5, 3, 7.5], "z": ["a"] * 4}


def test_a_worksheet_gets_the_rows_it_lacks_and_its_own_gap(run, tmp_path):
    book = openpyxl.Workbook()
    for place, value in {"A1": "y", "A2": 1, "A3": 2, "A5": "n/a", "A6": 4}.items():
        book.active[place] = value
    book.active["A3"].number_format = "0.00"
    book.save(tmp_path / "in.xlsx")
    sheet = openpyxl.load_workbook(run(tmp_path / "in.xlsx", swap_gaps)).active
    assert [cell.value for cell in sheet["A"]] == ["y", "n/a", 2, 7.5, 7.5, 4] and sheet["A4"].number_format == "0.00"


def test_parquet_keeps_null_and_nan_apart(run, tmp_path):
    pq.write_table(pa.table({"a": [1, NAN, None, 2], "b": pa.array([1, NAN, 5, 2], "float32")}), tmp_path / "in.pq")
    result = pq.read_table(run(tmp_path / "in.pq", lambda y: y.mask(y == 1), "--column", "a", "b"))
    assert str(result.to_pydict()) == "{'a': [None, nan, None, 2.0], 'b': [nan, nan, 5.0, 2.0]}"
    assert result["b"].type == pa.float32()


@pytest.mark.parametrize("cells", [[2**60 + 1, 1, 2], [Decimal("0.12345678901234567891"), Decimal(1), Decimal(2)]])
def test_an_unedited_cell_is_never_rounded_to_a_float(run, tmp_path, cells):
    pq.write_table(pa.table({"y": cells}), tmp_path / "in.parquet")
    with pytest.raises(SystemExit, match=f"cannot hold {cells[0]} in row 0"):
        run(tmp_path / "in.parquet", lambda y: y.mask(y == 1, 1.5))


@pytest.mark.parametrize(
    "end", [pa.array([datetime(9999, 12, 31)] * 3), pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns"))]
)
def test_a_spark_file_keeps_its_dates_and_a_true_schema(run, tmp_path, end):
    key, fields = b"org.apache.spark.sql.parquet.row.metadata", [{"name": "y", "type": "long"}]
    table = pa.table({"date": [datetime(2024, 1, day) for day in (1, 2, 3)], "y": [1, 2, 3], "end": end})
    with pq.ParquetWriter(
        tmp_path / "in.pq", table.schema, use_deprecated_int96_timestamps=True, store_schema=False, compression="zstd"
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({key: json.dumps({"fields": fields})})
    file = pq.ParquetFile(run(tmp_path / "in.pq", lambda y: y + 0.5), coerce_int96_timestamp_unit=end.type.unit)
    assert file.read()["end"].chunk(0) == end and file.read()["y"].to_pylist() == [1.5, 2.5, 3.5]
    assert [leaf.physical_type for leaf in file.schema] == ["INT96", "DOUBLE", "INT96"]
    assert json.loads(file.metadata.metadata[key])["fields"][0]["type"] == "double"
    assert file.metadata.row_group(0).column(0).compression == "ZSTD"
    assert load_series_dataset(tmp_path / "in.pq")["train"].data["end"].chunk(0) == end


@pytest.mark.parametrize("target", [".jsonl", ".xlsx", ".parquet"])
def test_unedited_cells_keep_their_values_in_another_format(run, target):
    kept = {"land": "NA", "code": "1E5", "share": "12%", "phone": "+4915112345", "version": "1.2.3", "month": "May-24"}
    frame = pd.DataFrame({"date": ["1850-01-01", "1851-01-01"], "y": [1, 2], "count": ["9007199254740993", ""]} | kept)
    output = run(frame.to_csv(index=False), lambda y: y + 1, "--column", "y", to=target)
    if target == ".xlsx":
        first = dict(zip(*list(openpyxl.load_workbook(output).active.values)[:2], strict=True))
    else:
        first = pq.read_table(output).to_pylist()[0] if target == ".parquet" else json.loads(output.open().readline())
    assert str(first.pop("date"))[:10] == "1850-01-01" and str(first.pop("count")) == "9007199254740993"
    assert first == kept | {"y": 2}


def test_a_worksheet_gets_offsets_as_text(run, tmp_path):
    times = ["2024-03-31 01:00:00+01:00", "2024-03-31 03:00:00+02:00"]
    frame = pd.DataFrame({"time": times, "y": [1, 2]})
    frame.assign(time=pd.to_datetime(times, utc=True).tz_convert("Europe/Berlin")).to_parquet(tmp_path / "in.pq")
    for source in (frame.to_csv(index=False), tmp_path / "in.pq"):
        sheet = openpyxl.load_workbook(run(source, to=".xlsx")).active
        assert list(sheet.values)[1:] == [(times[0], 2), (times[1], 3)]


def test_text_stays_text_in_a_new_csv(run, tmp_path):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-1.5", "-"]
    write_table(pd.DataFrame({"y": range(-9, -3), "=note": notes}), tmp_path / "in.xlsx")
    result = pd.read_csv(run(tmp_path / "in.xlsx", to=".csv"))
    assert result["'=note"].tolist() == [*(f"'{note}" for note in notes[:4]), "-1.5", "-"] and result.y[0] == -8


@pytest.mark.parametrize(("suffix", "before"), [(".xlsx", b"xl/worksheets/sheet1.xml"), (".parquet", b"PAR1")])
def test_a_damaged_file_is_named(run, tmp_path, suffix, before):
    write_table(pd.DataFrame({"y": range(50)}), path := tmp_path / f"in{suffix}")
    start, _, rest = path.read_bytes().partition(before)
    path.write_bytes(start + before + b"\xff" * 20 + rest[20:])
    with pytest.raises(SystemExit, match="is damaged"):
        run(path)


def test_a_strict_workbook_is_read_and_stays_strict(run, tmp_path):
    write_table(pd.DataFrame({"t": [0, 1], "y": [1, 2]}), tmp_path / "usual.xlsx")
    with zipfile.ZipFile(tmp_path / "usual.xlsx") as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name)
            for part in (b"spreadsheetml", b"officeDocument", b"drawingml"):
                text = text.replace(b"schemas.openxmlformats.org/%s/2006/" % part, b"purl.oclc.org/ooxml/%s/" % part)
            new.writestr(name, text)
    output = run(tmp_path / "in.xlsx")
    assert read_table(output).y.tolist() == [2, 3]
    assert b"purl.oclc.org" in zipfile.ZipFile(output).read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    "text",
    [
        "date,note,y\n2024-01-01,,<1>\n2024-01-02,,<2>\n,Subtotal,99\n2024-01-03,,<4>\n,Subtotal,4\n,Total,7\n",
        "date,y\n2024-01-30,<1>\n2024-01-31,<2>\nJanuary total,3\n2024-02-01,<4>\n",
        "date,note,y\n2024-01-01,,<1>\n2024-01-02,,<2>\n2024-01-02,Week total,3\n2024-01-03,total eclipse,<4>\n",
        "date,y\n2024-01-01,<1>\n2024-01-02,<2>\n2024-01-03,<4>\n,7\n2024-01-04,<5>\n",
        "Year,Month,y\n2023,Nov,<1>\n2023,Dec,<2>\n2023,Total,3\n2024,Jan,<4>\n",
        "item,y\na,<1>\nb,<2>\nSubtotal,3\nc,<4>\nd,<5>\nSum,999\n",
        "land,t,y\nA,0,<1>\nB,0,<2>\nTotal,0,<3>\nA,1,<2>\nB,1,<2>\nTotal,1,<4>\n",
        "land,t,y\nA,0,<1>\nA,1,<2>\nTotal,0,<1>\nTotal,1,<2>\n",
        "t,index,y\n0,Price,<1>\n0,Total Return,<2>\n1,Price,<1>\n1,Total Return,<5>\n",
        'date,end,what,y\n2024-01-01,2025-01-01,"Jobs, total",<1>\n2024-01-02,,"Jobs, total",<5>\n',
        "date,store,zip,year,y\n2024-01-01,17,10115,2024,<1>\n2024-01-02,17,10115,2024,<2>\n",
        "land,2019,2020,2021\nA,<1>,<2>,<3>\nB,<10>,,<30>\nTotal,11,2,33\n",
        '"Source","Us",\n\n"Name","Code","1960","1961","1962","1963",\n"A","a","","<1>","<2>","",\n"B","b","","","","",\n',
        "shop,2024-01-31,2024-02-29,2024-03-31\n7,<1>,<2>,<3>\n7,<4>,<5>,<6>\n",
    ],
)
def test_only_values_are_edited(run, text):
    """Those are the cells in angle brackets."""
    parts = text.replace(">", "<").split("<")
    wanted = [str(int(part) + 1) if position % 2 else part for position, part in enumerate(parts)]
    assert run("".join(parts), instruction="Raise the store y in the year.").read_text() == "".join(wanted)


def test_totals_are_found_across_chunks(run, monkeypatch):
    monkeypatch.setattr(table_text, "CHUNK_CHARACTERS", 150)
    text = "item,y\n" + "a,1\nb,2\nc,4\nd,8\nSubtotal,15\n" * 9
    assert run(text, lambda y: y * 0).read_text() == "item,y\n" + "a,0\nb,0\nc,0\nd,0\nSubtotal,15\n" * 9


def test_a_row_of_a_wide_table_is_a_series_in_time_order(run):
    result = run("land,2021,2020,2019\nA,1,2,3\nB,4,5,6\n", lambda y: y.cumsum().add(y.index.year, axis=0))
    assert result.read_text() == "land,2021,2020,2019\nA,2027,2025,2022\nB,2036,2031,2025\n"


def test_a_series_that_cannot_be_edited_is_left_and_named(run, capsys):
    text = "t,shop,y\n0,NORTH,1\n0,South,1\n1,South,1\n2,South,1\n1,North,1\n2,North,1\n"
    assert run(text).read_text() == text.replace("th,1", "th,2")
    assert "Left 1 series unedited:\n  NORTH: It is too short." in capsys.readouterr().out


def test_an_id_in_two_unicode_forms_is_one_series(run):
    text = "t,shop,y\n0,Café,1\n1,Café,1\n2,Cafe\u0301,1\n3,Ｃafé,1\n0,b,1\n1,b,1\n2,b,1\n"
    assert read_table(run(text, lambda y: y.cumsum())).y.tolist() == [1, 2, 3, 4, 1, 2, 3]


def test_a_clock_that_sticks_for_a_dozen_rows_is_no_second_series(run):
    times = pd.date_range("2024-01-01", periods=300, freq="5min").to_series()
    times.iloc[100:112] = times.iloc[111]
    assert read_table(run(pd.DataFrame({"time": times, "y": range(300)}).to_csv(index=False))).y.sum() == 150 * 301


def test_a_longer_name_does_not_name_the_column_inside_it(run):
    written = run(
        "sales,net sales\n1,1\n2,2\n", lambda frame: frame + 1, "--model=trained", instruction="Lift net sales."
    )
    assert written.read_text().endswith("1,2\n2,3\n")


@pytest.mark.parametrize("layout", ["%m/%d/%y", "%b-%y", "%d-%b-%y"])
@pytest.mark.parametrize(("first", "last"), [(1960, 1999), (1950, 1965), (1935, 2024), (2020, 2060)])
def test_two_digit_years_stay_together(tmp_path, monkeypatch, layout, first, last):
    monkeypatch.setattr(table_text, "CHUNK_CHARACTERS", 1_500)
    dates = pd.date_range(str(first), str(last), freq="6MS")
    pd.DataFrame({"date": dates.strftime(layout), "y": 1}).to_csv(tmp_path / "in.csv", index=False)
    chunks = TableFile(tmp_path / "in.csv", day_first=False).chunks()
    assert pd.concat(chunk.dates("date") for chunk in chunks).tolist() == dates.tolist()


@pytest.mark.parametrize(("unit", "names"), [("Month", ["Jan", "APRIL", "jul."]), ("Quarter", ["Q1", "Q2", "Q3"])])
def test_named_months_and_quarters_are_times(run, unit, names):
    frame = pd.DataFrame({"Year": [2020] * 3 + [2021] * 3, unit: names * 2, "y": 0})
    result = read_table(run(frame.to_csv(index=False), lambda y: y.cumsum().add(y.index.month + len(y) * 100, axis=0)))
    assert result.y.tolist() == [601, 604, 607] * 2


@pytest.mark.parametrize("large_bytes", [0, 2**20])
def test_training_takes_the_reading_flags(tmp_path, monkeypatch, large_bytes):
    monkeypatch.setattr(large_files, "LARGE_BYTES", large_bytes)
    monkeypatch.setattr(large_files.config, "HF_DATASETS_CACHE", tmp_path)
    path = tmp_path / "in.csv"
    path.write_text("насос;when;y;label\nа;02/01/2024;1.250;x\nа;01/02/2024;2.500;x\n", encoding="cp1251")
    with pytest.raises(Refusal, match="--decimal"):
        load_series_dataset(path, encoding="cp1251", day_first=True)
    flags = ["--dataset_name", str(path), "--output_dir", "out", "--encoding", "cp1251", "--decimal"]
    _, columns = parse_arguments(
        [RunArguments, ColumnArguments], [*flags, ",", "--day-first", "--id_column", "насос"], ""
    )
    assert load_labelled_dataset(str(path), **columns.reading)["train"][0]["series"] == [1250, 2500]
    (editor,) = parse_arguments([EditorArguments], [*flags, ".", "--no-day-first"], "")
    assert load_series_dataset(path, **editor.reading)["train"][0]["when"] == datetime(2024, 2, 1)


def test_edit_names_a_model_that_is_no_editor(tmp_path):
    (tmp_path / "in.csv").write_text(column("1|2"))
    with pytest.raises(SystemExit, match=r"needs an editor, and .* 'instructts_classifier'"):
        main(["edit", str(tmp_path / "in.csv"), "Smooth it.", "--model", CLASSIFIER])


def test_a_console_that_lacks_a_character_stops_nothing(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    run(column("1|2"))
    assert console.buffer.getvalue().startswith(rb"Done \u0394.")
