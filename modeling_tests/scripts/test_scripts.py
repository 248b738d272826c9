import json
import shutil
import subprocess
import sys

import datasets
import pytest
import torch
from dialogue_examples import run_dialeval, run_mutual
from safetensors.torch import load_file
from tiny import DIALOGUES, ITEMS, ROOT, SAMPLES, approx, write_lines
from transformers import AutoModel, AutoProcessor, get_scheduler

import dialogue_hf as dhf
from dialogue_hf.training.arguments import parse_settings
from dialogue_hf.training.dialeval import DialEvalArguments
from dialogue_hf.training.folder import last_whole_checkpoint
from dialogue_hf.training.recipes import bundled_recipes, read_recipe

RECIPES = bundled_recipes()


def mutual_items(split, count=12):
    items = []
    for number in range(1, count + 1):
        item = ITEMS[number % 4]
        article = " ".join(f"{'mf'[index % 2]} : {turn}" for index, turn in enumerate(item["dialogue"]))
        answer = " " if split == "test" else "ABCDE"[item["label"]]
        items.append({"id": f"{split}_{number}", "article": article, "options": item["candidates"], "answers": answer})
    return items


@pytest.fixture
def corpus(tmp_path):
    for split in ("train", "dev", "test"):
        (tmp_path / "mutual" / split).mkdir(parents=True)
        for item in mutual_items(split):
            (tmp_path / "mutual" / split / f"{item['id']}.txt").write_text(json.dumps(item))
    return tmp_path / "mutual"


@pytest.fixture
def run(encoder, tmp_path):
    def call(script, *flags, out="out"):
        start = ["--model_name_or_path", encoder, "--output_dir", tmp_path / out, "--num_train_epochs", 1]
        return script.main([str(flag) for flag in [*start, "--disable_tqdm", True, *flags]])

    return call


def load_pipeline(folder):
    model = AutoModel.from_pretrained(folder)
    return model.pipeline_class(model=model, processor=AutoProcessor.from_pretrained(folder))


def test_run_mutual_writes_results_and_a_leaderboard_in_natural_order(run, corpus, tmp_path):
    run(run_mutual, "--data_dir", corpus, "--train_sampling_strategy", "group_by_length", "--layout", "pairs")
    results = json.loads((tmp_path / "out" / "all_results.json").read_text())
    assert {"eval_recall_at_1", "eval_recall_at_2", "eval_mrr", "eval_loss"} <= results.keys()
    assert (results["train_samples"], results["eval_samples"]) == (12, 12)
    items, pipe = mutual_items("test"), load_pipeline(tmp_path / "out")
    assert pipe.model.config.layout == "pairs"
    expected = ["\t".join([i["id"], *("ABCDE"[entry["index"]] for entry in pipe(i))]) for i in items]
    assert (tmp_path / "out" / "predictions.tsv").read_text().splitlines() == expected


@pytest.mark.slow
def test_every_data_source_gives_the_same_run(run, corpus, tmp_path):
    (tmp_path / "lines").mkdir()
    train, dev = (write_lines(tmp_path / "lines" / f"{split}.jsonl", mutual_items(split)) for split in ("train", "dev"))
    splits = {"train": mutual_items("train"), "validation": mutual_items("dev")}
    saved = datasets.DatasetDict({name: datasets.Dataset.from_list(items) for name, items in splits.items()})
    saved.save_to_disk(tmp_path / "saved")
    sources = [
        ["--data_dir", corpus],
        ["--train_file", train, "--validation_file", dev],
        ["--dataset_name", tmp_path / "saved"],
        ["--dataset_name", tmp_path / "lines"],
    ]
    assert len({run(run_mutual, *source)["eval_loss"] for source in sources}) == 1


