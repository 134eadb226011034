"""What every checkpoint of the package has in common: a format version and strict loading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from safetensors import SafetensorError
from transformers import PretrainedConfig, PreTrainedModel

from .errors import Refusal
from .pretrained import loading
from .remote_code import IS_INSTALLED, code_fields, export_code

FORMAT_VERSION = 2


class InstructTSConfig(PretrainedConfig):
    """Base of all configs.

    Args:
        format_version: The checkpoint format. A checkpoint from a newer format is refused.
    """

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise Refusal(
                f"This checkpoint has format version {self.format_version}, and this release of hf_instructts reads "
                f"up to version {FORMAT_VERSION}. Upgrade hf_instructts."
            )
        self.format_version = FORMAT_VERSION  # each config brings its own fields up to date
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
        return (model, info) if wants_info else model


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Wrap the loading of a pretrained model that a checkpoint refers to by name, to say what to fetch on failure."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Could not load the pretrained model {name!r}, which this checkpoint needs. "
            f"With a network connection, run `hf download {name}` once to cache it."
        ) from error
