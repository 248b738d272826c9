"""The Dialogue-BERT that comes with the package."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from conftest import USERS_ENVIRONMENT
from stranger import as_stranger
from tiny import DIALOGUES, ROOT, approx, encoder_config, make_tokenizer, read_lines, save_encoder, write_lines
from transformers import AutoModel, AutoProcessor

import dialogue_hf as dhf
from corpus.chat_files import CHECKS, read_chats
from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertForSupport
from dialogue_hf.evaluation.agreement import auc
from dialogue_hf.judges import turn_vectors
from dialogue_hf.pretrained.adapters import FOLDERS


def test_one_pass_gives_everything(tiny_support, cli, tmp_path, monkeypatch):
    forward, calls = DialogueBertForSupport.forward, []
    monkeypatch.setattr(DialogueBertForSupport, "forward", lambda *a, **k: calls.append(1) or forward(*a, **k))
    first, *_ = read_lines(cli("analyze", write_lines(tmp_path / "in.jsonl", DIALOGUES)).out)
    assert (len(calls), tuple(first["checks"]), list(first["quality"])) == (1, CHECKS, ["A", "S", "E"])
    assert [len(turn["probabilities"]) for turn in first["nuggets"]] == [4, 3, 4]
    assert first["checks"]["upset"]["turn"] in (0, 2)
    entry, *_ = json.loads(cli("analyze", tmp_path / "in.jsonl", "--format", "dialeval").out)
    assert entry["nugget"] == approx([turn["probabilities"] for turn in first["nuggets"]])


def test_the_adapter_gives_the_model_that_was_trained(tiny_support):
    assert dhf.load("support")(DIALOGUES) == approx(dhf.load(tiny_support / "whole")(DIALOGUES), 5e-3)


def test_it_saves_as_an_ordinary_checkpoint_from_which_each_task_loads_its_head(tiny_support, tmp_path):
    (pipe := dhf.load("support")).save_pretrained(tmp_path / "model")
    expected, model = pipe(DIALOGUES), AutoModel.from_pretrained(tmp_path / "model")
    assert model(**AutoProcessor.from_pretrained(tmp_path / "model")(DIALOGUES)).loss > 0
    code = f"from transformers import pipeline\nanswer = pipeline(model='model', trust_remote_code=True)({DIALOGUES})"
    assert as_stranger(code, tmp_path) == approx(expected)
    for model_class, key in ((DialogueBertForNuggetDetection, "nuggets"), (DialogueBertForQuality, "quality")):
        part = model_class.from_pretrained(tmp_path / "model")
        model_class.pipeline_class(model=part, tokenizer=pipe.tokenizer).save_pretrained(tmp_path / key)
        assert type(part) is model_class
        assert dhf.load(tmp_path / key)(DIALOGUES) == approx([result[key] for result in expected])


def test_its_export_gives_all_its_results(tiny_support, tmp_path):
    dhf.export("support", tmp_path / "onnx")
    assert dhf.load(tmp_path / "onnx")(DIALOGUES) == approx(dhf.load("support")(DIALOGUES))


def test_a_missing_or_wrong_encoder_says_what_to_fetch(tmp_path):
    fetch = "hf download ibm-granite/granite-embedding-107m-multilingual --revision [0-9a-f]{40} "
    with pytest.raises(OSError, match=f"{fetch}.*DIALOGUE_HF_SUPPORT_ENCODER"):
        dhf.load("support")
    with pytest.raises(ValueError, match=f"is not the encoder.*{fetch}"):
        dhf.load("support", encoder=save_encoder(tmp_path, "bert"))


def test_a_local_folder_of_its_name_wins(checkpoints, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "support").symlink_to(checkpoints["quality"])
    assert dhf.load("support").task == "dialogue-quality"


def test_the_corpus_is_whole_and_the_held_out_chats_are_not_in_it():
    chats, held_out = read_chats(), read_chats(ROOT / "corpus" / "held_out")
    texts = {tuple(turn.text for turn in chat.turns) for chat in chats + held_out}
    assert len(texts) == len(chats) + len(held_out) >= 1600
    for chat in chats + held_out:
        assert {name for name in CHECKS[1:] if chat.checks[name] >= 0.5} <= {m for t in chat.turns for m in t.marks}, (
            chat.id
        )


def test_the_shipped_weights_are_small_and_judge_chats_that_they_never_saw(tmp_path):
    assert sum(path.stat().st_size for path in FOLDERS["support"].iterdir()) < 10_000_000
    chats = read_chats(ROOT / "corpus" / "held_out")[::2]
    command = [
        sys.executable,
        "-m",
        "dialogue_cli",
        "analyze",
        write_lines(tmp_path / "in.jsonl", [c.record for c in chats]),
    ]
    done = subprocess.run(command, env=USERS_ENVIRONMENT | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    if "the Hub did not supply it" in done.stderr:
        pytest.skip("the encoder is not in the cache, and the Hub cannot be reached")
    assert done.returncode == 0, done.stderr
    lines = read_lines(done.stdout)
    for name in CHECKS:
        truth = torch.tensor([chat.checks[name] >= 0.5 for chat in chats]).numpy()
        assert auc(truth, torch.tensor([line["checks"][name]["score"] for line in lines]).numpy()) > 0.8, name
    pairs = [pair for c, line in zip(chats, lines, strict=True) for pair in zip(c.turns, line["nuggets"], strict=True)]
    assert sum(turn.nugget == found["label"] for turn, found in pairs) > 0.7 * len(pairs)


def test_a_folder_of_tickets_named_support_is_no_model(tiny_support, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "support").mkdir()
    assert "nuggets" in dhf.analyze([[{"role": "user", "content": "help"}]])[0]


def test_analysis_keeps_half_precision_embeddings_as_they_are_and_gives_the_same_results(tiny_support, tmp_path):
    folder = shutil.copytree(tiny_support / "encoder", tmp_path / "encoder")
    AutoModel.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    whole, lean = (dhf.load("support", encoder=folder, task=task) for task in (None, "analyze"))
    assert [each.model.get_input_embeddings().weight.dtype for each in (whole, lean)] == [torch.float32, torch.bfloat16]
    assert lean({"turns": [{"role": "user", "content": "my key"}]}) == whole(
        {"turns": [{"role": "user", "content": "my key"}]}
    )


@pytest.mark.parametrize(("family", "pooling"), [("bert", "cls"), ("bert", "mean"), ("roberta", "cls")])
def test_packed_and_remembered_turns_give_the_pipelines_results(family, pooling, monkeypatch):
    encoder = encoder_config(family, type_vocab_size=2)
    config = DialogueBertForNuggetDetection.config_class(
        encoder_config=encoder, encoding_level="sentence", turn_pooling=pooling
    )
    model, encoded = DialogueBertForNuggetDetection(config), []
    pipe = model.pipeline_class(model=model, tokenizer=make_tokenizer(family), device="cpu")
    pack = turn_vectors.packed_vectors
    monkeypatch.setattr(turn_vectors, "packed_vectors", lambda m, rows, *a: encoded.extend(rows) or pack(m, rows, *a))
    chats = [*DIALOGUES, {"turns": [{"role": "user", "content": "my hat " * 200}]}] * 20
    assert [line["nuggets"] for line in dhf.analyze(chats, pipe)] == approx(pipe(chats))
    assert len(encoded) == 11
