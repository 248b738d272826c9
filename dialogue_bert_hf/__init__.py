"""Nuggets and quality with Dialogue-BERT. Importing this package registers it with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

import dialogue_moved  # noqa: F401  (keeps this package's old module names working)

from .configuration_dialogue_bert import DialogueBertNuggetConfig, DialogueBertQualityConfig
from .modeling_dialogue_bert import DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertOutput
from .pipeline_dialogue_bert import DialogueQualityPipeline, NuggetDetectionPipeline
from .processing_dialogue_bert import DialogueBertProcessor

for _model in (DialogueBertForNuggetDetection, DialogueBertForQuality):
    _config = _model.config_class
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)
    AutoProcessor.register(_config, DialogueBertProcessor, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(_config.pipeline_task, _model.pipeline_class, AutoModel, type="text")

__all__ = [
    "DialogueBertForNuggetDetection",
    "DialogueBertForQuality",
    "DialogueBertNuggetConfig",
    "DialogueBertOutput",
    "DialogueBertProcessor",
    "DialogueBertQualityConfig",
    "DialogueQualityPipeline",
    "NuggetDetectionPipeline",
]
