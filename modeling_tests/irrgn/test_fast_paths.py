import pytest
import torch
from tiny import ITEMS, KINDS, RECORDS, make_model

from dialogue_common.common_pipeline import batches_by_length


@pytest.mark.parametrize("kind", KINDS)
def test_a_head_compiles_without_a_graph_break(kind):
    model, processor = make_model(kind)
    batch = processor(RECORDS[kind])
    expected = model(**batch).logits
    model.head.compile(fullgraph=True, backend="aot_eager")
    output = model(**batch)
    output.loss.backward()
    torch.testing.assert_close(output.logits, expected)


def test_debertas_kept_positions_follow_every_change_of_the_weights():
    model, processor = make_model("irrgn", "deberta-v2")
    batch, stack = processor(ITEMS), model.encoder.encoder
    attention = stack.layer[1].attention.self
    for weight in (
        stack.rel_embeddings.weight,
        stack.LayerNorm.bias,
        attention.key_proj.weight,
        attention.query_proj.bias,
    ):
        with torch.no_grad():
            model(**batch)
            kept = attention.projected[1]
            model(**batch)
            assert attention.projected[1] is kept
            weight.data.add_(torch.randn_like(weight))
            with_cache = model(**batch).logits
        torch.testing.assert_close(with_cache, model(**batch).logits, atol=1e-5, rtol=1e-4)


def test_with_many_candidates_the_encoders_work_is_linear_and_the_comparators_see_all():
    model, processor = make_model("irrgn")

    def encode(count):
        return {"dialogue": ["my red hat is lost"] * 8, "candidates": ["it is in the car"] * count}

    few, many = (processor.encode(encode(count))["input_ids"] for count in (200, 2000))
    assert len(many) < 2000 / 30
    assert sum(len(row) ** 2 for row in many) < 12 * sum(len(row) ** 2 for row in few)
    assert model(**processor(encode(200)), output_attentions=True).attention_after.shape[-2:] == (200, 200)


def test_batches_hold_records_of_like_length_within_both_limits():
    features = [{"input_ids": [[0] * length], "length": length} for length in (5, 90, 6, 30, 7, 31, 8)]
    assert list(batches_by_length(features, batch_size=3, batch_tokens=64)) == [[1], [5, 3], [6, 4, 2], [0]]
