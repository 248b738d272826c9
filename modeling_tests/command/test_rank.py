import gc
import io
import json
import os
import re
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
import torch
from tiny import ITEMS, approx, make_pipeline, make_tokenizer, read_lines, write_lines
from transformers import BartConfig, BartForSequenceClassification

from dialogue_hf.data import records

RECORDS = [
    {"id": "7", "dialogue": ["i lost my hat", '你好, "where"; is it'], "candidates": ["the car", "手机", "yes"]},
    {"id": "b", "dialogue": ["help"], "candidates": ["no", "yes, i help"]},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CELL = '"i lost my hat\n你好, ""where""; is it"'
FILES = {
    "clean.jsonl": LINES,
    "windows.jsonl": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "mac.jsonl": LINES.replace("\n", "\r"),
    "spaces.jsonl": LINES.replace("lost my", "lost\u00a0 my"),
    "joined.txt": "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)),
    "array.json": "\ufeff" + json.dumps(RECORDS, indent=1, ensure_ascii=False),
    "keys.jsonl": LINES.replace('"id"', '"ID"').replace('"dialogue"', '"Messages"').replace("candidates", "options"),
    "wide.csv": f'id,dialogue,reply1,reply2,reply3\n7,{CELL},the car,手机,yes\nb,help,no,"yes, i help",\n',
    "excel.csv": (
        f"\ufeffReplies, week 2;;\n\nID;Dialogue;Option A;Option B;Option C;\n7;{CELL};the car;手机;yes;\n;;;;;\n"
        "b;help;no;yes, i help\n"
    ).replace("\n", "\r\n"),
    "lists.tsv": f"id\tarticle\toptions\n7\t{CELL}\t['the car', '手机', 'yes']\nb\t[\"help\"]\t\"no\nyes, i help\"\n",
}


@pytest.fixture
def rank(cli, checkpoints):
    return lambda *arguments, **options: cli("rank", *arguments, "--model", checkpoints["irrgn"], **options)


@pytest.fixture(scope="module")
def expected():
    return approx([{"id": record["id"], "ranking": make_pipeline("irrgn")(record)} for record in RECORDS])


@pytest.mark.parametrize("name", FILES)
def test_every_way_to_save_the_file_gives_the_pipelines_ranking(name, rank, expected, tmp_path, monkeypatch):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read_lines(rank(tmp_path / name).out) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(FILES[name].encode()))))
    assert read_lines(rank("-").out) == expected


def test_parquet_and_a_mutual_folder(rank, expected, tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "items.parquet")
    assert read_lines(rank(tmp_path / "items.parquet").out) == expected
    for name, record in zip(("dev_2.txt", "dev_10.txt"), RECORDS, strict=True):
        (tmp_path / name).write_text(json.dumps(record))
    (tmp_path / "._dev_2.txt").write_bytes(b"\0\5")
    assert read_lines(rank(tmp_path).out) == expected


def test_ids_are_kept_and_a_record_without_one_gets_its_position(rank, tmp_path):
    path = write_lines(tmp_path / "in.jsonl", [{**ITEMS[0], "id": 41}, ITEMS[1], {**ITEMS[2], "id": 0}])
    assert [line["id"] for line in read_lines(rank(path).out)] == [41, 1, 0]


def test_the_blend_says_once_that_it_is_untrained(cli, tiny_blend, tmp_path):
    result = cli("rank", write_lines(tmp_path / "in.jsonl", ITEMS), "--model", "nli+cosine")
    assert result.err.count("untrained") == 1
    assert cli("rank", tmp_path / "in.jsonl", "--model", "nli+cosine", "--layout", "pairs").out == result.out
    assert len(read_lines(result.out)) == len(ITEMS)


def test_an_nli_classifier_of_any_architecture_ranks_by_its_margin(cli, tmp_path):
    tokenizer, labels = make_tokenizer("roberta"), {0: "contradiction", 1: "neutral", 2: "entailment"}
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    classifier = BartForSequenceClassification(
        BartConfig(vocab_size=300, id2label=labels, init_std=0.5, **sizes)
    ).eval()
    for part in (classifier, tokenizer):
        part.save_pretrained(tmp_path)
    ranking = read_lines(cli("rank", write_lines(tmp_path / "in.jsonl", ITEMS), "--model", tmp_path).out)[1]["ranking"]
    for entry in ranking:
        logits = classifier(**tokenizer("help", entry["text"], return_tensors="pt")).logits[0]
        assert entry["logit"] == pytest.approx((logits @ torch.tensor([-1, 0, 0.3])).item(), abs=1e-4)


def test_a_model_that_cannot_rank_is_refused_with_the_remedy(cli, encoder, checkpoints, tmp_path):
    path = write_lines(tmp_path / "in.jsonl", ITEMS)
    assert f"run_mutual --model_name_or_path {encoder}" in cli("rank", path, "--model", encoder, status=1).err
    assert "Use `analyze`" in cli("rank", path, "--model", checkpoints["nugget"], status=1).err
    assert "does not exist" in cli("rank", path, "--model", tmp_path / "none", status=1).err
    make_pipeline("irrgn").model.save_pretrained(tmp_path / "bare")
    assert "tokenizer" in cli("rank", path, "--model", tmp_path / "bare", status=1).err


