"""`train ratings` and `train labels`."""

import json

import numpy as np
import pytest
from scipy import special, stats
from stranger import as_stranger
from tiny import SAMPLES, WORDS, approx, read_lines, write_lines
from transformers import AutoModel

import dialogue_hf as dhf
from dialogue_hf.evaluation import agreement
from dialogue_hf.training.linear_heads import Ratings
from dialogue_hf.training.verdicts import verdict

pytestmark = pytest.mark.usefixtures("built_in_checks")


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(agreement, "RESAMPLES", 100)


def ratings_target(count, effects, seed):
    """Ratings from 1 to 5 that follow seven outputs and eight dimensions of a vector by these effects."""
    draw = np.random.default_rng(seed)
    inputs = draw.normal(size=(count, 15))
    given = np.clip(np.round(3 + inputs[:, list(effects)] @ list(effects.values()) + draw.normal(size=count)), 1, 5)
    points = np.arange(5, 0, -1)
    return Ratings(inputs, 7, 1.0 * (given[:, None] == points), np.arange(count), inputs[:, 6:7], points, inputs[:, 0])


def fitted(target):
    head, weights, biases = target.fitted(0)
    return head, lambda inputs: special.softmax(inputs @ weights.T + biases, axis=1)


def test_thirty_ratings_are_not_clearly_worse_than_none_even_if_they_are_noise():
    test = ratings_target(2000, {0: -1.0}, 99)
    start = agreement.rank_correlation(test.ratings, -test.inputs[:, 0])
    for effects, allowed in (({0: -1.0}, 0.01), ({0: 0.0}, 0.15)):
        models = [fitted(ratings_target(30, effects, seed))[1] for seed in range(10)]
        found = [agreement.rank_correlation(test.ratings, model(test.inputs) @ test.points) for model in models]
        assert np.mean(found) > start - allowed


def test_hundreds_of_ratings_earn_the_dense_layer_and_give_calibrated_probabilities():
    effects = {0: -0.5, 9: 1.0}
    head, model = fitted(ratings_target(600, effects, 0))
    test = ratings_target(4000, effects, 1)
    poor, is_poor = model(test.inputs)[:, 3:].sum(1), test.ratings <= 2
    assert head.vector_penalty
    for part in np.array_split(np.argsort(poor), 4):
        assert poor[part].mean() == pytest.approx(is_poor[part].mean(), abs=0.06)


@pytest.mark.parametrize(
    ("effects", "opening"),
    [({0: 0.0}, "Do not rely"), ({0: -1.0}, "This model is no clear gain"), ({0: -0.3, 2: 1.0}, "Use this model")],
)
def test_the_verdict_follows_the_held_out_scores(effects, opening):
    target = ratings_target(200, effects, 0)
    measures = target.measures(target.held_out(None, np.arange(200), 0), 0)
    found = verdict("ratings", {"rating": {"examples": 200, "measures": measures}})
    assert (found["text"][: len(opening)], found["use"]) == (opening, opening.startswith("Use"))
    assert (measures["auc"]["average"]["value"], measures["rank_correlation"]["average"]["value"]) == (0.5, 0)


def test_the_measures_are_the_usual_ones():
    truth, scores = np.array([0, 0, 1, 1, 2, 2]), np.array([0.1, 0.5, 0.5, 0.2, 0.9, 0.7])
    assert agreement.rank_correlation(truth, scores) == approx(stats.spearmanr(truth, scores).statistic)
    assert agreement.auc(truth > 0, scores) == 6.5 / 8
    assert agreement.macro_f1(truth, np.eye(3)[[0, 1, 1, 1, 2, 0]]) == approx((1 / 2 + 4 / 5 + 2 / 3) / 3)


def test_a_partly_rated_export_gives_a_model_that_stands_alone_and_carries_its_verdict(cli, tmp_path):
    lines = (SAMPLES / "support_export.csv").read_text().splitlines()
    rated = [f"{line},{int(line[:4]) % 5 + 1 if line < '2031' else ''}" for line in lines[1:]]
    (tmp_path / "in.csv").write_text("\n".join([f"{lines[0]},rating", *rated]))
    told = cli("train", "ratings", tmp_path / "in.csv", "--output", tmp_path / "model")
    assert "30 of 40 tickets have ratings" in told.err
    assert all(name in told.out for name in ("rank correlation", "AUC", "checks alone", "length alone", "the average"))
    model = AutoModel.from_pretrained(tmp_path / "model")
    text = model.config.verdict["text"]
    assert (type(model).__name__, told.out.splitlines()[-1]) == ("DialogueBertForQuality", text)
    assert text in (tmp_path / "model" / "README.md").read_text()

    analyze = ["analyze", tmp_path / "in.csv", "--model", tmp_path / "model", "--also", tmp_path / "report.html"]
    results = read_lines(cli(*analyze).out)
    assert text in (tmp_path / "report.html").read_text()
    expected = [line["quality"]["rating"]["expected"] for line in results]
    assert stats.spearmanr(expected, [line["risk"] for line in results]).statistic < -0.99  # the start is kept
    records = dhf.read_tickets(tmp_path / "in.csv")[:2]
    code = f"from transformers import pipeline\nanswer = pipeline(model='model', trust_remote_code=True)({records})"
    assert as_stranger(code, tmp_path) == approx([line["quality"] for line in results[:2]])


def test_turn_labels_are_learned_from_the_turns_that_have_them(encoder, tmp_path):
    rows = []
    for number in range(80):
        label = ("lost", "thanks")[number % 2]
        rows.append({"id": number, "sender": "user", "text": f"{label} {label} {WORDS[number % 7]}", "label": label})
        rows += [{"id": number, "sender": "agent", "text": "yes", "label": "reply"}, {**rows[-1], "label": None}]
    results = dhf.train("labels", rows, tmp_path, encoder=encoder)
    scores = results["targets"]["customer"]["measures"]["accuracy"]
    assert scores["model"]["value"] > 0.9 > scores["average"]["value"]
    assert json.loads((tmp_path / "all_results.json").read_text()) == results
    (line,) = dhf.analyze(rows[3:5], [tmp_path])
    assert [turn["label"] for turn in line["nuggets"]] == ["thanks", "reply"]


def test_too_few_or_equal_ratings_and_a_users_folder_are_refused(encoder, tmp_path):
    def train(ratings, folder="model"):
        chats = [{"messages": [{"role": "user", "content": f"hat {n}"}], "rating": r} for n, r in enumerate(ratings)]
        dhf.train(
            "ratings", write_lines(tmp_path / "in.jsonl", chats), tmp_path / folder, encoder=encoder, scale=(1, 5)
        )

    with pytest.raises(ValueError, match="has 3 tickets with ratings, and training needs 8"):
        train([1, 2, 3, None])
    with pytest.raises(ValueError, match="never differ"):
        train([3] * 9)
    with pytest.raises(ValueError, match="did not write"):
        train([1, 2] * 5, ".")


def test_files_with_different_scales_are_refused(tmp_path):
    for name, ratings in (("a", ["good", "bad"] * 3), ("b", [1, 5, 4])):
        write_lines(
            tmp_path / name,
            [{"turns": [{"role": "user", "content": name * n}], "rating": r} for n, r in enumerate(ratings, 1)],
        )
    with pytest.raises(ValueError, match=r"0 to 1 in .*a, 1 to 5 in"):
        dhf.train("ratings", [tmp_path / "a", tmp_path / "b"], tmp_path / "model")
