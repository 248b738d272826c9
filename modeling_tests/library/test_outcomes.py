"""`score` holds `analyze`'s lines against the user's own outcomes or ratings."""

import json

import pytest
from tiny import write_lines

import dialogue_hf as dhf

RISKS = [0.9, 0.4, 0.6, 0.2, 0.1]
LINES = [{"id": str(n), "risk": risk, "checks": {}} for n, risk in enumerate(RISKS)] + [
    {"id": "5", "error": "No.", "truncated": False}
]


@pytest.fixture
def export(tmp_path):
    outcomes = zip(["Reopened", "reopened ", "solved", "Solved", "", "solved"], [1, 2, 4, 5, "", 5], strict=True)
    rows = [
        f"{n};user;help;{status};{rating}\n" + f"{n};agent;yes;{status};\n" * (n + 1)
        for n, (status, rating) in enumerate(outcomes)
    ]
    (tmp_path / "in.csv").write_text("ticket_id;sender;text;Final status;rating\n" + "".join(rows))
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    "flags", [[], ["--failed-values", 1, 2], ["--outcome-column", "final_status", "--failed-values", "REOPENED"]]
)
def test_the_figures_are_those_worked_by_hand(flags, export, cli, tmp_path):
    command = ["score", write_lines(tmp_path / "run.jsonl", LINES), export, *flags]
    told = cli(*command, "--json")
    scores = json.loads(told.out)
    assert [scores[key] for key in ("tickets", "failed", "flagged", "precision", "recall")] == [4, 2, 2, 0.5, 0.5]
    assert (scores["auc"]["risk"]["value"], scores["auc"]["length"]["value"]) == (0.75, 0)
    assert ("1 tickets that have no outcome" in told.err, "1 tickets that could not be judged" in told.err) == (
        True,
        True,
    )
    told = cli(*command, "--threshold", 0.3)
    assert "3 score 0.3 or more: precision 0.67, recall 1.00." in told.out
    assert "too few to trust" in told.err


def test_any_judges_lines_can_be_scored(export, checkpoints, tiny_support):
    assert list(dhf.score(dhf.analyze(export), export)["auc"]) == ["risk", "predicted rating", "length"]
    assert list(dhf.score(dhf.analyze(export, checkpoints["quality"]), export)["auc"]) == ["predicted rating", "length"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome_column": "final status"}, r"'solved' \(3\), 'reopened' \(2\). Say which"),
        ({"outcome_column": "final status", "failed_values": "open"}, "No ticket has 'open'"),
        ({"outcome_column": "status"}, "no column 'status'.*Final status"),
        ({"failed_values": [1, 2, 4, 5]}, "some that failed and some that did not"),
    ],
)
def test_an_unclear_outcome_is_asked_about(options, message, export):
    with pytest.raises(ValueError, match=message):
        dhf.score(LINES, export, **options)
