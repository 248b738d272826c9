"""Each side of each comparison. A function loads its own model, warms up, and returns what `measure` does."""

import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)

from dialogue_bert_hf import DialogueBertForNuggetDetection
from dialogue_hf.inference.loading import MODELS, load
from dialogue_hf.inference.precision import set_precision
from irrgn_hf import IRRGNForMultipleChoice
from irrgn_hf.nli import margin_weights
from irrgn_hf.reasoner import RGCNLayer, edge_mask

from .timing import at_best_batch_size, measure, rank_by_cross_encoder

Items = Sequence[dict[str, Any]]
CPU = torch.device("cpu")


def _pipeline(model: Any, encoder: str) -> Any:
    return model.pipeline_class(model=model, tokenizer=AutoTokenizer.from_pretrained(encoder), device=CPU)


def save_untrained(encoder: str, folder: str) -> None:
    _pipeline(IRRGNForMultipleChoice.from_encoder_pretrained(encoder, layout="shared"), encoder).save_pretrained(folder)


def ours(
    folder: str, items: Items, layout: str = "shared", one_at_a_time: bool = False, precision: str = "fp32"
) -> Any:
    pipe = load(folder, device=CPU, layout=layout, precision=precision)
    pipe.model.config.max_dialogue_length = None  # the peers read the whole dialogue too

    def work(items: Items) -> list[list[float]]:
        rankings = [pipe(item) for item in items] if one_at_a_time else pipe(items)
        return [[entry["logit"] for entry in sorted(ranking, key=lambda e: e["index"])] for ranking in rankings]

    work(items[:1])
    return measure(partial(work, items))


def _cross_encoder(encoder: str, dtype: str = "float32") -> Any:
    from sentence_transformers import CrossEncoder

    return CrossEncoder(encoder, device="cpu", model_kwargs={"dtype": dtype})


def cross_encoder(encoder: str, items: Items, one_at_a_time: bool = False, dtype: str = "float32") -> Any:
    rank = partial(rank_by_cross_encoder, _cross_encoder(encoder, dtype))
    if one_at_a_time:
        return at_best_batch_size(lambda some, size: [rank([item], size)[0] for item in some], items, items[:2], [4])
    return at_best_batch_size(rank, items, items[:8])


def cross_encoder_rank(encoder: str, items: Items) -> Any:
    """`rank` takes only a model with one output, so the NLI margin is folded into the last layer."""
    model = _cross_encoder(encoder)
    inner, weights = model.model, torch.tensor([margin_weights(model.config)])
    inner.classifier.weight.data, inner.classifier.bias.data = (weights @ p for p in inner.classifier.parameters())
    inner.config.num_labels = 1

    def work(items: Items, size: int) -> None:
        for item in items:
            model.rank(" ".join(item["dialogue"]), item["candidates"], batch_size=size, show_progress_bar=False)

    return at_best_batch_size(work, items, [{**items[0], "candidates": items[0]["candidates"][:32]}])


def _multiple_choice(encoder: str) -> Any:
    source = AutoModelForSequenceClassification.from_pretrained(encoder)
    model = AutoModelForMultipleChoice.from_config(AutoConfig.from_pretrained(encoder))
    weights, state = torch.tensor([margin_weights(source.config)]), source.state_dict()
    model.load_state_dict({k: weights @ value if k.startswith("classifier") else value for k, value in state.items()})
    return model.eval()


def _choices(tokenizer: Any, items: Items) -> dict[str, torch.Tensor]:
    dialogues = [" ".join(item["dialogue"]) for item in items for _ in item["candidates"]]
    candidates = [candidate for item in items for candidate in item["candidates"]]
    batch = tokenizer(dialogues, candidates, padding=True, truncation=True, max_length=512, return_tensors="pt")
    return {name: tensor.unflatten(0, (len(items), -1)) for name, tensor in batch.items()}


def _by_length(items: Items) -> list[int]:
    return sorted(
        range(len(items)), key=lambda i: sum(map(len, items[i]["dialogue"])) + max(map(len, items[i]["candidates"]))
    )


