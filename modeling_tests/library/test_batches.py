"""The callable for batches, in `datasets`, Spark and Ray."""

import pickle
import shutil
import sys

import datasets
import pandas as pd
import pyarrow as pa
import pytest
from tiny import ITEMS, approx, read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.inference.arrow_lines import as_lines
from dialogue_hf.inference.saved_results import read_results

CHATS = [
    {
        "id": n,
        "team": "a",
        "messages": [{"role": "user", "content": f"my key {n}"}, {"role": "assistant", "content": "no"}],
    }
    for n in range(5)
]
# Dies once, in the middle of the run, as a worker does that the system kills.
MORTAL = """
import os, signal
from pathlib import Path

class Mortal:
    def judge(self, tickets):
        mark = Path(__file__).with_name("died")
        if any(ticket.id == "300" for ticket in tickets) and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [{"risk": len(ticket.turns) / 10} for ticket in tickets]
"""


def results(lines):
    return sorted(({**line, "source": None} for line in lines), key=lambda line: str(line["id"]))


def test_each_kind_of_batch_gives_analyzes_lines(tiny_support):
    judge, expected = pickle.loads(pickle.dumps(dhf.BatchAnalyzer())), approx(dhf.analyze(CHATS))
    table = judge(given := pa.Table.from_pylist(CHATS))
    assert (table.schema, list(as_lines(table))) == (judge.schema, expected)
    assert len(pickle.dumps(judge)) < 2000
    assert next(judge(iter(given.to_batches()))).schema == judge.schema
    assert [item.to_line() for item in read_results(judge(pd.DataFrame(CHATS)))] == expected
    assert judge(given.drop_columns("id"))["id"].to_pylist() == [None] * 5
    features, data = datasets.Features.from_arrow_schema(judge.schema), datasets.Dataset.from_list(CHATS)
    mapped = data.map(judge, batched=True, batch_size=2, remove_columns=data.column_names, features=features)
    assert [item.to_line() for item in read_results(mapped)] == expected
    assert judge(given.slice(0, 0)).num_rows == 0


def test_a_bad_record_stops_a_batch_or_gets_its_error(checkpoints):
    batch = pa.Table.from_pylist([{"id": "a", **ITEMS[0]}, {"id": "b", **ITEMS[0], "candidates": []}])
    with pytest.raises(ValueError, match=r"id 'b'.*candidate list is empty"):
        dhf.BatchRanker(checkpoints["irrgn"])(batch)
    good, bad = as_lines(dhf.BatchRanker(checkpoints["irrgn"], skip_bad=True)(batch))
    assert (good, list(bad)) == (approx(dhf.rank(batch.to_pylist()[:1], checkpoints["irrgn"])[0]), ["id", "error"])


def test_a_report_reads_parquet_and_refuses_an_unfinished_folder(cli, tiny_support, tmp_path):
    given, folder = write_lines(tmp_path / "in.jsonl", CHATS), tmp_path / "run"
    lines = read_lines(cli("analyze", given, "--also", folder / "a.parquet").out)
    assert [item.to_line() for item in read_results(folder)] == lines
    assert "of 10 tickets" in cli("report", folder, write_lines(tmp_path / "b.jsonl", lines)).out
    (folder / "_UNFINISHED").touch()
    for source in (folder, folder / "*.parquet", folder / "a.parquet", tmp_path):
        assert "did not finish" in cli("report", source, status=1).err


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")
def test_the_callable_in_spark(checkpoints, monkeypatch):
    from pyspark.sql import SparkSession
    from pyspark.sql.pandas.types import from_arrow_schema

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    judge = dhf.BatchAnalyzer([checkpoints["nugget"]])
    with SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate() as spark:
        table = (
            spark.createDataFrame(pa.Table.from_pylist(CHATS))
            .mapInArrow(judge, from_arrow_schema(judge.schema))
            .toArrow()
        )
    assert results(as_lines(table)) == approx(results(dhf.analyze(CHATS, [checkpoints["nugget"]], details=True)))


@pytest.fixture(scope="module")
def cluster():
    """The address of two Ray nodes on this machine, with a core each."""
    from ray.cluster_utils import Cluster

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
        nodes.add_node(num_cpus=1)
        yield nodes.address
        nodes.shutdown()


@pytest.fixture
def export(tmp_path):
    """A folder in which each ticket's rows lie in three files of three formats, and the same rows in one file."""
    rows = pd.DataFrame(
        {"ticket_id": str(n), "sender": ("user", "agent")[turn % 2], "text": f"my key {n} {turn}", "team": "ab"[n % 2]}
        for turn in range(3)
        for n in range(400)
    )
    (tmp_path / "in").mkdir()
    rows[:400].to_csv(tmp_path / "in" / "a.csv", index=False, sep=";")
    rows[400:800].to_parquet(tmp_path / "in" / "b.parquet", index=False)
    rows[800:][list(rows)[::-1]].to_json(tmp_path / "in" / "c.jsonl", orient="records", lines=True)
    rows.to_csv(tmp_path / "all.csv", index=False)
    return tmp_path / "in"


@pytest.mark.slow
def test_two_nodes_give_one_processs_lines_though_a_worker_is_killed(
    cli, cluster, export, checkpoints, tmp_path, monkeypatch
):
    monkeypatch.setattr("dialogue_hf.inference.on_ray.PARTITION_BYTES", 20_000)
    (tmp_path / "mortal.py").write_text(MORTAL)
    models = ["--model", checkpoints["nugget"], "--model", f"{tmp_path / 'mortal.py'}:Mortal"]
    assert "2 actor(s)" in cli("analyze", export, *models, "--ray", cluster, "--output", tmp_path / "out").err
    assert (tmp_path / "died").exists() and (tmp_path / "out" / "_SUCCESS").exists()
    expected = results(read_lines(cli("analyze", tmp_path / "all.csv", *models).out))
    assert results(item.to_line() for item in read_results(tmp_path / "out")) == approx(expected)
    assert "a finished run" in cli("analyze", export, "--ray", cluster, "--output", tmp_path / "out", status=1).err


@pytest.mark.slow
def test_a_bad_record_is_named_and_leaves_the_folder_unfinished(cli, cluster, checkpoints, tmp_path):
    items = [{"id": n, **item} for n, item in enumerate(ITEMS)]
    write_lines(tmp_path / "a.jsonl", items[:2])
    write_lines(tmp_path / "b.jsonl", [{**items[0], "id": "bad", "candidates": []}, *items[2:]])
    command = ["rank", tmp_path / "*.jsonl", "--model", checkpoints["irrgn"], "--ray", cluster, "-o", tmp_path / "out"]
    assert "b.jsonl, line 1 (id 'bad'): the candidate list is empty" in cli(*command, status=1).err
    assert "did not finish" in cli("report", tmp_path / "out", status=1).err
    assert "b.jsonl, line 1 (id 'bad')" in cli(*command, "--skip-bad", "--format", "jsonl").err
    lines = [line for part in (tmp_path / "out").glob("part-*") for line in read_lines(part.read_text())]
    assert results(lines) == approx(results(dhf.rank(items, checkpoints["irrgn"])))
