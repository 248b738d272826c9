"""The README and the manual: their code blocks run as written, and what they name exists."""

import dataclasses
import importlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import evaluate
import pytest
import yaml
from huggingface_hub import constants
from llm_server import completion, keyword_answer
from tiny import KINDS, ROOT, SAMPLES, read_lines, save_encoder

import dialogue_bert_hf.metrics
import irrgn_hf.metrics
from benchmarks.ablation import VARIANTS
from dialogue_cli.main import main
from dialogue_cli.reference import reference
from dialogue_hf.inference.loading import SENTENCE_ENCODERS
from dialogue_hf.judges.check_files import read_checks
from dialogue_hf.training.recipes import bundled_recipes, read_recipe

CARDS = [ROOT / "corpus" / "README.md", *(ROOT / "dialogue_hf" / "pretrained").glob("*/README.md")]
PAGES = [ROOT / "README.md", *CARDS, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its publishing ends offline mode.
ORDER = {"researchers.md": 1}
RECIPES = list(bundled_recipes().values())
PROGRAMS = ("python", "dialogue-hf", "accelerate", "torchrun", "pip", "hf", "ruff", "lint-imports", "mypy", "pytest")
# These install, log in, run this suite, or need a GPU, a corpus or twenty minutes.
NOT_RUN = (
    "pip",
    "hf",
    "ruff",
    "lint-imports",
    "mypy",
    "pytest",
    "benchmarks.blend_weights",
    "benchmarks.chat",
    "benchmarks.gpu_checks",
    "benchmarks.scale",
    "benchmarks.speed",
    "benchmarks.suggestions",
    "benchmarks.support",
    "benchmarks.distillation",
    "benchmarks.decisions",
    "benchmarks.throughput",
    "corpus.train_replies",
    "corpus.train_support",
)
TRAINERS = ("dialogue_examples.run_mutual", "dialogue_examples.run_dialeval", "benchmarks.ablation")
RECORDER = """#!/bin/sh
{ printf '%s\\0' "${0##*/}" "$@"; cat; printf '\\1'; } >> "$CALLS"
"""


@pytest.fixture
def tiny_downloads():
    """Put a tiny encoder in the Hub cache under each name that a recipe or a check gives."""
    names = {read_recipe(recipe)["model_name_or_path"] for recipe in RECIPES}
    names |= {signal.model for check in read_checks("zero-shot") for signal in check.signals}
    names = names - {"replies"} | {SENTENCE_ENCODERS["en"]}
    folders = {name: Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--")) for name in names}
    for name, folder in folders.items():
        family = "deberta-v2" if "deberta" in name.lower() else "bert"
        labels = {"id2label": {0: "NEGATIVE", 1: "POSITIVE"}} if "sst" in name else {}
        is_classifier = bool(re.search("nli|zeroshot|sst", name))
        save_encoder(folder / "snapshots" / ("0" * 40), family, is_classifier, max_position_embeddings=512, **labels)
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text("0" * 40)
    yield
    for folder in folders.values():
        shutil.rmtree(folder)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working folder with the samples in place of each corpus that the pages name."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("MuTual").symlink_to(".")
    for corpus in ("mutual", "mutual_plus"):
        for split in ("train", "dev"):
            (folder := Path("data", corpus, split)).mkdir(parents=True)
            for item in read_lines((SAMPLES / "replies" / f"{split}.jsonl").read_text()):
                (folder / f"{item['id']}.txt").write_text(json.dumps(item))
    for corpus in ("dbdc3", "sgd"):
        Path("data", corpus).symlink_to(SAMPLES / "helpdesk_en")
    for name, split in (("train", "train"), ("dev", "dev"), ("test", "dev")):
        Path(f"{name}_en.json").symlink_to(SAMPLES / "helpdesk_en" / f"{split}.json")
    Path("runs").mkdir()
    Path("bin").mkdir()
    for program in PROGRAMS:
        Path("bin", program).write_text(RECORDER)
        Path("bin", program).chmod(0o755)


def commands(block):
    """Let bash and make expand a block, and return each program's arguments and input. A process each would be slow."""
    Path("calls").write_text("")
    make = f'make() {{ command make -s -f "{ROOT}/Makefile" -o .venv/.base -o .venv/.dev BIN=bin "$@"; }}\n'
    environment = {"PATH": f"bin{os.pathsep}{os.environ['PATH']}", "CALLS": "calls"}
    subprocess.run(["bash", "-euc", make + block], env=environment, stdin=subprocess.DEVNULL, check=True)
    calls = [
        call.replace("OWNER", "me").replace("MODEL_NAME", "big").split("\0")
        for call in Path("calls").read_text().split("\1")[:-1]
    ]
    return [(call[:-1], call[-1]) for call in calls]


def program_of(words):
    """Return the program or module that a command runs, and its arguments. A launcher's one process will do."""
    if words[0] in ("accelerate", "torchrun"):
        assert "--config_file" not in words or Path(words[words.index("--config_file") + 1]).is_file()
        words = ["python", *words[next(i for i, word in enumerate(words) if word == "-m" or word.endswith(".py")) :]]
    if words[0] != "python":
        return words[0], words[1:]
    if words[1] == "-m":
        return words[2], words[3:]
    assert Path(words[1]).is_file()
    return f"dialogue_examples.{Path(words[1]).stem}", words[2:]


def run_command(words, text, monkeypatch):
    program, arguments = program_of(words)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
    if program in ("dialogue-hf", "dialogue_cli"):
        assert main(arguments) in (0, *[3] * any(word.startswith("--fail-") for word in words)), words
    elif program not in NOT_RUN:
        briefly = ["--max_steps", "1", "--bf16", "false", "--disable_tqdm", "true"] * (program in TRAINERS)
        briefly += ["--seeds", "1"] * (program == "benchmarks.ablation")
        monkeypatch.setattr(sys, "argv", [program, *arguments, *briefly])
        importlib.import_module(program).main()
    outputs = [path for flag, path in pairwise(arguments) if flag in ("--output", "--output_dir", "--also")]
    assert program in NOT_RUN or all(Path(path).exists() for path in outputs), words


@pytest.mark.slow
def test_every_code_block_runs(tiny_downloads, tiny_support, tiny_replies, llm, checkout, monkeypatch, request):
    monkeypatch.setattr("dialogue_cli.commands.demo.launch", lambda *_, **__: None)  # it would serve until stopped
    llm.script = lambda body: completion(
        json.dumps({name: each | {"probability": len(str(body)) % 100} for name, each in keyword_answer(body).items()})
    )
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("dialogue_hf.web.server._listen", lambda *_: socket.create_server(("127.0.0.1", 0)))
    for page in sorted(PAGES, key=lambda page: ORDER.get(page.name, 0)):
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            assert language in ("python", "sh", "text", "csv", "bibtex"), f"{page.name} has a block that nothing checks"
            if language == "python":
                exec(compile(block, page.name, "exec"), {"__name__": "__main__"})
            elif language == "sh":
                if "dialogue-hf publish" in block:
                    hub = request.getfixturevalue("hub")
                for words, text in commands(block):  # Ray's workers do not share this process's tiny default
                    run_command(
                        words + ["--model", str(tiny_support / "whole")] * ("--ray" in words), text, monkeypatch
                    )
    assert hub.repos["model", "me/ranker"].private


def test_the_notebook_runs(tiny_downloads, tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "samples").symlink_to(SAMPLES)
    (tmp_path / "irrgn_hf").symlink_to(ROOT / "irrgn_hf")
    monkeypatch.chdir(tmp_path / "examples")
    cells, names = json.loads((ROOT / "examples" / "train_your_own.ipynb").read_text())["cells"], {}
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), names)
    assert {"eval_recall_at_1", "eval_mrr"} <= names["scores"].keys()
    assert sum(entry["score"] for entry in names["ranking"]) == pytest.approx(1)


