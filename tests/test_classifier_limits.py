"""Series unlike those of training, long recordings, containers of series, and what a checkpoint must not hold."""

import shutil
from pathlib import Path

import editor_helpers
import numpy as np
import pandas as pd
import pytest
import torch
from classifier_helpers import LABELS, TASK, columns, draw, flags_for, train, untrained
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel, pipeline

from hf_instructts import InstructTSQuantizer, InstructTSQuantizerConfig, Refusal
from hf_instructts.core.series import read_series
from hf_instructts.data.labelled import read_labelled
from hf_instructts.models.classifier.configuration_classifier import Domain
from hf_instructts.pipelines.classification_inputs import cut_windows
from hf_instructts.training.classifier.setup import start_run
from hf_instructts.training.familiarity import record_training_series
from instructts_cli import main

CHECKPOINTS = Path(__file__).parent / "checkpoints"
RECORDING = np.concatenate([values[:16] for values in draw(6, 1)])  # its labels are LABELS, twice


@pytest.fixture(scope="module")
def classify(root):
    train(root, "limits", "qwen3", "--tuning", "full", "--max_steps", 80)
    return pipeline(TASK, model=str(root / "limits"), device="cpu")


def recording_of(root, series, labels, model=None):
    """An untrained classifier that knows these training series."""
    if model is None:
        model = untrained(root, [0, 1])
        quantizer = InstructTSQuantizer(InstructTSQuantizerConfig(num_channels=len(series[0]), hidden_size=8))
        model.add_domain(Domain("rows", [0, 1], projector_sizes=[8]), quantizer)
    rows = read_labelled(Dataset.from_dict({"series": [values.tolist() for values in series], "label": labels}))
    record_training_series(model, "rows", rows, seed=0)
    return model


def test_a_long_recording_is_refused_whole_and_labelled_by_windows(classify):
    with pytest.raises(Refusal, match=r"96 steps.* 16 to 18\. Label it window by window, with window=17"):
        classify(RECORDING)
    windows = classify(RECORDING, window=16, top_k=2)
    assert [(window["start"], window["stop"]) for window in windows] == [(at, at + 16) for at in range(0, 96, 16)]
    assert [window["label"] for window in windows] == LABELS * 2
    assert windows[1]["score"] == pytest.approx(classify(RECORDING[16:32])[0]["score"], abs=1e-5)
    many = classify([RECORDING, RECORDING[:12]], window=16, stride=1, return_sentence=True)
    assert list(map(len, many)) == [81, 1] and many[0][80]["sentence"] == f"It is {LABELS[2]}."
    assert len(classify(RECORDING, window=96)) == 1 and len(classify(RECORDING, allow_unfamiliar=True)) == 3


@given(st.lists(st.booleans(), min_size=2, max_size=40).filter(any), st.integers(1, 12), st.integers(1, 12))
def test_windows_hold_the_points_that_they_name_and_miss_none(is_known, length, stride):
    values = np.where(is_known, np.arange(len(is_known)), np.nan)
    windows = cut_windows(read_series(values), length, min(stride, length))
    for window in windows:
        np.testing.assert_array_equal(window.values[0], values[window.place["start"] : window.place["stop"]])
        assert window.values.shape[1] == min(length, len(values))
    assert set(np.flatnonzero(is_known)) <= {value for window in windows for value in window.values[0]}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_labels_windows_with_their_times(classify, root, tmp_path, suffix):
    times = pd.date_range("2024-01-01", periods=96, freq="min")
    pd.DataFrame({"time": times, "value": RECORDING}).drop(index=20).to_csv(tmp_path / "a.csv", index=False)
    output = tmp_path / f"labels.{suffix}"
    main(f"classify {tmp_path}/a.csv --model {root}/limits --window 16 --output {output}".split())
    table = pd.read_parquet(output) if suffix == "parquet" else pd.read_csv(output)
    assert table["prediction"].tolist() == LABELS * 2 and table["window_stop"].tolist() == [16, 31, 47, 63, 79, 95]
    assert pd.to_datetime(table["window_start_time"]).tolist() == times[::16].tolist()
    assert pd.to_datetime(table["window_end_time"]).tolist() == times[15::16].tolist()


@pytest.mark.parametrize(
    "values, options, message",
    [
        (RECORDING[:16] * 1000, {}, "has values of about .* other units"),
        (RECORDING / 1000, {"window": 16}, "other units"),
        (RECORDING[:5], {}, "has 5 steps"),
        (RECORDING[:5], {"window": 16}, "has 5 steps"),
        (RECORDING, {"stride": 4}, "needs `window`"),
        (RECORDING, {"window": 0}, "at least 1"),
        (RECORDING, {"window": "1h"}, "whole number"),
    ],
)
def test_what_is_far_from_training_is_refused(classify, values, options, message):
    with pytest.raises(Refusal, match=message):
        classify(values, **options)


def test_confidence_falls_on_series_unlike_any_in_training(classify):
    noise = list(np.random.default_rng(0).normal(0, 0.7, (20, 17)))
    odd = [*noise, np.full(17, 0.5), RECORDING[:16] * 1000]
    assert np.median([result[0]["score"] for result in classify(draw(30, 1))]) > 0.9
    for result in classify(odd, allow_unfamiliar=True):
        assert result[0]["score"] < 0.6 and sum(entry["score"] for entry in result) == pytest.approx(1)