def test_a_checkpoints_own_code_is_never_run(cli, expected, tmp_path):
    make_pipeline("irrgn").save_pretrained(tmp_path)
    for path in tmp_path.glob("*.py"):
        path.write_text("raise SystemExit('the checkpoint ran')")
    assert read_lines(cli("rank", write_lines(tmp_path / "in.jsonl", RECORDS), "--model", tmp_path).out) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"dialogue": ["a"], "candidates": []}', "candidate list is empty"),
        (b'{"dialogue": ["a"],', "not valid JSON"),
        (b'"text"', "must be an object"),
        (b'{"id": [1], "dialogue": ["a"], "candidates": ["b"]}', "id must be a string or a number"),
        (b'{"id": Infinity, "dialogue": ["a"], "candidates": ["b"]}', "id must be a string or a number"),
        (b'{"dialogue": ["caf\xe9"], "candidates": ["b"]}', "not UTF-8"),
        (b"[" * 5000, "nested"),
        (b'{"dialogue": ["' + b"a" * 2**21 + b'"]}', "over the limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_stops_the_run_or_is_listed(line, cause, rank, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 2**20)
    first, second = LINES.encode().splitlines()
    path, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    path.write_bytes(b"\n".join([first, b"", line, second]))
    output.write_text("good")
    stopped = rank(path, "--output", output, status=1).err
    assert output.read_text() == "good"
    assert sorted(os.listdir(tmp_path)) == ["in.jsonl", "out.jsonl"]
    skipped = rank(path, "--output", output, "--skip-bad").err
    assert read_lines(output.read_text()) == expected
    for message in (stopped, skipped):
        assert f"{path}, line 3" in message
        assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dialogue,candidates\nhi,a|b", "line 2: 'candidates' must be a list"),
        ("dialogue,candidates\nhi,['a' 'b']", "line 2: the candidates cell starts as a list"),
        ("dialogue,option_1\nhi, you,a", "line 2: it has 3 cells under 2 columns"),
        ('dialogue,option_1\n"hi,a\nyou,b', "line 2: the row is not valid CSV"),
        ("dialogue,candidate,candidate.1\nhi,a,b", "'candidate' beside numbered ones"),
        ("question,answer\nhi,a", "it opens with: question, answer"),
        ("dialogue,option_1\n", "no usable records"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, cause, rank, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    assert cause in rank(tmp_path / "in.csv", status=1).err


def test_the_output_never_replaces_the_input(rank, tmp_path):
    path = write_lines(tmp_path / "in.jsonl", ITEMS)
    assert "is an input" in rank(path, "--output", path, status=1).err


def test_a_terminated_run_leaves_the_old_output(rank, tmp_path, monkeypatch):
    def interrupted(path, encoding):
        yield from records.read_records(path)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("dialogue_hf.reports.ranked.read_replies", interrupted)
    (tmp_path / "out").write_text("good")
    rank(write_lines(tmp_path / "in.jsonl", ITEMS * 70), "--output", tmp_path / "out", status=130)
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "out"}
    assert (tmp_path / "out").read_text() == "good"


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_records(rank, tmp_path):
    peaks = []
    for count in (1, 600, 2400):
        path = write_lines(tmp_path / "in.jsonl", ({**ITEMS[1], "id": f"{i:0500}"} for i in range(count)))
        gc.collect()
        tracemalloc.start()
        rank(path, "--output", tmp_path / "out.jsonl")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert [int(line["id"]) for line in read_lines((tmp_path / "out.jsonl").read_text())] == list(range(2400))
    assert peaks[2] - peaks[1] < 1800 * 200  # far less than the extra records' ids alone


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("dialogue-hf"), "analyze", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--helpdesk-senders" in done.stdout
    assert not [name for name in ("torch", "transformers", "numpy") if name in done.stderr]


def test_explain_draws_the_chosen_record_and_keeps_its_text_as_text(cli, checkpoints, nli_encoder, tmp_path):
    odd = {"id": 5, "dialogue": ["$x^$ <b>", *["hi"] * 3], "candidates": ["手机", *"abcdefghij"]}
    path, model = write_lines(tmp_path / "in.jsonl", [*RECORDS, odd]), checkpoints["irrgn"]
    picture = cli("explain", path, "--model", model, "--id", 5).out
    for text in ("$x^$ &lt;b&gt;", "best 8 of 11 options", "Comparator before", "Comparator after", ">type "):
        assert text in picture
    cli("explain", path, "--model", model, "--id", "b", "--output", tmp_path / "out.png")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert "no record with the id '9'" in cli("explain", path, "--model", model, "--id", 9, status=1).err
    untrained = cli("explain", path, "--model", nli_encoder, "--id", 5).out
    assert "What each turn adds" in untrained
    assert "omparator" not in untrained
    assert re.search("<title>Reply . is chosen.* turn 4: .* A graph of the edges .* from turn", picture)


@pytest.mark.parametrize(("value", "message"), [(3, "lacks weights"), ("8", "without quotes")])
def test_a_config_that_does_not_fit_its_weights_is_refused(value, message, cli, tmp_path):
    make_pipeline("irrgn").save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "num_edge_types": value}))
    assert message in cli("rank", write_lines(tmp_path / "in.jsonl", ITEMS), "--model", tmp_path, status=1).err


def test_the_output_never_replaces_standard_inputs_file_or_the_model(rank, checkpoints, tmp_path, monkeypatch):
    path = write_lines(tmp_path / "in.jsonl", ITEMS)
    assert "is an input" in rank(path, "--output", Path(checkpoints["irrgn"], "config.json"), status=1).err
    with path.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "is an input" in rank("-", "--output", path, status=1).err


def test_explain_goes_past_a_bad_line_that_is_not_the_chosen_one(cli, checkpoints, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"id": \n' + LINES)
    explain = ["explain", tmp_path / "in.jsonl", "--model", checkpoints["irrgn"], "--id"]
    assert "yes, i help" in cli(*explain, "b").out
    assert "in.jsonl, line 1: it is not valid JSON" in cli(*explain, "c", status=1).err
