"""Loading, splitting, windows, descriptions, and the editing data sets."""

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, DatasetDict, load_dataset
from editor_helpers import CALM, FALLS, NOISY, RISES, make_series
from hypothesis import given
from hypothesis import strategies as st

from hf_instructts.data.air_quality import build_air_quality
from hf_instructts.data.conditions import find_conditions
from hf_instructts.data.dataset_cards import save_with_card
from hf_instructts.data.heart_rate import bradycardia, build_heart_rate, variability
from hf_instructts.data.loading import load_series_dataset
from hf_instructts.data.series_column import read_series_column
from hf_instructts.data.splits import hold_out
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import AIR_QUALITY, HEART_RATE, SYNTHETIC, load_paraphrases
from hf_instructts.data.windows import cut_windows
from hf_instructts.models.editor.text import sentence_key, spelling_vectors, split_sentences
from hf_instructts.models.editor.units import Units, fit_units
from hf_instructts.models.editor.windows import cut, join, window_starts


@pytest.fixture(scope="module")
def synthetic():
    return build_synthetic(draws=10)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv", "rows.jsonl", "saved"])
def test_every_format_gives_the_same_series(name, tmp_path):
    frame, path = pd.DataFrame({"series": [[1.5, None, 3.0], [4.0, 5.0]], "text": ["a", "b"]}), tmp_path / name
    writers = {
        ".parquet": frame.to_parquet,
        ".csv": lambda path: frame.to_csv(path, index=False),
        ".jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "": Dataset.from_pandas(frame).save_to_disk,
    }
    writers[path.suffix](str(path))
    first, second = read_series_column(load_series_dataset(path)["train"])
    np.testing.assert_array_equal(first, [[1.5, np.nan, 3]])
    np.testing.assert_array_equal(second, [[4, 5]])


def test_bad_rows_and_paths_are_named(tmp_path):
    rows = [[[1, 2], [3, 4]], [[1, 2], [3, 4]], [[1, 2]], None, [[1, 2], [3]]]
    with pytest.raises(ValueError, match=r"(?s)3 bad rows.*row 2: It has 1 channels.*row 3.*row 4: .*same length"):
        read_series_column(Dataset.from_dict({"series": rows}))
    with pytest.raises(ValueError, match="no such path"):
        load_series_dataset(tmp_path / "absent.csv")


@given(st.lists(st.integers(0, 9), min_size=2).filter(lambda values: len(set(values)) > 1), st.floats(0.05, 0.9))
def test_held_out_rows_are_whole_groups_later_times_or_spare_members(values, fraction):
    values = np.array(values)
    by_group, by_time, by_stratum = (
        hold_out(len(values), fraction, **{k: values}) for k in ("groups", "times", "strata")
    )
    assert all(held.any() and not held.all() for held in (by_group, by_time, by_stratum))
    assert not set(values[by_group]) & set(values[~by_group])
    assert values[by_time].min() > values[~by_time].max()
    assert set(values[~by_stratum]) == set(values) or len(set(values)) == len(values)


def test_groups_that_start_together_are_held_out_at_random():
    groups = np.repeat(range(10), 3)
    held = hold_out(30, 0.2, groups=groups, times=[0, 1, 2] * 10)
    assert held.sum() == 6 and len(set(groups[held])) == 2


def test_windows_follow_time_keep_gaps_and_span_no_change():
    table = pd.DataFrame(
        {"t": pd.date_range("2024", periods=14, freq="MS"), "v": range(14), "kind": [*"aaaaaabbbbbbbb"]}
    )
    table = table.drop(index=7).sample(frac=1, random_state=0)
    windows = cut_windows(table, ["v"], 4, time_column="t", keep_columns=["kind"], max_missing=0.25)
    np.testing.assert_array_equal(
        np.concatenate(read_series_column(windows)), [[0, 1, 2, 3], [6, np.nan, 8, 9], [10, 11, 12, 13]]
    )
    assert list(windows["kind"]) == ["a", "b", "b"]
    with pytest.raises(ValueError, match="has different values in rows"):
        cut_windows(pd.concat([table, table.assign(v=0)]), ["v"], 4, time_column="t")
    with pytest.raises(ValueError, match=r"holds '[ab]' in row 0, which is not a number"):
        cut_windows(table, ["kind"], 4)


