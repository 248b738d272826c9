import sys

import pytest
import torch
import yaml
from tiny import ROOT, read_lines
from transformers.dynamic_module_utils import get_imports

from benchmarks import gpu_checks, paper_size, parallel_checks, shapes
from irrgn_hf import IRRGNForMultipleChoice


@pytest.mark.slow
def test_the_gpu_checks_pass_their_rehearsal(capsys):
    gpu_checks.main(["--rehearse"])
    lines = read_lines(capsys.readouterr().out)[1:]
    parallel = ["data_parallel"] * 2 + ["fsdp"] * 2 + ["lora"] * 2
    assert [line["check"] for line in lines] == ["model"] * 30 + parallel + ["paper"] * 2 + ["speed"] * 2
    assert [line["result"] for line in lines[34:36]] == ["passed"] * 2  # LoRA's is skipped without peft
    assert lines[36]["tokens"] == 512


def test_a_parallel_check_notices_a_model_whose_replica_differs():
    def new(is_broken=False):
        model, processor = gpu_checks.build(IRRGNForMultipleChoice, shapes.encoder_config("tiny", "bert"), cpu)
        model.head.scorer.register_forward_hook(lambda layer, _, out: out + is_broken * hasattr(layer, "_is_replica"))
        return model, processor

    cpu = torch.device("cpu")
    parallel_checks.data_parallel(new, cpu)
    with pytest.raises(AssertionError, match="not close"):
        parallel_checks.data_parallel(lambda: new(is_broken=True), cpu)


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
    sizes, page = paper_size.sizes(), (ROOT / "docs" / "researchers.md").read_text()
    for name in ("parameters", "parameters in the head"):
        assert f"{sizes[name]:,}" in page
