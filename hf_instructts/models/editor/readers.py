"""The two networks that read commands for every trained editor. They come with the package, and with a checkpoint."""

import os
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch

from ...core.caches import Once
from ...core.remote_code import IS_INSTALLED
from ..component_editor.configuration_component_editor import InstructTSComponentEditorConfig
from ..component_editor.modeling_component_editor import InstructTSComponentEditor
from .finding import Finding

READERS = "./readers"  # in a checkpoint
_FILES = ("ready_editor/config.json", "ready_editor/model.safetensors", "condition_finder/model.safetensors")


class Readers:
    """The ready editor and the condition finder, each loaded on first use.

    Args:
        fetch: Gives the checkpoint's copy. That is for use without the package, whose own may be newer.
    """

    def __init__(self, fetch: Callable[[], str] | None = None) -> None:
        self._fetch = fetch
        self._ready: Once[InstructTSComponentEditor] = Once()
        self._finder: Once[Finding] = Once()

    @cached_property
    def folder(self) -> Path:
        return Path(__file__).parents[2] if IS_INSTALLED or self._fetch is None else Path(self._fetch())

    @cached_property
    def config(self) -> InstructTSComponentEditorConfig:
        """The ready editor's."""
        return InstructTSComponentEditorConfig.from_pretrained(self.folder / "ready_editor")

    @property
    def ready(self) -> InstructTSComponentEditor:
        folder = self.folder / "ready_editor"
        return self._ready.get(lambda: InstructTSComponentEditor.from_pretrained(folder, dtype=torch.float32))

    @property
    def finder(self) -> Finding:
        return self._finder.get(lambda: Finding(self.folder / "condition_finder"))

    def save(self, checkpoint: str | os.PathLike) -> None:
        """Copy their files into a checkpoint."""
        for name in _FILES:
            source, target = self.folder / name, Path(checkpoint, READERS, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.resolve() != target.resolve():
                shutil.copyfile(source, target)
