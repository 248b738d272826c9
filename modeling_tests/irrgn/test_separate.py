"""The `separate` layout, in which the encoder sees each turn and each reply alone."""

import pytest
import torch
from tiny import ITEMS, approx, fit, make_model, make_pipeline
from transformers import AutoModel

from irrgn_hf.retrieval import SCALE, recent_mean, unit

SEPARATE = {"layout": "separate", "turn_hidden_size": 16}
DOT = {**SEPARATE, "scorer": False, "comparator_before": False, "comparator_after": False, "relational_reasoner": False}


def trained(**config):
    model, processor = make_model("irrgn", **config)
    fit(model, processor(ITEMS), 40)
    return model, processor


def test_untrained_it_is_cosine_similarity():
    model, processor = make_model("irrgn", **SEPARATE)
    item = ITEMS[0]
    rows = processor.encode_alone(item["dialogue"] + item["candidates"])
    vectors = torch.stack([model.encoder(torch.tensor([row])).last_hidden_state[0].mean(0) for row in rows])
    cosines = recent_mean(vectors[None, :3], torch.ones(1, 3, dtype=torch.bool)) @ unit(vectors[3:]).T
    torch.testing.assert_close(model(**processor(item)).logits, SCALE * cosines, atol=1e-4, rtol=0)


@pytest.mark.parametrize("config", [SEPARATE, DOT, {**SEPARATE, "shortlist": 2}])
def test_it_learns_and_ignores_its_batch_and_the_options_order(config, tmp_path):
    model, processor = trained(**config)
    logits = model(**processor(ITEMS)).logits
    assert logits.argmax(1).tolist() == [item["label"] for item in ITEMS]
    model.save_pretrained(tmp_path)
    reloaded = AutoModel.from_pretrained(tmp_path)
    for row, item in zip(logits, ITEMS, strict=True):
        alone = reloaded(**processor({**item, "candidates": item["candidates"][::-1]})).logits[0].flip(0)
        torch.testing.assert_close(alone, row[: len(alone)], atol=1e-3, rtol=0)


def test_every_parameter_of_the_head_gets_a_gradient():
    model, processor = make_model("irrgn", **SEPARATE)
    model(**processor(ITEMS)).loss.backward()
    assert [name for name, weight in model.head.named_parameters() if weight.grad is None] == []


def test_roles_and_order_reach_the_score():
    model, processor = trained(**DOT)
    pipe = model.pipeline_class(model=model, processor=processor, device="cpu")

    def ranked(*turns):
        messages = [{"role": role, "content": text} for role, text in turns]
        return pipe({"messages": messages, "candidates": ["yes", "no"]})

    usual = ranked(("assistant", "my hat"), ("user", "help"))
    assert usual == approx(pipe({"dialogue": ["my hat", "help"], "candidates": ["yes", "no"]}))
    assert usual != approx(ranked(("user", "my hat"), ("user", "help")))
    assert usual != approx(ranked(("user", "help"), ("assistant", "my hat")))


def test_old_turns_and_long_texts_are_cut_and_reported():
    pipe = make_pipeline("irrgn", **DOT, max_turns=2, max_length=8)
    cut = {
        name: [entry["truncated"] for entry in sorted(pipe(record), key=lambda entry: entry["index"])]
        for name, record in {
            "turns": {"dialogue": ["a", "hat", "car"], "candidates": ["yes"]},
            "reply": {"dialogue": ["a"], "candidates": ["yes", "no " * 9]},
        }.items()
    }
    assert cut == {"turns": [True], "reply": [False, True]}
