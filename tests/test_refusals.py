import pickle

import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts.core.errors import calling_options
from hf_instructts.tables.cells import Spelling
from hf_instructts.tables.spans import read_span
from instructts_cli import main

DAY_FIRST, MONTH_FIRST = Spelling(days_first={"date": True}), Spelling(days_first={"date": False})


def test_suggestions_survive_a_long_table_and_pickling(edit):
    table = pd.DataFrame({"store": ["a"] * 9 + ["b"] * 9, "sales": range(18)})
    with pytest.raises(Refusal) as caught:
        edit(table, "Tell me a joke.", id_column="store")
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert refusal.suggestions and refusal.suggestions == caught.value.suggestions
    assert all(f'"{suggestion}"' in refusal.reason for suggestion in refusal.suggestions)


def test_options_have_other_names_only_within_the_block():
    cells = pd.Series(["1.234"], name="y")
    with calling_options({"--decimal": "the box"}), pytest.raises(Refusal, match="with the box"):
        Spelling(None).numbers(cells)
    with pytest.raises(Refusal, match="with --decimal"):
        Spelling(None).numbers(cells)


@pytest.mark.parametrize(
    ("ends", "spelling", "span"),
    [
        (("01.03.2023", "10.03.2023 09:30"), DAY_FIRST, ("2023-03-01", "2023-03-10 09:30")),
        (("01/03/23", ""), MONTH_FIRST, ("2023-01-03", None)),
        (("1.3.60", ""), Spelling(day_first=True, years={"date": {60: 1960}}), ("1960-03-01", None)),
        (("13.03.2023", "03/14/2023"), Spelling(), ("2023-03-13", "2023-03-14")),
        (("2024", "2030"), Spelling(), ("2024", "2030")),
        (("step 2024", "3000"), Spelling(), (2024, 3000)),
        ((" ", ""), Spelling(), None),
    ],
)
def test_a_span_is_read_as_the_table_is(ends, spelling, span):
    assert read_span(*ends, spelling, years=range(2023, 2025)) == span


@pytest.mark.parametrize(("end", "spelling"), [("01.03.2023", Spelling()), ("03.14.2023", DAY_FIRST)])
def test_a_span_that_is_unclear_is_refused(end, spelling):
    with pytest.raises(Refusal, match=end):
        read_span(end, "", spelling)


def test_the_command_reads_a_span_day_first_if_the_file_is(tmp_path):
    dates = pd.date_range("2023-01-01", periods=365)
    pd.DataFrame({"date": dates.strftime("%d.%m.%Y"), "y": 1}).to_csv(tmp_path / "in.csv", index=False)
    (plan := tmp_path / "plan.json").write_text('[{"op": "change", "by": 1}]')
    main(["edit", str(tmp_path / "in.csv"), "--plan", str(plan), "--span", "01.03.2023", "10.03.2023", "--no-plot"])
    assert dates[pd.read_csv(tmp_path / "in_edited.csv").y == 2].equals(pd.date_range("2023-03-01", "2023-03-10"))
