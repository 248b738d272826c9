import itertools
import json

import numpy as np
import pytest
from scipy import stats
from tiny import FIXTURES, ITEMS, approx, write_lines

from dialogue_hf.evaluation.significance import interval, tukey_hsd

OFFICIAL = json.loads((FIXTURES / "scorer_values.json").read_text())
LEADERBOARD = "0\tB\tA\tC\n1\tB\tA\n2\tA\tB\tC\tD\tE\n3\tC\tA\tB\tD\n"  # the right answers rank 1, 2, 4 and 1


@pytest.fixture
def write(tmp_path):
    def call(name, content):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / name

    return call


@pytest.fixture
def gold(tmp_path):
    return write_lines(tmp_path / "gold.jsonl", ITEMS)


@pytest.mark.parametrize(
    "text",
    [
        LEADERBOARD,
        "\ufeffResults of run A\r\nid\tfirst\tsecond\r\n\r\n" + LEADERBOARD.lower().replace("\n", "\r\n"),
        LEADERBOARD.replace("\t", "  ").replace("\n", "\r"),
        LEADERBOARD.replace("3\t", "3.0\t"),
        "".join(reversed(LEADERBOARD.replace("\t", ";").splitlines(keepends=True))),
    ],
)
def test_score_reads_a_leaderboard(text, cli, write, gold):
    scores = json.loads(cli("score", write("run.tsv", text), gold, "--json").out)
    assert scores.pop("ndcg") == pytest.approx((2 + 1 / np.log2(3) + 1 / np.log2(5)) / 4)
    assert scores == {"recall_at_1": 0.5, "recall_at_2": 0.75, "mrr": 2.75 / 4, "map": 2.75 / 4}
    assert "R@2   0.7500  (4 items, higher is better)" in cli("score", write("run.tsv", text), gold).out


def test_score_reads_both_outputs_of_rank(cli, checkpoints, gold, tmp_path):
    for name in ("jsonl", "leaderboard"):
        cli("rank", gold, "--model", checkpoints["irrgn"], "--format", name, "--output", tmp_path / name)
    assert cli("score", tmp_path / "jsonl", gold).out == cli("score", tmp_path / "leaderboard", gold).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEADERBOARD.replace("3\t", "9\t"), "1 missing (3) and 1 surplus (9)"),
        (LEADERBOARD + "".join(f"x{i}\tA\n" for i in range(7)), "7 surplus (x0, x1, x2, x3, x4 and 2 more)"),
        (LEADERBOARD + "1\tA\tB\n", "line 5 (id '1'): duplicate id"),
        (LEADERBOARD.replace("1\tB\tA", "1\tB\tB"), "line 2 (id '1'): it must rank each of its 2 options once"),
        ("", "no predictions"),
    ],
)
def test_a_faulty_leaderboard_is_refused(text, message, cli, write, gold):
    assert message in cli("score", write("run.tsv", text), gold, status=1).err


@pytest.mark.parametrize("alpha", ["0.5", "0.8"])
def test_score_agrees_with_the_organisers_scorer(alpha, cli, write):
    run = write("run.json", [{**entry, "id": int(entry["id"])} for entry in reversed(OFFICIAL["run"])])
    scores = json.loads(cli("score", run, write("gold.json", OFFICIAL["gold"]), "--alpha", alpha, "--json").out)
    assert scores == approx(OFFICIAL["expected"][alpha], 1e-9)


@pytest.mark.parametrize("part", ["nugget", "quality"])
def test_a_run_of_one_task_is_scored_on_that_part(part, cli, write):
    run = write("run.json", [{"id": entry["id"], part: entry[part]} for entry in OFFICIAL["run"]])
    scores = json.loads(cli("score", run, write("gold.json", OFFICIAL["gold"]), "--json").out)
    assert scores == approx({part: OFFICIAL["expected"]["0.5"][part]}, 1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nugget": [{"CNUG": 1}]}, "nuggets for 1 turns"),
        ({"quality": None}, "no prediction for A"),
        ({"quality": {"A": {"3": 1}}}, "off the scale"),
        ({"quality": {"A": {"1": -0.1}}}, "the probability -0.1"),
    ],
)
def test_a_faulty_submission_names_its_entry(change, message, cli, write):
    run = write("run.json", [{**OFFICIAL["run"][0], **change}, *OFFICIAL["run"][1:]])
    error = cli("score", run, write("gold.json", OFFICIAL["gold"]), status=1).err
    assert "run.json, record 1 (id '1000')" in error
    assert message in error


def test_for_two_runs_the_test_is_the_paired_randomisation_test():
    # On right-or-wrong scores that is the sign test over the items where the runs differ.
    first, second = np.array([1.0] * 15 + [0] * 5 + [1] * 30), np.array([0.0] * 15 + [1] * 5 + [1] * 30)
    assert tukey_hsd([first, second], 10_000, 0)[0, 1] == pytest.approx(stats.binomtest(15, 20).pvalue, abs=0.006)


def test_tukey_hsd_equals_its_definition_on_a_small_table():
    table = np.array([[0.9, 0.5, 0.1], [0.8, 0.6, 0.3], [0.7, 0.8, 0.2], [0.6, 0.3, 0.4]])
    ranges = np.array(
        [np.ptp(np.mean(rows, axis=0)) for rows in itertools.product(*map(itertools.permutations, table))]
    )
    means = table.mean(axis=0)
    expected = {(i, j): (ranges >= abs(means[i] - means[j]) - 1e-9).mean() for i, j in [(0, 1), (0, 2), (1, 2)]}
    assert tukey_hsd(list(table.T), 10_000, 0) == pytest.approx(expected)


def test_the_interval_matches_the_binomials():
    assert interval(np.array([1.0] * 300 + [0] * 100), 5000, 0) == pytest.approx((0.7075, 0.7925), abs=0.005)


def test_compare_reports_every_run_and_pair(cli, write, gold):
    runs = [
        write("a.tsv", LEADERBOARD),
        write("b.tsv", LEADERBOARD.replace("1\tB\tA", "1\tA\tB")),
        write("c.tsv", LEADERBOARD),
    ]
    result = json.loads(cli("compare", gold, *runs, "--json").out)
    recall = result["measures"]["recall_at_1"]
    assert result["test"] == "randomised Tukey HSD"
    assert [run["mean"] for run in recall["runs"]] == [0.5, 0.75, 0.5]
    assert [(pair["difference"], pair["p"]) for pair in recall["pairs"]] == [(-0.25, 1), (0, 1), (0.25, 1)]
    submission = write("run.json", OFFICIAL["run"])
    text = cli("compare", write("gold.json", OFFICIAL["gold"]), submission, submission, "--resamples", 99).out
    assert "RSNOD E" in text
    assert "+0.0000  p = 1.0000" in text
    assert "one kind" in cli("compare", gold, runs[0], submission, status=1).err
