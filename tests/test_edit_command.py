import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hf_instructts.commands import edit as command
from hf_instructts.tables.file import TableFile, read_table, write_table
from instructts_cli import main

DATES = pd.date_range("2024-01-05", periods=20)
UNITS = 1000.5 + 10 * np.arange(20)
RAISE = "Raise the values by 100 from 2024-01-15 on."
RAISED = UNITS + 100 * (DATES >= "2024-01-15")


@pytest.fixture(autouse=True)
def loaded_once(edit, monkeypatch):
    monkeypatch.setattr(command, "load_pipeline", lambda *args, **kwargs: edit)


def table(row="{date:%Y-%m-%d},{units},007", header="date,units,shop", order=1, between="\n"):
    rows = [
        row.format(date=date, units=units, comma=str(units).replace(".", ","))
        for date, units in zip(DATES, UNITS, strict=True)
    ]
    return between.join([header, *rows[::order]]) + "\n"


def run(tmp_path, text, *flags, instruction=RAISE, encoding="utf-8"):
    (tmp_path / "in.csv").write_text(text, encoding=encoding, newline="")
    main(["edit", str(tmp_path / "in.csv"), instruction, "--no-plot", *flags])
    return tmp_path / "in_edited.csv"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (table(), "utf-8"),
        (table(order=-1), "utf-8-sig"),
        (table("{date:%d.%m.%Y};{comma};007", "Date; Units ;shop", between="\r\n"), "cp1252"),
        (table("{date:%m/%d/%y}\t{units}\t007", "date\tUNITS\tshop"), "utf-16"),
        (table('{date:%d %b %Y},"{units:,}",007', between="\n,,\n\n"), "utf-8"),
        (table(header="Café sales, 2024,,\n\nExported,2024-02-01,\ndate,units,shop"), "cp1252"),
    ],
    ids="clean newest-first semicolons tabs thousands-and-empty-rows title".split(),
)
def test_files_as_people_save_them_give_the_same_edit(tmp_path, text, encoding):
    result = read_table(run(tmp_path, text, "--column", "units", encoding=encoding))
    assert len(result.columns) == 3 and (result.shop == "007").all()
    assert result.iloc[:, 0].equals(read_table(tmp_path / "in.csv").iloc[:, 0])
    assert result.sort_values(result.columns[0]).iloc[:, 1].tolist() == RAISED.tolist()


def test_what_was_not_edited_comes_back_byte_for_byte(tmp_path):
    text = "Report\r\nt;price;note\r\n0;1,50;=1+1\r\n1;NA;é\r\n2;2,50;\r\n"
    output = run(tmp_path, text, instruction="Add a spike of 10 at step 2.", encoding="cp1252")
    assert output.read_bytes() == text.replace("2,50", "12,50").encode("cp1252")


def test_each_series_of_a_long_table_is_edited_alone(tmp_path):
    frame = pd.DataFrame({"day": np.tile(DATES, 2), "shop": np.repeat(["a", "b"], 20), "units": np.r_[UNITS, -UNITS]})
    result = read_table(
        run(tmp_path, frame.sample(frac=1, random_state=0).to_csv(index=False), instruction="Remove the trend.")
    )
    assert result.units.to_numpy() == pytest.approx(np.where(result.shop == "a", 1, -1) * UNITS.mean())


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_typed_files_and_the_plot(tmp_path, suffix, capsys):
    frame = pd.DataFrame({"date": DATES, "units": UNITS, "note": "=1+1"})
    write_table(frame, tmp_path / f"in{suffix}")
    main(["edit", str(tmp_path / f"in{suffix}"), RAISE])
    pd.testing.assert_frame_equal(
        read_table(tmp_path / f"in_edited{suffix}"),
        frame.assign(units=RAISED),
        check_dtype=False,
        check_column_type=False,
    )
    assert (tmp_path / "in_edited.png").read_bytes().startswith(b"\x89PNG")
    assert "Raised the values by 100 from 2024-01-15" in capsys.readouterr().out


