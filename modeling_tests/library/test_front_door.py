"""`dialogue_hf`'s functions take paths or data, return what the command writes, and raise errors."""

import json
import subprocess
import sys

import datasets
import pandas as pd
import pytest
from tiny import DIALOGUES, ITEMS, approx, make_pipeline, read_lines, write_lines

import dialogue_hf as dhf


def test_importing_the_library_imports_nothing_heavy():
    code = "import sys, dialogue_hf; assert not {'torch', 'numpy', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(callable(getattr(dhf, name)) for name in dhf.__all__)


def test_rank_gives_the_commands_lines_from_any_source(cli, checkpoints, tmp_path):
    path, model = write_lines(tmp_path / "in.jsonl", ITEMS), checkpoints["irrgn"]
    expected = approx(read_lines(cli("rank", path, "--model", model).out))
    for source in (path, [path], ITEMS, iter(ITEMS), pd.DataFrame(ITEMS), datasets.Dataset.from_list(ITEMS)):
        assert dhf.rank(source, model) == expected
    assert dhf.rank(dhf.read_replies(path), dhf.load(model)) == expected
    assert dhf.load(model, top_k=1)(ITEMS[0]) == approx(make_pipeline("irrgn")(ITEMS[0])[:1])


def test_score_and_compare_give_the_commands_json(cli, checkpoints, tmp_path):
    run = dhf.rank(ITEMS, checkpoints["irrgn"])
    gold, stored = write_lines(tmp_path / "gold.jsonl", ITEMS), write_lines(tmp_path / "run.jsonl", run)
    assert dhf.score(run, ITEMS) == json.loads(cli("score", stored, gold, "--json").out)
    assert dhf.compare(gold, stored, stored) == json.loads(cli("compare", gold, stored, stored, "--json").out)
    assert dhf.compare(ITEMS, run, run)["measures"]["mrr"]["pairs"] == [
        {"runs": ["run 1", "run 2"], "difference": 0, "p": 1}
    ]


def test_bad_input_raises_with_its_place(checkpoints):
    with pytest.raises(ValueError, match="the list, row 2: the candidate list is empty"):
        dhf.rank([ITEMS[0], {**ITEMS[0], "candidates": []}], checkpoints["irrgn"])
    with pytest.raises(ValueError, match="nugget-detection model"):
        dhf.rank(ITEMS, dhf.load(checkpoints["nugget"]))
    with pytest.raises(TypeError, match="helpdesk_sender"):
        dhf.read_tickets(DIALOGUES, helpdesk_sender="Bo")
