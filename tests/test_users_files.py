"""Files as people save them give the clean file's result, and come back as they were."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from hf_instructts.commands import edit as command
from hf_instructts.tables.file import TableFile, read_table
from hf_instructts.tables.order import Panel
from hf_instructts.tables.roles import Roles
from instructts_cli import main

DAYS = pd.date_range("2024-01-05", periods=24)
UNITS = 1000.5 + 10 * np.arange(24)


@pytest.fixture(autouse=True)
def loaded_once(edit, monkeypatch):
    monkeypatch.setattr(command, "load_pipeline", lambda *args, **kwargs: edit)


def edited(path, instruction, *flags):
    main(["edit", str(path), instruction, "--no-plot", *flags])
    return path.with_stem(f"{path.stem}_edited")


def saved(tmp_path, content, encoding="utf-8"):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    (tmp_path / "in.csv").write_text(text, encoding=encoding, newline="")
    return tmp_path / "in.csv"


def found(path, column="y"):
    """Each series as the editor gets it."""
    table = TableFile(path).whole()
    values = table.numbers(table.find(column)).to_frame("y")
    keys = Roles(table, [table.find(column)]).keys(table)
    return {key: series.take(values)[0]["y"] for key, series in Panel(keys, values).items()}


def lines(row="{d:%Y-%m-%d},{y}", header="date,y", end="\n", below=""):
    german = [f"{y:,}".translate(str.maketrans(",.", ".,")) for y in UNITS]
    rows = [
        row.format(d=d, y=y, german=g, unix=int(d.timestamp())) for d, y, g in zip(DAYS, UNITS, german, strict=True)
    ]
    return end.join([header, *rows]) + end + below


FORMS = {
    "thousands points": lines("{d:%d.%m.%Y};{german}", "Datum; Y "),
    "thousands commas and currency": lines('{d:%m/%d/%Y},"${y:,}"'),
    "day first": lines("{d:%d/%m/%Y %H:%M},{y}"),
    "weekday first": lines("{d:%a %d/%m/%Y},{y}"),
    "old Mac line ends": lines(end="\r"),
    "spaces after commas": lines('{d:%Y-%m-%d}, "a, b", {y}', "date, note, y"),
    "empty columns and bare commas": lines("{d:%Y/%m/%d} 0:00,{y},,", "MeasuredGMT,y,,", below=",,,\n,,,\n"),
    "repeated names": lines("1,2,{d:%Y-%m-%d},{y}", "a,a,date,y"),
    "separator line": lines("{d:%Y-%m-%d};{y}", "sep=;\ndate;y"),
    "units": lines(header="date,y\n,(kg)"),
    "total and footnote": lines(below="Total,26772\n\nSource: our own count\n"),
    "calendar columns": lines("7,{d:%Y},{d:%m},{d:%d},0,{y}", '"No","year","month","day","hour","y"'),
    "date and clock": lines("{d:%Y-%m-%d},12:00 AM,{y}", "date,time,y"),
    "digits": lines("{d:%Y%m%d},{y}"),
    "unix time": lines("{unix},{y}", "timestamp,y"),
    "blank times": lines().replace("2024-01-09", "").replace("2024-01-20", "NA"),
    "double entry": lines() + lines().split("\n", 15)[-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_as_the_clean_file(tmp_path, form):
    (series,) = found(saved(tmp_path, FORMS[form])).values()
    assert series.index.tolist() == DAYS.tolist() and series.tolist() == UNITS.tolist()


@pytest.mark.parametrize(("encoding", "name"), [("utf-16", "売上"), ("utf-8-sig", "é"), ("cp1251", "Цена")])
def test_encodings_are_kept(tmp_path, encoding, name):
    text = f"t\t{name}\r\n0\t1\r\n1\t2\r\n"
    flags = ["--column", name.upper(), *(["--encoding", encoding] if encoding == "cp1251" else [])]
    output = edited(saved(tmp_path, text, encoding), "Raise the values by 5 at step 1.", *flags)
    assert output.read_bytes() == text.replace("2", "7").encode(encoding)


def test_quotes_empty_rows_signs_and_footers_come_back(tmp_path):
    text = '"A ""title"""\n\n"t","note","y"\r\n'
    text += '0,"007","$1,000.50"\n,,\n1,"two\nlines, ""q""", 12 %\n2,x\n3,,(4)\nTotal,,9'
    new = text.replace("$1,000.50", "$1,010.50").replace("12 %", "22 %").replace("(4)", "6")
    assert edited(saved(tmp_path, text), "Raise the values by 10.").read_bytes() == new.encode()