def test_dates_in_a_parquet_index_are_used_and_kept(tmp_path):
    frame = pd.DataFrame({"units": UNITS}, DATES)
    frame.to_parquet(tmp_path / "in.parquet")
    main(["edit", str(tmp_path / "in.parquet"), RAISE, "--no-plot"])
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "in_edited.parquet"), frame.assign(units=RAISED), check_freq=False
    )


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", [], "is empty"),
        ("a,b\n1,2\n3,4\n", [], "--column: 'a', 'b'"),
        (table(), ["--column", "price"], "no column named 'price'"),
        ("t,y\n0,1\n1,oops\n2,3\n", [], "'oops' in row 3"),
        ("t,y\n0,#DIV/0!\n1,2\n2,3\n", [], "'#DIV/0!' in row 2"),
        ("t;y\n0;1.234\n1;2.345\n", [], "--decimal"),
        ("date,y\n01/02/2024,1\n01/03/2024,2\n", [], "--day-first"),
        ("when,y\n2024-01-01,1\n2024-01-02,1\nsoon,2\n2024-01-04,1\n", [], "'soon' in row 4"),
        ("t,x,y\n0,7,1\n1,7,oops\n2,7,3\n", [], "--column: 'x', 'y'"),
        ('t,y,note\n0,1,a\n1,2,"b\n2,3,c\n', [], "Row 3 .* unclosed quote"),
        ("t,y\n0,1\n1,2,5\n2,3\n", [], "Row 3 .* more cells"),
        ("t,y\n2,1\n0,2\n,3\n1,4\n", [], "Row 4 has no time"),
        ("t,y\n0,1\n1,2\n,3\n", [], "Row 4 has no time"),
        ("y,y\n1,2\n2,3\n", ["--column", "y"], r"'y \(1\)', 'y \(2\)'"),
        ("t,y\n0,\n1,NA\n", [], "All values of 'y' are missing"),
        ("t,y\n0,1\n1,2\n", ["--encoding", "klingon"], "no encoding"),
        ("t,y\n0,1\n1,2\n", ["--output", "out.xls"], "cannot be written"),
        ("t,shop,y\n0,a,1\n1,a,2\n2,a,4\n0,b,1\n1,b,2\n0,c,1\n1,c,2\n", ["--span", "0", "3"], "b: `span`"),
        ("date,y\n2024-01-01,1\n2024-01-01,2\n", [], "--id-column"),
        ("y\n1\n\n2\n", [], "empty line"),
    ],
)
def test_bad_or_ambiguous_files_are_named_and_nothing_is_written(tmp_path, text, flags, message):
    with pytest.raises(SystemExit, match=message):
        run(tmp_path, text, *flags, instruction="Smooth it.")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_input_is_never_overwritten(tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(SystemExit, match="never overwritten"):
        run(tmp_path, table(), "--column", "units", "--output", str(tmp_path / "link.csv"))
    assert TableFile(tmp_path / "in.csv").whole().numbers("units").tolist() == UNITS.tolist()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    write_table(pd.DataFrame({"units": UNITS}), tmp_path / "in.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    monkeypatch.delitem(sys.modules, "hf_instructts.tables.excel", raising=False)
    with pytest.raises(SystemExit, match=r'pip install "\.\[excel\]"'):
        main(["edit", str(tmp_path / "in.xlsx"), "Smooth it."])


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "instructts_cli", "edit", "--help"], capture_output=True, text=True
    )
    assert "--strength" in result.stdout and "numpy" not in result.stderr


def test_a_plan_is_saved_reviewed_and_replayed(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text("day,sales,price\n2024-01-01,10,3\n2024-01-02,20,4\n")
    main(["edit", "shop.csv", "Add 10 to all columns except price.", "--dry-run", "--save-plan", "plan.json"])
    assert '{"op": "change", "by": 10, "columns": ["sales"], "version": 1}' in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plan.json", "shop.csv"]
    main(["edit", "shop.csv", "--plan", "plan.json", "--no-plot"])
    assert Path("shop_edited.csv").read_text() == "day,sales,price\n2024-01-01,20,3\n2024-01-02,30,4\n"
    for flags, message in (
        (["--plan", "shop.csv"], "no JSON file"),
        (["Add 1.", "--save-plan", "shop.csv"], "never overwritten"),
        ([], "or --plan"),
    ):
        with pytest.raises(SystemExit, match=message):
            main(["edit", "shop.csv", *flags])
