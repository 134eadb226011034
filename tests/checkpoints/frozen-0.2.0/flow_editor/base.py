"""What every checkpoint of the package has in common: a format version and strict loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from safetensors import SafetensorError
from transformers import PretrainedConfig, PreTrainedModel

from .pipeline_classification import TimeSeriesClassificationPipeline
from .pipeline_editing import TimeSeriesEditingPipeline

FORMAT_VERSION = 2
_PIPELINES = {
    "instructts_component_editor": ("time-series-editing", TimeSeriesEditingPipeline),
    "instructts_editor": ("time-series-editing", TimeSeriesEditingPipeline),
    "instructts_classifier": ("time-series-classification", TimeSeriesClassificationPipeline),
}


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
        self.format_version = FORMAT_VERSION  # each config brings its own fields up to date
        # `pipeline` runs a checkpoint's own code whenever its config names some. The installed package needs none.
        if __name__.startswith("hf_instructts."):
            kwargs.pop("custom_pipelines", None)
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The fields, and the pipeline for those who load the checkpoint without the package."""
        fields = super().to_dict()
        if self.model_type in _PIPELINES:
            task, pipeline = _PIPELINES[self.model_type]
            name = f"{pipeline.__module__.rpartition('.')[2]}.{pipeline.__name__}"
            fields["custom_pipelines"] = {task: {"impl": name, "pt": ["AutoModel"]}}
        return fields


class InstructTSPreTrainedModel(PreTrainedModel):
    """Base of all models. A checkpoint that lacks a tensor is an error, where `transformers` would draw it afresh."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        wants_info = kwargs.pop("output_loading_info", False)
        kwargs |= {"output_loading_info": True, "use_safetensors": True}
        try:
            model, info = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except SafetensorError as error:
            raise ValueError(
                f"The weights of {pretrained_model_name_or_path} are cut short or damaged ({error}). Fetch them again."
            ) from error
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