@pytest.mark.parametrize("metrics", [irrgn_hf.metrics, dialogue_bert_hf.metrics])
def test_the_citation_file_and_the_metrics_cite_the_same_paper(metrics):
    (citation,) = {evaluate.load(path).citation for path in metrics.METRIC_PATHS.values()}
    assert citation.startswith("@inproceedings")
    titles = [paper["title"] for paper in yaml.safe_load((ROOT / "CITATION.cff").read_text())["references"]]
    assert any(title in re.sub("[{}]", "", citation) for title in titles)


def test_every_link_leads_somewhere():
    pattern = r"\]\((?!https:)([^)#]*)#?([^)]*)\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, page.read_text())]
    assert len(links) > len(PAGES)
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor


def test_the_papers_page_names_real_code_fields_and_recipes():
    source = "".join(
        path.read_text() for name in ("irrgn_hf", "dialogue_bert_hf") for path in ROOT.glob(f"{name}/*.py")
    )
    known = {*re.findall(r"(?:class|def) (\w+)", source), *(recipe.stem for recipe in RECIPES), *VARIANTS}
    known |= {field.name for model in KINDS.values() for field in dataclasses.fields(model.config_class)}
    rows = "".join(re.findall(r"^\|.*", (ROOT / "docs" / "models.md").read_text(), re.MULTILINE))
    named = {part for name in re.findall(r"`(?:--)?([\w.]+)(?: false)?`", rows) for part in name.split(".")}
    assert named - known == {"fit", "plain_head"}


def test_the_development_page_names_real_files():
    paths = re.findall(r"`([\w/]+(?:\.py|\.yaml|/))`", (ROOT / "docs" / "development.md").read_text())
    assert "dialogue_hf/training/runner.py" in paths
    assert [path for path in paths if not (ROOT / path).exists() and path != "data/"] == []


def test_the_page_of_flags_is_the_parsers():
    assert (ROOT / "docs" / "command.md").read_text() == reference(), "run `make docs`"
