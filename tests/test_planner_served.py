"""A planner behind a real `transformers serve`. The model is far too small to plan, so this tests the exchange."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer, pipeline

from hf_instructts import Planner, Refusal

pytestmark = pytest.mark.slow
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SALES = pd.Series(np.arange(20.0, 80), pd.date_range("2024", periods=60), name="sales")
PATIENCE = 600  # seconds


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([Path(sys.executable).with_name("transformers"), "serve", MODEL, *flags]) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def editor(address, **options):
    return pipeline("time-series-editing", planner=Planner(address, model=MODEL, **{"timeout": PATIENCE} | options))


def steered(address, reply):
    """This model neither plans nor refuses reliably, so the server is made to favour the tokens of a reply."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = [*tokenizer.encode(json.dumps(reply)), tokenizer.eos_token_id]
    bias = [[tokens[:count], 100.0 * count] for count in range(1, len(tokens) + 1)]
    settings = json.dumps({"sequence_bias": bias, "eos_token_id": tokenizer.eos_token_id})
    return editor(address, max_tokens=40, generation_config=settings)


def test_a_plan_is_carried_out(address):
    result = steered(address, [{"op": "clip", "upper": 50}])(SALES, "Cap it at 50")
    assert result["series"].equals(SALES.clip(upper=50)) and result["applied"].startswith("Capped the values at 50")


def test_a_reply_that_is_no_plan_is_refused(address):
    with pytest.raises(Refusal, match=r"no valid plan in two tries\. The reply is not one piece of JSON"):
        editor(address, max_tokens=20)(SALES, "Lower the days on which it snowed")


def test_a_refusal_gives_its_reason(address):
    with pytest.raises(Refusal, match=r"^The planner refused: I cannot forecast\.$"):
        steered(address, {"refuse": "I cannot forecast."})(SALES, "Forecast next year")


def test_a_slow_answer_times_out(address):
    with pytest.raises(TimeoutError, match=r"within 0\.05 s"):
        editor(address, timeout=0.05)(SALES, "Remove the trend")
