"""What was released keeps working. `fixtures/released` was written by the code of commit 9136baa, and never changes."""

import importlib
import inspect
import json
import runpy
import shutil
import tarfile
from argparse import Namespace

import pytest
import yaml
from stranger import as_stranger
from tiny import FIXTURES, ITEMS, KINDS, approx, read_lines, without_fit, write_lines

import dialogue_hf as dhf
from dialogue_cli.parser import build_parser
from dialogue_hf.training.arguments import parse_settings
from dialogue_hf.training.dialeval import DialEvalArguments
from dialogue_hf.training.mutual import MuTualArguments
from dialogue_hf.training.recipes import find_recipe

RELEASED = FIXTURES / "released"
# What the changelog gives for the released settings of the recipes that have IRRGN's layers now.
RETUNED = {
    "mutual_cpu": "mutual_base --plain_head --safe_reply_weight 0.1 --output_dir runs/mutual_cpu",
    "mutual_gpu": "mutual_gpu --plain_head",
}


def released_names():
    """A line is a module or, indented, one of its names. `=` marks a parameter with a default."""
    modules = {}
    for line in (RELEASED / "names.txt").read_text().splitlines():
        if line.startswith(" "):
            name, _, parameters = line.strip().removesuffix(")").partition("(")
            modules[next(reversed(modules))].append((name, parameters.split(", ") if parameters else []))
        else:
            modules[line] = []
    return modules


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(RELEASED / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_every_released_name_imports_and_takes_its_parameters():
    for module, names in released_names().items():
        for name, parameters in names:
            value = importlib.import_module(module)
            for part in name.split("."):
                value = getattr(value, part)
            if parameters:
                check_signature(f"{module}.{name}", value, parameters)


def check_signature(name, value, released):
    now = [p for p in inspect.signature(value).parameters.values() if p.name not in ("self", "cls")]
    by_name, positional = {p.name: p for p in now}, [p.name for p in now if p.kind == p.POSITIONAL_OR_KEYWORD]
    stars = [index for index, each in enumerate(released) if each.startswith("*")]
    before = [each.rstrip("=") for each in released[: min(stars, default=len(released))]]
    assert positional[: len(before)] == before, name
    assert {each.strip("*=") for each in released} - {""} <= by_name.keys(), name
    required = {p.name for p in now if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    assert required <= set(released), name


def test_an_old_name_is_the_new_module_itself():
    from dialogue_cli.training import run

    from dialogue_hf.reports import drawing
    from dialogue_hf.training import run as moved
    from irrgn_hf import drawing as old_drawing

    assert (run, old_drawing) == (moved, drawing)


def test_every_released_flag_is_still_taken():
    commands = build_parser()._subparsers._group_actions[0].choices
    for command, *flags in map(str.split, (RELEASED / "flags.txt").read_text().splitlines()):
        assert set(flags) <= commands[command]._option_string_actions.keys()


def test_a_program_that_passes_parsed_arguments(checkpoints, tmp_path):
    from dialogue_cli.batch import Job
    from dialogue_cli.replies import read_replies

    path = write_lines(tmp_path / "in.jsonl", ITEMS)
    job = Job(Namespace(file=str(path), command="rank", output=tmp_path / "out", device="cpu", skip_bad=False))
    with job.output() as stream:
        for _, (ranking,), _ in job.results(read_replies(path), [job.load(checkpoints["irrgn"])]):
            print(json.dumps(ranking), file=stream)
    assert read_lines((tmp_path / "out").read_text()) == [r["ranking"] for r in dhf.rank(path, checkpoints["irrgn"])]


def test_checkpoints_give_their_stored_outputs_under_their_own_code_and_under_ours(stored, tmp_path):
    saved = {str(stored / kind): json.loads((stored / kind / "outputs.json").read_text()) for kind in KINDS}
    inputs, expected = {name: each["inputs"] for name, each in saved.items()}, [e["outputs"] for e in saved.values()]
    code = f"""from transformers import pipeline
pipes = {{folder: pipeline(model=folder, trust_remote_code=True) for folder in {list(inputs)}}}
assert all(type(pipe).__module__.startswith("transformers_modules") for pipe in pipes.values())
answer = [pipes[folder](records) for folder, records in {inputs}.items()]"""
    assert as_stranger(code, tmp_path) == approx(expected)
    assert as_stranger("import irrgn_hf, dialogue_bert_hf\n" + code, tmp_path, hidden=[]) == approx(expected)
    assert without_fit([dhf.load(folder)(records) for folder, records in inputs.items()]) == approx(expected)


def test_an_export_gives_its_stored_outputs(stored):
    saved = json.loads((stored / "export" / "outputs.json").read_text())
    assert dhf.load(stored / "export")(saved["inputs"]) == approx(saved["outputs"])


def test_each_recipes_name_old_path_and_copied_file_give_its_released_settings(stored):
    paths = sorted((stored / "recipes").glob("*.yaml"))
    assert len(paths) == 23
    for path in paths:
        script, kind = (MuTualArguments, "irrgn") if path.stem.startswith("mutual") else (DialEvalArguments, "nugget")
        assert find_recipe(f"examples/recipes/{path.name}").samefile(find_recipe(path.stem))
        found, (name, *flags) = [], RETUNED.get(path.stem, path.stem).split()
        for recipe, more in ((path, []), (find_recipe(name), flags)):
            settings = parse_settings(recipe, ["--bf16", "false", *more], script, KINDS[kind].config_class, "")
            found.append({**vars(settings.script), **settings.training.to_dict(), **settings.config})
        assert (yaml.safe_load(path.read_text()) | {"bf16": False}).items() <= found[0].items()
        idle = {"frozen_learning_rate", "save_total_limit", "metric_for_best_model", "greater_is_better"}
        changed = {name for name in found[0] | found[1] if found[0].get(name) != found[1].get(name)}
        assert changed <= {"mutual_frozen": idle, "mutual_gpu": {"option_overlap"}}.get(path.stem, set()), path.stem


@pytest.mark.parametrize("script", ["run_mutual.py", "run_dialeval.py"])
def test_a_copy_of_a_released_script_still_trains(script, stored, encoder, tmp_path):
    data = FIXTURES.parent.parent / "examples" / "samples" / ("replies" if "mutual" in script else "helpdesk_en")
    main = runpy.run_path(str(shutil.copy(stored / "scripts" / script, tmp_path)))["main"]
    flags = ["--model_name_or_path", encoder, "--data_dir", data, "--output_dir", tmp_path / "out", "--max_steps", 1]
    assert main(list(map(str, flags)))["eval_loss"] > 0
