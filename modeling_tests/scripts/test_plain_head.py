import pytest
import torch
from dialogue_examples import run_mutual
from tiny import ITEMS, write_lines
from transformers import AutoModel

WHOLE = {"nli", "comparator_before", "reasoner", "comparator_after", "scorer"}


@pytest.fixture
def parts(nli_encoder, tmp_path):
    """Train with the default recipe, or the one given, and return the parts of the saved head."""

    def call(*flags, start=nli_encoder, out="out"):
        data = write_lines(tmp_path / "data.jsonl", ITEMS)
        words = [*flags, "--model_name_or_path", start, "--train_file", data, "--output_dir", tmp_path / out]
        run_mutual.main([str(word) for word in [*words, "--disable_tqdm", True]])
        return {name for name, _ in AutoModel.from_pretrained(tmp_path / out).head.named_children()}

    return call


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {"nli"}),
        (["mutual_small", "--plain_head"], {"nli"}),
        (["--plain_head", False], WHOLE),
        (["--num_edge_types", 2], WHOLE),
        (["--relational_reasoner", False], WHOLE - {"reasoner"}),
        (["--nli_head", False], WHOLE - {"nli"}),
    ],
)
def test_the_default_is_the_plain_head_unless_a_flag_needs_the_layers(parts, flags, expected):
    assert parts(*flags) == expected


def test_an_encoder_without_an_nli_head_gets_the_layers(parts, encoder):
    assert parts(start=encoder) == WHOLE - {"nli"}


def test_a_checkpoint_keeps_its_layers(parts, tmp_path):
    parts("--plain_head", False, out="whole")
    assert parts(start=tmp_path / "whole") == WHOLE


def test_a_run_that_began_with_the_papers_layers_resumes_with_them(parts, tmp_path):
    steps = ["--max_steps", 2, "--save_steps", 1, "--warmup_steps", 0]
    parts(*steps, "--centre_edge_inputs", False, out="whole")
    assert parts(*steps, "--resume_from_checkpoint", tmp_path / "whole" / "checkpoint-1") == WHOLE
    whole, resumed = (AutoModel.from_pretrained(tmp_path / name) for name in ("whole", "out"))
    assert not resumed.config.centre_edge_inputs
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_the_card_and_the_picture_say_that_the_head_is_plain(parts, cli, tmp_path):
    for flags, plain in (([], True), (["--plain_head", False], False)):
        parts(*flags)
        assert ("without IRRGN's comparators and graph" in (tmp_path / "out" / "README.md").read_text()) == plain
        picture = cli("explain", tmp_path / "data.jsonl", "--model", tmp_path / "out").out
        assert ("--plain_head false" in picture, "omparator" in picture) == (plain, not plain)


def test_a_users_own_recipe_keeps_the_layers(parts, tmp_path):
    (tmp_path / "mine.yaml").write_text("num_train_epochs: 1")
    assert parts(tmp_path / "mine.yaml") == WHOLE
