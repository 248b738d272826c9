import json

import pytest
from tiny import FIXTURES, ROOT

from dialogue_bert_hf import baselines
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.schemes import infer_labels
from dialogue_bert_hf.scoring import Scorer
from dialogue_bert_hf.submissions import Prediction, read_prediction

OFFICIAL = json.loads((FIXTURES / "scorer_values.json").read_text())


def gold(*votes):
    """A customer's turn and a helpdesk's, with each annotator's (customer label, helpdesk label, stars)."""
    turns = [{"sender": sender, "utterances": []} for sender in ("customer", "helpdesk")]
    return read_dialogue({"turns": turns, "annotations": [{"nugget": v[:2], "quality": {"S": v[2]}} for v in votes]})


@pytest.mark.parametrize("alpha", ["0.5", "0.8"])
def test_averages_agree_with_the_organisers_scorer(alpha):
    by_id = {entry["id"]: read_prediction(entry) for entry in OFFICIAL["run"]}
    dialogues, run = [read_dialogue(d) for d in OFFICIAL["gold"]], [by_id[d["id"]] for d in OFFICIAL["gold"]]
    scores = Scorer.for_runs(dialogues, [run], float(alpha)).score(dialogues, run)
    expected = OFFICIAL["expected"][alpha]
    flat = {f"{metric}_{name}": value for metric, each in expected["quality"].items() for name, value in each.items()}
    means = {metric: sum(each.values()) / 3 for metric, each in expected["quality"].items()}
    assert scores == pytest.approx({**expected["nugget"], **flat, **means}, abs=1e-9)


def test_a_role_that_alone_has_labels_counts_alone_and_a_missing_label_is_zero():
    dialogues, run = [gold((None, "O", 1))], [Prediction(nugget=[{}, {"X": 1.0}])]
    assert Scorer.for_runs(dialogues, [run], alpha=0.9).score(dialogues, run) == pytest.approx({"jsd": 1, "rnss": 1})


def test_a_scale_spans_gold_and_run_unless_it_is_given():
    dialogues, run = [gold((None, None, 1))], [Prediction(quality={"S": {3: 1.0}})]
    assert Scorer.for_runs(dialogues, [run]).score(dialogues, run)["nmd"] == 1
    assert Scorer.for_runs(dialogues, [run], scale=(1, 5)).score(dialogues, run)["nmd"] == 0.5


def test_a_label_that_dch2_lacks_is_an_error_where_the_gold_is_dch2s():
    dialogues, run = [gold(("CNUG", "HNUG", 1))], [Prediction(nugget=[{"CNaN": 1.0}, {"HNUG0": 1.0}])]
    with pytest.raises(ValueError, match="turn 2 has the label 'HNUG0'"):
        Scorer.for_runs(dialogues, [run]).score(dialogues, run)


def test_the_baselines():
    scorer = Scorer({"customer": [], "helpdesk": ["O", "X"]}, {"S": [1, 0]})
    dev = [gold((None, "X", 0), (None, "X", 1), (None, "O", 1))]
    training = [gold((None, "O", 1)), gold((None, "O", 0), (None, "X", 0))]
    assert baselines.uniform(scorer, dev) == [Prediction([{}, {"O": 0.5, "X": 0.5}], {"S": {1: 0.5, 0: 0.5}})]
    assert baselines.popularity(scorer, dev) == [Prediction([{}, {"O": 0, "X": 1}], {"S": {1: 1, 0: 0}})]
    assert baselines.prior(scorer, dev, training) == [Prediction([{}, {"O": 0.75, "X": 0.25}], {"S": {1: 0.5, 0: 0.5}})]


@pytest.mark.parametrize(("corpus", "floor"), [("sgd", 0.6796), ("dbdc3", 0.0534), ("crosswoz", 0.2686)])
def test_the_prior_gives_the_documented_floor_on_the_real_corpus(corpus, floor):
    if not (ROOT / "data" / corpus).is_dir():
        pytest.skip(f"data/{corpus} is absent")
    training, dev = (
        [read_dialogue(d) for d in json.loads((ROOT / "data" / corpus / f"{split}.json").read_text())]
        for split in ("train", "dev")
    )
    scorer = Scorer(infer_labels(training))
    assert scorer.score(dev, baselines.prior(scorer, dev, training))["jsd"] == pytest.approx(floor, abs=5e-5)
