"""`--precision`: one option for every command, close to fp32, and in int8 the same in any batch."""

import pytest
import torch
from tiny import DIALOGUES, ITEMS, RECORDS, approx, read_lines, save_encoder, write_lines

import dialogue_hf as dhf
from dialogue_cli.parser import build_parser
from dialogue_hf.inference import precision
from dialogue_hf.inference.precision import Int8Linear, fastest, precision_of
from dialogue_hf.web.service import Service

CPU = torch.device("cpu")
needs_x86 = pytest.mark.skipif(not precision.cpu_has(("avx2",)), reason="int8 needs AVX2")
QUICK = ["bf16", "fp16", pytest.param("int8", marks=needs_x86)]


def scores(rankings):
    return [[entry["score"] for entry in sorted(ranking, key=lambda entry: entry["index"])] for ranking in rankings]


@pytest.mark.parametrize("name", QUICK)
def test_each_precision_moves_the_scores_only_a_little_and_saves_the_same_weights(nli_encoder, name, tmp_path):
    exact, quick = (dhf.load(nli_encoder, layout="shared", precision=each) for each in (None, name))
    assert (precision_of(exact.model), precision_of(quick.model)) == (None, name)
    assert scores(exact(ITEMS)) != scores(quick(ITEMS)) == approx(scores(exact(ITEMS)), 0.02)
    quick.save_pretrained(tmp_path)
    assert dhf.load(tmp_path)(ITEMS) == exact(ITEMS)


@needs_x86
@pytest.mark.parametrize("kind", ["irrgn", "nugget", "quality"])
def test_in_int8_a_record_has_the_same_result_in_any_batch(checkpoints, kind):
    pipe = dhf.load(checkpoints[kind], precision="int8")
    assert pipe(RECORDS[kind]) == approx([pipe(record) for record in RECORDS[kind]], 1e-5)


@needs_x86
def test_an_outlier_spoils_no_other_token_and_the_largest_products_do_not_overflow():
    torch.manual_seed(0)
    layer, tokens = Int8Linear(64, 8).eval(), torch.randn(1, 3, 64)
    layer.weight.data[0], tokens[0, 0, 5], tokens[0, 1, 1:] = 1.0, 1e4, 9.0
    exact = torch.nn.Linear.forward(layer, tokens)
    assert torch.allclose(layer(tokens)[0, 1:], exact[0, 1:], atol=0.15)
    assert torch.equal(layer(tokens)[:, 2:], layer(tokens[:, 2:]))
    assert torch.allclose(layer(torch.zeros(1, 1, 64)), layer.bias)


@needs_x86
def test_training_uses_the_exact_weights_and_int8_then_takes_the_new_ones():
    layer, tokens = Int8Linear(8, 2, bias=False).eval(), torch.rand(1, 3, 8)
    assert layer(tokens).any()
    layer.train()(tokens).sum().backward()
    assert layer.weight.grad.any()
    layer.weight.data.zero_()
    assert not layer.eval()(tokens).any()


@pytest.mark.parametrize(
    ("flags", "family", "expected"),
    [
        (["avx2"], "deberta-v2", "fp32"),
        (["avx2", "avx512_vnni"], "deberta-v2", "int8"),
        (["avx2", "avx_vnni"], "xlnet", "fp32"),
        (["avx2", "avx512_vnni", "avx512_bf16"], "xlnet", "fp32"),
        (["avx2", "avx512_vnni", "avx512_bf16"], "xlm-roberta", "bf16"),
    ],
)
def test_auto_takes_only_what_is_native_and_measured(monkeypatch, flags, family, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    assert fastest(CPU, family) == expected


def test_the_flags_that_auto_asks_for_are_torchs():
    known = torch.cpu.get_capabilities()
    assert known["architecture"] != "x86_64" or {*precision.VNNI, *precision.BF16, "avx2"} <= known.keys()


def test_a_precision_that_cannot_run_is_refused(nli_encoder, monkeypatch):
    with pytest.raises(ValueError, match="Use one of: fp32, auto"):
        dhf.rank(ITEMS, nli_encoder, precision="int4")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    with pytest.raises(ValueError, match="only on an x86 CPU"):
        dhf.load(nli_encoder, precision="int8")


@pytest.mark.parametrize(
    "command", ["rank F", "suggest F", "analyze F", "explain F", "train checks F -o D", "demo", "serve"]
)
def test_every_command_that_runs_a_model_takes_it(command):
    assert build_parser().parse_args(command.split()).precision is None
    for name in precision.PRECISIONS:
        assert build_parser().parse_args([*command.split(), "--precision", name.upper()]).precision == name


def test_it_reaches_the_ranker_the_checks_the_bank_and_the_server(
    nli_encoder, suggester, built_in_checks, cli, tmp_path
):
    items, chats = write_lines(tmp_path / "items.jsonl", ITEMS), write_lines(tmp_path / "chats.jsonl", DIALOGUES)
    runs = {"ranking": ["rank", items, "--model", nli_encoder], "risk": ["analyze", chats, "--model", "zero-shot"]}
    for key, command in (runs | {"suggestions": ["suggest", chats, "--model", suggester]}).items():
        exact, quick = (read_lines(cli(*command, *more).out)[0][key] for more in ([], ["--precision", "bf16"]))
        assert exact != quick
    service = Service([nli_encoder, suggester], precision="bf16")
    models = [service.models.ranker, service.models.bank.pipe, service.analyzer.judge.judges[0].pipe]
    assert {precision_of(each.model) for each in models} == {"bf16"}


@needs_x86
def test_a_stock_classifier_takes_it_too(tmp_path):
    folder = str(save_encoder(tmp_path, "xlnet", nli=True))
    exact, quick = (dhf.load(folder, precision=each) for each in (None, "int8"))
    assert scores(exact(ITEMS)) != scores(quick(ITEMS)) == approx(scores(exact(ITEMS)), 0.03)
    assert scores(quick(ITEMS)) == approx(scores(map(quick, ITEMS)), 1e-5)


@pytest.mark.slow
def test_an_int8_export_says_what_it_changes_and_is_the_same_in_any_batch(nli_encoder, cli, tmp_path):
    path, folder = write_lines(tmp_path / "items.jsonl", ITEMS), tmp_path / "int8"
    assert "does not exist" in cli("export", nli_encoder, folder, "--measure-on", tmp_path / "no.jsonl", status=1).err
    assert not folder.exists()
    told = cli("export", nli_encoder, folder, "--int8", "--layout", "shared", "--measure-on", path).out
    exact, quick = scores(dhf.load(nli_encoder, layout="shared")(ITEMS)), scores((pipe := dhf.load(folder))(ITEMS))
    largest = max(abs(a - b) for rows in zip(exact, quick, strict=True) for a, b in zip(*rows, strict=True))
    assert 1e-5 < largest < 0.02
    assert f"by {largest:.3f} at most. On 4 labelled records, R@1 goes from" in told
    assert quick == approx(scores(map(pipe, ITEMS)), 1e-5)
    assert "runs in its own int8" in cli("rank", path, "--model", folder, "--precision", "bf16").err
