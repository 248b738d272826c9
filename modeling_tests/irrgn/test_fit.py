"""`fit`, `threshold`, `context`, and labels other than one right answer."""

import itertools
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, ndcg_score
from tiny import make_model

from irrgn_hf import ResponseSelectionPipeline
from irrgn_hf.items import read_grades
from irrgn_hf.metrics.ranking import graded_scores, recall_at_k, reciprocal_rank

RECORD = {"dialogue": ["hello there", "hi", "is the shop open ?"], "candidates": ["yes it is", "no", "i like tea"]}
LONG = "one two three four " * 200


def ranker(**config):
    model, processor = make_model("irrgn", **{"fit_weight": 1.0, "fit_scale": 1.0, "layout": "shared", **config})
    return ResponseSelectionPipeline(model=model, tokenizer=processor.tokenizer, device="cpu")


def fits(ranking):
    return {entry["text"]: entry["fit"] for entry in ranking}


@pytest.mark.parametrize("layout", ["shared", "pairs"])
@pytest.mark.parametrize("dialogue", [RECORD["dialogue"], [LONG, "is the shop open ?"], [LONG]])
def test_fit_is_the_same_whatever_the_other_candidates_and_records(layout, dialogue):
    pipe, texts = ranker(layout=layout, option_overlap=True), [*RECORD["candidates"], LONG]
    together = pipe([{"dialogue": dialogue, "candidates": texts}, RECORD])[0]
    alone = {text: pipe({"dialogue": dialogue, "candidates": [text]})[0] for text in texts}
    assert fits(together) == pytest.approx({text: entry["fit"] for text, entry in alone.items()}, abs=1e-5)
    assert len(set(fits(together).values())) == len(texts)
    assert {entry["score"] for entry in alone.values()} == {1.0}


def test_the_calibration_moves_fit_and_neither_score_nor_logit():
    raw, scaled = ranker()(RECORD), ranker(fit_scale=0.5, fit_shift=-1.0)(RECORD)
    assert [{**entry, "fit": 0} for entry in raw] == [{**entry, "fit": 0} for entry in scaled]
    expected = (torch.tensor([entry["fit"] for entry in raw]).logit() / 2 - 1).sigmoid()
    assert [entry["fit"] for entry in scaled] == pytest.approx(expected.tolist(), abs=1e-5)


def test_a_threshold_keeps_what_reaches_it_and_may_keep_nothing():
    pipe = ranker()
    whole = pipe(RECORD)
    middle = sorted(fits(whole).values())[1]
    assert pipe(RECORD, threshold=middle) == [entry for entry in whole if entry["fit"] >= middle]
    assert pipe([RECORD, RECORD], threshold=1) == [[], []]
    assert pipe.with_options(threshold=1)(RECORD, top_k=1) == []
    assert pipe(RECORD) == whole
    for bad in (1.5, -0.1, "high", float("nan")):
        with pytest.raises(ValueError, match="probability from 0 to 1"):
            pipe(RECORD, threshold=bad)


def test_a_model_says_where_its_fit_is_missing_or_not_calibrated():
    joint = ranker(layout="joint", fit_weight=0.0)
    assert set(fits(joint(RECORD)).values()) == {None}
    for call in (lambda: joint(RECORD, threshold=0.5), lambda: joint.predict([("a", "b")])):
        with pytest.raises(ValueError, match="gives no `fit`"):
            call()
    with pytest.warns(UserWarning, match="not calibrated"):
        ranker(fit_scale=None)(RECORD, threshold=0.5)


def test_the_output_tuple_grows_only_when_asked():
    pipe = ranker()
    batch = pipe.processor([RECORD])
    assert len(pipe.model(**batch, return_dict=False)) == 1
    assert pipe.model(**batch, output_fit=True).fit_logits.shape == (1, 3)


@pytest.mark.parametrize("layout", ["shared", "pairs", "joint", "separate"])
def test_context_is_read_however_long_the_dialogue(layout):
    pipe = ranker(layout=layout, fit_weight=0.0, max_length=64, max_turns=2)
    record = {**RECORD, "dialogue": [LONG] * 5, "context": "no tea"}
    features, (tokens,) = pipe.processor.encode(record), pipe.processor.tokenize(["no tea"])
    assert features["input_ids"][0][1 : 1 + len(tokens)] == tokens
    assert max(max(row) for row in features.get("position_ids", [range(len(features["input_ids"][0]))])) < 64
    assert pipe(record) != pipe({**record, "context": "the shop"})
    assert pipe(record) == pipe({**record, "context": ["no", "tea"]})
    assert pipe({**record, "context": " "}) == pipe({**record, "context": None})


