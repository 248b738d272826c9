"""A subclass with another comparator, and a loss on a field `worst` of each record: the index of its worst reply."""

import torch

from irrgn_hf import IRRGNForMultipleChoice, IRRGNProcessor


class MeanComparator(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = torch.nn.Linear(width, width)

    def forward(self, options, mask, output_attention=False):
        mean = (options * mask[..., None]).sum(1, keepdim=True) / mask.sum(1)[:, None, None]
        return options + self.mix(options - mean), None


class MarginModel(IRRGNForMultipleChoice):
    def __init__(self, config):
        super().__init__(config)
        self.head.comparator_before = MeanComparator(config.node_size)
        self.post_init()

    def forward(self, labels=None, worst=None, **inputs):
        output = super().forward(labels=labels, **inputs)
        if worst is not None:
            output.loss = output.loss + output.logits.softmax(1).gather(1, worst[:, None]).mean()
        return output


class MarginProcessor(IRRGNProcessor):
    padding = {**IRRGNProcessor.padding, "worst": 0}
    loss_inputs = (*IRRGNProcessor.loss_inputs, "worst")

    def encode(self, record, with_labels=True):
        features = super().encode(record, with_labels)
        if "labels" in features:
            features["worst"] = record["worst"]
        return features