@given(st.lists(st.text('a ,;"\n0é', max_size=5), min_size=3, max_size=3), st.sampled_from([",", ";", "\t"]))
def test_a_copy_changes_only_the_edited_cells(tmp_path_factory, notes, separator):
    frame = pd.DataFrame({"t": range(9), "note": [*"abcdef", *notes], "y": 1.5, "z": "007"})
    path = tmp_path_factory.mktemp("copy") / "in.csv"
    frame.to_csv(path, sep=separator, index=False)
    file = TableFile(path)
    file.write(path.with_stem("out"), [{"y": file.first.numbers("y") + 1}], ["y"])
    assert path.with_stem("out").read_bytes() == path.read_bytes().replace(b"1.5", b"2.5")


@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-24"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_change_of_the_clock_is_neither_a_gap_nor_a_repeat(tmp_path, start, spelling, order):
    hours = pd.date_range(start, periods=168, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": hours.strftime(spelling).repeat(2), "room": ["a", "b"] * 168, "y": range(336)})
    series = found(saved(tmp_path, frame[::order]))["b"]
    assert series.tolist() == list(range(1, 336, 2))
    assert (series.index == hours).all() and (series.index.hour == hours.hour).all()


@pytest.mark.parametrize("time", ["date", "step"])
def test_skipped_and_repeated_times_do_not_shift_a_cycle(tmp_path, time):
    t = np.arange(140)
    frame = pd.DataFrame({time: t if time == "step" else pd.date_range("2024-01-01", periods=140)})
    frame["y"] = 50 + 5 * np.sin(2 * np.pi * t / 7) + np.random.default_rng(0).normal(0, 0.05, 140)
    frame = pd.concat([frame.drop([30, 31, 90]), frame.loc[[60]], frame.loc[[100]].assign(y=frame.y[100] + 0.1)])
    result = read_table(edited(saved(tmp_path, frame.sample(frac=1, random_state=0)), "Remove the seasonality."))
    assert (
        result.y.to_numpy() == pytest.approx(50, abs=0.3)
        and result.y[result[time] == frame[time][60].iloc[0]].nunique() == 1
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"t": [*range(12), *range(8)], "code": ["007"] * 12 + ["7"] * 8},
        {"t": [*range(12), *range(8)], "number": [1.5] * 12 + [2.5] * 8, "status": ["on", "on", "off", "off"] * 5},
        {"": range(20), "t": [*range(12), *range(8)], "room": ["NA"] * 12 + [""] * 8},
        {"t": range(20), "stationId": ["a"] * 12 + ["b"] * 8},
        {
            "year": [2020] * 2 + [2021] * 10 + [2020] * 2 + [2021] * 6,
            "week": [51, 52, *range(2, 12), 52, 53, *range(1, 7)],
            "room": ["a"] * 12 + ["b"] * 8,
        },
        {"Series": ["a"] * 12 + ["b"] * 8},
    ],
    ids=["codes", "numbers", "beside pandas' index", "one after the other", "weeks", "no time"],
)
def test_ids_of_any_type_and_unequal_lengths(tmp_path, columns):
    series = found(saved(tmp_path, pd.DataFrame(columns | {"y": range(20)})))
    assert [each.tolist() for each in series.values()] == [list(range(12)), list(range(12, 20))]


def test_an_id_of_two_columns_and_one_series_on_request(tmp_path):
    index = pd.MultiIndex.from_product([DAYS[:6], ["north", "south"], [1, 2]], names=["date", "region", "item"])
    path = saved(tmp_path, pd.DataFrame({"y": range(24)}, index).reset_index())
    assert [each.tolist() for each in found(path).values()] == [list(range(i, 24, 4)) for i in range(4)]
    path = saved(tmp_path, pd.DataFrame({"t": range(8), "sensor": list("aaaabbbb"), "y": range(8)}))
    assert read_table(edited(path, "Remove the trend.", "--one-series")).y.tolist() == [3.5] * 8


def test_hours_that_come_round_again_leave_the_rows_in_order(tmp_path):
    (series,) = found(saved(tmp_path, pd.DataFrame({"hour": [*range(24)] * 3, "y": range(72)}))).values()
    assert series.tolist() == list(range(72))


def test_iso_weeks_are_dates(tmp_path):
    (series,) = found(saved(tmp_path, "week,y\n2021-W02,3\n2020-W53,1\n2021-W01,2\n")).values()
    assert series.to_dict() == dict(zip(pd.date_range("2020-12-28", periods=3, freq="7D"), [1, 2, 3], strict=True))


def test_another_format_gets_the_same_cells(tmp_path):
    source = saved(tmp_path, "date;y;shop;;\n13.02.2024;1,5;007;;\n14.02.2024;2,50;=1+1;;\n")
    for name in ("out.tsv", "out.xlsx"):
        edited(source, "Raise the values by 1.", "--span", "0", "1", "--output", str(tmp_path / name))
    assert (tmp_path / "out.tsv").read_text().splitlines()[1:] == [
        "13.02.2024\t2,5\t007\t\t",
        "14.02.2024\t2,50\t=1+1\t\t",
    ]
    assert read_table(tmp_path / "out.xlsx")[["y", "shop"]].to_numpy().tolist() == [[2.5, "007"], [2.5, "=1+1"]]


