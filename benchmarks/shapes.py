"""Random models of the real shapes, and text for them, which need no network."""

import random
from typing import Any

from transformers import AutoConfig, BertTokenizer

WORDS = [f"w{index}" for index in range(500)]
_DEBERTA = {
    "vocab_size": 128100,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
# Layers, width and heads.
SIZES = {"tiny": (2, 16, 2), "xsmall": (12, 384, 6), "xxlarge": (48, 1536, 24)}
PAPER_FIELDS = {"layout": "joint", "nli_head": False, "max_length": 512}


def encoder_config(size: str, family: str = "deberta-v2") -> Any:
    layers, width, heads = SIZES[size]
    fields: dict[str, Any] = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    if family == "deberta-v2":
        fields.update(_DEBERTA, pooler_hidden_size=width)
    if size == "xxlarge":
        fields.update(conv_kernel_size=3, conv_act="gelu")
    if size == "tiny":
        fields.update(vocab_size=len(WORDS) + 5, initializer_range=0.2)
    return AutoConfig.for_model(family, intermediate_size=4 * width, **fields)


def tokenizer() -> Any:
    return BertTokenizer(vocab={t: i for i, t in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])})


def records(count: int, turns: int, words: int = 20) -> list[dict[str, Any]]:
    """Labelled records that all three models can read. Five turns of 20 words are about a MuTual item."""
    rng = random.Random(0)
    made = []
    for _ in range(count):
        texts = [" ".join(rng.choices(WORDS, k=words)) for _ in range(turns + 4)]
        annotation = {"nugget": [("CNUG", "HNUG")[i % 2] for i in range(turns)], "quality": {"A": rng.randint(-2, 2)}}
        chat = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts[:turns])]
        made.append(
            {"messages": chat, "candidates": texts[turns:], "label": rng.randrange(4), "annotations": [annotation]}
        )
    return made
