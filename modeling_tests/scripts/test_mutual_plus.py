import json

import pytest
import torch
from dialogue_examples import run_mutual
from tiny import ROOT, make_model, write_lines

from dialogue_hf.data.replies import read_replies
from dialogue_hf.training.arguments import parse_settings
from dialogue_hf.training.mutual import MuTualArguments, read_reply_splits
from hub_cards.corpora import Corpus, joined
from irrgn_hf import IRRGNConfig
from irrgn_hf.safe_replies import find_safe

SAFE = "Sorry, I didn’t  HEAR you. Once again?"


def item(name, opening, *candidates, label=0):
    return {"id": name, "dialogue": [opening], "candidates": list(candidates), "label": label}


@pytest.fixture
def versions(tmp_path):
    """Two versions of 40 training items. Each dev set shares one dialogue with training."""
    for folder, tag, last, shared in (("plain", "m : key ", "no", 0), ("plus", "M: Key ", SAFE, 1)):
        (tmp_path / folder).mkdir()
        for split, numbers in (("train", range(40)), ("dev", [shared, 50, 51, 52])):
            items = [item(f"{folder}_{n}", f"{tag}{n}", "yes", last, label=n % 2) for n in numbers]
            write_lines(tmp_path / folder / f"{split}.jsonl", items)
    return ["--data_dir", str(tmp_path / "plain"), "--variant_dir", str(tmp_path / "plus")]


def split_ids(*flags):
    recipe = ROOT / "examples" / "recipes" / "mutual_cpu.yaml"
    splits = read_reply_splits(parse_settings(recipe, list(flags), MuTualArguments, IRRGNConfig, ""), ROOT)
    return {name: [tuple(record.id.split("_")) for record in split.records] for name, split in splits.items()}


def test_training_sees_each_item_in_one_version_and_no_dev_dialogue_of_either(versions, capsys):
    train = split_ids(*versions)["train"]
    assert sorted(int(number) for _, number in train) == list(range(2, 40))
    assert {version for version, _ in train} == {"plain", "plus"}
    assert "4 records of the two are left out" in capsys.readouterr().err


def test_a_validation_split_holds_out_both_versions_of_its_dialogues(versions):
    numbers = {name: {n for _, n in ids} for name, ids in split_ids(*versions, "--validation_split", "0.25").items()}
    assert numbers["dev"] == numbers["variant"]
    assert (len(numbers["dev"]), len(numbers["train"]), numbers["dev"] & numbers["train"]) == (10, 30, set())


def test_a_variant_without_its_splits_is_refused(versions, tmp_path):
    (tmp_path / "plus" / "dev.jsonl").unlink()
    with pytest.raises(ValueError, match=r"plus holds no dev.*--variant_dir"):
        split_ids(*versions)
    with pytest.raises(FileNotFoundError, match="--variant_dir"):
        split_ids(*versions[:3], str(tmp_path / "nowhere"))


def test_one_run_scores_both_dev_sets_as_score_does(versions, encoder, tmp_path, cli):
    out = tmp_path / "out"
    results = run_mutual.main([*versions, "--model_name_or_path", encoder, "--output_dir", str(out)])
    assert "eval_safe_recall_at_1" not in results
    scored = json.loads(cli("score", out / "variant_predictions.tsv", tmp_path / "plus" / "dev.jsonl", "--json").out)
    del scored["map"], scored["ndcg"]
    assert len(scored) == 5
    assert scored == pytest.approx({name: results[f"variant_{name}"] for name in scored})


def test_safe_answers_are_scored_apart(tmp_path, cli):
    gold = write_lines(tmp_path / "gold.jsonl", [item(n, "hi", "yes", SAFE, label=int(n < 2)) for n in range(6)])
    (tmp_path / "run.tsv").write_text("0\tB\tA\n1\tA\tB\n2\tA\tB\n3\tA\tB\n4\tA\tB\n5\tB\tA\n")
    scored = json.loads(cli("score", tmp_path / "run.tsv", gold, "--json").out)
    assert (scored["safe_recall_at_1"], scored["other_recall_at_1"]) == (0.5, 0.75)
    assert "R@1, safe answers (2 items" in cli("compare", gold, tmp_path / "run.tsv").out


def test_the_second_loss_term_is_the_safe_replys_cross_entropy_among_the_rest():
    model, processor = make_model("irrgn", safe_reply_weight=0.5)
    records = [
        item("wrong", "hi", "yes", SAFE, "no", "car"),
        item("right", "hi", "yes", SAFE, "no", label=1),
        item("absent", "hi", "yes", "no"),
        item("alone", "hi", "yes"),
    ]
    batch = processor(records)
    plain = model(**batch)
    loss = model.train()(**batch).loss
    torch.testing.assert_close(loss, plain.loss - 0.5 * plain.logits[0, 1:].log_softmax(-1)[0] / 4)
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert "safe_mask" not in processor.model_input_names


def test_a_pattern_names_a_teams_own_safe_replies():
    _, processor = make_model("irrgn", safe_reply_weight=1.0, safe_reply_pattern="ask a colleague")
    assert processor.encode(item("a", "hi", SAFE, "I will Ask a colleague."))["safe_mask"] == [0, 1]
    for pattern, message in (("(sorry", "no regular expression"), ("sorry|", "matches every reply")):
        with pytest.raises(ValueError, match=message):
            make_model("irrgn", safe_reply_pattern=pattern)


def test_a_card_credits_both_corpora_of_a_mix():
    one, other = Corpus("A", "en", "Public domain."), Corpus("B")
    assert joined([one, one]) == one
    assert joined([one, other]) == Corpus("A and B", None, "Public domain. Those of B are not stated.")


def test_the_default_pattern_finds_the_safe_reply_of_every_mutual_plus_item():
    folder = ROOT / "data" / "mutual_plus" / "dev"
    if not folder.is_dir():
        pytest.skip("MuTual-plus is not in data/")
    counts = [sum(find_safe(record.data["options"])) for record in read_replies(folder)]
    assert (min(counts), sum(counts)) == (1, 887)
