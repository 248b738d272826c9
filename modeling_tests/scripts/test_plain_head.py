import pytest
import torch
from dialogue_examples import run_mutual
from tiny import ITEMS, make_model, save_encoder, write_lines
from transformers import AutoModel

from dialogue_hf.training.arguments import parse_settings
from dialogue_hf.training.mutual import MuTualArguments
from dialogue_hf.training.plain_head import layer_fields
from irrgn_hf import IRRGNConfig

WHOLE = {"nli", "overlap", "comparator_before", "reasoner", "comparator_after", "scorer"}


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
        ([], WHOLE),
        (["mutual_gpu", "--bf16", False], WHOLE),
        (["--plain_head"], {"nli"}),
        (["--option_overlap", False], WHOLE - {"overlap"}),
        (["--plain_head", "--relational_reasoner", False], WHOLE - {"reasoner"}),
        (["--plain_head", "--nli_head", False], WHOLE - {"nli"}),
    ],
)
def test_the_default_has_the_layers_and_the_plain_head_yields_to_a_flag_about_them(parts, flags, expected):
    assert parts(*flags) == expected


def test_an_encoder_without_an_nli_head_gets_the_layers(parts, encoder):
    assert parts("--plain_head", start=encoder) == WHOLE - {"nli"}


def test_a_checkpoint_keeps_its_layers(parts, tmp_path):
    parts(out="whole")
    assert parts("--plain_head", start=tmp_path / "whole") == WHOLE


def test_a_run_that_began_with_the_papers_layers_resumes_with_them(parts, tmp_path):
    steps = [
        "--max_steps",
        2,
        "--save_steps",
        1,
        "--save_total_limit",
        2,
        "--warmup_steps",
        0,
        "--train_sampling_strategy",
        "random",
    ]
    parts(*steps, "--centre_edge_inputs", False, out="whole")
    assert parts(*steps, "--resume_from_checkpoint", tmp_path / "whole" / "checkpoint-1") == WHOLE
    whole, resumed = (AutoModel.from_pretrained(tmp_path / name) for name in ("whole", "out"))
    assert not resumed.config.centre_edge_inputs
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_the_card_and_the_picture_say_that_the_head_is_plain(parts, cli, tmp_path):
    for flags, plain in ((["--plain_head"], True), ([], False)):
        parts(*flags)
        assert ("without IRRGN's comparators and graph" in (tmp_path / "out" / "README.md").read_text()) == plain
        picture = cli("explain", tmp_path / "data.jsonl", "--model", tmp_path / "out").out
        assert ("IRRGN's layers add" in picture) == ("omparator" in picture) == (not plain)


def test_a_users_own_recipe_keeps_the_layers(parts, tmp_path):
    (tmp_path / "mine.yaml").write_text("num_train_epochs: 1")
    assert parts(tmp_path / "mine.yaml") == WHOLE - {"overlap"}


def test_a_run_of_another_encoder_is_not_resumed_under_the_default_recipe(tmp_path):
    make_model("irrgn", encoder_name="some/base")[0].config.save_pretrained(tmp_path / "checkpoint-1")
    flags = ["--resume_from_checkpoint", str(tmp_path / "checkpoint-1")]
    (tmp_path / "mine.yaml").write_text(
        f"extends: mutual_cpu\nmodel_name_or_path: {save_encoder(tmp_path / 'big', 'bert')}"
    )
    with pytest.raises(ValueError, match=r"began from some/base.*mutual_base"):
        layer_fields(parse_settings(tmp_path / "mine.yaml", flags, MuTualArguments, IRRGNConfig, ""))


def test_a_recipe_says_how_to_train_on_the_records_that_it_leaves_out(parts, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("extends: mutual_cpu\nmax_train_samples: 1")
    parts(tmp_path / "mine.yaml")
    assert f"For all, add --max_train_samples {len(ITEMS)}." in capsys.readouterr().err
