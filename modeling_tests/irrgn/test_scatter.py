import sys

import pytest
import torch
from tiny import ITEMS, make_model
from transformers import AutoModel

from irrgn_hf.reasoner import dense_aggregate, scatter_aggregate


@pytest.mark.parametrize("hard", [False, True])
def test_the_scatter_back_end_equals_the_dense_one_in_outputs_and_gradients(hard):
    pytest.importorskip("torch_scatter", reason="torch-scatter is absent; `make test-scatter` builds it")
    results = []
    for backend, aggregate in (("dense", dense_aggregate), ("scatter", scatter_aggregate)):
        model, processor = make_model("irrgn", graph_backend=backend, hard_edge_types=hard)
        assert model.head.reasoner.layers[0].aggregate is aggregate
        output = model(**processor(ITEMS))
        output.loss.backward()
        results.append([output.logits, *(weight.grad for weight in model.parameters())])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_a_checkpoint_never_needs_torch_scatter(checkpoints, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_scatter", None)
    with pytest.warns(UserWarning, match="dense back end"):
        loaded = AutoModel.from_pretrained(checkpoints["irrgn"], graph_backend="scatter")
    model, processor = make_model("irrgn")
    torch.testing.assert_close(loaded(**processor(ITEMS)).logits, model(**processor(ITEMS)).logits)
