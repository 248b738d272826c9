"""Response selection with IRRGN. Importing this package registers it with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForMultipleChoice, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from dialogue_moved import restore_old_names

from .configuration_irrgn import IRRGNConfig
from .modeling_irrgn import IRRGNForMultipleChoice, IRRGNOutput
from .modeling_reply_bank import ReplyBankModel
from .pipeline_irrgn import ResponseSelectionPipeline
from .processing_irrgn import IRRGNProcessor

AutoConfig.register(IRRGNConfig.model_type, IRRGNConfig, exist_ok=True)
AutoModel.register(IRRGNConfig, IRRGNForMultipleChoice, exist_ok=True)
AutoModelForMultipleChoice.register(IRRGNConfig, IRRGNForMultipleChoice, exist_ok=True)
AutoProcessor.register(IRRGNConfig, IRRGNProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(IRRGNConfig.pipeline_task, ResponseSelectionPipeline, AutoModel, type="text")
restore_old_names(__name__)

__all__ = [
    "IRRGNConfig",
    "IRRGNForMultipleChoice",
    "IRRGNOutput",
    "IRRGNProcessor",
    "ReplyBankModel",
    "ResponseSelectionPipeline",
]
