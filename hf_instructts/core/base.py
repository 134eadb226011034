"""What every checkpoint of the package has in common: a format version and strict loading."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from safetensors import SafetensorError
from transformers import PretrainedConfig, PreTrainedModel

from .errors import Refusal
from .migrations import FORMAT_VERSION, RETIRED_TENSORS, check_format
from .pretrained import loading, release_files
from .remote_code import IS_INSTALLED, code_fields, export_code
from .uploading import upload_files


class InstructTSConfig(PretrainedConfig):
    """Base of all configs.

    Args:
        format_version: The checkpoint format. A checkpoint from a newer format is refused.
    """

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version)
        self.format_version = FORMAT_VERSION
        # `pipeline` runs a checkpoint's own code whenever its config names some. The installed package needs none.
        if IS_INSTALLED:
            kwargs.pop("custom_pipelines", None)
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The fields, and where the code is for those who load the checkpoint without the package."""
        return super().to_dict() | code_fields(self.model_type)

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the config, and the code that it points to. A model's `save_pretrained` calls this."""
        export_code(self.model_type, save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)


class InstructTSPreTrainedModel(PreTrainedModel):
    """Base of all models. A checkpoint that lacks a tensor is an error, where `transformers` would draw it afresh."""

    series_per_batch = 64  # a pipeline's default
    runs_on_apple_gpus = True
    _keys_to_ignore_on_load_unexpected = RETIRED_TENSORS

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        wants_info = kwargs.pop("output_loading_info", False)
        kwargs = {"use_kernels": False} | kwargs | {"output_loading_info": True, "use_safetensors": True}
        try:
            with loading():
                model, info = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except SafetensorError as error:
            raise Refusal(
                f"The weights of {pretrained_model_name_or_path} are cut short or damaged ({error}). Fetch them again."
            ) from error
        if missing := sorted(info["missing_keys"]):
            raise Refusal(
                f"The checkpoint {pretrained_model_name_or_path} is incomplete: it lacks {len(missing)} tensors, "
                f"such as {missing[0]}."
            )
        release_files(model)
        return (model, info) if wants_info else model

    def _upload_modified_files(
        self, working_dir: str | os.PathLike, repo_id: str, files_timestamps: dict[str, float], **options: Any
    ) -> CommitInfo:
        """Upload as `transformers` does, but with folders in folders too, which a bundled text encoder has."""
        changed = [
            file.relative_to(working_dir).as_posix()
            for entry in Path(working_dir).iterdir()
            if entry.stat().st_mtime > files_timestamps.get(entry.name, 0)
            for file in (entry, *entry.rglob("*"))
        ]
        return upload_files(working_dir, changed, repo_id, **options)