def test_a_small_series_beside_a_large_one_keeps_its_digits(tmp_path):
    frame = pd.DataFrame({"t": [0, 1, 2] * 2, "id": list("aaabbb"), "y": [1e9, 2e9, 3e9, 1e-6, 2e-6, 3e-6]})
    assert read_table(edited(saved(tmp_path, frame), "Remove the trend.")).y.tolist() == [2e9] * 3 + [2e-6] * 3


def test_parquet_keeps_its_types_index_and_metadata(tmp_path):
    frame = pd.DataFrame(
        {
            "y": pd.array([1, None, 3], "Int64"),
            "big": pd.array([2**60 + 1, None, 3], "Int64"),
            "tags": [[1], [], None],
        },
        pd.period_range("2024-01", periods=3, freq="M"),
    )
    table = pa.Table.from_pandas(frame)
    pq.write_table(table.replace_schema_metadata(table.schema.metadata | {b"owner": b"me"}), tmp_path / "in.parquet")
    output = edited(tmp_path / "in.parquet", "Raise the values by 0.5 in March 2024.", "--column", "y")
    pd.testing.assert_frame_equal(
        pd.read_parquet(output), pd.read_parquet(tmp_path / "in.parquet").assign(y=[1, None, 3.5])
    )
    assert pq.read_schema(output).metadata[b"owner"] == b"me"


def workbook(path, sheets=("Sales",)):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        for sheet in map(book.add_worksheet, sheets):
            sheet.merge_range("B1:E1", "Sales, 2024", book.add_format({"bold": True}))
            sheet.write_row("B3", ["Date", " Units", "Shop", "Twice"])
            for row, (day, units) in enumerate(zip(DAYS, UNITS, strict=True), 4):
                sheet.write(f"B{row}", day, book.add_format({"num_format": "dd.mm.yyyy"}))
                sheet.write(f"C{row}", units, book.add_format({"num_format": "#,##0.00"}))
                sheet.write(f"D{row}", "007")
                sheet.write_formula(f"E{row}", f"=2*C{row}", value=2 * units)
            sheet.write("B28", "Total")
            sheet.write_formula("C28", "=SUM(C4:C27)", value=UNITS.sum())
            chart = book.add_chart({"type": "line"})
            chart.add_series({"values": f"={sheet.name}!$C$4:$C$27"})
            sheet.insert_chart("G3", chart)
    return path


def test_a_workbook_changes_only_in_the_edited_cells(tmp_path):
    source = workbook(tmp_path / "in.xlsx")
    output = edited(source, "Raise the values by 100 from 2024-01-15 on.", "--column", "units")
    for data_only in (False, True):
        old, new = (openpyxl.load_workbook(path, data_only=data_only)["Sales"] for path in (source, output))
        for before, after in zip(sum(old.rows, ()), sum(new.rows, ()), strict=True):
            is_edited = before.column == 3 and 14 <= before.row <= 27
            assert after.value == (before.value + 100 if is_edited else before.value) and after._style == before._style
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(output) as new:
        changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
        assert b'fullCalcOnLoad="1"' in new.read("xl/workbook.xml")
    assert {name for name in changed if "rels" not in name} == {"xl/workbook.xml", "xl/worksheets/sheet2.xml"}


def test_editing_a_filled_down_formula_keeps_the_rest_of_it(tmp_path):
    with zipfile.ZipFile(workbook(tmp_path / "plain.xlsx")) as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).replace(b"<f>2*C4<", b'<f t="shared" ref="E4:E5" si="0">2*C4<')
            new.writestr(name, text.replace(b"<f>2*C5</f>", b'<f t="shared" si="0"/>'))
    output = edited(tmp_path / "in.xlsx", "Raise the values by 1.", "--column", "twice", "--span", "0", "1")
    assert [cell.value for (cell,) in openpyxl.load_workbook(output)["Sales"]["E4:E6"]] == [2002, "=2*C5", "=2*C6"]


def test_several_tables_in_a_workbook_need_a_sheet(tmp_path):
    source = workbook(tmp_path / "in.xlsx", ["North", "South"])
    with pytest.raises(SystemExit, match="--sheet: 'North', 'South'"):
        edited(source, "Raise the values by 1.", "--column", "units")
    book = openpyxl.load_workbook(edited(source, "Raise the values by 1.", "--column", "units", "--sheet", "south"))
    assert (book["North"]["C4"].value, book["South"]["C4"].value) == (1000.5, 1001.5)
