"""Ranking with a stock sequence classifier: a reranker, a reward model, or an NLI model such as BART."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from dialogue_common.common_modeling import unpadded_passes
from irrgn_hf import IRRGNConfig, IRRGNOutput, IRRGNProcessor, ResponseSelectionPipeline
from irrgn_hf.nli import margin_weights

from .chat_template import ChatTemplateProcessor

PAIRS_PER_PASS = 8
MOST_TOKENS = 4096  # of a model with one logit, where its own limit is higher


def has_one_logit(config: Any) -> bool:
    return config.num_labels == 1 and any("SequenceClassification" in name for name in config.architectures or ())


class StockClassifier(nn.Module):
    """Takes a row of tokens for each candidate, and scores it by the classifier's one logit or its NLI margin."""

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.classifier = classifier

    @property
    def device(self) -> torch.device:
        return self.classifier.device

    def forward(self, option_mask: Tensor, output_fit: bool = False, **inputs: Tensor) -> IRRGNOutput:
        names = [name for name in ("input_ids", "attention_mask", "token_type_ids") if name in inputs]
        rows: dict[str, Tensor] = {name: inputs[name].flatten(0, 1) for name in names}
        rows["place"] = torch.arange(option_mask.numel(), device=self.device)[:, None]
        logits = torch.full(option_mask.shape, torch.finfo(torch.float32).min, device=self.device)
        config = self.classifier.config
        weights, pads = logits.new_tensor(margin_weights(config) or [1.0]), getattr(self.classifier, "pads_rows", True)
        # A decoder finds its last token by the padding's id, and without one it takes a single row.
        size = 1 if config.get_text_config().pad_token_id is None else PAIRS_PER_PASS
        for pairs in option_mask.flatten().nonzero()[:, 0].split(size):
            for some in unpadded_passes({name: tensor[pairs] for name, tensor in rows.items()}, pads):
                places = some.pop("place")[:, 0]
                logits.view(-1)[places] = self.classifier(**some).logits.float() @ weights
        return IRRGNOutput(logits=logits, fit_logits=logits if output_fit else None)


class ClassifierPipeline(ResponseSelectionPipeline):
    """Its `model` is the stock sequence classifier. It reads a pair as in the `pairs` layout, or its chat template."""

    @staticmethod
    def processor_class(tokenizer: Any, config: IRRGNConfig) -> Any:  # type: ignore[override]
        reads_pairs = tokenizer.cls_token_id is not None and not tokenizer.chat_template
        return (IRRGNProcessor if reads_pairs else ChatTemplateProcessor)(tokenizer, config)

    def __init__(self, model: Any, tokenizer: Any = None, **options: Any) -> None:
        self.tokenizer = tokenizer
        super().__init__(model, tokenizer=tokenizer, **options)

    def settings_of(self, model: Any) -> IRRGNConfig:
        # A copy, because a new config resets the attention implementation of the one that it wraps.
        config = IRRGNConfig(encoder_config=copy.deepcopy(model.config), layout="pairs", nli_head=True)
        if has_one_logit(model.config):
            positions = getattr(model.config, "max_position_embeddings", MOST_TOKENS) - config.position_offset
            config.max_length = min(positions, self.tokenizer.model_max_length, MOST_TOKENS)
            config.restore_spacing, config.system_as_context = False, bool(self.tokenizer.chat_template)
        return config

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return dict(StockClassifier(self.model)(**input_tensors, output_fit=True))

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)
