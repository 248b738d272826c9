"""The head of an NLI classifier, kept as an option's starting score."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.activations import ACT2FN

# A fitting reply is seldom entailed by the dialogue, but an unfitting one often contradicts it.
MARGIN_WEIGHTS = {"entailment": 0.3, "contradiction": -1.0, "not_entailment": -1.0, "non_entailment": -1.0}

_ROBERTA = ("classifier.dense", "tanh", "classifier.out_proj")
# Where each family's sequence classifier has its dense layer, its activation and its output layer.
HEAD_PARTS = {
    "bert": ("bert.pooler.dense", "tanh", "classifier"),
    "albert": ("albert.pooler", "tanh", "classifier"),
    "deberta-v2": ("pooler.dense", "gelu", "classifier"),
    "distilbert": ("pre_classifier", "relu", "classifier"),
    "electra": ("classifier.dense", "gelu", "classifier.out_proj"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
    "mpnet": _ROBERTA,
}


def margin_weights(config: PreTrainedConfig) -> list[float] | None:
    """Return each label's weight in the NLI margin, or `None` if the labels are not those of an NLI classifier."""
    labels: Any = config.id2label or {}
    names = [str(labels[index]).lower().replace(" ", "_").replace("-", "_") for index in sorted(labels)]
    weights = [MARGIN_WEIGHTS.get(name, 0.0) for name in names]
    return weights if min(weights, default=0) < 0 < max(weights) else None


class NLIHead(nn.Module):
    """Maps an option's vector to 0.3 · entailment − contradiction, with the weights folded into one row."""

    margin_offset: Tensor

    def __init__(self, encoder_config: PreTrainedConfig) -> None:
        super().__init__()
        if encoder_config.model_type not in HEAD_PARTS:
            raise ValueError(
                f"The NLI head of a '{encoder_config.model_type}' model cannot be kept. Pass nli_head=False, or use "
                f"an encoder of these families: {', '.join(HEAD_PARTS)}."
            )
        width = encoder_config.hidden_size
        self.dense = nn.Linear(width, width)
        activation = HEAD_PARTS[encoder_config.model_type][1]
        self.activation = ACT2FN[getattr(encoder_config, "pooler_hidden_act", activation)]
        self.margin = nn.Linear(width, 1, bias=False)
        self.register_buffer("margin_offset", torch.zeros(1))  # the same for all options, so it cannot learn

    def forward(self, options: Tensor) -> Tensor:
        """Map (batch, options, hidden) to (batch, options)."""
        return (self.margin(self.activation(self.dense(options))) + self.margin_offset).squeeze(-1)

    @torch.no_grad()
    def copy_from(self, classifier: Any) -> None:
        dense, _, output_name = HEAD_PARTS[classifier.config.model_type]
        output = classifier.get_submodule(output_name)
        weights = torch.tensor([margin_weights(classifier.config)])
        self.dense.load_state_dict(classifier.get_submodule(dense).state_dict())
        self.margin.weight.copy_(weights @ output.weight)
        self.margin_offset.copy_(weights @ output.bias)
