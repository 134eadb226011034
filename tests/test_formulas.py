"""Formulas, and the places that go by the values."""

import numpy as np
import pandas as pd
import pytest

from hf_instructts.core.errors import Refusal
from hf_instructts.edits import Formula, Outage, Set, When


@pytest.fixture
def table():
    values = np.random.default_rng(0).uniform(1, 9, (90, 2))
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=90), ["a", "b"])


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("60 / x - 2 ** -1", lambda t: 60 / t.a - 0.5),
        ('100 * x / col("b")', lambda t: 100 * t.a / t.b),
        ("x / row_total", lambda t: t.a / t.sum(axis=1)),
        ('(lag(x, "1 week") + lead(x, 7)) / 2', lambda t: (t.a.shift(7) + t.a.shift(-7)) / 2),
        ("sqrt(rolling(diff(x) ** 2, 5))", lambda t: t.a.diff().pow(2).rolling(5, 1).mean() ** 0.5),
        ('x - centred(x, 5, "median")', lambda t: t.a - t.a.rolling(5, 1, center=True).median()),
        ('x / max(x, "month")', lambda t: t.a / t.a.groupby(t.index.month).transform("max")),
        ("where((2 < x <= 5) | (t == 0), 0, x)", lambda t: t.a.mask(t.a.between(2, 5) | (t.index == t.index[0]), 0)),
        ("diff(x) / dt", lambda t: t.a.diff() / 86_400),
        ("minimum(rank(x), percentile(x, 75))", lambda t: t.a.rank().clip(upper=t.a.quantile(0.75))),
        ("1 / (x - x)", lambda t: t.a * np.nan),
    ],
)
def test_a_formula_gives_what_pandas_gives(edit, table, formula, wanted):
    result = edit(table, plan=[Formula(formula, columns="a")])["series"]
    np.testing.assert_allclose(result.a, wanted(table), atol=1e-12)
    assert result.b.equals(table.b)


def test_every_column_sees_the_others_as_they_were(edit, table):
    shares = edit(table, plan=[Formula("x / row_total")])["series"]
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize(
    "formula", ["x.T", "__import__('os')", "y + 1", "lag(x, t)", "x +", "'a' * 3", "1+" * 300 + "1"]
)
def test_a_formula_holds_nothing_but_arithmetic(formula):
    with pytest.raises(Refusal, match="formula"):
        Formula(formula)


def test_a_place_can_be_a_formula(edit):
    assert edit([1, 2, 9, 10], plan=[Set(0, at=When("diff(x) > 5"))])["series"] == [1, 2, 0, 10]


def test_an_outage_is_the_gaps_of_its_place_if_there_are_any(edit, table):
    plan = [Set(0, at=Outage("2024-02"))]
    assert (edit(table, plan=plan)["series"] == 0).sum().tolist() == [29, 29]
    table.iloc[[5, 40, 41], 0] = np.nan
    assert (edit(table, plan=plan)["series"] == 0).sum().tolist() == [2, 0]
