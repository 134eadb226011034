"""Edit and classify time series in plain language. Importing the package registers its models and pipelines."""

from pathlib import Path

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from .models.configuration_classifier import InstructTSClassifierConfig
from .models.configuration_component_editor import InstructTSComponentEditorConfig
from .models.configuration_editor import InstructTSEditorConfig
from .models.configuration_quantizer import InstructTSQuantizerConfig
from .models.implicit_features import register_feature
from .models.modeling_classifier import InstructTSClassifier
from .models.modeling_component_editor import InstructTSComponentEditor
from .models.modeling_editor import InstructTSEditor
from .models.modeling_quantizer import InstructTSQuantizer
from .models.pipeline_classification import TimeSeriesClassificationPipeline
from .models.pipeline_editing import TimeSeriesEditingPipeline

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
    "TimeSeriesClassificationPipeline",
    "TimeSeriesEditingPipeline",
    "register_feature",
]

READY_EDITOR = str(Path(__file__).parent / "ready_editor")

for _model in (InstructTSComponentEditor, InstructTSEditor, InstructTSQuantizer, InstructTSClassifier):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)
    _model.config_class.register_for_auto_class()
    _model.register_for_auto_class("AutoModel")

PIPELINE_REGISTRY.register_pipeline(
    "time-series-editing",
    pipeline_class=TimeSeriesEditingPipeline,
    pt_model=AutoModel,
    default={"model": (READY_EDITOR, "main")},
)
PIPELINE_REGISTRY.register_pipeline(
    "time-series-classification", pipeline_class=TimeSeriesClassificationPipeline, pt_model=AutoModel
)
