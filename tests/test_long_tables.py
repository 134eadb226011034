"""Tables in the editing pipeline: several series, other columns, Polars and Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client

from hf_instructts import Refusal
from hf_instructts.edits import AddNoise, AddSpikes, Change, Cumulative, Delay, Rescale, Rolling, SetMissing, Values


@pytest.fixture
def table():
    """Three stores of unequal history, with their rows shuffled."""
    parts = [
        pd.DataFrame({"store": store, "date": pd.date_range(end="2024-03-31", periods=days)})
        for store, days in ((17, 60), (18, 60), (23, 9))
    ]
    table = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    return table.assign(postcode=10115, sales=np.random.default_rng(0).integers(5, 99, len(table)), note="x")


def by_store(table, function):
    return table.sort_values("date").groupby("store").sales.transform(function)[table.index].astype(float)


def test_a_long_frame_is_edited_series_by_series_and_its_other_columns_stay(edit, table):
    result = edit(table, plan=Cumulative())
    pd.testing.assert_frame_equal(result["series"], table.assign(sales=by_store(table, "cumsum")))
    assert result["applied"].endswith("Edited 3 series, told apart by 'store'.")
    assert edit(table, plan=Cumulative(), id_column="store", time_column="date")["series"].equals(result["series"])


def test_a_multi_index_tells_series_apart(edit, table):
    column = table.set_index(["store", "date"]).sales
    pd.testing.assert_series_equal(
        edit(column, plan=Delay(1))["series"], by_store(table, "shift").set_axis(column.index)
    )


def test_a_label_is_edited_only_when_it_is_named(edit, table):
    one = table[table.store == 17]
    assert edit(one, "Increase the store sales by 10%.")["series"].store.equals(one.store)
    assert (edit(one, plan=Change(1, columns="postcode"))["series"].postcode == 10116).all()


def test_large_integers_stay_exact_or_are_refused(edit):
    frame = pd.DataFrame({"bytes": [2**60 + 1, 2**60 + 3], "load": [1.0, 2.0]})
    assert edit(frame, "Add 1 to load.")["series"].equals(frame.assign(load=[2.0, 3.0]))
    with pytest.raises(Refusal, match="'bytes' has integers too large"):
        edit(frame, plan=Change(1))


def test_a_repeated_time_does_not_shift_what_follows_it(edit):
    days = pd.Series(np.arange(40.0), pd.date_range("2024-01-01", periods=40))
    twice = pd.concat([days[:11], days[10:]])
    assert edit(twice, plan=Cumulative())["series"].equals(days.cumsum()[twice.index])


def test_events_name_their_series_and_one_that_cannot_take_the_edit_is_named(edit, table):
    result = edit(table, plan=AddSpikes(5, at="2024-03-01"))
    assert sorted((event["series"], event["start"], event["size"]) for event in result["events"]) == [
        ("17", 29, 5),
        ("18", 29, 5),
    ]
    assert "Left 1 series unedited:\n  23: Cannot do" in result["applied"]
    with pytest.raises(Refusal, match="no point falls there"):
        edit(table, plan=AddSpikes(5, at="2031"))


def test_polars_goes_in_and_comes_out(edit, table):
    frame = pl.from_pandas(table)
    result = edit(frame, plan=[Rolling(3), SetMissing(where=Values(above=60))])["series"]
    wanted = by_store(table, lambda sales: sales.rolling(3, 1).mean())
    assert result.drop("sales").equals(frame.drop("sales")) and result["sales"].null_count() == (wanted > 60).sum() > 0
    np.testing.assert_allclose(result["sales"], wanted.mask(wanted > 60))
    assert edit(pl.Series("y", [1, None, 3]), plan=Change(1))["series"].equals(
        pl.Series("y", [2.0, None, 4.0]), check_names=True
    )


def test_an_array_with_time_down_its_rows_is_refused(edit):
    with pytest.raises(Refusal, match=r"200 channels of 2 points.*transpose"):
        edit(np.ones((200, 2)), "Add noise.")


def test_the_result_never_shares_the_memory_of_the_input(edit):
    values = np.arange(5.0)
    assert not np.shares_memory(edit(values, plan=Change(1), strength=0)["series"], values) and values.flags.writeable


def test_one_plan_runs_over_a_partitioned_parquet_folder_on_a_cluster(edit, table, tmp_path):
    plan = [Rescale("total", 1000), AddNoise(1)]
    table.to_parquet(tmp_path, partition_cols=["store"], index=False)
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1"):
        parts = dd.read_parquet(tmp_path)
        meta = parts.head(0).astype({"sales": float})
        result = parts.map_partitions(lambda part: edit(part, plan=plan)["series"], meta=meta).compute()
    wanted = edit(table, plan=plan)["series"]
    assert (
        result.astype({"store": int}).sort_values(["store", "date"]).sales.tolist()
        == wanted.sort_values(["store", "date"]).sales.tolist()
    )


@pytest.mark.parametrize("instruction", ["Cut JFK by 20%.", "Add 5. Don't touch new york.", "Add 5 to gate 20."])
def test_an_instruction_that_names_an_id_is_refused(edit, instruction):
    table = pd.DataFrame({"airport": np.repeat(["JFK", "New York"], 6), "gate": np.repeat([20, 7], 6)})
    table = table.assign(date=np.tile(pd.date_range("2024-01-01", periods=6), 2), passengers=np.arange(12.0))
    with pytest.raises(ValueError, match="names some of the table's series"):
        edit(table, instruction, id_column=["airport", "gate"])
    assert edit(table, "Add 20.", id_column=["airport", "gate"])["series"].passengers.equals(table.passengers + 20)