def test_weekends_are_no_gaps_in_a_series_of_working_days_but_a_holiday_is():
    table = pd.DataFrame({"day": pd.bdate_range("2024-01-01", periods=20), "v": np.arange(20.0)})
    windows = cut_windows(table.drop(index=12), ["v"], 10, time_column="day")
    np.testing.assert_array_equal(np.concatenate(read_series_column(windows)).ravel(), table.v.mask(table.v == 12))


@given(st.integers(16, 300), st.integers(8, 16), st.integers(0, 99))
def test_windows_join_back_into_their_series(total, length, seed):
    values = np.random.default_rng(seed).normal(size=(2, total)).cumsum(-1)
    starts = window_starts(total, length)
    np.testing.assert_allclose(join(cut(values, starts, length), starts, total, False), values, atol=1e-9)


def test_chained_windows_continue_a_trend_and_do_not_drift_on_noise():
    starts, ramp = window_starts(20_000, 100), np.linspace(-1, 1, 20_000)[None]
    windows = cut(ramp, starts, 100)
    np.testing.assert_allclose(join(windows - windows.mean(-1, keepdims=True), starts, 20_000, True), ramp, atol=1e-9)
    noise = join(np.random.default_rng(0).normal(size=windows.shape), starts, 20_000, True)
    assert np.abs(noise.reshape(10, -1).mean(-1)).max() < 0.15


def test_units_bend_long_tails_and_even_out_sizes():
    random = np.random.default_rng(0)
    series = [np.stack([random.lognormal(size=50), random.normal(size=50), np.ones(50)]) for _ in range(30)]
    units = Units.from_config(fit_units(series), 3)
    assert (units.knee > 0).tolist() == [True, False, False]
    np.testing.assert_allclose(units.decode(units.encode(series[0])), series[0])
    assert units.floored(-np.ones((3, 1)), series[0]).tolist() == [[0], [-1], [0]]
    sized = [random.normal(5, 1, (1, 50)) * 10**size for size in range(6)]
    units = Units.from_config(fit_units(sized), 1)
    np.testing.assert_allclose(units.into_range(np.stack([units.encode(x) for x in sized]))[0].std(-1), 1)


@pytest.mark.parametrize(
    "text, sentences",
    [
        ("No trend. It rose by 1.5, e.g. in May!\nCalm", ["No trend.", "It rose by 1.5, e.g. in May!", "Calm"]),
        ("city=London, wind_speed=low", ["The city is London.", "The wind speed is low."]),
        (" ... ", []),
    ],
)
def test_text_is_cut_into_sentences(text, sentences):
    assert split_sentences(text) == sentences


def test_attributes_are_found_from_text_in_any_order(synthetic):
    random = np.random.default_rng(0)
    descriptions = [dict(enumerate(random.permutation(split_sentences(text)))) for text in synthetic["train"]["text"]]
    found = find_conditions(descriptions, None)
    groups = pd.Series(found.statements).groupby(found.attributes).agg(frozenset)
    assert set(groups) == {frozenset(levels.values()) for levels in SYNTHETIC.values()}
    assert {found.statements[index] for index in found.levels[5]} == set(descriptions[5].values())


