"""Every model trains and predicts on CUDA, in float32 and bf16, and agrees with the CPU.

Skipped without CUDA. `INSTRUCTTS_TEST_DEVICE=cpu` runs the same steps on the CPU, to check the tests themselves.
"""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from editor_helpers import BULGES, FALLS, RISES, make_dataset, make_series, save_text_encoder, slope, train
from transformers import AutoModel, pipeline, set_seed

from hf_instructts import InstructTSComponentEditor, InstructTSComponentEditorConfig
from hf_instructts.training import classifier, quantizer, ready_editor

DEVICE = os.environ.get("INSTRUCTTS_TEST_DEVICE", "cuda")
BACKBONES = Path(__file__).parent / "checkpoints" / "backbones"
QUANTIZER = "--num_filters 8 --tcn_width 8 --tcn_blocks 1 --code_dim 8 --codebook_size 8 --num_patches 2".split()
FAST = "--learning_rate 1e-2 --projector_learning_rate 3e-2 --per_device_train_batch_size 8".split()
SOURCE = make_series(RISES)

pytestmark = [
    pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs CUDA"),
    pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["float32", "bf16"]),
]


@pytest.fixture
def settings(dtype):
    """The arguments that train on the device in this precision."""
    return {"use_cpu": DEVICE == "cpu", "bf16": dtype == torch.bfloat16, "save_strategy": "no"}


@pytest.fixture
def flags(settings, tmp_path):
    """The same for the quantizer's and the classifier's command, with their data."""
    make_dataset(60).rename_column("sales", "label").to_parquet(tmp_path / "rows.parquet")
    named = settings | {"dataset_name": tmp_path / "rows.parquet", "output_dir": tmp_path / "model"}
    return [*QUANTIZER, *(f"--{name}={value}" for name, value in named.items())]


def pipelines(task, folder, dtype):
    """The model on the CPU in float32, and on the device, which it has to find by itself."""
    cpu, other = pipeline(task, str(folder), device="cpu"), pipeline(task, str(folder), dtype=dtype)
    assert (other.model.device.type, other.model.dtype) == (DEVICE, dtype)
    return cpu, other


def assert_agree(found, expected, size, dtype):
    """Within 1% of `size`, as CUDA's convolutions round to TF32, or within 5% in bf16."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=size * (0.01 if dtype == torch.float32 else 0.05))


def test_the_ready_editor(dtype, settings, tmp_path):
    set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "adapter_rank": 4}
    model = InstructTSComponentEditor(InstructTSComponentEditorConfig(text_encoder=str(BACKBONES / "bert"), **sizes))
    args = ready_editor.ReadyEditorArguments(
        tmp_path, max_steps=400, per_device_train_batch_size=8, learning_rate=0.02, **settings
    )
    ready_editor.train_ready_editor(model, args, ["<trend.remove> detrend", "<noise.add> noisy"])
    assert model.device.type == DEVICE
    model.save_pretrained(tmp_path)
    editors = pipelines("time-series-editing", tmp_path, dtype)
    expected, found = (edit(SOURCE, instruction="detrend")["series"] for edit in editors)
    assert abs(slope(found)) < 1
    np.testing.assert_allclose(found, expected)  # the network only reads; the edit itself is NumPy's


@pytest.mark.parametrize("decoder", ["flow", "paper"])
def test_a_trained_editor(decoder, dtype, settings, tmp_path):
    settings |= save_text_encoder(tmp_path) | {"eval_strategy": "steps"}
    phases = {"first_phase": 0.5 if decoder == "flow" else 0.2, "learning_rate": 3e-3, "validation_edits": 8}
    model = train(tmp_path / "model", decoder=decoder, max_steps=250, **phases, **settings)
    assert model.device.type == DEVICE
    editors = pipelines("time-series-editing", tmp_path / "model", dtype)
    inputs = [{"series": series} for series in (SOURCE, np.tile(SOURCE, 2), None)]
    expected, found = (edit(inputs, instruction="They shrink and fall. Demand is calm.") for edit in editors)
    assert slope(found[0]["series"]) < -3
    for ours, theirs in zip(found, expected, strict=True):
        assert_agree(ours["series"], theirs["series"], np.ptp(SOURCE), dtype)

    tuned = train(
        tmp_path / "tuned", make_dataset(2, [BULGES]), model_name_or_path=str(tmp_path / "model"), **settings
    )
    assert (tuned.device.type, tuned.config.statements[-1]) == (DEVICE, BULGES)


def test_the_quantizer(dtype, flags, tmp_path):
    quantizer.main([*flags, "--max_steps", "30"])
    cpu = AutoModel.from_pretrained(tmp_path / "model")
    other = AutoModel.from_pretrained(tmp_path / "model", dtype=dtype).to(DEVICE)
    series = [make_series(shape, seed=seed) for shape in (RISES, FALLS) for seed in range(10)]
    expected, found = (torch.stack([model.encode(values).cpu() for values in series]) for model in (cpu, other))
    assert (found == expected).float().mean() > 0.8  # a patch between two codes may go either way
    rebuilt = [torch.as_tensor(model.decode(expected[0], len(SOURCE))).double().cpu() for model in (other, cpu)]
    assert_agree(*rebuilt, np.ptp(SOURCE), dtype)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_the_classifier(tuning, dtype, flags, tmp_path):
    options = f"--projector linear --context_columns demand --quantizer_steps 30 --max_steps 120 --tuning {tuning}"
    classifier.main([*flags, *options.split(), *FAST, f"--model_name_or_path={BACKBONES / 'gpt2'}"])

    def rising(classify):
        results = classify([SOURCE, make_series(FALLS)], context={"demand": "calm"})
        return [entry["score"] for result in results for entry in result if entry["label"] == "rise"]

    expected, found = map(rising, pipelines("time-series-classification", tmp_path / "model", dtype))
    assert found[0] > 0.5 > found[1]
    assert_agree(found, expected, 1, dtype)
