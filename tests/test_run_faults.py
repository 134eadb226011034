"""Real kills and failed writes during a run that replaces a finished editor."""

import multiprocessing
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest
from editor_helpers import forks, make_dataset, one_thread, train  # noqa: F401
from transformers import Trainer

from hf_instructts.training import runs
from hf_instructts.training.runs.files import complete_checkpoints, finish_saving, staged

resource = pytest.importorskip("resource")
pytestmark = forks
SETTINGS = {"max_steps": 6, "save_strategy": "steps", "save_steps": 2, "save_total_limit": 1, "num_layers": 1}
OLD = {
    "config.json": b"old",
    "model-00001-of-00002.safetensors": b"old",
    "text_encoder/modules.json": b"old",
    "notes.txt": b"mine",
}


def run(folder, **settings):
    train(folder, make_dataset(150), overwrite_output_dir=True, **SETTINGS | settings)


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files(folder):
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return {name: (folder / name).read_bytes() for name in names if not name.startswith((".", "checkpoint-"))}


def before_call(owner, name, number, action):
    """Make `action` happen just before the call of this number, from 1."""
    function, calls = getattr(owner, name), count(1)

    def patched(*args, **kwargs):
        if next(calls) == number:
            action()
        return function(*args, **kwargs)

    setattr(owner, name, patched)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))  # a longer write fails halfway


def exit_code(work, *fault):
    """Do `work` in a process of its own, which has the fault."""

    def target():
        before_call(*fault)
        try:
            work()
        except OSError:
            os._exit(28)

    process = multiprocessing.get_context("fork").Process(target=target)
    process.start()
    process.join()
    return process.exitcode


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "model"
    run(folder)
    return files(folder)


@pytest.mark.parametrize(
    "fault, code, step",
    [
        ((runs, "mark_checkpoint", 2, kill), -signal.SIGKILL, 2),
        ((Trainer, "_save_optimizer_and_scheduler", 3, fill_disk), 28, 4),
        ((runs, "staged", 1, fill_disk), 28, 6),
    ],
)
def test_a_fault_leaves_the_old_model_and_the_same_command_resumes(fault, code, step, whole, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    write(folder, OLD)
    assert exit_code(lambda: run(folder), *fault) == code
    assert files(folder) == OLD and list(complete_checkpoints(folder)) == [str(folder / f"checkpoint-{step}")]

    steps, training_step = [], Trainer.training_step
    monkeypatch.setattr(Trainer, "training_step", lambda *args: steps.append(1) or training_step(*args))
    run(folder)
    assert len(steps) == 6 - step and not [*folder.glob(".*"), *folder.glob("checkpoint-*")]
    assert files(folder).keys() == {*whole, "notes.txt"}
    assert files(folder)["model.safetensors"] == whole["model.safetensors"]


def test_a_kill_at_any_rename_leaves_no_mix_that_has_a_config(tmp_path):
    new = {"config.json": b"new", "model.safetensors": b"new", "adapter/adapter_config.json": b"new"}

    def save():
        with staged(tmp_path) as staging:
            write(staging, new)

    for number in range(1, 6):
        shutil.rmtree(tmp_path)
        write(tmp_path, OLD)
        assert exit_code(save, Path, "rename", number, kill) == -signal.SIGKILL
        assert files(tmp_path) == OLD if number == 1 else "config.json" not in files(tmp_path)
        finish_saving(tmp_path)
        assert files(tmp_path) == (OLD if number == 1 else new | {"notes.txt": b"mine"})
