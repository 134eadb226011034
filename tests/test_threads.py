"""Every pipeline gives its serial results under threads, cold or warm, and can be pickled after use."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
from transformers import PreTrainedModel, pipeline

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
