"""Tiny random encoders, tokenizers of each kind, and a few records."""

import json
import string
from functools import cache
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import pre_tokenizers
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality
from irrgn_hf import IRRGNForMultipleChoice

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "modeling_tests" / "fixtures"
SAMPLES = ROOT / "examples" / "samples"
KINDS = {"irrgn": IRRGNForMultipleChoice, "nugget": DialogueBertForNuggetDetection, "quality": DialogueBertForQuality}
WORDS = "the a is it my you i no yes hat car key red blue lost found where here thanks help phone broken fixed".split()  # noqa: SIM905
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "你好手机坏了谢"

ITEMS = [
    {
        "dialogue": ["i lost my hat", "where is it ?", "no"],
        "candidates": ["the car", "a red hat is here", "yes"],
        "label": 1,
    },
    {"dialogue": ["help"], "candidates": ["no", "yes i help you"], "label": 0},
    {
        "dialogue": ["my key is blue", "is it here"],
        "candidates": ["red", "blue key", "", "a car", "thanks"],
        "label": 3,
    },
    {
        "dialogue": ["phone", "broken", "fixed", "thanks", "you"],
        "candidates": ["it is", "my phone", "i", "a"],
        "label": 2,
    },
]


def dialogue(name, *turns, quality):
    """Make a dialogue of one annotator from (label, text) pairs. A label's first letter gives the sender."""
    return {
        "id": name,
        "turns": [{"sender": "customer" if n[0] == "C" else "helpdesk", "utterances": [text]} for n, text in turns],
        "annotations": [{"nugget": [n for n, _ in turns], "quality": dict(zip("ASE", quality, strict=True))}],
    }


DIALOGUES = [
    dialogue("a", ("CNUG0", "my phone is broken"), ("HNUG*", "it is fixed"), ("CNUG*", "thanks"), quality=(2, 2, 1)),
    dialogue("b", ("HNaN", "yes"), ("CNUG0", "i lost my key"), quality=(-2, -1, -2)),
    dialogue("c", ("CNUG0", "help"), ("CNUG", "a red car"), ("HNUG", "where"), ("CNaN", ""), quality=(0, -2, 2)),
    dialogue("d", ("CNaN", "no no no no the blue hat"), quality=(1, 0, 0)),
]
RECORDS = {"irrgn": ITEMS, "nugget": DIALOGUES, "quality": DIALOGUES}


@cache
def make_tokenizer(family):
    """WordPiece, byte-level BPE or SentencePiece, as the family's real tokenizer is."""
    if family == "roberta":
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        return transformers.RobertaTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[])
    pieces = [("▁", -5.0), *((f"▁{word}", -1.0) for word in WORDS), *((c, -5.0) for c in CHARACTERS)]
    sentencepiece = {
        "deberta-v2": (transformers.DebertaV2Tokenizer, "[PAD] [CLS] [SEP] [UNK] [MASK]"),
        "xlm-roberta": (transformers.XLMRobertaTokenizer, "<s> <pad> </s> <unk> <mask>"),
        "albert": (transformers.AlbertTokenizer, "<pad> <unk> [CLS] [SEP] [MASK]"),
        "xlnet": (transformers.XLNetTokenizer, "<unk> <s> </s> <cls> <sep> <pad> <mask> <eod> <eop>"),
    }
    if family in sentencepiece:
        tokenizer_class, special = sentencepiece[family]
        return tokenizer_class(vocab=[(token, 0.0) for token in special.split()] + pieces)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
    return transformers.BertTokenizer(vocab={token: i for i, token in enumerate(dict.fromkeys(tokens))})


def encoder_config(family, **overrides):
    """`deberta-conv` is DeBERTa-v2 with the convolution that its xlarge and xxlarge sizes have."""
    if family == "deberta-conv":
        return encoder_config("deberta-v2", conv_kernel_size=3, conv_act="gelu", **overrides)
    tokenizer = make_tokenizer(family)
    fields = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "initializer_range": 0.2}
    if family == "xlnet":
        fields.update(d_model=16, n_layer=2, n_head=2, d_inner=32)
    elif family == "distilbert":
        fields.update(dim=16, n_layers=2, n_heads=2, hidden_dim=32)
    else:
        fields.update(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32)
        fields.update(max_position_embeddings=130)
    if family in ("albert", "electra"):
        fields.update(embedding_size=8)
    if family in ("roberta", "xlm-roberta"):
        fields.update(type_vocab_size=1)
    if family == "deberta-v2":
        fields.update(relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=16, share_att_key=True)
        fields.update(position_biased_input=False, norm_rel_ebd="layer_norm", pooler_hidden_size=16)
    return AutoConfig.for_model(family, **{**fields, **overrides})


def make_model(kind, family="bert", **config):
    """Return a random model without dropout, and its processor."""
    torch.manual_seed(0)
    model_class, encoder = KINDS[kind], encoder_config(family)
    config = {"encoder_dropout": 0.0, "head_dropout": 0.0, **config}
    model = model_class(model_class.config_class(encoder_config=encoder, **config)).eval()
    return model, model.pipeline_class.processor_class(make_tokenizer(encoder.model_type), model.config)


def make_pipeline(kind, family="bert", **config):
    model, processor = make_model(kind, family, **config)
    return model.pipeline_class(model=model, processor=processor, device="cpu")


def save_encoder(folder, family, nli=False, **overrides):
    torch.manual_seed(0)
    if nli:
        overrides = {"id2label": {0: "CONTRADICTION", 1: "neutral", 2: "Entailment"}, **overrides}
    config = encoder_config(family, **overrides)
    (AutoModelForSequenceClassification if nli else AutoModel).from_config(config).save_pretrained(folder)
    make_tokenizer(config.model_type).save_pretrained(folder)
    return folder


def fit(model, batch, steps):
    optimizer = torch.optim.Adam(model.train().parameters(), lr=5e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.eval()


def approx(value, tolerance=1e-4):
    """`pytest.approx` for nested results."""
    if isinstance(value, dict):
        return {key: approx(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [approx(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def without_fit(value):
    """Nested results as the first release gave them."""
    if isinstance(value, dict):
        return {key: without_fit(item) for key, item in value.items() if key != "fit"}
    return list(map(without_fit, value)) if isinstance(value, list) else value


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def read_lines(text):
    return [json.loads(line) for line in text.splitlines()]
