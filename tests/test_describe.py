import numpy as np
import pandas as pd
import pytest

from hf_instructts import describe
from hf_instructts.core.timeline import Timeline
from hf_instructts.decomposition.description import describe_channel
from hf_instructts.edits import Flat, Remove, Repair, Scale, Season, Shifts, Spikes, Wander
from instructts_cli import main

T = np.arange(700)


@pytest.fixture
def sales():
    dates = pd.date_range("2022-01-03", periods=700)
    values = 100 + 0.05 * T + 8 * (dates.day_of_week == 5) + 15 * (T >= 500) + 25 * (T == 80)
    values = values - 30 * ((T >= 250) & (T < 290)) + np.random.default_rng(0).normal(0, 1, 700)
    return pd.Series(np.where((T >= 400) & (T < 403), np.nan, values), dates, name="sales")


def test_each_part_is_named_once(sales):
    found = describe_channel(sales.to_numpy(), Timeline(700, sales.index), "sales")
    assert [(event["kind"], event["start"], event["stop"]) for event in found.events] == [
        ("spike", 80, 81),
        ("slump", 250, 290),
        ("gap", 400, 403),
        ("level shift", 500, 700),
    ]
    assert [event["size"] for event in found.events] == pytest.approx([25, -30, None, 15], abs=3)
    assert found.cycles == [7] and "highest on Saturday" in found.sentences["seasonality"]
    assert found.sentences["trend"].startswith("The trend rises by 3")
    assert "from 2022-09-10 to 2022-10-19" in found.sentences["dips"]
    assert found.sentences["flat stretches"] == "It has no flat stretches." and "flat" not in found.text
    assert found.signals["slumps"][250:290].mean() == pytest.approx(-30, abs=1.5)
    assert np.nanstd(found.signals["wander"]) < 1


@pytest.mark.parametrize("frequency", [None, "h", "B", "W", "MS", "YS"])
def test_the_parts_of_any_series_sum_to_it(frequency):
    rng = np.random.default_rng(0)
    for length in (1, 2, 3, 5, 9, 14, 26, 60, 130):
        t, dates = np.arange(length), frequency and pd.date_range("1990", periods=length, freq=frequency)
        shapes = [0 * t, t % 2, t == length // 2, rng.poisson(0.3, length), rng.standard_cauchy(length).cumsum()]
        values = shapes[rng.integers(5)] * 10.0 ** rng.choice([-200, 0, 200])
        values[1:][rng.random(length - 1) < rng.choice([0, 0.2, 0.8])] = np.nan
        found = describe_channel(values, Timeline(length, dates))
        np.testing.assert_allclose(sum(found.signals.values()), values, atol=1e-9 * np.nanmax(np.abs(values)))
        assert "nan" not in found.text and "inf" not in found.text


def test_describe_takes_columns_and_long_tables(sales):
    found = describe(sales)
    assert found["cycles"] == [7] and found["events"][0]["channel"] == "sales" and "weekly cycle" in found["text"]
    pd.testing.assert_series_equal(found["parts"].sum(axis=1, min_count=1), sales, check_names=False)
    north = sales.rename_axis("date").reset_index().assign(store="north", cost=1.0)
    both = describe(pd.concat([north, north.assign(store="south", sales=T / 2)]).sample(frac=1, random_state=0))
    assert both["cycles"]["north", "sales"] == [7] and both["cycles"]["south", "sales"] == []
    assert both["events"] == [event | {"series": "north"} for event in found["events"]]
    np.testing.assert_allclose(both["parts"].loc["south"]["sales"].sum(axis=1), T / 2, atol=1e-9)
    assert f"north: sales: {found['text']}" in both["text"].splitlines()


@pytest.mark.parametrize(
    ("name", "part"),
    [("weekly cycle", Season(period="1W")), ("spikes", Spikes("up")), ("slumps", Spikes("down", width="wide"))],
)
def test_what_is_removed_is_the_part_that_is_described(edit, sales, name, part):
    removed = sales - edit(sales, plan=Remove(part))["series"]
    signal = describe(sales)["parts"][name]
    assert (removed - signal).std() < 0.1 * signal.std()


def test_a_slump_goes_once_though_its_edges_are_shifts(edit, sales):
    result = edit(sales, plan=[Remove(Spikes("down")), Remove(Shifts()), Remove(Wander())])["series"]
    assert [event["kind"] for event in describe(result)["events"]] == ["spike", "gap"]
    halved = edit(sales, plan=Scale(Spikes("down"), by=0.5))["series"] - sales
    assert halved.iloc[250:290].mean() == pytest.approx(15, abs=1) and not halved.iloc[290:].any()


def test_a_flat_stretch_is_repaired_along_the_cycle(edit, sales):
    stuck = sales.mask((T > 100) & (T < 120), sales.iloc[100])
    assert "1 flat stretch" in describe(stuck)["text"]
    assert (edit(stuck, plan=Repair(where=Flat()))["series"] - sales).abs().max() < 4


def test_a_named_dip_is_repaired_though_no_test_finds_it(edit, sales):
    dented = sales - 3 * ((T >= 156) & (T < 166))
    assert edit(dented, plan=Remove(Spikes("down"), where="2022-06"))["applied"].startswith("Found no dips")
    change = edit(dented, "Remove the dip in June 2022.")["series"] - dented
    assert change.iloc[156:166].mean() == pytest.approx(3, abs=1) and not change.drop(change["2022-06"].index).any()


def test_a_fill_value_is_removed_without_rounding(edit):
    values = np.where(T == 30, 9.97e36, 50 + np.sin(T / 50))
    assert edit(values, plan=Remove(Spikes()))["series"][30] == pytest.approx(50 + np.sin(0.6), abs=0.05)


def test_the_command_prints_draws_and_lists(sales, tmp_path, capsys):
    source, events = tmp_path / "sales.csv", tmp_path / "events.csv"
    table = sales.rename_axis("date").reset_index()
    pd.concat([table.assign(store="north"), table.assign(store="=south", sales=T / 2)]).to_csv(source, index=False)
    main(["describe", str(source), "--events", str(events)])
    said = capsys.readouterr().out
    assert "north sales: The series has 700 points" in said and "It has no seasonality or level shifts." in said
    assert (tmp_path / "sales_parts.png").read_bytes().startswith(b"\x89PNG")
    rows = pd.read_csv(events)
    assert set(rows.id) == {"north"} and rows.set_index("kind").loc["slump", "last"] == "2022-10-19"
    with pytest.raises(SystemExit, match="never overwritten"):
        main(["describe", str(source), "--events", str(source)])
