import json

import pytest
from tiny import RECORDS, approx, make_pipeline, read_lines, write_lines

from dialogue_hf.inference.onnx_export import quantise

# Other batch sizes, lengths and numbers of turns and candidates than the traced 3, 5 and 7, down to 1.
REPLIES = [
    *RECORDS["irrgn"],
    {"dialogue": ["a"], "candidates": [""]},
    {"dialogue": ["my red hat is lost"] * 17, "candidates": [f"a {'car ' * (i % 5)}{i}" for i in range(150)]},
]
CHATS = [*RECORDS["nugget"], {"turns": [{"role": "user", "content": f"my hat {i}"} for i in range(90)]}]


def run(cli, kind, model, path, *flags):
    lines = read_lines(cli("rank" if kind == "irrgn" else "analyze", path, "--model", model, *flags).out)
    for line in lines:
        line.get("ranking", []).sort(key=lambda entry: entry["index"])
    return lines


def probabilities(value):
    if isinstance(value, list):
        return [p for item in value for p in probabilities(item)]
    if not isinstance(value, dict):
        return []
    own = [value["score"]] if "score" in value else list(value.get("probabilities", {}).values())
    return own or probabilities(list(value.values()))


@pytest.mark.parametrize(
    ("kind", "family", "config"),
    [
        pytest.param("irrgn", "deberta-conv", {"layout": "shared", "centre_edge_inputs": True}, marks=pytest.mark.slow),
        (
            "irrgn",
            "roberta",
            {"layout": "shared", "graph_hidden_size": 8, "safe_reply_weight": 0.1, "option_overlap": True},
        ),
        pytest.param("nugget", "bert", {"max_length": 40}, marks=pytest.mark.slow),
        pytest.param("quality", "xlnet", {"encoding_level": "sentence"}, marks=pytest.mark.slow),
    ],
)
def test_an_export_gives_pytorchs_results_at_other_sizes(kind, family, config, cli, tmp_path):
    make_pipeline(kind, family, **config).save_pretrained(tmp_path / "model")
    path = write_lines(tmp_path / "in.jsonl", REPLIES if kind == "irrgn" else CHATS)
    expected = run(cli, kind, tmp_path / "model", path)
    cli("export", tmp_path / "model", tmp_path / "onnx")
    for flags in ([], ["--batch-size", 1]):
        assert run(cli, kind, tmp_path / "onnx", path, *flags) == approx(expected)
    assert b"site-packages" not in (tmp_path / "onnx" / "encoder.onnx").read_bytes()

    if kind == "nugget":  # through the command, over the earlier export; tracing again is slow, so only once
        outdated, notes = tmp_path / "onnx" / "encoder.onnx.data", tmp_path / "onnx" / "notes.txt"
        outdated.touch()
        notes.touch()
        cli("export", tmp_path / "model", tmp_path / "onnx", "--int8")
        assert (outdated.exists(), notes.exists()) == (False, True)
    else:
        quantise(tmp_path / "onnx" / "encoder.onnx")
    assert b"MatMulInteger" in (tmp_path / "onnx" / "encoder.onnx").read_bytes()
    assert probabilities(run(cli, kind, tmp_path / "onnx", path)) == approx(probabilities(expected), 0.08)


@pytest.mark.slow
def test_an_nli_classifier_exports_and_stays_marked_as_untrained(cli, nli_encoder, checkpoints, tmp_path):
    path, folder = write_lines(tmp_path / "in.jsonl", REPLIES), tmp_path / "onnx"
    cli("export", nli_encoder, folder)
    assert run(cli, "irrgn", folder, path) == approx(run(cli, "irrgn", nli_encoder, path))
    assert "untrained" in cli("rank", path, "--model", folder).err
    assert "Export it again with --layout" in cli("rank", path, "--model", folder, "--layout", "joint", status=1).err
    assert "no earlier export" in cli("export", nli_encoder, checkpoints["irrgn"], status=1).err
    assert "Reply " in cli("explain", path, "--model", folder).out
    (folder / "export.json").write_text(json.dumps({"format_version": 2}))
    assert "Upgrade" in cli("rank", path, "--model", folder, status=1).err
