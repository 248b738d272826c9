"""Every kind of folder that `train` can write goes to the Hub, after the trial without this package."""

import pytest
from helpdesk_logs import logs
from tiny import SAMPLES

import dialogue_hf as dhf
from dialogue_hf.evaluation import agreement
from hub_cards import repositories
from hub_cards.fresh_load import scores_of

LABELLED, EXPORT = SAMPLES / "tickets_labelled.csv", SAMPLES / "support_export.csv"


@pytest.mark.parametrize(
    ("task", "source", "on_encoder"),
    [
        ("checks", EXPORT, False),
        pytest.param("checks", EXPORT, True, marks=pytest.mark.slow),
        pytest.param("ratings", LABELLED, False, marks=pytest.mark.slow),
        pytest.param("ratings", LABELLED, True, marks=pytest.mark.slow),
        pytest.param("labels", LABELLED, False, marks=pytest.mark.slow),
        pytest.param("labels", LABELLED, True, marks=pytest.mark.slow),
        pytest.param("replies", None, True, marks=pytest.mark.slow),
        pytest.param("replies", SAMPLES / "replies" / "train.jsonl", True, marks=pytest.mark.slow),
    ],
)
def test_a_trained_folder_is_published(
    task, source, on_encoder, tiny_support, encoder, hub, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(agreement, "RESAMPLES", 20)
    options = {"encoder": encoder if on_encoder else None, "epochs": 1 if task in ("checks", "replies") else None}
    dhf.train(task, source or logs(), tmp_path, **options)
    cli("publish", tmp_path, "me/trained")
    assert {"model.safetensors", "README.md", "common_modeling.py"} <= hub.repos["model", "me/trained"].files.keys()


def test_the_trial_compares_all_of_a_support_models_answer(tiny_support):
    result = dhf.load("support")(repositories.example_for("dialogue-checks", "en"))
    assert len(scores_of(result)) == 5 + (4 + 3 + 4) + 3 * 5
