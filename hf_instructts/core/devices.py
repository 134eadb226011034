"""Whether to use the accelerator when the user names no device."""

import os
from functools import cache

import torch


@cache
def has_usable_accelerator() -> bool:
    """False for none, for Apple's, which has no float64, and for a GPU that this build of torch has no kernels for."""
    kind = torch.accelerator.current_accelerator(check_available=True)
    if kind is None or kind.type == "mps":
        return False
    own = int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count()  # leave other processes' GPUs alone
    try:
        return bool(torch.ones(1, device=torch.device(kind.type, own)).sum())
    except RuntimeError:
        return False
