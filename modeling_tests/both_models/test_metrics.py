import itertools
import json
from types import SimpleNamespace

import evaluate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import FIXTURES

import dialogue_bert_hf.metrics
import irrgn_hf.metrics
from dialogue_bert_hf.metrics import distances
from irrgn_hf.metrics.ranking import recall_at_k, reciprocal_rank

OFFICIAL = json.loads((FIXTURES / "scorer_values.json").read_text())
DISTANCES = ["jsd", "rnss", "nmd", "rsnod"]


def test_the_ranking_modules_load_offline_and_give_chance_for_constant_scores():
    recall, mrr = (evaluate.load(irrgn_hf.metrics.METRIC_PATHS[name]) for name in ("recall_at_k", "mrr"))
    result = evaluate.combine([recall, mrr]).compute(predictions=[[1.0] * 4] * 2, references=[0, 3])
    assert result == pytest.approx({"recall_at_1": 0.25, "recall_at_2": 0.5, "mrr": 25 / 48})
    assert recall.compute(predictions=[[3, 2, 1], [1, 1 + 1e-12]], references=[2, 0], k=1) == {"recall_at_1": 0}


@given(st.lists(st.integers(0, 2), min_size=1, max_size=5), st.integers(1, 3))
def test_a_tie_earns_the_mean_over_all_ways_to_break_it(scores, k):
    orders = itertools.permutations(range(len(scores)))
    ranks = np.array([sorted(order, key=lambda index: -scores[index]).index(0) + 1 for order in orders])
    assert recall_at_k(scores, 0, k) == pytest.approx((ranks <= k).mean())
    assert reciprocal_rank(scores, 0) == pytest.approx((1 / ranks).mean())


@pytest.mark.parametrize(("scores", "answer"), [([1, float("nan")], 0), ([1, 2], 2), ([1, 2], -1)])
def test_scores_without_an_order_or_an_answer_are_refused(scores, answer):
    with pytest.raises(ValueError, match=r"NaN|names none"):
        reciprocal_rank(scores, answer)


def test_trainers_padding_never_outranks_a_real_option():
    output = SimpleNamespace(predictions=np.array([[-300.0, -400.0, -100.0]]), label_ids=np.array([0]))
    assert irrgn_hf.metrics.compute_metrics(output)["recall_at_1"] == 1


@pytest.mark.parametrize("name", DISTANCES)
def test_each_distance_agrees_with_the_organisers_scorer(name):
    pairs = OFFICIAL["pairs"]
    for pair in pairs:
        assert getattr(distances, name)(pair["prediction"], pair["reference"]) == pytest.approx(pair[name], abs=1e-9)
    result = evaluate.load(dialogue_bert_hf.metrics.METRIC_PATHS[name]).compute(
        predictions=[pair["prediction"] for pair in pairs], references=[pair["reference"] for pair in pairs]
    )
    assert result == pytest.approx({name: np.mean([pair[name] for pair in pairs])}, abs=1e-9)


def weights(size):
    return st.lists(st.just(0.0) | st.floats(0, 1e6), min_size=size, max_size=size).filter(any)


@pytest.mark.parametrize("name", DISTANCES)
@given(st.integers(2, 7).flatmap(lambda size: st.tuples(weights(size), weights(size))))
def test_a_distance_is_bounded_symmetric_and_zero_on_equal_inputs(name, pair):
    distance, (p, g) = getattr(distances, name), pair
    assert 0 <= distance(p, g) <= 1 + 1e-12
    assert distance(p, g) == pytest.approx(distance(g, p), abs=1e-12)
    assert distance(p, p) == 0
    assert distance(p, [4 * value for value in p]) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("prediction", [[0, 0], [-1, 2], [1, float("nan")], [1, 1, 1]])
def test_what_is_no_distribution_is_refused(name, prediction):
    with pytest.raises(ValueError, match=r"no distribution|3 bins"):
        getattr(distances, name)(prediction, [1, 1])
