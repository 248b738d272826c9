import sys

import yaml
from tiny import ROOT, read_lines
from transformers.dynamic_module_utils import get_imports

from benchmarks import gpu_checks, paper_size, shapes


def test_the_gpu_checks_pass_their_rehearsal(capsys):
    gpu_checks.main(["--rehearse"])
    lines = read_lines(capsys.readouterr().out)[1:]
    parallel = ["data_parallel"] * 2 + ["fsdp"] * 2 + ["lora"] * 2
    assert [line["check"] for line in lines] == ["model"] * 30 + parallel + ["paper"] * 2 + ["speed"] * 2
    assert all(line["result"].startswith("passed") for line in lines[30:36])
    assert lines[36]["tokens"] == 512


def test_the_gpu_checks_import_only_torch_transformers_and_the_models():
    imported = {
        name
        for file in ("gpu_checks", "parallel_checks", "shapes", "timing")
        for name in get_imports(ROOT / f"benchmarks/{file}.py")
    }
    assert imported - sys.stdlib_module_names == {"torch", "transformers", "irrgn_hf", "dialogue_bert_hf"}


def test_the_documented_size_is_that_of_the_papers_recipe():
    recipe = yaml.safe_load((ROOT / "examples" / "recipes" / "papers" / "mutual_paper.yaml").read_text())
    assert shapes.PAPER_FIELDS.items() <= recipe.items()
    sizes, page = paper_size.sizes(), (ROOT / "docs" / "scaling.md").read_text()
    for name in ("parameters", "parameters in the head"):
        assert f"{sizes[name]:,}" in page
