import itertools

import pytest
import torch
from tiny import ITEMS, encoder_config, fit, make_model, make_pipeline, make_tokenizer, save_encoder
from transformers import AutoModel, AutoModelForMultipleChoice, AutoModelForSequenceClassification

from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice, IRRGNProcessor
from irrgn_hf.reasoner import RGCNLayer, edge_mask

FAMILIES = ["bert", "roberta", "albert", "electra", "deberta-v2", "deberta-conv"]


def test_the_rgcn_equals_a_plain_loop_over_equation_11():
    torch.manual_seed(0)
    utterances, nodes, types = 5, 8, 3
    layer, states = RGCNLayer(6, 4, types), torch.randn(nodes, 6)
    kind = torch.randint(types, (utterances, nodes))
    present = edge_mask(torch.ones(1, utterances, dtype=torch.bool), torch.ones(1, 3, dtype=torch.bool))
    result = layer(states[None], torch.nn.functional.one_hot(kind, types).float() * present[..., None])[0]
    for i in range(nodes):
        total = layer.self_loop.weight @ states[i]
        for r, weight in enumerate(layer.relations.weight.view(types, 4, 6)):
            neighbours = [j for j in range(utterances) if j != i and kind[j, i] == r]
            for j in neighbours:
                total = total + weight @ states[j] / len(neighbours)
        torch.testing.assert_close(result[i], total.relu())


def test_relational_attention_equals_a_plain_loop_over_equations_5_to_9():
    attention = make_model("irrgn")[0].head.reasoner.relational_attention
    nodes = torch.randn(5, 16)
    result = attention(nodes[None, :3], nodes[None])[0]
    for s, e in itertools.product(range(3), range(5)):
        q, k, v = attention.query(nodes[s]), attention.key(nodes[e]), attention.value(nodes[e])
        z = torch.cat([qi @ ki / 16**0.5 * vi for qi, ki, vi in zip(q.chunk(4), k.chunk(4), v.chunk(4), strict=True)])
        torch.testing.assert_close(result[s, e], attention.classifier(attention.hidden(z).relu()).softmax(0))


@pytest.mark.parametrize("hard", [False, True])
def test_every_head_weight_learns_and_edge_types_stay_apart(hard, nli_encoder):
    torch.manual_seed(0)
    model = IRRGNForMultipleChoice.from_encoder_pretrained(nli_encoder, hard_edge_types=hard)
    batch = IRRGNProcessor(make_tokenizer("deberta-v2"), model.config)(ITEMS)
    before = {name: weight.clone() for name, weight in model.head.named_parameters()}
    fit(model, batch, steps=20)
    assert [name for name, weight in model.head.named_parameters() if (weight - before[name]).abs().max() < 1e-3] == []
    edges = model(**batch, output_attentions=True).edge_type_probabilities
    assert len(edges[edges.sum(-1) > 0].argmax(-1).unique()) > 1
    assert (set(edges.unique().tolist()) == {0.0, 1.0}) == hard


@pytest.mark.parametrize("centre", [False, True])
def test_centred_edge_types_ignore_what_all_of_an_items_nodes_share(centre):
    reasoner = make_model("irrgn", centre_edge_inputs=centre)[0].head.reasoner
    utterances, options, masks = torch.randn(1, 3, 16), torch.randn(1, 4, 16), torch.ones(1, 7, dtype=torch.bool)
    edges = [
        reasoner(utterances + size * torch.randn(16), options + size * torch.randn(16), *masks.split([3, 4], 1))[1]
        for size in (0, 5)
    ]
    assert torch.allclose(*edges, atol=1e-4) == centre


def test_centring_leaves_padding_out_and_takes_a_lone_utterance_and_option():
    model, processor = make_model("irrgn", centre_edge_inputs=True)
    items = [*ITEMS, {"dialogue": ["a"], "candidates": ["no"], "label": 0}]
    output = model(**processor(items))
    for row, item in zip(output.logits, items, strict=True):
        alone = model(**processor(item)).logits[0]
        torch.testing.assert_close(row[: len(alone)], alone, atol=1e-4, rtol=1e-4)
    output.loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_changing_an_edges_type_changes_the_logits():
    model, processor = make_model("irrgn", hard_edge_types=True)
    batch = processor(ITEMS[1])  # one utterance: an average over several could hide the change
    before = model(**batch).logits

    def retype(module, inputs, types):
        types[0, 0, 1] = types[0, 0, 1].roll(1)

    model.head.reasoner.relational_attention.register_forward_hook(retype)
    assert (model(**batch).logits - before).abs().max() > 1e-2


def test_the_output_explains_itself_on_request():
    model, processor = make_model("irrgn")
    batch = processor(ITEMS[:2])
    assert list(model(**batch)) == ["loss", "logits"]
    output = model(**batch, output_attentions=True)
    expected = [[[0, 1, 1, 1, 1, 1], [1, 0, 1, 1, 1, 1], [1, 1, 0, 1, 1, 1]], [[0, 0, 0, 1, 1, 0], [0] * 6, [0] * 6]]
    torch.testing.assert_close(output.edge_type_probabilities.sum(-1), torch.tensor(expected).float())
    for attention in (output.attention_before, output.attention_after):
        torch.testing.assert_close(attention.sum(-1), torch.ones(2, 4, 3))
        assert not attention[1, :, :, 2].any()


