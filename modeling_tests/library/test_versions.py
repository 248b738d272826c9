"""Comparing two sets of `analyze`'s lines, and the gates."""

import numpy as np
import pytest
from scipy import stats
from tiny import DIALOGUES, write_lines

import dialogue_hf as dhf

RUN = {"models": ["support"], "checks": {"upset": {"meaning": "Cross.", "risk": 0.0}}, "topics": "a"}
RISKS = np.random.default_rng(0).uniform(0, 0.7, 40)


def lines(risks, version="v1", run=RUN, repeats=1):
    return [
        {
            "id": f"{version}-{n}-{trial}",
            "risk": float(risk),
            "checks": {"upset": {"score": 0.1, "turn": None}},
            "fields": {"task": str(n), "metadata.version": version},
            "topic": {"id": n % 2, "name": ("bags", "@all | <b>")[n % 2]},
            "run": run,
        }
        for n, risk in enumerate(risks)
        for trial in range(repeats)
    ]


def first(*sources, **options):
    return dhf.compare(*sources, resamples=999, **options)["comparisons"][0]


def test_the_interval_is_welchs_and_pairing_sees_what_chance_would_hide():
    old, new = lines(RISKS), lines(RISKS + np.linspace(0.02, 0.06, 40), "v2")
    risk, *others = first(old, new)["measures"]
    expected = stats.ttest_ind([each["risk"] for each in new], RISKS, equal_var=False).confidence_interval()
    assert (risk["interval"], risk["verdict"]) == (pytest.approx(list(expected)), "too few to tell")
    assert [(each["kind"], each["name"]) for each in others] == [
        ("check", "upset"),
        ("topic", "@all | <b>"),
        ("topic", "bags"),
    ]
    paired = first(old, new, pair_by="Task")
    assert (paired["verdict"], paired["most_worse"][0]["id"]) == ("worse", "v2-39-0")
    assert first(new, old, pair_by="task")["verdict"] == "better"
    assert first(old, old, pair_by="task")["verdict"] == "no clear difference"


def test_many_runs_of_few_scenarios_are_too_few():
    found = first(lines(RISKS[:4], repeats=50), lines(RISKS[:5] + 0.2, "v2", repeats=50), pair_by="task")
    assert (found["verdict"], found["measures"][0]["counts"]) == ("too few to tell", [4, 4])
    assert found["notes"] == ["1 scenario(s) are on one side only, and are left out."]


def test_one_file_is_split_by_a_field_with_the_older_first():
    for older, newer in (("v9", "v10"), ("old", "new")):
        together = lines(RISKS + 0.3, newer) + lines(RISKS, older)
        assert [first(together, by="version")[key] for key in ("before", "verdict")] == [f"version {older}", "worse"]
    assert first(together, by="version", baseline="new")["verdict"] == "better"
    with pytest.raises(ValueError, match=r"fields are: id, task, metadata\.version"):
        first(together, by="model")


def test_other_judges_are_refused_and_other_topics_left_out():
    with pytest.raises(ValueError, match=r"different judges \(big and support\)"):
        first(lines(RISKS), lines(RISKS, run=RUN | {"models": ["big"]}))
    found = first(lines(RISKS), lines(RISKS, run=RUN | {"topics": "b"}))
    assert (len(found["measures"]), "do not share" in found["notes"][0]) == (2, True)


def test_the_gate_exits_with_3_and_writes_markdown_in_which_names_stay_text(cli, tmp_path):
    old, new = (write_lines(tmp_path / f"{n}.jsonl", lines(RISKS + rise)) for n, rise in enumerate((0, 0.3)))
    summary = cli("compare", old, new, "--fail-if-worse", "--resamples", 999, status=3).out
    assert summary.startswith("### ") and "| Topic: @\u200ball \\| &lt;b&gt; |" in summary
    assert "is better than" in cli("compare", new, old, "--fail-if-worse", "--resamples", 999).out
    assert "is worse than" in cli("compare", old, new, "--resamples", 999).out


def test_analyze_fails_above_a_share(cli, tmp_path):
    given = [write_lines(tmp_path / "in.jsonl", DIALOGUES), "--model", "exact", "--output", tmp_path / "out.jsonl"]
    assert "| no\\_reply | 1 of 4 | 25.0% |" in cli("analyze", *given, "--fail-above", "No reply=20%", status=3).out
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 4
    assert "within" in cli("analyze", *given, "--fail-above", "no_reply=0.25").out
    for wrong, cause in (("rude=0.1", "this run has: risk"), ("risk=20", "NAME=SHARE")):
        assert cause in cli("analyze", *given, "--fail-above", wrong, status=1).err


def test_a_gate_guesses_no_baseline_and_passes_no_run_that_was_not_judged(cli, tmp_path):
    both = write_lines(tmp_path / "a.jsonl", lines(RISKS, "f3a") + lines(RISKS + 0.3, "0bc"))
    assert "--baseline" in cli("compare", both, "--by", "version", "--fail-if-worse", status=1).err
    failed = [{"id": "x", "error": "No answer.", "run": RUN}]
    old, new = (write_lines(tmp_path / f"{n}.jsonl", lines(RISKS) + failed * n) for n in (0, 1))
    assert "1 chat(s)" in cli("compare", old, new, "--fail-if-worse", status=4).out


def test_a_sure_change_shows_among_any_number_of_measures_and_a_silent_run_has_no_reply():
    old, new = lines(RISKS), lines(RISKS)
    for line in old + new:
        line["checks"] = {f"check {n}": {"score": 0.1, "turn": None} for n in range(60)}
    for line in new:
        line["turns"] = [{"sender": "customer", "utterances": ["Cancel it."]}]
    old[0]["checks"] |= {name: {"score": 0.0, "turn": None} for name in ("tool_error", "repeated_call", "no_reply")}
    assert [each["name"] for each in first(old, new)["measures"] if each["verdict"] == "worse"] == ["no_reply"]


def test_a_judge_is_known_by_its_weights_and_not_by_its_name():
    with pytest.raises(ValueError, match="both called support"):
        first(*(lines(RISKS, run=RUN | {"fingerprint": mark}) for mark in "ab"))
    assert first(*(lines(RISKS, run=RUN | {"fingerprint": "a", "models": [name]}) for name in ("m", "./m")))[
        "chats"
    ] == [40, 40]
