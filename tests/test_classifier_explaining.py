"""Explanations, on a classifier whose reasons are known, and on stored checkpoints."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from checkpoints.answers import SERIES
from classifier_helpers import TASK, untrained
from transformers import pipeline

from hf_instructts import InstructTSQuantizer, InstructTSQuantizerConfig
from hf_instructts.models.classifier.configuration_classifier import Domain

STORED = Path(__file__).parent / "checkpoints"
LABELS = ["quiet", "spike", "shift"]
CONTEXT = {"site": "north", "machine": "pump", "age": None}
STRANGER = """
import json, sys
sys.modules["hf_instructts"] = None
from transformers import pipeline
classify = pipeline("time-series-classification", model=sys.argv[1], device="cpu", trust_remote_code=True)
print(json.dumps(classify(json.loads(sys.argv[2]), domain="first", explain=True)))
"""


def by_rule(cases, domain, memo):
    """A spike counts in channel 1, more so on a pump, and a shift in channel 2. Nothing else counts."""
    logits = []
    for values, context in cases:
        spike = np.nanmax(values[1]) - np.nanmedian(values[1])
        shift = abs(np.nanmean(values[2, :8]) - np.nanmean(values[2, -8:]))
        is_pump = context is not None and context.get("machine") == "pump"
        logits.append([0, 20 * (spike - 1) + 6 * is_pump, 20 * (shift - 1)])
    return torch.tensor(logits, dtype=torch.float64)


@pytest.fixture
def classify(root):
    model = untrained(root, [0, 1])
    for name in ("one", "several"):
        fields = {"context_columns": list(CONTEXT), "multi_label": name == "several", "temperature": 2.0}
        quantizer = InstructTSQuantizer(InstructTSQuantizerConfig(num_channels=3, hidden_size=8))
        model.add_domain(Domain(name, LABELS, projector_sizes=[8], **fields), quantizer)
    model._read = lambda series, contexts, domain: (None, list(zip(series, contexts, strict=True)))
    model.score = by_rule
    return pipeline(TASK, model=model, device="cpu", domain="one")


def planted(spike=None, shift=None, length=96):
    values, time = np.random.default_rng(0).normal(0, 0.1, (3, length)), np.arange(length)
    values[0] += 9 * (time == 5) + np.sin(time / 4)  # eye-catching, and of no account
    values[1] += 6 * (time == spike)
    values[2] += 6 * (time >= (shift or length))
    return values


def covers(stretch, position):
    return stretch["start"] <= position < stretch["stop"]


@pytest.mark.parametrize("label, channel", [("spike", 1), ("shift", 2)])
@pytest.mark.parametrize("position", [20, 36, 47, 77])
def test_what_was_planted_ranks_first_although_the_score_is_saturated(classify, label, channel, position):
    values = planted(**{label: position})
    result = classify(values, context=CONTEXT, explain=True)
    assert result["labels"] == classify(values, context=CONTEXT) and result["labels"][0]["score"] == 1
    found = result["explanation"]
    first, *others = found["stretches"]
    assert found["label"] == label and covers(first, position) and first["importance"] > 30
    assert all(abs(other["importance"]) < 4 for other in others)
    assert found["channels"][0]["channel"] == channel
    assert {"channel": 0, "importance": 0} in found["channels"]


def test_context_is_ranked_in_calibrated_log_odds_and_tempering_plays_no_part(classify):
    found = classify(planted(40), context=pd.Series(CONTEXT), explain=True)["explanation"]
    expected = [{"column": "machine", "importance": pytest.approx(3)}, {"column": "site", "importance": 0}]
    assert found["context"] == expected
    classify.model.temper = lambda scores, series, domain: 0.01 * scores + 0.33
    assert classify(planted(40), context=CONTEXT, explain=True)["explanation"] == found


def test_fillings_keep_gaps_and_add_neither_spike_nor_shift(classify):
    time, seen = np.arange(96), []
    values = planted() + 500
    values[1] -= 5 * np.exp(-(((time - 50) / 6) ** 2))
    values[2] += time / 20
    values[:, 20:24] = np.nan
    classify.model.score = lambda cases, *rest: (seen.extend(case[0] for case in cases), by_rule(cases, *rest))[1]
    classify(values, explain=True)
    assert all((np.isnan(filled) == np.isnan(values)).all() for filled in seen)
    bridged = np.array([filled for filled in seen if np.nanmin(filled) > 400])
    assert len(bridged) > 50 and np.nanmax(np.abs(np.diff(bridged[:, 1:]))) < 1.1
    assert np.abs(bridged[:, 1, :8].mean(1) - bridged[:, 1, -8:].mean(1)).max() < 0.4


def test_each_of_several_labels_has_its_own_explanation(classify):
    both, neither = classify([planted(20, 70), planted()], domain="several", explain=True, top_k=1)
    found = {one["label"]: one["stretches"][0] for one in both["explanation"]}
    assert len(found) == 2 and covers(found["spike"], 20) and covers(found["shift"], 70)
    assert neither["explanation"] == []


def test_stretches_of_a_window_count_the_rows_of_a_recording_that_skips_days(classify):
    days = pd.date_range("2024-01-01", periods=192)
    frame = pd.DataFrame(planted(150, length=192).T, days, ["a", "b", "c"]).drop(days[110:140])
    quiet, loud = (part["explanation"] for part in classify(frame, window=96, explain=True))
    first = loud["stretches"][0]
    assert (quiet["label"], loud["label"], loud["channels"][0]["channel"]) == ("quiet", "spike", "b")
    assert covers(first, 120) and first["start_time"] <= days[150] <= first["end_time"]
    rows = [row for stretch in loud["stretches"] for row in range(stretch["start"], stretch["stop"])]
    assert len(rows) == len(set(rows)) and min(rows) >= 96 and max(rows) < len(frame)


@pytest.mark.parametrize("context", [{"demand": "calm"}, "calm"])
def test_importance_is_the_fall_in_the_log_odds_that_the_pipeline_gives(context):
    classify = pipeline(TASK, model=str(STORED / "format-1/full_classifier"), device="cpu")
    result = classify(SERIES, context=context, explain=True)
    label, known = result["labels"][0].values()
    unknown = next(entry["score"] for entry in classify(SERIES) if entry["label"] == label)
    fall = np.log(known / (1 - known)) - np.log(unknown / (1 - unknown))
    assert abs(fall) > 1e-3
    assert result["explanation"]["context"] == [{"column": "demand", "importance": pytest.approx(fall, abs=1e-4)}]


def test_batches_threads_and_a_checkpoints_own_code_explain_alike(root, tmp_path, monkeypatch):
    model = untrained(root, LABELS)
    quantizer = InstructTSQuantizer(InstructTSQuantizerConfig(patch_size=4, hidden_size=8))
    model.add_domain(Domain("tags", LABELS, multi_label=True, projector_sizes=[8]), quantizer)
    classify, wave = pipeline(TASK, model=model.eval(), device="cpu"), 3 * np.sin(np.arange(32))
    many = [wave, wave[::-1][:25], np.where(np.arange(32) == 9, wave, np.nan), wave[:1]]
    calls = [(values, domain) for domain in ("first", "tags") for values in many]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda call: classify(call[0], domain=call[1], explain=True)["explanation"], calls))
    together = [one["explanation"] for name in ("first", "tags") for one in classify(many, domain=name, explain=True)]
    assert alone == together and alone[0] != alone[1]

    classify.save_pretrained(tmp_path / "model")
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    command = [sys.executable, "-c", STRANGER, tmp_path / "model", json.dumps(wave.tolist())]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    remote = json.loads(printed)["explanation"]
    assert remote["channels"][0]["importance"] == pytest.approx(alone[0]["channels"][0]["importance"], abs=1e-5)
