import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import ITEMS, make_model

from irrgn_hf.overlap import OVERLAP_SIZE, overlaps


def test_the_option_that_the_others_are_edits_of_has_nothing_of_its_own():
    table = np.array(overlaps([[1, 2, 3], [9, 2, 3], [1, 8, 3], [1, 2, 7]]))
    assert table[:, 1] == pytest.approx(np.array([-0.75, 0.25, 0.25, 0.25]) * math.log(2))
    assert table[:, 0].argmax() == table[:, 2].argmin() == table[:, 4].argmax() == 0


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1, max_size=6))
def test_overlaps_are_finite_and_ignore_the_options_order(options):
    table = np.array(overlaps(options))
    assert table.shape == (len(options), OVERLAP_SIZE)
    assert np.isfinite(table).all()
    assert np.array(overlaps(options[::-1])) == pytest.approx(table[::-1])


@pytest.mark.parametrize("layout", ["shared", "pairs", "joint"])
def test_the_scores_use_the_overlaps_whatever_else_is_in_the_batch(layout):
    model, processor = make_model("irrgn", option_overlap=True, layout=layout)
    record = {"dialogue": ["i lost my hat"], "candidates": ["a red hat", "a hat", "no"]}
    batch = dict(processor(record))
    logits = model(**batch).logits
    wide = {"dialogue": ["help"], "candidates": ["no", "yes", "my hat", "a phone", "where"]}
    torch.testing.assert_close(model(**processor([record, wide])).logits[:1, :3], logits)
    assert not torch.allclose(model(**batch | {"overlaps": 0 * batch["overlaps"]}).logits, logits)
    vectors = model.node_vectors(**batch)
    torch.testing.assert_close(model(**batch, cached_vectors=vectors).logits, logits)
    with pytest.raises(ValueError, match="needs `overlaps`"):
        model(**batch | {"overlaps": None})


def test_the_graph_can_narrow_from_layer_to_layer():
    model, processor = make_model("irrgn", graph_inner_size=12, graph_hidden_size=4, comparator_heads=2)
    assert [layer.self_loop.out_features for layer in model.head.reasoner.layers] == [12, 4]
    assert model(**processor(ITEMS)).loss.isfinite()
