import json
from collections import Counter

import pytest
from dialogue_examples import run_dialeval
from tiny import DIALOGUES, WORDS, approx, dialogue, make_model, write_lines
from transformers import AutoModel, AutoProcessor

from dialogue_bert_hf.dialogues import Dialogue
from dialogue_bert_hf.scoring import Scorer
from dialogue_bert_hf.submissions import Prediction, from_logits
from dialogue_bert_hf.temperature import fit_temperature, temper


def noise(count):
    """Dialogues whose text says nothing of their ratings: four in five get 2."""
    texts = [f"{WORDS[n % 20]} {WORDS[n // 20]}" for n in range(count)]
    ratings = [(2, 2, 2) if n % 5 else (-2, 0, 1) for n in range(count)]
    return [dialogue(n, ("CNUG0", texts[n]), ("HNUG", "yes"), quality=ratings[n]) for n in range(count)]


@pytest.fixture
def train(encoder, tmp_path):
    def call(records, *flags, task="quality", dev=DIALOGUES, out="out"):
        start = ["--task", task, "--train_file", write_lines(tmp_path / "train.jsonl", records)]
        start += ["--validation_file", write_lines(tmp_path / "dev.jsonl", dev)] if dev else []
        start += ["--model_name_or_path", encoder, "--output_dir", tmp_path / out, "--num_train_epochs", 1]
        return run_dialeval.main([str(flag) for flag in [*start, "--disable_tqdm", True, *flags]])

    return call


@pytest.mark.parametrize("kind", ["nugget", "quality"])
def test_a_temperature_changes_predictions_as_temper_does_and_leaves_training_alone(kind):
    (plain, processor), (sharp, _) = make_model(kind), make_model(kind, temperature=0.5)
    batch, senders = processor(DIALOGUES[:1]), ["customer", "helpdesk", "customer"]
    before, after = (from_logits(m.config, m(**batch).logits[0].detach(), senders) for m in (plain, sharp))
    assert after != before
    assert after.to_json(0) == approx(temper([before], 0.5)[0].to_json(0))
    assert sharp.train()(**batch).loss == plain.train()(**batch).loss
    with pytest.raises(ValueError, match="temperature is 0"):
        make_model(kind, temperature=0)


@pytest.mark.parametrize(("votes", "expected"), [((2, 1), 1.0), ((4, 1), 0.5), ((1, 0), 0.125), ((1, 1), 4.0)])
def test_the_fitted_temperature_brings_the_run_closest_to_the_gold(votes, expected):
    gold = Dialogue([], [], quality={"S": +Counter({1: votes[0], 0: votes[1]})})
    run = Prediction(quality={"S": {1: 2 / 3, 0: 1 / 3}})
    assert fit_temperature(Scorer(scales={"S": [1, 0]}), [gold], [run]) == expected


def test_a_temperature_alone_does_not_pass_for_learning(train, tmp_path, capsys):
    results = train(noise(100), "--tuning_split", 0.25, "--head_learning_rate", 0, dev=noise(10))
    assert (results["train_samples"], results["tuning_samples"], results["temperature"]) == (75, 25, 0.125)
    assert results["eval_nmd"] < 0.8 * results["prior_nmd"]
    assert results["eval_nmd"] == pytest.approx(results["tempered_prior_nmd"], abs=1e-4)
    assert "Warning: The model is no better" in capsys.readouterr().err
    assert "Prior with its own temperature" in (tmp_path / "out" / "README.md").read_text()
    model = AutoModel.from_pretrained(tmp_path / "out")
    pipe = model.pipeline_class(model=model, processor=AutoProcessor.from_pretrained(tmp_path / "out"))
    first = json.loads((tmp_path / "out" / "predictions.json").read_text())[0]
    assert pipe(noise(1)[0])["A"]["probabilities"] == approx(first["quality"]["A"])
    assert AutoModel.from_pretrained(tmp_path / "out", temperature=1.0).head.dense.config.temperature == 1

    train(DIALOGUES[:1], "--model_name_or_path", tmp_path / "out", dev=None, out="further")
    assert AutoModel.from_pretrained(tmp_path / "further").config.temperature == 1


def test_the_slice_chooses_the_checkpoint_without_dev_data_and_a_given_temperature_stays(train, tmp_path):
    assert train(noise(100), "--tuning_split", 0.25, "--temperature", 2, dev=None)["temperature"] == 2
    state = json.loads(next((tmp_path / "out").glob("checkpoint-*/trainer_state.json")).read_text())
    assert state["best_metric"] == min(entry["eval_nmd"] for entry in state["log_history"] if "eval_nmd" in entry)


def test_too_few_dialogues_all_train(train, capsys):
    assert train(DIALOGUES)["train_samples"] == 4
    assert "no temperature is fitted" in capsys.readouterr().err
    with pytest.raises(ValueError, match="--tuning_split is 15"):
        train(DIALOGUES, "--tuning_split", 15)


@pytest.mark.parametrize(("task", "measure"), [("nugget", "jsd"), ("quality", "nmd")])
def test_a_head_starts_at_the_training_prior(train, task, measure):
    records = noise(10) if task == "quality" else DIALOGUES  # the three scales differ in length
    still = ["--learning_rate", 0, "--head_learning_rate", 0]
    results = train(records, "--start_at_prior", True, *still, task=task, dev=records)
    assert results[f"eval_{measure}"] == pytest.approx(results[f"prior_{measure}"], abs=1e-3)