def test_free_text_is_grouped_by_what_it_describes_and_no_row_is_kept():
    kinds = [([RISES, FALLS][row % 2], [CALM, NOISY][row // 2 % 2]) for row in range(160)]
    descriptions = [
        {0: f"In week {row} {shape}", 1: f"Note {row}: {noise}"} for row, (shape, noise) in enumerate(kinds)
    ]
    windows = np.stack([make_series(*kind, row)[None] for row, kind in enumerate(kinds)]).__getitem__
    found = find_conditions(descriptions, windows, encode=spelling_vectors)
    assert found.levels.shape[1] == 2
    for attribute in range(2):
        assert (
            pd.Series([kind[attribute] for kind in kinds]).groupby(found.levels[:, attribute]).nunique() == 1
        ).all()
    assert not any(character.isdigit() for name in found.statements for character in name.split("(kind")[0])
    with pytest.raises(ValueError, match="bin them"):
        find_conditions(descriptions, windows, by_column=True)


def test_each_template_has_35_and_15_paraphrases_with_no_overlap():
    train, heldout = load_paraphrases("train"), load_paraphrases("heldout")
    sentences = {
        s for task in (SYNTHETIC, AIR_QUALITY, HEART_RATE) for levels in task.values() for s in levels.values()
    }
    assert set(train) == set(heldout) == sentences
    assert all((len(set(train[s])), len(set(heldout[s]))) == (35, 15) for s in sentences)
    seen, unseen = ({sentence_key(text) for texts in part.values() for text in texts} for part in (train, heldout))
    assert not seen & unseen


def test_a_synthetic_edit_differs_from_its_source_by_one_component(synthetic, tmp_path):
    assert synthetic.num_rows == {"train": 420, "validation": 120, "test": 60}
    assert not set(synthetic["train"]["draw"]) & set(synthetic["test"]["draw"])
    rows = synthetic["test"].to_pandas().set_index([*SYNTHETIC])["series"]
    step = np.diff(rows["none", "present", "upward", "high"] - rows["none", "present", "none", "high"])
    assert 3.7 < step.max() < 5.1 and np.sort(np.abs(step))[-2] < 0.15
    save_with_card(synthetic, "synthetic", tmp_path / "set")
    assert load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache")).num_rows == synthetic.num_rows


def test_air_quality_is_split_by_time_within_each_city_and_season():
    hours = pd.date_range("2017-01-01", "2018-12-31", freq="h")
    random = np.random.default_rng(0)
    stations = [
        pd.DataFrame(
            {"city": "London", "station": name, "time": hours[lag:], "pm25": random.gamma(2, 9, len(hours) - lag)}
        )
        for name, lag in (("a", 0), ("b", 100))
    ]
    weeks = {name: split.to_pandas() for name, split in build_air_quality(pd.concat(stations)).items()}
    first, last = (
        {name: getattr(f.groupby("season")["time"], end)() for name, f in weeks.items()} for end in ("min", "max")
    )
    assert (first["test"] - last["validation"] >= pd.Timedelta(weeks=1)).all() and len(first["test"]) == 4
    assert (first["validation"] - last["train"] >= pd.Timedelta(weeks=1)).all()
    assert set(weeks["test"].query("season == 'summer'")["time"].dt.month) <= {6, 7, 8}


@pytest.mark.parametrize(
    "low, label", [((0, 0), "absent"), ((50, 60), "present"), ((0, 10), "unclear"), ((20, 171), "unclear")]
)
def test_the_bradycardia_rule(low, label):
    trace = np.full(300, 140.0)
    trace[slice(*low)] = 99
    assert bradycardia(trace) == label


def test_heart_rate_is_described_by_the_rules_and_split_by_recording():
    traces = [140 + size * (-1.0) ** np.arange(300) for size in (1, 2, 4)]
    assert [variability(trace) for trace in traces] == ["low", "medium", "high"]
    built = build_heart_rate(
        DatasetDict(train=Dataset.from_dict({"series": traces * 4, "recording": np.arange(12) // 3}))
    )
    assert built["validation"]["text"][:2] == [
        "The time series exhibits low variability. No Bradycardia events.",
        "No Bradycardia events.",
    ]
    assert not set(built["train"]["recording"]) & set(built["validation"]["recording"])
