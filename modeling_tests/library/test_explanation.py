import pytest
import torch
from tiny import make_pipeline

import dialogue_hf as dhf
from dialogue_hf.inference.explanation import MAX_TURNS, explain
from dialogue_hf.reports.drawing import draw_decision
from irrgn_hf import IRRGNForMultipleChoice, ResponseSelectionPipeline

TURNS, REPLIES = ["i lost my hat", "where", "my phone is broken", "help"], ["a red hat", "no", "yes i help you"]


def logits(pipe, dialogue):
    return [e["logit"] for e in sorted(pipe({"dialogue": dialogue, "candidates": REPLIES}), key=lambda e: e["index"])]


def lead(values, chosen):
    return values[chosen] - max(value for index, value in enumerate(values) if index != chosen)


@pytest.mark.parametrize("config", [{}, {"layout": "joint"}, {"layout": "separate"}, {"max_dialogue_length": 4}])
def test_a_turns_effect_is_what_ranking_without_it_gives(config):
    pipe = make_pipeline("irrgn", **config)
    chat = [{"role": ("assistant", "user")[n % 2], "content": text} for n, text in enumerate(TURNS)]
    decision, whole = explain(pipe, {"dialogue": chat, "candidates": REPLIES}), logits(pipe, chat)
    chosen = whole.index(max(whole))
    assert list(decision.effects) == list(range(len(TURNS) - decision.dropped_turns))
    for turn, effect in decision.effects.items():
        rest = logits(pipe, [message for n, message in enumerate(chat) if n != turn + decision.dropped_turns])
        assert effect.change == pytest.approx(lead(whole, chosen) - lead(rest, chosen), abs=1e-6)
        assert effect.winner == rest.index(max(rest))
    assert any(abs(effect.change) > 1e-5 for effect in decision.effects.values())


def test_the_layers_share_is_the_difference_from_the_nli_head(nli_encoder):
    plain = dhf.load(nli_encoder)
    model = IRRGNForMultipleChoice.from_encoder_pretrained(nli_encoder, layout="pairs")
    torch.nn.init.normal_(model.head.scorer[-1].weight)
    pipe = ResponseSelectionPipeline(model=model, processor=plain.processor, top_k=1)
    decision = explain(pipe, {"dialogue": TURNS, "candidates": REPLIES})
    assert decision.nli_lead == pytest.approx(lead(logits(plain, TURNS), decision.ranking[0]["index"]), abs=1e-5)
    assert decision.lead != pytest.approx(decision.nli_lead, abs=1e-4)
    assert explain(plain, {"dialogue": TURNS, "candidates": REPLIES}).nli_lead is None


@pytest.mark.parametrize(
    ("turns", "replies", "count", "words"),
    [
        (TURNS[:1], REPLIES, 0, "is chosen"),
        (["", "help"], REPLIES, 1, "turn 1: "),
        (TURNS, REPLIES[:1], 0, "nothing was decided"),
        (["no"] * 14, REPLIES, MAX_TURNS, "turn 14: "),
    ],
)
def test_any_record_can_be_drawn_and_described(turns, replies, count, words):
    decision = explain(make_pipeline("irrgn"), {"dialogue": turns, "candidates": replies})
    assert len(decision.effects) == count
    assert words in draw_decision(decision).get_label()
