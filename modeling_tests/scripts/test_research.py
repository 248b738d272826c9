"""LoRA, seeds, precision and data sets from the Hub."""

import json
import os
import statistics
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from accelerate.state import AcceleratorState
from dialogue_examples import run_dialeval, run_mutual
from safetensors.torch import load_file
from tiny import SAMPLES, approx

import dialogue_hf as dhf
from dialogue_hf.output import write_json
from dialogue_hf.training.run import _suit_fsdp

GOLD = SAMPLES / "replies" / "dev.jsonl"


def train(encoder, folder, *flags, script=run_mutual):
    start = ["--model_name_or_path", encoder, "--output_dir", folder, "--max_steps", 2, "--disable_tqdm", True]
    return script.main([str(flag) for flag in [*start, *flags]])


@pytest.mark.parametrize("script", [run_mutual, run_dialeval])
def test_lora_ends_in_an_ordinary_checkpoint(script, encoder, tmp_path):
    train(encoder, tmp_path, "--lora_rank", 2, "--trainable_layers", 1, "--head_learning_rate", 0.05, script=script)
    before, after = load_file(f"{encoder}/model.safetensors"), load_file(tmp_path / "model.safetensors")
    changes = {name: after[f"encoder.{name}"] - weight for name, weight in before.items() if "pooler" not in name}
    changed = {name: change for name, change in changes.items() if change.any()}
    assert len(changed) == 6
    assert all(".layer.1." in name and torch.linalg.matrix_rank(c, atol=1e-5) <= 2 for name, c in changed.items())
    assert "| `lora_rank` | 2 |" in (tmp_path / "README.md").read_text()
    if script is run_mutual:  # the run's own predictions came from the unmerged model
        assert dhf.score(dhf.rank(GOLD, tmp_path), GOLD) == dhf.score(tmp_path / "eval_predictions.tsv", GOLD)


def test_lora_resumes(encoder, tmp_path):
    flags = ["--lora_rank", 2, "--save_steps", 1, "--eval_strategy", "no", "--save_total_limit", 5]
    train(encoder, tmp_path / "a", *flags)
    train(encoder, tmp_path / "b", *flags, "--resume_from_checkpoint", tmp_path / "a" / "checkpoint-1")
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in "ab"))


def test_seeds_give_a_mean_and_spread_that_compare_repeats(encoder, cli, tmp_path):
    summary = train(encoder, tmp_path, "--seeds", 1, 2, 3)
    runs = [tmp_path / f"seed-{seed}" / "eval_predictions.tsv" for seed in (1, 2, 3)]
    values = [dhf.score(run, GOLD)["mrr"] for run in runs]
    mean, spread = statistics.mean(values), statistics.stdev(values)
    assert spread > 0
    assert summary["measures"]["eval_mrr"] == approx({"mean": mean, "spread": spread, "values": values})
    assert json.loads((tmp_path / "seeds.json").read_text()) == summary
    groups = ["--group", "a_b & c|d", *runs, "--group", "first", runs[0]]
    found = json.loads(cli("compare", GOLD, *groups, "--json").out)
    ours, first = found["measures"]["mrr"]["runs"]
    assert (found["test"], ours["seeds"], "seeds" in first) == ("paired randomisation", 3, False)
    assert [ours["mean"], ours["spread"]] == approx([mean, spread])
    markdown, latex = (cli("compare", GOLD, *groups, "--format", kind).out for kind in ("markdown", "latex"))
    assert f"{mean:.3f} ± {spread:.3f}" in markdown
    assert r"| a\_b &amp; c\|d |" in markdown
    assert rf"{mean:.3f} $\pm$ {spread:.3f}" in latex
    assert r"a\_b \& c\textbar{}d &" in latex
    assert "has no runs" in cli("compare", GOLD, "--group", runs[0], status=1).err


def test_dialeval_takes_seeds_too(encoder, tmp_path):
    assert len(train(encoder, tmp_path, "--seeds", 1, 2, script=run_dialeval)["measures"]["eval_jsd"]["values"]) == 2


def test_evaluating_in_bf16_saves_the_exact_weights(encoder, tmp_path):
    train(encoder, tmp_path / "a", "--use_cpu", True)
    train(encoder, tmp_path / "b", "--use_cpu", True, "--bf16_full_eval", True)
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in "ab"), atol=0, rtol=0)


def test_the_card_knows_the_launchers_precision(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    try:
        train(encoder, tmp_path, "--use_cpu", True)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
    assert "| `bf16` | True |" in (tmp_path / "README.md").read_text()


def test_fsdps_activation_checkpointing_gives_way_to_trainers():
    plugin, arguments = SimpleNamespace(activation_checkpointing=True), SimpleNamespace(activation_checkpointing=False)
    accelerator = SimpleNamespace(state=SimpleNamespace(fsdp_plugin=plugin))
    _suit_fsdp(SimpleNamespace(accelerator=accelerator, args=arguments, model=SimpleNamespace(encoder=None)))
    assert (plugin.activation_checkpointing, arguments.activation_checkpointing) == (False, True)


def test_a_script_data_set_names_its_parquet_copy_which_then_loads(encoder, tmp_path):
    (tmp_path / "mutual").mkdir()
    (tmp_path / "mutual" / "mutual.py").write_text("")
    with pytest.raises(ValueError, match="--dataset_revision refs/convert/parquet"):
        train(encoder, tmp_path / "run", "--dataset_name", tmp_path / "mutual")
    for part, rows in (("mutual", 8), ("mutual_plus", 3)):
        for split in ("train", "validation"):
            (folder := tmp_path / "copy" / part / split).mkdir(parents=True)
            pd.read_json(GOLD, lines=True)[:rows].to_parquet(folder / "0000.parquet")
    flags = ["--dataset_revision", "refs/convert/parquet", "--dataset_config_name", "mutual_plus"]
    results = train(encoder, tmp_path / "run", "--dataset_name", tmp_path / "copy", *flags)
    assert (results["train_samples"], results["eval_samples"]) == (3, 3)


def test_a_finished_file_survives_a_target_that_is_open(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    write_json(tmp_path / "out.json", "old")
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(PermissionError, match=r"Close it, and put the finished .*out-new-"):
        write_json(tmp_path / "out.json", "new")
    assert sorted(json.loads(path.read_text()) for path in tmp_path.iterdir()) == ["new", "old"]