def test_a_long_context_keeps_to_its_budget_and_is_marked_as_cut():
    pipe = ranker(max_length=128, max_context_length=10)
    features = pipe.processor.encode({**RECORD, "context": LONG})
    assert features["length"] == pipe.processor.encode(RECORD)["length"] + 10 + 1  # and its separator
    assert all(features["truncated"])
    with pytest.raises(ValueError, match="leaves too little"):
        pipe(RECORD, max_context_length=120)


def test_system_messages_are_context_by_a_flag_and_else_left_out_with_one_word():
    pipe = ranker()
    chat = {**RECORD, "dialogue": [{"role": "system", "content": "no tea"}, *RECORD["dialogue"]]}
    with warnings.catch_warnings(record=True, action="always") as said:
        assert pipe(chat, system_as_context=True) == pipe({**RECORD, "context": "no tea"})
        assert not said
        assert pipe(chat) == pipe(chat) == pipe({**RECORD, "system": "no tea"}) == pipe(RECORD)
    assert ["system_as_context" in str(each.message) for each in said] == [True]


@pytest.mark.parametrize(
    ("fields", "grades"),
    [
        ({"label": [0, 2]}, [1, 0, 1]),
        ({"Answers": "a; C"}, [1, 0, 1]),
        ({"answers": '["A", "C"]'}, [1, 0, 1]),
        ({"label": np.array([1])}, [0, 1, 0]),
        ({"label": []}, [0, 0, 0]),
        ({"answer": " None "}, [0, 0, 0]),
        ({"grades": [2, 0, 1], "label": 0}, [2, 0, 1]),
        ({"grades": "0,5; 0; 1"}, [0.5, 0, 1]),
        ({"labels": [True, False, False]}, [1, 0, 0]),
        ({"labels": ["urgent"], "label": 1}, [0, 1, 0]),
        ({"label": " ", "grades": ""}, None),
        ({"labels": ["billing"]}, None),
    ],
)
def test_labels_as_people_write_them(fields, grades):
    assert read_grades(fields, 3) == grades


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": [1, 0, 0]}, "Call that field 'grades'"),
        ({"label": [0, 3]}, "names none of its 3"),
        ({"grades": [1, 0]}, "2 grades for 3"),
        ({"grades": [1, -1, 0]}, "Use 0 for a wrong reply"),
        ({"grades": [1, None, "good"]}, "Use 0 for a wrong reply"),
    ],
)
def test_unclear_labels_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        read_grades(fields, 3)


def test_the_loss_takes_several_none_and_graded_answers():
    pipe = ranker()
    output = pipe.model(**pipe.processor([{**RECORD, "grades": [1, 0, 0.5]}, {**RECORD, "label": []}]), output_fit=True)
    ranking = -(torch.tensor([2, 0, 1]) / 3 * output.logits[0].log_softmax(0)).sum() / 2
    alone = torch.nn.functional.binary_cross_entropy_with_logits(
        output.fit_logits, torch.tensor([[1, 0, 0.5], [0] * 3])
    )
    assert output.loss.item() == pytest.approx((ranking + alone).item(), rel=1e-5)
    mixed = ranker(fit_weight=0.0).processor([{**RECORD, "label": 1}, {**RECORD, "label": [0, 2]}])
    assert mixed["labels"].tolist() == [[0, 1, 0], [1, 0, 1]]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=5))
def test_a_tie_earns_the_mean_over_all_orders(rows):
    scores, grades = np.array(rows).T
    grades[0] = max(1, grades[0])
    orders = [scores + np.array(order) / 10 for order in itertools.permutations(range(len(rows)))]
    best = np.flatnonzero(grades == grades.max())
    found = graded_scores(scores, grades)
    for name, measure in {"recall_at_2": lambda *item: recall_at_k(*item, 2), "mrr": reciprocal_rank}.items():
        assert found[name] == pytest.approx(np.mean([max(measure(order, at) for at in best) for order in orders]))
    precisions = [np.mean([(o[grades > 0] >= s).sum() / (o >= s).sum() for s in o[grades > 0]]) for o in orders]
    assert precisions[0] == pytest.approx(average_precision_score(grades > 0, orders[0]))
    assert found["map"] == pytest.approx(np.mean(precisions))
    assert found["ndcg"] == pytest.approx(ndcg_score([grades], [scores]))


def test_context_and_instructions_in_other_shapes_are_read_or_named():
    pipe, system = ranker(system_as_context=True), {"role": "system", "content": "no tea"}
    pair = {"prompt": [system, {"role": "user", "content": "hi"}], "chosen": "yes", "rejected": "no"}
    plain = {"dialogue": ["hi"], "candidates": ["yes", "no"]}
    expected = pipe({**plain, "context": "no tea"})
    assert pipe(pair) == pipe({**plain, "system": [system]}) == expected
    assert pipe({**plain, "context": [{"page_content": "no"}, None, "tea"]}) == expected
    with pytest.warns(UserWarning, match="not text"):
        assert pipe({**plain, "context": {"user_id": 7}}) == pipe(plain)
