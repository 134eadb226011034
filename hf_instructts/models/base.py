"""What every checkpoint of the package has in common: a format version and strict loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import PretrainedConfig, PreTrainedModel

FORMAT_VERSION = 1


class InstructTSConfig(PretrainedConfig):
    """Base of all configs.

    Args:
        format_version: The checkpoint format. A checkpoint from a newer format is refused.
    """

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {self.format_version}, and this release of hf_instructts reads "
                f"up to version {FORMAT_VERSION}. Upgrade hf_instructts."
            )
        super().__post_init__(**kwargs)


class InstructTSPreTrainedModel(PreTrainedModel):
    """Base of all models. A checkpoint that lacks a tensor is an error, where `transformers` would draw it afresh."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        wants_info = kwargs.pop("output_loading_info", False)
        model, info = super().from_pretrained(
            pretrained_model_name_or_path, *args, **{**kwargs, "output_loading_info": True, "use_safetensors": True}
        )
        if missing := sorted(info["missing_keys"]):
            raise ValueError(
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
