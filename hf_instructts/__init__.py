"""Edit and classify time series in plain language. Importing the package registers its models and pipelines."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from .core.errors import Refusal
from .models.classifier.configuration_classifier import InstructTSClassifierConfig
from .models.classifier.implicit.features import register_feature
from .models.classifier.modeling_classifier import InstructTSClassifier
from .models.component_editor.configuration_component_editor import InstructTSComponentEditorConfig
from .models.component_editor.modeling_component_editor import InstructTSComponentEditor
from .models.editor.configuration_editor import InstructTSEditorConfig
from .models.editor.modeling_editor import InstructTSEditor
from .models.quantizer.configuration_quantizer import InstructTSQuantizerConfig
from .models.quantizer.modeling_quantizer import InstructTSQuantizer
from .pipelines.classification import TimeSeriesClassificationPipeline
from .pipelines.classification_describing import describe_for_prompt
from .pipelines.describing import describe
from .pipelines.editing import TimeSeriesEditingPipeline
from .pipelines.planner.planner import Planner

if TYPE_CHECKING:
    from .estimator import TimeSeriesClassifier

__all__ = [
    "READY_EDITOR",
    "InstructTSClassifier",
    "InstructTSClassifierConfig",
    "InstructTSComponentEditor",
    "InstructTSComponentEditorConfig",
    "InstructTSEditor",
    "InstructTSEditorConfig",
    "InstructTSQuantizer",
    "InstructTSQuantizerConfig",
    "Planner",
    "Refusal",
    "TimeSeriesClassificationPipeline",
    "TimeSeriesClassifier",
    "TimeSeriesEditingPipeline",
    "describe",
    "register_feature",
]

READY_EDITOR = str(Path(__file__).parent / "ready_editor")

for _model in (InstructTSComponentEditor, InstructTSEditor, InstructTSQuantizer, InstructTSClassifier):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)

PIPELINE_REGISTRY.register_pipeline(
    "time-series-editing",
    pipeline_class=TimeSeriesEditingPipeline,
    pt_model=AutoModel,
    default={"model": (READY_EDITOR, "main")},
)
# `pipeline` warns that a default model may change on the Hub. This one comes with the package.
logging.getLogger("transformers.pipelines").addFilter(
    lambda record: not record.getMessage().startswith(f"No model was supplied, defaulted to {READY_EDITOR} ")
)
PIPELINE_REGISTRY.register_pipeline(
    "time-series-classification", pipeline_class=TimeSeriesClassificationPipeline, pt_model=AutoModel
)
register_feature(describe_for_prompt, name="describe")


def __getattr__(name: str) -> type:
    """Import the estimator on first use: it brings the training code, which editing would have to wait for."""
    if name != "TimeSeriesClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .estimator import TimeSeriesClassifier

    return TimeSeriesClassifier