def test_a_rare_label_and_later_training_count_as_familiar(root):
    random = np.random.default_rng(0)
    common, rare, later = (random.normal(level, 1, (300, 1, 32)) for level in (0, 9, -500))
    model = recording_of(root, [*common, *rare[:5]], [0] * 300 + [1] * 5)
    familiarity = model.familiarities[1]
    assert np.median(familiarity(rare[5:])) == 1 and familiarity(later).max() < 0.9
    recording_of(root, later[:40, :, :20], [0, 1] * 20, model)
    assert np.median(familiarity(later[40:, :, :20])) == np.median(familiarity(common)) == 1
    domain = model.config.domain("rows")
    assert domain.lengths == [20, 20, 32] and domain.sizes[0][0] < 1 and domain.sizes[0][1] == 500


def test_one_channel_in_other_units_is_named_but_one_at_rest_is_not_refused(root):
    series = np.random.default_rng(0).normal(size=(12, 3, 16))
    classify = pipeline(TASK, model=recording_of(root, series, [0, 1] * 6), domain="rows")
    frame = pd.DataFrame(series[0].T, columns=["x", "y", "z"])
    with pytest.raises(Refusal, match="Channel 'y' has values"):
        classify(frame * [1, 1000, 1])
    assert len(classify(frame * [1, 0.001, 1])) == 2


def test_small_units_are_refused_though_training_had_series_at_rest_and_a_quiet_series_with_a_peak_is_not(root):
    noise = np.random.default_rng(0).normal(size=(12, 3, 16))
    series = noise * np.tile([0.003, 1], 6)[:, None, None] + np.array([[0], [0], [1]])  # gravity, in one channel
    classify = pipeline(TASK, model=recording_of(root, series, [0, 1] * 6), domain="rows")
    for values in series:
        with pytest.raises(Refusal, match="other units"):
            classify(values / 1000)
    assert len(classify(series[1] / np.r_[1, [10**5] * 15])) == 2


@pytest.mark.parametrize("shape", [(16,), (1, 16), (3, 16)])
def test_every_container_of_series_gives_the_results_of_a_list(root, tmp_path, shape):
    rows = np.random.default_rng(0).normal(size=(3, *shape))
    cube = rows.reshape(3, -1, 16)
    classify = pipeline(TASK, model=recording_of(root, cube, [0, 1, 0]), domain="rows")
    dataset, expected = Dataset.from_dict({"series": rows.tolist()}), classify(list(rows))
    dataset.to_parquet(tmp_path / "rows.parquet")
    frame = pd.read_parquet(tmp_path / "rows.parquet")
    column = frame["series"]
    for many in (cube, torch.tensor(cube), dataset["series"], frame, column, column.to_numpy(), column.tolist()):
        assert classify(many) == expected
    alone = classify(rows[0])
    assert classify(column[0]) == ([alone] if shape == (1, 16) else alone)  # that cell is like a column of one row


def test_the_config_lists_the_true_labels(classify, root):
    config = AutoConfig.from_pretrained(root / "limits")
    assert (config.num_labels, config.id2label, config.label2id[LABELS[1]]) == (3, dict(enumerate(LABELS)), 1)
    several = AutoConfig.from_pretrained(CHECKPOINTS / "format-2" / "domains_classifier")
    assert several.num_labels == 6 and several.id2label[0] == "plain: fall"


def test_no_checkpoint_holds_anything_for_each_training_row(classify, root, tmp_path):
    earlier = CHECKPOINTS / "format-2" / "domains_classifier"
    for folder in (CHECKPOINTS / "backbones" / "gpt2", earlier):
        shutil.copytree(folder, tmp_path / folder.name)
    AutoModel.from_pretrained(earlier, backbone=str(tmp_path / "gpt2")).save_pretrained(tmp_path / "again")
    for folder, holds_rows in ((earlier, True), (tmp_path / "again", False), (root / "limits", False)):
        assert any(60 in tensor.shape for tensor in load_file(folder / "model.safetensors").values()) == holds_rows


def test_another_computer_finds_the_held_out_scores_again(classify, root, tmp_path, monkeypatch, caplog):
    def scores(base, *flags):
        run = start_run(flags_for(root, "unused", base, "--domain", "rows", *flags), "", lambda data: 1, answers=True)
        return run.domains[0].train

    here = scores("limits")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    Dataset.from_dict(columns(60, 1)).to_parquet(tmp_path / "other.parquet")
    scores("limits", "--dataset_name", tmp_path / "other.parquet")
    assert caplog.text.count("fitted to other rows") == 1
    there, quantizer = scores("limits"), here.quantizer
    torch.testing.assert_close(there.scores, here.scores)
    assert not torch.allclose(here.scores, quantizer.summary_scores(quantizer.scale(here.rows.series)), atol=0.01)

    editor_helpers.make_dataset(60).rename_column("sales", "label").to_parquet(tmp_path / "first.parquet")
    scores("gpt2", "--dataset_name", tmp_path / "first.parquet", "--quantizer", CHECKPOINTS / "format-1/quantizer")
    assert caplog.text.count("fitted to other rows") == 1