def test_the_best_checkpoint_is_the_one_kept(run, corpus, tmp_path):
    worst = ["--metric_for_best_model", "loss", "--greater_is_better", True]  # so that the first is "best"
    worst += ["--save_total_limit", 2]
    run(run_mutual, "--data_dir", corpus, "--num_train_epochs", 3, "--head_learning_rate", 1e-3, *worst)
    kept, first, last = (
        load_file(tmp_path / "out" / name / "model.safetensors") for name in ("", "checkpoint-2", "checkpoint-6")
    )
    torch.testing.assert_close(kept, first)
    assert not torch.equal(kept["head.scorer.0.weight"], last["head.scorer.0.weight"])


def test_a_run_resumes_to_the_same_weights(run, corpus, tmp_path):
    flags = ["--data_dir", corpus, "--max_steps", 4, "--save_steps", 1, "--save_total_limit", 4]
    flags += ["--train_sampling_strategy", "random"]
    run(run_mutual, *flags)
    shutil.copytree(tmp_path / "out" / "checkpoint-3", tmp_path / "again" / "checkpoint-3")
    run(run_mutual, *flags, "--resume_from_checkpoint", "last", out="again")
    assert not (tmp_path / "again" / "checkpoint-1").exists()
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("out", "again")))


def test_a_checkpoint_keeps_its_settings_under_the_default_recipe(run, corpus, checkpoints, tmp_path):
    flags = ["--model_name_or_path", checkpoints["irrgn"], "--data_dir", corpus, "--do_eval"]
    assert "train_loss" not in run(run_mutual, *flags)
    assert not (tmp_path / "out" / "model.safetensors").exists()
    run(run_mutual, *flags, "--do_train", out="further")
    assert AutoModel.from_pretrained(tmp_path / "further").config.max_dialogue_length is None
    with pytest.raises(ValueError, match="holds another model"):
        run(run_mutual, *flags, out="further")
    assert (tmp_path / "out" / "predictions.tsv").read_text().startswith("dev_1\t")
    with pytest.raises(ValueError, match=r"lacks the weights.*num_edge_types"):
        run(run_mutual, *flags, "--num_edge_types", 3)


def test_frozen_layers_stay_and_the_head_has_its_own_rate(run, corpus, encoder, tmp_path):
    flags = ["--data_dir", corpus, "--trainable_layers", 1, "--learning_rate", 1e-3, "--head_learning_rate", 0]
    run(run_mutual, *flags)
    run(run_mutual, *flags, "--learning_rate", 0, out="start")
    start, end = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "out"))
    moved = {name for name in start if not torch.equal(start[name], end[name])}
    assert moved
    assert all(name.startswith("encoder.encoder.layer.1.") for name in moved)


def test_a_validation_split_keeps_a_dialogues_items_together(run, corpus, tmp_path):
    results = run(run_mutual, "--train_file", corpus / "train", "--validation_split", 0.25)
    assert (results["train_samples"], results["eval_samples"]) == (9, 3)
    numbers = [int(line.split()[0][6:]) for line in (tmp_path / "out" / "predictions.tsv").read_text().splitlines()]
    assert len({number % 4 for number in numbers}) == 1


