"""What differs on other people's machines, as far as a CPU can imitate it, and how a command ends."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from transformers import AutoModel, pipeline

from hf_instructts import Refusal
from hf_instructts.app import labelling
from hf_instructts.core.devices import has_usable_accelerator
from hf_instructts.data import large_files
from hf_instructts.training.runs import RunArguments
from instructts_cli import main

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/checkpoints/format-1"
TASKS = {"flow_editor": "time-series-editing", "full_classifier": "time-series-classification"}


@pytest.fixture(params=["mps", "cuda"])
def useless_gpu(request, monkeypatch):
    """Apple's GPU, or one on which every kernel fails."""

    def fail(*args, device="cpu", **kwargs):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return ones(*args, device=device, **kwargs)

    ones = torch.ones
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device(request.param))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(f"transformers.pipelines.base.is_torch_{request.param}_available", lambda: True)
    has_usable_accelerator.cache_clear()
    yield
    has_usable_accelerator.cache_clear()


def test_a_gpu_that_cannot_run_the_models_is_passed_over(useless_gpu, tmp_path):
    for kind, task in TASKS.items():
        assert pipeline(task, model=str(STORED / kind)).device.type == "cpu"
    assert RunArguments(tmp_path).use_cpu


@pytest.mark.parametrize("kind", TASKS)
def test_apples_gpu_is_refused_by_name(kind):
    model = AutoModel.from_pretrained(STORED / kind)
    model.to = lambda device: model
    with pytest.raises(Refusal, match="Apple's GPUs"):
        pipeline(TASKS[kind], model=model, device="mps")


def test_no_model_asks_the_hub_for_kernels(edit):
    classifier = AutoModel.from_pretrained(STORED / "full_classifier")
    assert not (classifier.use_kernels or classifier.causal_lm.use_kernels or edit.model.use_kernels)


@pytest.mark.parametrize("last", [[1.0, 2.0], None])
def test_the_app_unmaps_its_copy_of_an_upload_before_deleting_it(last, tmp_path, monkeypatch, like_windows):
    monkeypatch.setattr(large_files, "LARGE_BYTES", 0)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    pd.DataFrame({"series": [[3.0, 4.0], last]}).to_json(path := tmp_path / "a.jsonl", orient="records", lines=True)
    if last:
        assert [item.values.tolist() for item in labelling.read_items(path, [])[0]] == [[[3, 4]], [last]]
    else:
        with pytest.raises(Refusal, match="Row 1"):
            labelling.read_items(path, [])
    assert (tmp_path / "cache").exists() and not list(tmp_path.rglob("*.arrow"))


def test_make_checks_the_python_before_it_installs_anything(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9, 0)")
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    command = ["make", "-f", ROOT / "Makefile", "demo", f"PYTHON=PYTHONPATH=. {sys.executable}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "needs Python 3.11" in result.stderr and not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    "command, message",
    [
        ("classify a.csv --model {empty}", "holds no model"),
        ("classify a.csv --model {empty}/absent", "neither a folder nor"),
        ("classify a.csv --model {stored}/quantizer", "needs a classifier"),
        ("classify a.csv --model {stored}/full_classifier --device gpu", "no device 'gpu'"),
        ("classify a.csv --model {stored}/full_classifier --device cuda:99", "no device 'cuda:99'"),
        ("app --model {stored}/../backbones/bert", "needs an editor or a classifier"),
        ("evaluate --model {stored}/quantizer --dataset_name shapes", "needs an editor or a classifier"),
        ("train quantizer {run} --epochs 3", "not used.*--epochs"),
        ("train editor {run} --load_best_model_at_end --save_strategy epoch", "load_best_model_at_end"),
        ("train quantizer {run} --eval_strategy epoch", "--eval_strategy does not apply"),
        ("train quantizer {run} --activation_checkpointing true", "only to a classifier"),
        ("train quantizer {run} --learning_rate -1", "--learning_rate must be at least 0"),
        ("train quantizer {run} --resume_from_checkpoint {empty}", "needs a run's checkpoint"),
        ('train classifier {run} --lr_scheduler_kwargs {{"num_cycles":3}}', "do not suit"),
        ("train classifier {run} --metric_for_best_model accuracy", "can only be loss"),
        ("train quantizer {run} --config {empty}/broken.yaml", "broken.yaml"),
        ("train editor {run} --label_smoothing_factor 0.1", "--label_smoothing_factor does not apply"),
        ("train classifier {run} --label_smoothing_factor 0.1", "--label_smoothing_factor does not apply"),
        ("train classifier {run} --loss_type dft", "--loss_type does not apply"),
        ("train classifier {run} --eos_token x", "--eos_token does not apply"),
        ("train classifier {run} --model_name_or_path {empty}", "holds no model"),
        ("train classifier {run} --model_name_or_path {stored}/quantizer", "no causal language model"),
    ],
)
def test_bad_input_to_a_library_ends_in_one_line(command, message, tmp_path):
    (tmp_path / "broken.yaml").write_text("a: [")
    run = f"--dataset_name shapes --output_dir {tmp_path}/out"
    with pytest.raises(SystemExit, match=f"^instructts: .*{message}.*$"):
        main(command.format(empty=tmp_path, stored=STORED, run=run).split())


def test_a_fault_of_the_code_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("hf_instructts.commands.classify.run", lambda **_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        main(["classify", "a.csv", "--model", "m"])
