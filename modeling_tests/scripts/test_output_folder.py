"""Training loses nothing that its folder held."""

import errno
import json
import tempfile

import pytest
from dialogue_examples import run_dialeval, run_mutual
from tiny import ITEMS, SAMPLES, write_lines
from transformers import Trainer

from dialogue_hf.training import release
from dialogue_hf.training.run import exit_on_error
from dialogue_hf.training.runner import Task
from irrgn_hf import items


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def train(encoder, out):
    def call(*flags, script=run_mutual):
        start = ["--model_name_or_path", encoder, "--output_dir", out, "--max_steps", 2, "--disable_tqdm", True]
        return script.main([str(flag) for flag in [*start, *flags]])

    return call


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name[0] != "."}


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["README.md", "config.json", "model.safetensors", "notes.txt", "all_results.json"])
def test_a_folder_with_a_users_own_file_is_refused(name, train, out):
    out.mkdir()
    (out / name).write_text("{}")
    with pytest.raises(ValueError, match=rf"did not write \({name}\)"):
        train()
    assert contents(out) == {name: b"{}"}


def test_our_own_output_trains_again_and_keeps_the_old_model_until_the_new_is_whole(train, out, monkeypatch):
    train()
    (out / "requirements.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"did not write \(requirements"):
        train()
    (out / "requirements.txt").rename(out / "notes.txt")
    train("--num_edge_types", 2)
    before = contents(out)
    assert (before["notes.txt"], json.loads(before["config.json"])["num_edge_types"]) == (b"mine", 2)
    monkeypatch.setattr(release, "write_companions", interrupt)  # the new config and weights are written by then
    with pytest.raises(KeyboardInterrupt):
        train("--num_edge_types", 3)
    assert all(contents(out)[name] == before[name] for name in before if "predictions" not in name)


def test_an_interrupted_run_is_resumed_with_its_own_data_or_given_up_on_purpose(
    train, out, monkeypatch, tmp_path, capsys
):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Trainer, "predict", interrupt)
        exit_on_error(lambda: train("--save_steps", 1))
    assert "Interrupted." in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"interrupted run, up to checkpoint-2.*--resume_from_checkpoint last"):
        train()
    resume = ["--resume_from_checkpoint", "last"]
    with pytest.raises(ValueError, match="trained on other data"):
        train(*resume, "--train_file", write_lines(tmp_path / "other.jsonl", ITEMS))
    weights = out / "checkpoint-2" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    for flags in (resume, ["--model_name_or_path", weights.parent, "--overwrite_output_dir"]):
        with pytest.raises(ValueError, match="checkpoint-2 are damaged"):
            train(*flags)
    assert str(train("--overwrite_output_dir")["eval_loss"]) in (out / "all_results.json").read_text()


def test_a_read_only_folder_is_named_before_training(train, out, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(PermissionError, match=f"The folder {out} is read-only"):
        train()


def test_a_card_says_what_the_flags_say_of_a_known_corpus(train, out):
    train("--data_name", "Our copy", "--data_terms", "Ours alone.")
    assert "32 records of Our copy. Terms: Ours alone." in (out / "README.md").read_text()


def test_test_predictions_can_be_limited(train, out):
    assert train("--test_file", SAMPLES / "replies" / "dev.jsonl", "--max_predict_samples", 3)["test_samples"] == 3
    assert len((out / "predictions.tsv").read_text().splitlines()) == 3


def test_each_record_is_parsed_once(train, monkeypatch):
    parses, parse = [], items._read_turns
    monkeypatch.setattr(items, "_read_turns", lambda dialogue: parses.append(dialogue) or parse(dialogue))
    train()
    assert len(parses) == 32 + 8 + 1  # and the card's example


def test_a_mistyped_rating_names_its_line(train, tmp_path):
    text = (SAMPLES / "tickets_labelled.csv").read_text().replace("solution,\n", "solution,55\n", 1)
    (tmp_path / "rated.csv").write_text(text.replace("problem,5\n", "problem,\n", 1))
    flags = ["--task", "quality", "--train_file", tmp_path / "rated.csv"]
    with pytest.raises(ValueError, match=r"rated\.csv, line 3: the rating 55 lies far from .* 1 to 5"):
        train(*flags, script=run_dialeval)
    assert train(*flags, "--scale", 1, 60, script=run_dialeval)["train_samples"] == 12


def test_preference_pairs_train_and_the_right_reply_is_not_always_first(train, tmp_path, monkeypatch):
    pairs = [{"prompt": f"my key {number}", "chosen": "yes", "rejected": "no"} for number in range(12)]
    seen = []
    monkeypatch.setattr(Task, "fit", lambda task, _: seen.extend(task.train_data) or {"train_samples": 12})
    train("--train_file", write_lines(tmp_path / "pairs.jsonl", pairs), "--layout", "pairs")
    assert {item["labels"] for item in seen} == {0, 1}
    assert len({item["input_ids"][item["labels"]][-2] for item in seen}) == 1
