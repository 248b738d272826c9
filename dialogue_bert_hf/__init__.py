"""Nuggets and quality with Dialogue-BERT. Importing this package registers it with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from dialogue_moved import restore_old_names

from .configuration_dialogue_bert import (
    DialogueBertChecksConfig,
    DialogueBertNuggetConfig,
    DialogueBertQualityConfig,
    DialogueBertSupportConfig,
)
from .modeling_dialogue_bert import (
    DialogueBertForChecks,
    DialogueBertForNuggetDetection,
    DialogueBertForQuality,
    DialogueBertForSupport,
    DialogueBertOutput,
)
from .pipeline_dialogue_bert import DialogueChecksPipeline, DialogueQualityPipeline, NuggetDetectionPipeline
from .processing_dialogue_bert import DialogueBertProcessor

for _model in (DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertForChecks, DialogueBertForSupport):
    _config = _model.config_class
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)
    AutoProcessor.register(_config, DialogueBertProcessor, exist_ok=True)
    if _model is not DialogueBertForSupport:  # which shares the task of the checks
        PIPELINE_REGISTRY.register_pipeline(_config.pipeline_task, _model.pipeline_class, AutoModel, type="text")
restore_old_names(__name__)

__all__ = [
    "DialogueBertChecksConfig",
    "DialogueBertForChecks",
    "DialogueBertForNuggetDetection",
    "DialogueBertForQuality",
    "DialogueBertForSupport",
    "DialogueBertNuggetConfig",
    "DialogueBertOutput",
    "DialogueBertProcessor",
    "DialogueBertQualityConfig",
    "DialogueBertSupportConfig",
    "DialogueChecksPipeline",
    "DialogueQualityPipeline",
    "NuggetDetectionPipeline",
]