@pytest.mark.slow
def test_bad_input_to_run_mutual_names_the_record_and_the_remedy(run, corpus, tmp_path):
    with pytest.raises(ValueError, match=r"test_1\.txt \(id 'test_1'\): it is unlabelled.*--test_file"):
        run(run_mutual, "--train_file", corpus / "test")
    with pytest.raises(ValueError, match=r"twice\.jsonl, line 2 \(id 'dev_1'\): duplicate id"):
        run(run_mutual, "--validation_file", write_lines(tmp_path / "twice.jsonl", mutual_items("dev", 1) * 2))
    command = [sys.executable, ROOT / "examples" / "run_mutual.py", "--data_dir", "nowhere"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr == "error: The folder nowhere does not exist. Give --data_dir one that holds train and dev.\n"


def test_flags_override_a_recipe_and_a_typing_error_in_one_is_named(tmp_path):
    recipe, config_class = tmp_path / "mine.json", run_dialeval.MODELS["nugget"].config_class
    recipe.write_text('\ufeff{"learning_rate": 1e-3, "seed": 1, "num_turn_layers": 0, "ignore_senders": "bot"}')
    settings = parse_settings(
        recipe, ["--seed", "2", "--label_smoothing_factor=0.1"], DialEvalArguments, config_class, ""
    )
    assert (settings.training.learning_rate, settings.training.seed) == (1e-3, 2)
    assert settings.config == {"num_turn_layers": 0, "label_smoothing": 0.1}
    assert (settings.training.label_smoothing_factor, settings.script.ignore_senders) == (0, ["bot"])
    recipe.write_text("learning_rat: 1")
    with pytest.raises(ValueError, match=r"mine\.json: 'learning_rat' is no setting"):
        parse_settings(recipe, [], DialEvalArguments, config_class, "")


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_bundled_recipe_runs(recipe, encoder, tmp_path):
    script = run_mutual if recipe.startswith(("mutual", "chat")) else run_dialeval
    flags = ["--model_name_or_path", encoder, "--output_dir", str(tmp_path), "--max_length", "128", "--max_steps", "1"]
    script.main([recipe, *flags, "--bf16", "false", "--disable_tqdm", "true"])
    saved, asked = (
        json.loads((tmp_path / "config.json").read_text()),
        read_recipe(RECIPES[recipe]) | {"max_length": 128},
    )
    assert {name: saved[name] for name in asked.keys() & saved.keys()}.items() <= asked.items()


@pytest.mark.parametrize(
    "recipe", [path for name, path in RECIPES.items() if "dch2" in name], ids=lambda path: path.stem
)
def test_the_dch2_recipes_have_the_papers_schedule(recipe):
    training = parse_settings(recipe, [], DialEvalArguments, run_dialeval.MODELS["nugget"].config_class, "").training
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=training.learning_rate)
    factor = get_scheduler(training.lr_scheduler_type, optimizer, training.get_warmup_steps(10**6)).lr_lambdas[0]
    for step in (1, 5000, 10_000, 40_000):
        assert training.learning_rate * factor(step) == pytest.approx(2e-3 * min(step**-0.5, step * 10_000**-1.5))


@pytest.mark.parametrize(("task", "language"), [("nugget", "en"), ("quality", "zh")])
def test_run_dialeval_writes_an_official_submission(run, task, language, tmp_path, capsys):
    folder = SAMPLES / f"helpdesk_{language}"
    results = run(run_dialeval, "--task", task, "--data_dir", folder, "--train_sampling_strategy", "group_by_length")
    assert (
        f"the training prior {results['prior_jsd' if task == 'nugget' else 'prior_nmd']:.4f}" in capsys.readouterr().err
    )
    dev, pipe = json.loads((folder / "dev.json").read_text()), load_pipeline(tmp_path / "out")
    written = (tmp_path / "out" / "predictions.json").read_text()
    flat = json.loads(
        written, object_hook=lambda p: dict.fromkeys(p, 1 / len(p)) if all(type(v) is float for v in p.values()) else p
    )
    for system, run in (("eval", json.loads(written)), ("uniform", flat)):
        official = dhf.score(run, dev)[task]
        scores = official if task == "nugget" else {f"{m}_{c}": official[m][c] for m in official for c in "ASE"}
        assert {name: results[f"{system}_{name}"] for name in scores} == approx(scores)
    if task == "nugget":
        expected = [{"id": d["id"], "nugget": [turn["probabilities"] for turn in pipe(d)]} for d in dev]
    else:
        expected = [{"id": d["id"], "quality": {c: r["probabilities"] for c, r in pipe(d).items()}} for d in dev]
    assert json.loads((tmp_path / "out" / "predictions.json").read_text()) == approx(expected)


