"""Ranking with an NLI classifier whose head IRRGN cannot keep, such as BART's."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from irrgn_hf import IRRGNConfig, IRRGNOutput, ResponseSelectionPipeline
from irrgn_hf.nli import margin_weights

PAIRS_PER_PASS = 8


class StockClassifier(nn.Module):
    """Takes the `pairs` layout's tensors, and scores each pair by the whole classifier's NLI margin."""

    pipeline_class = ResponseSelectionPipeline

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.classifier = classifier
        # A copy, because a new config resets the attention implementation of the one it wraps.
        self.config = IRRGNConfig(encoder_config=copy.deepcopy(classifier.config), layout="pairs")

    @property
    def device(self) -> torch.device:
        return self.classifier.device

    def forward(self, option_mask: Tensor, **inputs: Tensor) -> IRRGNOutput:
        present = option_mask.bool()
        names = [name for name in ("input_ids", "attention_mask", "token_type_ids") if name in inputs]
        passes = zip(*(inputs[name][present].split(PAIRS_PER_PASS) for name in names), strict=True)
        labels = torch.cat([self.classifier(**dict(zip(names, part, strict=True))).logits for part in passes]).float()
        logits = labels.new_full(present.shape, torch.finfo(torch.float32).min)
        logits[present] = labels @ labels.new_tensor(margin_weights(self.classifier.config))
        return IRRGNOutput(logits=logits)
