import pytest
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


def test_a_users_own_recipe_keeps_the_layers(parts, tmp_path):
    (tmp_path / "mine.yaml").write_text("num_train_epochs: 1")
    assert parts(tmp_path / "mine.yaml") == WHOLE
