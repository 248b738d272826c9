"""Ranking with an NLI classifier whose head IRRGN cannot keep, such as BART's."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from dialogue_common.common_modeling import unpadded_passes
from irrgn_hf import IRRGNConfig, IRRGNOutput, ResponseSelectionPipeline
from irrgn_hf.nli import margin_weights

PAIRS_PER_PASS = 8


class StockClassifier(nn.Module):
    """Takes the `pairs` layout's tensors, and scores each pair by the classifier's NLI margin."""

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
        weights = logits.new_tensor(margin_weights(self.classifier.config))
        pads = getattr(self.classifier, "pads_rows", True)
        for pairs in option_mask.flatten().nonzero()[:, 0].split(PAIRS_PER_PASS):
            for some in unpadded_passes({name: tensor[pairs] for name, tensor in rows.items()}, pads):
                places = some.pop("place")[:, 0]
                logits.view(-1)[places] = self.classifier(**some).logits.float() @ weights
        return IRRGNOutput(logits=logits, fit_logits=logits if output_fit else None)


class ClassifierPipeline(ResponseSelectionPipeline):
    """Its `model` is the stock sequence classifier. Only the layout of the text is IRRGN's."""

    def settings_of(self, model: Any) -> IRRGNConfig:
        # A copy, because a new config resets the attention implementation of the one that it wraps.
        return IRRGNConfig(encoder_config=copy.deepcopy(model.config), layout="pairs", nli_head=True)

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return dict(StockClassifier(self.model)(**input_tensors, output_fit=True))

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)
