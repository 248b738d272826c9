"""A flag wins, then the recipe, then what it extends, then the default. No line loses without a word."""

import runpy
import shutil

import pytest
from tiny import ROOT

from dialogue_hf.training.arguments import parse_settings
from dialogue_hf.training.mutual import MuTualArguments
from dialogue_hf.training.plain_head import layer_fields
from dialogue_hf.training.recipes import find_recipe
from irrgn_hf import IRRGNConfig


@pytest.fixture
def settings(tmp_path):
    def parse(text, *flags):
        (tmp_path / "mine.yaml").write_text(text)
        return parse_settings(tmp_path / "mine.yaml", list(map(str, flags)), MuTualArguments, IRRGNConfig, "")

    return parse


def test_the_order_of_precedence(settings, tmp_path):
    (tmp_path / "base.yaml").write_text("extends: mutual_small\nseed: 1\nweight_decay: 0.1\nlogging_steps: 1")
    training = settings("extends: base\nseed: 2\nweight_decay: 0.2", "--seed", 3).training
    found = (training.seed, training.weight_decay, training.logging_steps, training.learning_rate, training.adam_beta1)
    assert found == (3, 0.2, 1, 6e-5, 0.9)


def test_a_recipe_settles_a_clash_with_its_base_as_a_flag_does(settings, nli_encoder, tmp_path):
    training = settings("extends: mutual_small\nsave_steps: 7").training
    assert (training.save_strategy, training.eval_steps, training.load_best_model_at_end) == ("steps", 7, True)
    assert not settings("extends: mutual_frozen\ntrainable_layers: 2").script.cache_vectors
    (tmp_path / "plain.yaml").write_text("plain_head: true")
    assert layer_fields(settings("extends: plain\nnum_edge_types: 2", "--model_name_or_path", nli_encoder)) == {}


@pytest.mark.parametrize(
    ("flags", "strategy"),
    [
        ((), "no"),
        (("--save_steps", 7), "no"),
        (("--eval_steps", 7), "steps"),
        (("--metric_for_best_model", "mrr"), "epoch"),
        (("--load_best_model_at_end", "true"), "epoch"),
    ],
)
def test_a_recipe_without_evaluation_evaluates_only_for_a_flag_that_needs_it(flags, strategy, settings):
    training = settings("extends: mutual_cpu", *flags).training
    assert (training.eval_strategy, training.load_best_model_at_end) == (strategy, strategy != "no")


@pytest.mark.parametrize(
    ("text", "loser"),
    [
        ("cache_vectors: true\ntrainable_layers: 2", "trainable_layers"),
        ("plain_head: true\nnum_edge_types: 2", "num_edge_types"),
        ("load_best_model_at_end: true\neval_strategy: epoch\nsave_strategy: steps", "load_best_model_at_end"),
        ("label_smoothing: 0.1\nlabel_smoothing_factor: 0.2", "label_smoothing"),
    ],
)
def test_a_line_without_effect_is_named(text, loser, settings, nli_encoder, capsys, tmp_path):
    layer_fields(settings(text, "--model_name_or_path", nli_encoder))
    assert f"`{loser}` in {tmp_path / 'mine.yaml'} has no effect beside" in capsys.readouterr().err


def test_an_encoder_that_is_thawed_does_not_train_at_the_frozen_rate(settings):
    flags = [[], ["--trainable_layers", 6], ["--learning_rate", 0.5]]
    assert [settings("extends: mutual_frozen", *each).training.learning_rate for each in flags] == [3e-3, 6e-5, 0.5]


def test_a_base_that_is_missing_or_circular_is_named(settings, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere, which .*mine\.yaml extends, does not exist"):
        settings("extends: nowhere")
    (tmp_path / "other.yaml").write_text("extends: mine")
    with pytest.raises(ValueError, match="in a circle"):
        settings("extends: other")


def test_copies_outside_the_checkout_find_the_recipes_and_samples(encoder, tmp_path):
    recipe = shutil.copy(find_recipe("mutual_cpu"), tmp_path)
    main = runpy.run_path(str(shutil.copy(ROOT / "examples" / "run_mutual.py", tmp_path)))["main"]
    flags = ["--model_name_or_path", encoder, "--output_dir", str(tmp_path / "out"), "--max_steps", "1"]
    assert [main([name, *flags])["eval_samples"] for name in ("mutual_small", str(recipe))] == [8, 8]
