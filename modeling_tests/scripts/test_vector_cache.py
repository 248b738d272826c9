import json

import pytest
import torch
from dialogue_examples import run_dialeval, run_mutual
from safetensors.torch import load_file
from tiny import DIALOGUES, ITEMS, RECORDS, save_encoder, write_lines

from dialogue_hf.training.release import Release
from irrgn_hf import IRRGNForMultipleChoice


@pytest.fixture
def train(encoder, tmp_path):
    def call(kind, *flags, records=None, out="out"):
        data = write_lines(tmp_path / "data.jsonl", records or RECORDS[kind])
        script, task = (run_mutual, []) if kind == "irrgn" else (run_dialeval, ["--task", kind])
        start = ["--model_name_or_path", encoder, "--train_file", data, "--validation_file", data]
        start += ["--output_dir", tmp_path / out, "--num_train_epochs", 2, "--per_device_train_batch_size", 3]
        start += ["--head_dropout", 0, "--optim", "sgd", "--head_learning_rate", 0.1, "--warmup_steps", 0]
        return script.main([str(flag) for flag in [*task, *start, "--disable_tqdm", True, *flags]])

    return call


@pytest.mark.parametrize("kind", RECORDS)
def test_cached_vectors_train_the_weights_that_a_frozen_encoder_does(train, kind, tmp_path):
    frozen = train(kind, "--trainable_layers", 0, "--cache_vectors", False, out="frozen")
    cached = train(kind, "--cache_vectors")
    assert cached["eval_loss"] == pytest.approx(frozen["eval_loss"], abs=1e-5)
    weights = (load_file(tmp_path / name / "model.safetensors") for name in ("frozen", "out"))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=1e-4)
    assert "| `trainable_layers` | 0 |" in (tmp_path / "out" / "README.md").read_text()


def test_another_head_reuses_the_vectors_without_the_encoder(train, tmp_path, monkeypatch, capsys):
    flags = ["--vector_dir", tmp_path / "cache"]
    train("irrgn", *flags)
    monkeypatch.setattr(IRRGNForMultipleChoice, "encode_rows", lambda *_: pytest.fail("the encoder ran"))
    monkeypatch.setattr(Release, "finish", lambda *_: None)  # the card's example runs the whole model
    train("irrgn", *flags, "--num_edge_types", 2, "--seed", 1)
    assert "4 of 4 train records have their vectors" in capsys.readouterr().err


@pytest.mark.slow
def test_a_change_to_the_text_the_layout_or_the_encoder_misses_the_cache(train, tmp_path, capsys):
    def found(*flags, kind="irrgn", **options):
        train(kind, "--vector_dir", tmp_path / "cache", *flags, **options)
        return int(capsys.readouterr().err.split(" of 4 train records have")[0].split()[-1])

    folder = save_encoder(tmp_path / "encoder", "bert")
    own = ["--model_name_or_path", folder]
    assert (found(*own), found(*own)) == (0, 4)
    assert found(*own, records=[{**ITEMS[0], "dialogue": ["key"]}, *ITEMS[1:]]) == 3
    assert found(*own, "--layout", "pairs") == 0
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "hidden_act": "relu"}))
    assert found(*own) == 0
    save_encoder(tmp_path / "other", "bert", initializer_range=0.1).joinpath("model.safetensors").replace(
        folder / "model.safetensors"
    )
    assert found(*own) == 0
    assert (found(kind="nugget"), found("--turn_pooling", "cls", kind="nugget", records=DIALOGUES)) == (0, 0)


def test_a_cache_beside_trainable_layers_is_refused(train, tmp_path):
    with pytest.raises(ValueError, match="needs a frozen encoder"):
        train("irrgn", "--vector_dir", tmp_path / "cache", "--trainable_layers", 1)


def test_a_damaged_file_is_computed_again(train, tmp_path):
    flags = ["--vector_dir", tmp_path / "cache"]
    first = train("irrgn", *flags)
    path = next((tmp_path / "cache").iterdir())
    path.write_bytes(path.read_bytes()[:-4])
    assert train("irrgn", *flags)["eval_loss"] == pytest.approx(first["eval_loss"], abs=1e-5)