@pytest.mark.parametrize(("before", "reasoner", "after"), list(itertools.product([False, True], repeat=3)))
def test_each_component_can_be_switched_off(before, reasoner, after):
    sizes = {"num_edge_types": 3, "num_graph_layers": 3, "graph_hidden_size": 8}
    model, processor = make_model(
        "irrgn", comparator_before=before, relational_reasoner=reasoner, comparator_after=after, **sizes
    )
    output = model(**processor(ITEMS), output_attentions=True)
    output.loss.backward()
    assert all(weight.grad is not None for weight in model.parameters())
    fields = ("attention_before", "edge_type_probabilities", "attention_after")
    assert tuple(name in output for name in fields) == (before, reasoner, after)
    if reasoner:
        assert (output.edge_type_probabilities.shape[-1], len(model.head.reasoner.layers)) == (3, 3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("layout", ["pairs", "shared"])
@pytest.mark.parametrize("count", [4, 150])
def test_option_order_changes_no_score(family, layout, count):
    pipe = make_pipeline("irrgn", family, layout=layout)
    candidates = [f"{'red ' * (index % 3)}{index}" for index in range(count)]
    forward, backward = (
        {entry["text"]: entry["logit"] for entry in pipe({"dialogue": ["my hat", "where"], "candidates": order})}
        for order in (candidates, candidates[::-1])
    )
    assert forward == pytest.approx(backward, abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_in_shared_the_encoder_shows_an_option_its_dialogue_and_no_other_option(family):
    parts = {"comparator_before": False, "comparator_after": False, "relational_reasoner": False}
    model, processor = make_model("irrgn", family, layout="shared", **parts)
    records = [(["my hat"], ["red", "a car"]), (["my hat"], ["red", "no no no", "i"]), (["my key"], ["red", "a car"])]
    logits = model(**processor([{"dialogue": d, "candidates": c} for d, c in records])).logits[:, 0].tolist()
    assert logits[0] == pytest.approx(logits[1], abs=1e-5)
    assert logits[0] != pytest.approx(logits[2], abs=1e-4)


@pytest.mark.parametrize(
    ("family", "overrides"),
    [*((family, {}) for family in [*FAMILIES, "xlm-roberta", "distilbert"]), ("deberta-v2", {"share_att_key": False})],
)
def test_an_nli_start_scores_the_classifiers_own_margin(family, overrides, tmp_path):
    save_encoder(tmp_path, family, nli=True, **overrides)
    classifier = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    model = IRRGNForMultipleChoice.from_encoder_pretrained(tmp_path, layout="pairs")
    tokenizer, item = make_tokenizer(classifier.config.model_type), ITEMS[3]
    segments = {"return_token_type_ids": model.config.has_segments}
    pairs = tokenizer(
        [" ".join(item["dialogue"])] * 4, item["candidates"], padding=True, return_tensors="pt", **segments
    )
    expected = classifier(**pairs).logits @ torch.tensor([-1, 0, 0.3])
    batch = IRRGNProcessor(tokenizer, model.config)(item)
    torch.testing.assert_close(model(**batch).logits[0], expected, atol=1e-5, rtol=1e-4)
    model.save_pretrained(tmp_path / "ours")
    reloaded = AutoModelForMultipleChoice.from_pretrained(tmp_path / "ours")
    torch.testing.assert_close(reloaded(**batch).logits[0], expected, atol=1e-5, rtol=1e-4)


def test_a_plain_encoder_has_no_nli_head_to_keep(encoder):
    assert IRRGNForMultipleChoice.from_encoder_pretrained(encoder).head.nli is None
    with pytest.raises(ValueError, match="nli_head=False"):
        IRRGNForMultipleChoice.from_encoder_pretrained(encoder, nli_head=True)


def test_shared_is_the_default_only_where_it_works():
    assert IRRGNConfig(encoder_config=encoder_config("bert")).layout == "shared"
    assert IRRGNConfig(encoder_config=encoder_config("distilbert")).layout == "pairs"
    with pytest.raises(ValueError, match="layout='pairs' or 'joint'"):
        IRRGNConfig(encoder_config=encoder_config("distilbert"), layout="shared")


@pytest.mark.parametrize("field", [{"layout": "both"}, {"num_edge_types": 0}, {"max_length": 999}, {"scorer": False}])
def test_a_setting_that_cannot_work_is_named(field, checkpoints):
    with pytest.raises(ValueError, match=next(iter(field))):
        AutoModel.from_pretrained(checkpoints["irrgn"], **field)


def test_label_smoothing_leaves_padded_options_out():
    model, processor = make_model("irrgn", label_smoothing=0.1)
    output = model(**processor(ITEMS))
    losses = [
        torch.nn.functional.cross_entropy(row[: len(i["candidates"])], torch.tensor(i["label"]), label_smoothing=0.1)
        for row, i in zip(output.logits, ITEMS, strict=True)
    ]
    torch.testing.assert_close(output.loss, torch.stack(losses).mean())
