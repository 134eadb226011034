"""Two processes train the editor that one trains with the same total batch."""

import pytest
import torch
from accelerate import debug_launcher
from accelerate.state import AcceleratorState
from editor_helpers import forks, make_dataset, one_thread, train  # noqa: F401
from safetensors.torch import load_file

pytestmark = forks
DECODERS = ("flow", "paper")


def train_both(folder, processes):
    for decoder in DECODERS:
        # Both phases, and two ends of an epoch whose windows do not fill its last batch.
        settings = {"max_steps": 8, "per_device_train_batch_size": 16 // processes, "learning_rate": 1e-3}
        settings |= {"save_strategy": "steps", "save_steps": 5, "ddp_backend": "gloo" if processes > 1 else None}
        train(folder / decoder, make_dataset(60), decoder=decoder, **settings)
        assert torch.distributed.is_initialized() == (processes > 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    AcceleratorState._reset_state(reset_partial_state=True)
    debug_launcher(train_both, (folder / "two", 2), num_processes=2)
    train_both(folder / "one", 1)
    return folder


@pytest.mark.parametrize("decoder", DECODERS)
def test_two_processes_give_the_weights_of_one(decoder, folder):
    one, two = (load_file(folder / name / decoder / "model.safetensors") for name in ("one", "two"))
    # Attention ignores a bias on its keys. Its gradient is rounding noise, which Adam scales up to whole steps.
    for name in [name for name in one if name.endswith(("qkv.bias", "in_proj_bias"))]:
        one[name].chunk(3)[1].zero_(), two[name].chunk(3)[1].zero_()
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)  # a tenth of one step
