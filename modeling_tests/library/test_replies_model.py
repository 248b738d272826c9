"""The IRRGN that comes with the package, and the items that it learns from."""

import random
import re
import subprocess
import sys

import pytest
from conftest import USERS_ENVIRONMENT
from tiny import ITEMS, approx, read_lines, write_lines
from transformers import AutoModel

import dialogue_hf as dhf
from corpus.item_files import Case, read_cases
from corpus.train_replies import is_held_out
from irrgn_hf import IRRGNForMultipleChoice


def test_it_is_the_default_and_the_model_that_was_trained(tiny_replies, cli, tmp_path):
    result = cli("rank", write_lines(tmp_path / "in.jsonl", ITEMS))
    assert (result.err, [line["ranking"] for line in read_lines(result.out)]) == ("", approx(dhf.load()(ITEMS)))
    assert dhf.load("replies").fit_logits(ITEMS) == approx(dhf.load(tiny_replies / "whole").fit_logits(ITEMS), 0.02)
    assert dhf.load(layout="pairs").model.config.layout == "pairs"
    assert "Use `rank`" in cli("analyze", tmp_path / "in.jsonl", "--model", "replies", status=1).err


def test_it_saves_as_an_ordinary_checkpoint_and_reads_a_system_message(tiny_replies, tmp_path):
    (pipe := dhf.load()).save_pretrained(tmp_path)
    assert type(AutoModel.from_pretrained(tmp_path)) is IRRGNForMultipleChoice
    chat = [{"role": "system", "content": "no"}, {"role": "user", "content": "help"}]
    expected = pipe({"context": "no", "dialogue": ["help"], "candidates": ["yes", "no"]})
    assert dhf.load(tmp_path)({"messages": chat, "candidates": ["yes", "no"]}) == approx(expected)


def test_a_limit_lies_on_the_side_that_it_names():
    case = Case("", ["{3-9} weeks"], ["{n}"], {"${less*7} below": [0.0], "${more*7} above": [1.0]})
    for seed in range(50):
        drawn = case.with_numbers(random.Random(seed))
        if (weeks := drawn.turns[0].split()[0]).isdigit():
            low, high = (int(re.findall("[0-9]+", text)[0]) for text in drawn.grades)
            assert 0 < low < 7 * int(weeks) < high


def test_every_slot_of_the_corpus_is_filled():
    for case in read_cases():
        drawn = case.with_numbers(random.Random(0))
        assert not re.search(r"\{(n\}|more|less|[0-9]+-)", " ".join([*drawn.turns, *drawn.replies, *drawn.grades])), (
            case
        )


def test_the_real_weights_follow_policies_and_chats_that_they_never_saw(tmp_path):
    cases = [case for case in read_cases() if is_held_out(case.chat)]
    records = [
        {
            "id": f"{case.chat} {number}",
            "dialogue": case.turns,
            "candidates": case.replies,
            "context": text,
            "grades": g,
        }
        for kind in ("policy_plain", "everyday")
        for case in [case for case in cases if case.chat.startswith(kind)][:15]
        for number, (text, g) in enumerate(case.grades.items())
    ]
    command = [sys.executable, "-m", "dialogue_cli", "rank", write_lines(tmp_path / "in.jsonl", records)]
    done = subprocess.run(command, env=USERS_ENVIRONMENT | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    if "the Hub did not supply it" in done.stderr:
        pytest.skip("the encoder is not in the cache, and the Hub cannot be reached")
    assert done.returncode == 0, done.stderr
    scores = dhf.score(read_lines(done.stdout), records)
    assert min(scores["recall_at_1"], scores["auc"]) > 0.75
