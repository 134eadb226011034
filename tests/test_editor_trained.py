"""An editor that is really trained, used through the pipeline."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from editor_helpers import (
    BULGES,
    CALM,
    FALLS,
    LENGTH,
    NOISY,
    PARAPHRASES,
    RISES,
    TIME,
    make_dataset,
    make_series,
    roughness,
    save_text_encoder,
    slope,
    train,
)
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, pipeline

from hf_instructts.commands import evaluate
from hf_instructts.edits import Between, Change, Condition
from hf_instructts.models.editor.decoding import Decoding
from hf_instructts.models.editor.network import FlowNetwork


@pytest.fixture(scope="module")
def text_flags(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("text"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, text_flags):
    folder = tmp_path_factory.mktemp("flow")
    train(folder, max_steps=400, validation_edits=40, **text_flags)
    return folder


@pytest.fixture(scope="module")
def flow(folder):
    return pipeline("time-series-editing", model=str(folder))


@pytest.mark.parametrize("instruction", [FALLS, f"{FALLS} {NOISY}", "sales shrink", "They fall"])
def test_the_asked_attribute_changes_and_the_other_survives(flow, instruction):
    source = make_series(RISES, NOISY)
    result = flow(source, instruction=instruction)
    assert slope(result["series"]) < -5
    assert np.corrcoef(np.diff(source), np.diff(result["series"]))[0, 1] > 0.8  # the same noise, not new noise
    assert result["applied"].startswith(f"Changed {RISES!r} to {FALLS!r}. ")
    assert (f"already fits {NOISY!r}" in result["applied"]) == (NOISY in instruction)


def test_one_sentence_may_speak_of_two_attributes(flow):
    edited = flow(make_series(RISES, NOISY), instruction="sales fall and demand is calm")["series"]
    assert slope(edited) < -5 and roughness(edited) < 1.2


def test_a_series_that_already_fits_is_returned_exactly(flow):
    source = make_series(RISES)
    result = flow(source, instruction=RISES)
    assert np.array_equal(result["series"], source) and result["applied"].startswith("Nothing")


def test_strength_scales_the_change_from_exactly_none(flow):
    source = make_series(RISES)
    none, half, whole = (flow(source, instruction=FALLS, strength=s)["series"] for s in (0, 0.5, 1))
    assert np.array_equal(none, source)
    np.testing.assert_allclose(half, (source + whole) / 2)


def test_a_seed_repeats_and_another_gives_other_noise(flow):
    first, again, other = (flow(make_series(RISES), instruction=NOISY, seed=s)["series"] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert roughness(first) > 1.5 and roughness(first - other) > 1


def test_a_result_does_not_depend_on_its_companions(flow):
    many = [make_series(RISES), np.tile(make_series(FALLS), 3), make_series(FALLS, NOISY)[:20]]
    texts = [NOISY, RISES, CALM]
    for source, text, together in zip(many, texts, flow(many, instruction=texts), strict=True):
        np.testing.assert_allclose(together["series"], flow(source, instruction=text)["series"], atol=1e-3)


@given(st.integers(8, 120), st.integers(0, 1000), st.floats(-6, 6))
def test_any_length_size_gaps_and_span_change_only_the_span(flow, length, seed, magnitude):
    random = np.random.default_rng(seed)
    source = (100 + np.linspace(0, length, length) + random.normal(0, 0.2, length)) * 10**magnitude
    source[random.permutation(length)[: length // 8]] = np.nan
    start = random.integers(length - 4)
    stop = random.integers(start + 4, length + 1)
    edited = flow(source, instruction=f"{FALLS} {NOISY}", span=(start, stop))["series"]
    assert np.array_equal(np.isnan(edited), np.isnan(source))
    np.testing.assert_array_equal(np.delete(edited, range(start, stop)), np.delete(source, range(start, stop)))


def test_other_units_are_edited_in_proportion_and_given_back(flow):
    source = pd.Series(1e6 + 1e3 * make_series(RISES), pd.date_range("2024", periods=LENGTH), name="units")
    edited = flow(source, instruction=FALLS)["series"]
    assert edited.index.equals(source.index) and edited.name == "units"
    assert -15e3 < slope(edited) < -4e3 and abs(edited.mean() - source.mean()) < 3e3


def test_a_long_series_is_edited_throughout_and_without_seams(flow):
    source = 100 + 0.65 * np.arange(200) + np.random.default_rng(0).normal(0, 0.2, 200)
    edited = flow(source, instruction=FALLS)["series"]
    assert all(slope(part) < -2 for part in edited.reshape(-1, 25))
    assert np.abs(np.diff(edited)).max() < 4  # a window's own rise is 20


def test_generation_follows_the_text(flow):
    series = flow(None, instruction=f"{FALLS} {CALM}", length=LENGTH)["series"]
    assert slope(series) < -5 and abs(series.mean() - 100) < 3


def test_an_edit_takes_three_passes_or_those_of_the_solver(folder, flow, monkeypatch):
    passes, forward = [], FlowNetwork.forward
    monkeypatch.setattr(FlowNetwork, "forward", lambda *args, **kwargs: passes.append(1) or forward(*args, **kwargs))
    flow(make_series(RISES), instruction=FALLS)
    assert len(passes) == 3
    solver = pipeline("time-series-editing", model=str(folder), model_kwargs={"solver_steps": 2})
    assert slope(solver(make_series(RISES), instruction=FALLS)["series"]) < -5 and len(passes) == 3 + 32


def test_a_command_does_a_condition_in_its_place_and_a_ready_edit_and_its_plan_repeats_it(flow, edit):
    source = make_series(RISES)
    result = flow(source, instruction="Make demand noisy in the second half, then add 50.", seed=3)
    assert [step["op"] for step in result["plan"]] == ["condition", "change"]
    np.testing.assert_array_equal(result["series"][:16], source[:16] + 50)
    assert roughness(result["series"][16:]) > 1.2
    assert [(event["kind"], event["start"], event["stop"]) for event in result["events"]] == [("condition", 16, 32)]
    assert np.array_equal(
        flow(source, plan=json.loads(json.dumps(result["plan"])), seed=3)["series"], result["series"]
    )
    with pytest.raises(ValueError, match="needs the editor that learned it"):
        edit(source, plan=result["plan"])


def test_a_condition_acts_on_what_the_steps_before_it_left(flow):
    source, place = make_series(RISES), Between(start=8, end=24)
    both = flow(source, plan=[Change(by=1, where=place), Condition(FALLS)])["series"]
    first = flow(source, plan=Change(by=1, where=place))["series"]
    assert np.array_equal(both, flow(first, instruction=FALLS)["series"])


def test_what_is_to_be_kept_is_restored_after_a_ready_edit(flow):
    source = make_series(RISES, NOISY)
    smooth = {"op": "rolling", "window": 7, "centred": True}
    assert roughness(flow(source, plan=[smooth])["series"]) < 1
    kept = flow(source, plan=[smooth, Condition(keep=CALM)])
    assert roughness(kept["series"]) > 1.5 and f"Restored {NOISY!r}" in kept["applied"]


def test_a_place_that_is_too_short_for_a_condition_is_refused(flow):
    with pytest.raises(ValueError, match="at least 4 points, and this has 2"):
        flow(make_series(RISES), instruction=NOISY, span=(5, 7))


def test_a_condition_that_does_not_show_in_its_place_is_refused(flow, monkeypatch):
    monkeypatch.setattr(Decoding, "edit", lambda self, windows: windows.series)
    with pytest.raises(ValueError, match=r"could not make 'Demand is noisy\.' hold in that place"):
        flow(make_series(RISES), plan=Condition(NOISY, where=Between(start=16)))


def test_one_column_of_a_table_is_edited_by_its_name(flow):
    table = pd.DataFrame({"north": make_series(RISES), "south": make_series(RISES, seed=1)})
    edited = flow(table, plan=Condition(FALLS, columns="south"))["series"]
    assert edited["north"].equals(table["north"]) and slope(edited["south"]) < -5


def test_series_of_one_batch_get_their_own_noise(flow):
    sources = [make_series(RISES, seed=seed) for seed in (0, 1)]
    changes = [result["series"] - source for result, source in zip(flow(sources, NOISY), sources, strict=True)]
    assert abs(np.corrcoef(changes)[0, 1]) < 0.6


@pytest.mark.parametrize(
    "series, instruction, message",
    [
        (make_series(RISES), "Penguins bake bread.", "far from everything.*Sales rise"),
        (make_series(RISES), f"{FALLS} Play some jazz.", "'Play some jazz' is far from"),
        (make_series(RISES), f"{FALLS} {RISES}", "contradicting"),
        (np.ones((2, LENGTH)), FALLS, "1 channel"),
        ([1, 2, 3], FALLS, "at least 8"),
    ],
)
def test_what_cannot_be_done_is_refused(flow, series, instruction, message):
    with pytest.raises(ValueError, match=message):
        flow(series, instruction=instruction)


def test_the_checkpoint_names_no_path_and_works_when_moved(folder, flow, text_flags, tmp_path):
    for name in ("config.json", "README.md"):
        assert str(folder.parent) not in (folder / name).read_text()
    assert "made with no edit" in (folder / "README.md").read_text()
    flow.save_pretrained(tmp_path / "copy")
    moved = pipeline("time-series-editing", model=str(shutil.move(tmp_path / "copy", tmp_path / "moved")))
    results = [editor(make_series(RISES), instruction="They fall")["series"] for editor in (flow, moved)]
    assert np.array_equal(*results)


def test_a_skipped_timestamp_is_a_gap(flow):
    series = pd.Series(make_series(RISES), pd.date_range("2024", periods=LENGTH, freq="h"))
    series.iloc[8:14] = np.nan
    span = (series.index[2], series.index[25])
    gappy, skipping = (flow(each, instruction=FALLS, span=span)["series"] for each in (series, series.dropna()))
    assert skipping.equals(gappy.dropna()) and not skipping.equals(series.dropna())


def test_few_shot_tuning_learns_a_condition_and_leaves_the_old_ones(folder, flow, text_flags, tmp_path):
    examples = make_dataset(10, [BULGES])
    train(tmp_path, examples, model_name_or_path=str(folder), max_steps=120, learning_rate=3e-3)
    tuned = pipeline("time-series-editing", model=str(tmp_path))
    assert tuned.model.config.paraphrases == PARAPHRASES  # though tuning was not given their file
    attributes = dict(zip(tuned.model.config.statements, tuned.model.config.statement_attributes, strict=True))
    assert attributes[BULGES] == attributes[RISES]
    assert np.polyfit(TIME, tuned(make_series(RISES), instruction=BULGES)["series"], 2)[0] < -8
    assert np.polyfit(TIME, tuned(make_series(BULGES), instruction=RISES)["series"], 2)[0] > -6
    # Follow-through is left out because it asks the series encoder, which is tuned.
    both = [pipeline(flow.task, str(path), model_kwargs={"follow_through": [1.0]}) for path in (folder, tmp_path)]
    for instruction in (FALLS, NOISY, "Sales shrink."):
        before, after = (editor(make_series(RISES), instruction=instruction)["series"] for editor in both)
        np.testing.assert_allclose(before, after, atol=1e-3)
    with pytest.raises(ValueError, match="the examples have 0"):
        train(tmp_path / "nothing-new", make_dataset(4), model_name_or_path=str(folder))


def test_the_papers_decoder_interpolates_generates_and_tunes(text_flags, tmp_path):
    model = train(
        tmp_path / "paper", decoder="paper", max_steps=300, learning_rate=3e-3, first_phase=0.2, **text_flags
    )
    paper = pipeline("time-series-editing", model=str(tmp_path / "paper"))
    assert paper.model.reconstruction_weight == model.reconstruction_weight < 1
    source, text = make_series(RISES), f"{FALLS} {CALM}"
    default, nine_tenths, whole = (paper(source, instruction=text, strength=w)["series"] for w in (None, 0.9, 1))
    assert np.array_equal(default, nine_tenths) and slope(default) < -3
    np.testing.assert_allclose(whole, paper(None, instruction=text)["series"], atol=1e-3)
    assert slope(paper(source, instruction=f"{RISES} {CALM}", strength=0)["series"]) > 3
    with pytest.raises(ValueError, match="from 0 to 1"):
        paper(source, instruction=text, strength=2)

    tuned = train(tmp_path / "tuned", make_dataset(2, [BULGES]), model_name_or_path=str(tmp_path / "paper"))
    assert tuned.config.statements[-1] == BULGES and tuned.reconstruction_weight == pytest.approx(1e-3)
    assert not torch.equal(
        tuned.decoder.head.weight, AutoModel.from_pretrained(tmp_path / "paper").decoder.head.weight
    )


def test_evaluate_scores_the_editor_above_no_edit_and_plots(folder, tmp_path):
    make_dataset().to_parquet(tmp_path / "train.parquet")
    make_dataset(24, first_seed=900).to_parquet(tmp_path / "test.parquet")
    flags = f"--model {folder} --dataset_name {tmp_path} --output {tmp_path}/out/scores.json --plots {tmp_path}/out"
    evaluate.main([*flags.split(), "--one_sentence"])
    scores = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert scores["no edit"]["made"] == scores["no edit"]["rats"] == 0
    assert scores["editor"]["made"] > 0.8 and scores["editor"]["kept"] > 0.9 and scores["editor"]["delta_dtw"] < 0
    assert len(list((tmp_path / "out").glob("*.png"))) == 3


def test_evaluate_takes_a_long_table(folder, tmp_path, capsys):
    rows = make_dataset(120).to_pandas().rename_axis("shop").reset_index().explode("series")
    rows["day"] = pd.Timestamp("2024") + pd.to_timedelta(rows.groupby("shop").cumcount(), "D")
    rows.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False)
    flags = f"--model {folder} --dataset_name {tmp_path}/long.csv --output {tmp_path}/scores.json"
    columns = "--value_columns series --id_column shop --time_column day --group_column shop"
    evaluate.main([*flags.split(), *columns.split(), "--validation_fraction", "0.2"])
    assert "48 edits of the validation split, 0 of them refused" in capsys.readouterr().out
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["no edit"]["made"] < 0.1 and scores["editor"]["made"] > 0.8 and scores["editor"]["kept"] > 0.9


@pytest.mark.parametrize("autocast", [False, True])
def test_bf16_edits_agree_with_float32(folder, flow, autocast):
    half = flow if autocast else pipeline(flow.task, str(folder), dtype=torch.bfloat16)
    sources, texts = [make_series(RISES), make_series(FALLS, NOISY)], ["Sales shrink.", CALM]
    with torch.autocast(half.device.type, torch.bfloat16, enabled=autocast):
        results = half(sources, instruction=texts)
    for found, expected in zip(results, flow(sources, instruction=texts), strict=True):
        assert found["applied"] == expected["applied"]
        assert 0 < np.abs(found["series"] - expected["series"]).max() < 0.02 * np.ptp(sources[0])
