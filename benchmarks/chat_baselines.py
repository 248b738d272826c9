"""The simplest things that could tell a relevant reply. Each scores a reply without seeing the others."""

from typing import Any

import torch
from transformers import AutoModel, AutoModelForNextSentencePrediction, AutoTokenizer

Scores = list[list[float]]


@torch.inference_mode()
def cosine(records: list[dict[str, Any]], name: str) -> Scores:
    """The cosine between the mean vectors of the whole dialogue and of the reply."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)

    def vectors(texts: list[str]) -> torch.Tensor:
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        sums = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(sums)

    return [(vectors(each["candidates"]) @ vectors([" ".join(each["dialogue"])])[0]).tolist() for each in records]


@torch.inference_mode()
def next_sentence(records: list[dict[str, Any]], name: str) -> Scores:
    """The log odds that BERT's pretraining head gives to the reply following the dialogue."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForNextSentencePrediction.from_pretrained(name)
    scores = []
    for each in records:
        dialogues = [" ".join(each["dialogue"])] * len(each["candidates"])
        logits = model(**tokenizer(dialogues, each["candidates"], padding=True, truncation=True, return_tensors="pt"))[
            0
        ]
        scores.append((logits[:, 0] - logits[:, 1]).tolist())
    return scores
