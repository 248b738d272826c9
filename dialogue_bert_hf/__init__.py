"""Nuggets and quality with Dialogue-BERT. Importing this package registers it with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

import dialogue_moved  # noqa: F401  (keeps this package's old module names working)

from .configuration_dialogue_bert import DialogueBertChecksConfig, DialogueBertNuggetConfig, DialogueBertQualityConfig
from .modeling_dialogue_bert import (
    DialogueBertForChecks,
    DialogueBertForNuggetDetection,
    DialogueBertForQuality,
    DialogueBertOutput,
)
from .pipeline_dialogue_bert import DialogueChecksPipeline, DialogueQualityPipeline, NuggetDetectionPipeline
from .processing_dialogue_bert import DialogueBertProcessor

for _model in (DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertForChecks):
    _config = _model.config_class
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)
    AutoProcessor.register(_config, DialogueBertProcessor, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(_config.pipeline_task, _model.pipeline_class, AutoModel, type="text")

__all__ = [
    "DialogueBertChecksConfig",
    "DialogueBertForChecks",
    "DialogueBertForNuggetDetection",
    "DialogueBertForQuality",
    "DialogueBertNuggetConfig",
    "DialogueBertOutput",
    "DialogueBertProcessor",
    "DialogueBertQualityConfig",
    "DialogueChecksPipeline",
    "DialogueQualityPipeline",
    "NuggetDetectionPipeline",
]
