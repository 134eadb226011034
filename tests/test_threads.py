"""Every pipeline gives its serial results under threads, cold or warm, and can be pickled after use."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import torch
from classifier_helpers import LABELS, TASK, untrained
from transformers import PreTrainedModel, pipeline

from hf_instructts import InstructTSEditor, InstructTSEditorConfig, InstructTSQuantizer, InstructTSQuantizerConfig
from hf_instructts.models.classifier.configuration_classifier import Domain

THREADS = 4
SERIES = np.sin(np.arange(64) / 2) + np.arange(64) / 20


def assert_safe(load, calls):
    """`calls` are functions of a pipeline, and `load` makes a cold one."""
    serial, shared, tie_weights = load(), load(), PreTrainedModel.tie_weights
    expected, start = [call(serial) for call in calls], Barrier(THREADS)

    def work(first):
        start.wait()
        order = np.roll(np.arange(len(calls)), first)
        return {index: calls[index](shared) for index in order}

    with ThreadPoolExecutor(THREADS) as pool:
        for found in pool.map(work, range(THREADS)):
            assert found == dict(enumerate(expected))
    assert PreTrainedModel.tie_weights is tie_weights
    copy = pickle.loads(pickle.dumps(shared))
    assert [call(copy) for call in calls] == expected


def edits(instructions):
    return [lambda edit, text=text: edit(SERIES.tolist(), instruction=text) for text in instructions]


def test_the_ready_editor_is_safe_and_loads_in_silence(capfd, caplog):
    instructions = ["Remove the trend.", "Add 2 spikes.", "Add some noise.", "Double the seasonality."]
    assert_safe(lambda: pipeline("time-series-editing"), edits(instructions))
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize("decoder", ["flow", "paper"])
def test_a_trained_editor_is_safe(decoder, tmp_path):
    torch.manual_seed(0)
    encoder = str(Path(__file__).parent / "checkpoints/backbones/bert")
    sizes = dict.fromkeys(("text_size", "embedding_size", "hidden_size", "length"), 16)
    known = {
        "statements": ["There is a leak.", "There is no leak."],
        "statement_attributes": [0, 0],
        "text_encoder": encoder,
    }
    InstructTSEditor(InstructTSEditorConfig(decoder=decoder, num_layers=1, **known, **sizes)).save_pretrained(tmp_path)
    instructions = ["add a leak", "remove the leak", "There is a leak."]
    assert_safe(lambda: pipeline("time-series-editing", model=str(tmp_path)), edits(instructions))


def test_a_classifier_with_an_adapter_for_each_domain_is_safe(root, tmp_path):
    model = untrained(root, LABELS, context_columns=["note"])
    model.set_tuning("lora")
    quantizer = InstructTSQuantizer(InstructTSQuantizerConfig(hidden_size=8))
    model.add_domain(Domain("second", [1, 2], context_columns=["note"], projector_sizes=[8]), quantizer)
    model.set_tuning("lora", domains=["second"])
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight)
    model.save_pretrained(tmp_path)
    calls = [
        lambda classify, domain=domain, note=note: classify(SERIES, context=note, domain=domain)
        for note in ("<BET>", "<end> a", "b", "c")
        for domain in ("first", "second")
    ]
    assert_safe(lambda: pipeline(TASK, model=str(tmp_path)), calls)
