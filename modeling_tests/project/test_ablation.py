import json

import numpy as np
import pytest
import torch
from dialogue_examples import run_mutual
from tiny import ITEMS, SAMPLES, make_model, write_lines

from benchmarks import ablation, edge_types
from irrgn_hf import IRRGNForMultipleChoice

TAGGED = {"article": "m : hat f : key m : car", "options": ["f : yes", "m : no"], "answers": "A"}


@pytest.fixture
def flags(nli_encoder, tmp_path):
    lines = (SAMPLES / "replies" / "train.jsonl").read_text().splitlines()
    data = str(write_lines(tmp_path / "data.jsonl", [*map(json.loads, lines), *ITEMS]))
    words = ["--model_name_or_path", nli_encoder, "--train_file", data, "--validation_file", data]
    return [*words, "--output_dir", str(tmp_path / "out"), "--head_learning_rate", "0.01", "--disable_tqdm", "true"]


def test_a_variant_scores_what_the_script_does_with_its_flags(flags, tmp_path, capsys):
    rows = ablation.main([*flags, "--variants", "full", "types_1", "--seeds", "5"])["variants"]
    assert (tmp_path / "out" / "ablation.md").read_text() in capsys.readouterr().out
    assert rows["full"]["mrr"] != rows["types_1"]["mrr"]
    for name, more in (("full", []), ("types_1", ["--num_edge_types", "1"])):
        alone = run_mutual.main(["mutual_frozen", *flags, *more, "--seed", "5", "--eval_strategy", "no"])
        assert rows[name]["mrr"] == pytest.approx(alone["eval_mrr"])


@pytest.mark.slow
def test_every_variant_trains_its_own_head_and_the_encoder_runs_in_none(flags, monkeypatch):
    heads, train = [], ablation.Trainer.train

    def spy(trainer):
        monkeypatch.setattr(IRRGNForMultipleChoice, "encode_rows", lambda *_: pytest.fail("the encoder ran"))
        heads.append((str(trainer.model.head), trainer.model.config.centre_edge_inputs))
        train(trainer)

    monkeypatch.setattr(ablation.Trainer, "train", spy)
    results = ablation.main([*flags, "--seeds", "1", "--max_steps", "1"])
    assert len(set(heads)) == len(results["variants"]) == len(ablation.VARIANTS)
    assert results["studies"]["full"][0]["decisions"]["recall_at_1"] == results["variants"]["full"]["recall_at_1"]


def test_the_summary_pairs_items_and_finds_only_a_real_gap():
    full = np.random.default_rng(0).integers(2, size=(1, 400)).repeat(3, axis=0).astype(float)
    worse, same = full.copy(), full.copy()
    worse[:, :80] = 0
    same[0, np.flatnonzero(full[0])[0]] = 0
    runs = {"full": full, "no_urr": worse, "no_odc": same}
    rows = ablation.summarise({name: {"recall_at_1": values} for name, values in runs.items()})
    assert rows["no_urr"]["gap"] == pytest.approx(-full[0, :80].sum() / 400)
    assert rows["no_urr"]["gap_interval"][1] < 0 < rows["no_urr"]["p"] < 0.001
    assert rows["no_odc"]["gap_interval"] == pytest.approx((-1 / 400, 0), abs=1e-3)  # unpaired, it would be ±0.07
    assert rows["no_odc"]["p"] > 0.9
    assert rows["no_odc"]["seeds"] == pytest.approx(full.mean() - np.array([1 / 400, 0, 0]))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--num_edge_types", "2"], "is what the variants change"),
        (["--plain_head"], "--variants plain"),
        (["--max_eval_samples", "1"], "two or more dev items"),
        (["--nli_head", "false", "--variants", "plain"], "no NLI head"),
    ],
)
def test_a_flag_that_the_ablation_cannot_honour_is_refused(flags, more, message):
    with pytest.raises(ValueError, match=message):
        ablation.main([*flags, *more])


def test_an_edges_facts_follow_the_turns_that_the_model_saw():
    facts = {(source, target): known for source, target, known in edge_types.edge_facts(TAGGED, 2, answer=0)}
    assert {edge: tuple(known.values()) for edge, known in facts.items()} == {
        (0, 1): (False, 1, ("f", "m"), False),
        (0, 2): (True, 2, ("f", "f"), True),
        (0, 3): (True, 2, ("f", "m"), False),
        (1, 0): (False, -1, ("m", "f"), False),
        (1, 2): (True, 1, ("m", "f"), True),
        (1, 3): (True, 1, ("m", "m"), False),
    }


def test_the_edge_summary_credits_the_factor_that_sets_the_types_and_no_other():
    draw = np.random.default_rng(0)
    sizes = {"to_option": 2, "distance": 4, "speakers": 4, "right_option": 2, "target": 500}
    facts = [{name: int(draw.integers(size)) for name, size in sizes.items()} for _ in range(4000)]
    facts = [{**each, "to_option": bool(each["to_option"])} for each in facts]
    types = np.eye(8)[[7 if each["to_option"] else each["distance"] for each in facts]]
    summary = edge_types.summarise_edges(types, facts)
    expected = {"types_in_use": 4, "likeliest_probability": 1, "distance": 1, "speakers": 0, "target": 0}
    assert {name: summary["to_utterances"][name] for name in expected} == pytest.approx(expected, abs=0.03)
    assert (summary["to_options"]["types_in_use"], summary["to_options"]["distance"]) == (1, None)


def test_the_study_of_a_checkpoint_sees_its_correction_and_names_an_unlabelled_record(tmp_path, capsys):
    def study(weight, records=ITEMS):
        model, processor = make_model("irrgn", nli_head=True)
        torch.nn.init.normal_(model.head.scorer[2].weight, std=weight)
        for part in (model, processor):
            part.save_pretrained(tmp_path / "model")
        capsys.readouterr()
        edge_types.main([str(tmp_path / "model"), str(write_lines(tmp_path / "in.jsonl", records))])
        return json.loads(capsys.readouterr().out)

    idle, loud = study(0.0), study(100.0)
    assert idle["edges"]["all"]["edges"] == sum(
        len(item["dialogue"]) * (len(item["dialogue"]) - 1 + len(item["candidates"])) for item in ITEMS
    )
    assert idle["decisions"]["correction_spread"] == idle["decisions"]["changed_choices"] == 0
    assert loud["decisions"]["changed_choices"] > 0
    assert loud["decisions"]["nli_head_recall_at_1"] == idle["decisions"]["recall_at_1"]
    with pytest.raises(ValueError, match=r"in\.jsonl, line 2: it is unlabelled"):
        study(0.0, [TAGGED, {**TAGGED, "answers": ""}])