def multiple_choice(encoder: str, items: Items) -> Any:
    model, tokenizer = _multiple_choice(encoder), AutoTokenizer.from_pretrained(encoder)

    @torch.inference_mode()
    def work(items: Items, size: int) -> list[list[float]]:
        order = _by_length(items)
        scores: dict[int, list[float]] = {}
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            scores.update(
                zip(chosen, model(**_choices(tokenizer, [items[i] for i in chosen])).logits.tolist(), strict=True)
            )
        return [scores[index] for index in range(len(items))]

    return at_best_batch_size(work, items, items[:8], sizes=(1, 2, 8))


def training_steps(encoder: str, batches: Sequence[Items], stock: bool) -> Any:
    """Forward, backward and AdamW over all weights, with the encoder's own dropout."""
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    if stock:
        model = _multiple_choice(encoder)
        inputs = [{**_choices(tokenizer, b), "labels": torch.tensor([item["label"] for item in b])} for b in batches]
    else:
        model = IRRGNForMultipleChoice.from_encoder_pretrained(encoder, layout="shared")
        inputs = [_pipeline(model, encoder).processor(batch) for batch in batches]
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5, fused=True)

    def work(inputs: Sequence[Any]) -> None:
        for batch in inputs:
            model(**batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    work(inputs[:1])
    return measure(partial(work, inputs))


def head_share(encoder: str, model_type: str, records: Items) -> Any:
    """Return the seconds of the whole forward passes, and of the encoder's calls within them."""
    config = MODELS[model_type].config_class(encoder_config=AutoConfig.from_pretrained(encoder))
    pipe = _pipeline(MODELS[model_type](config), encoder)  # random weights take the same time
    features = [pipe.preprocess(record) for record in records]
    batches = [pipe.processor.collate([features[i] for i in batch]) for batch in pipe.batches(features, 8, None)]
    marks: list[float] = []
    pipe.model.encoder.register_forward_pre_hook(lambda *_: marks.append(-time.perf_counter()))
    pipe.model.encoder.register_forward_hook(lambda *_: marks.append(time.perf_counter()))
    with torch.inference_mode():
        pipe.model(**batches[-1])
        marks.clear()
        whole = measure(lambda: [pipe.model(**batch) for batch in batches] and None, runs=1)
    return {**whole, "encoder_seconds": sum(marks)}


def label_turns(encoder: str, dialogues: Items, precision: str = "fp32", **config: Any) -> Any:
    pipe = _pipeline(DialogueBertForNuggetDetection.from_encoder_pretrained(encoder, **config), encoder)
    set_precision(pipe.model, precision)
    pipe(dialogues[0])
    return measure(lambda: sum(map(len, pipe(dialogues))))


def classify_turns(encoder: str, dialogues: Items) -> Any:
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=7)
    pipe = pipeline("text-classification", model=model, tokenizer=encoder, device="cpu", top_k=None)

    def work(dialogues: Items, size: int) -> int:
        turns = [" ".join(turn["utterances"]) for dialogue in dialogues for turn in dialogue["turns"]]
        return len(pipe(sorted(turns, key=len), batch_size=size, truncation=True))

    return at_best_batch_size(work, dialogues, dialogues[:25], sizes=(16, 32, 64, 128))


def from_start_to_exit(arguments: Sequence[str], text: str) -> Any:
    """Run Python on standard input. The peak memory is the child's."""
    run = partial(subprocess.run, [sys.executable, *arguments], input=text, text=True, capture_output=True, check=True)
    return measure(lambda: run().stdout, enough=20, whose=resource.RUSAGE_CHILDREN)


def graph_layer(backend: str, utterances: int, options: int) -> Any:
    """One R-GCN layer of width 384 with 8 soft types, forward and backward."""
    layer, nodes = RGCNLayer(384, 384, 8, backend), torch.randn(1, utterances + options, 384, requires_grad=True)
    present = edge_mask(torch.ones(1, utterances, dtype=torch.bool), torch.ones(1, options, dtype=torch.bool))
    edges = (torch.randn(*present.shape, 8).softmax(-1) * present[..., None]).requires_grad_()
    return measure(lambda: layer(nodes, edges).sum().backward(), runs=20)