@pytest.mark.parametrize(
    ("task", "annotation", "message"),
    [
        (
            "nugget",
            {"nugget": ["NEW"]},
            r"dev\.jsonl, line 1 \(id 'd'\): turn 1 has the label 'NEW'.*--customer_labels",
        ),
        ("quality", {"quality": {"A": 5}}, r"\(id 'd'\): the A score 5 is off the scale -2 to 2.*--scale"),
        ("quality", {"quality": {"A": 1, "B": 1}}, r"\(id 'd'\): it rates 'B', which training never showed"),
        ("quality", {"nugget": ["CNaN"]}, "no dev dialogue has quality labels"),
    ],
)
def test_dev_labels_that_training_never_showed_are_refused(run, task, annotation, message, tmp_path):
    train = write_lines(tmp_path / "train.jsonl", DIALOGUES)
    dev = write_lines(tmp_path / "dev.jsonl", [{**DIALOGUES[3], "annotations": [annotation]}])
    with pytest.raises(ValueError, match=message):
        run(run_dialeval, "--task", task, "--train_file", train, "--validation_file", dev)


def test_flags_give_the_criteria_and_the_scale_and_duplicate_ids_are_refused(run, tmp_path):
    train = write_lines(tmp_path / "train.jsonl", DIALOGUES)
    run(run_dialeval, "--task", "quality", "--train_file", train, "--criteria", "E", "--scale", -3, 3)
    assert AutoModel.from_pretrained(tmp_path / "out").config.criterion_scales == {"E": [3, 2, 1, 0, -1, -2, -3]}
    with pytest.raises(ValueError, match=r"line 5 \(id 'a'\): duplicate id: .*line 1"):
        run(run_dialeval, "--train_file", write_lines(train, DIALOGUES * 2))


def test_resuming_never_takes_an_earlier_runs_checkpoint(run, corpus, tmp_path):
    flags = ["--data_dir", corpus, "--save_steps", 1, "--save_total_limit", 9, "--eval_strategy", "no"]
    run(run_mutual, *flags, "--max_steps", 4)
    run(run_mutual, *flags, "--max_steps", 1)
    assert last_whole_checkpoint(tmp_path / "out") == str(tmp_path / "out" / "checkpoint-1")


def test_do_train_false_does_not_train(run, corpus):
    results = run(run_mutual, "--data_dir", corpus, "--do_train", "false")
    assert ("train_loss" in results, results["eval_samples"], results["test_samples"]) == (False, 12, 12)


def test_a_flag_settles_which_of_two_files_is_dev(run, corpus):
    (corpus / "dev.jsonl").write_text("")
    with pytest.raises(ValueError, match="Use --validation_file"):
        run(run_mutual, "--data_dir", corpus, "--do_eval")
    assert run(run_mutual, "--data_dir", corpus, "--do_eval", "--validation_file", corpus / "dev")["eval_samples"] == 12


def test_dialogues_that_open_with_one_greeting_can_be_split(run, tmp_path):
    items = [{**ITEMS[1], "dialogue": ["hello", f"my key {number}"]} for number in range(8)]
    results = run(run_mutual, "--train_file", write_lines(tmp_path / "a.jsonl", items), "--validation_split", 0.25)
    assert results["eval_samples"] == 2


def test_settings_that_would_be_ignored_or_fail_late_are_refused(run, checkpoints):
    further = ["--task", "quality", "--model_name_or_path", checkpoints["quality"]]
    tickets = ["--train_file", SAMPLES / "tickets_labelled.csv"]
    for script, flags, message in [
        (run_mutual, ["--metric_for_best_model", "accuracy"], "one of: loss, recall_at_1"),
        (run_dialeval, ["--metric_for_best_model", "rsnod"], "one of: loss, jsd, rnss"),
        (run_dialeval, [*further, *tickets, "--criteria", "rating"], "This checkpoint rates A, S, E"),
        (run_dialeval, [*further, *tickets, "--criteria", "A", "S", "E"], "rates rating, but the model rates A"),
        (run_dialeval, [*further, "--scale", 1, 5], "keeps its labels and scales"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(script, *flags)
