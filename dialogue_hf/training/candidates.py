"""`train replies` on records that have candidates and answers: the steps of `run_mutual.py`, with a verdict."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer

from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice
from irrgn_hf.metrics import compute_metrics
from irrgn_hf.metrics.ranking import item_scores
from irrgn_hf.mutual import dialogue_key, item_texts

from ..data.records import Record
from ..evaluation.agreement import mean_tables
from .arguments import parse_settings
from .models import load_model, optimizer_for
from .mutual import MuTualArguments, move_right_answers
from .recipes import find_recipe
from .release import Release
from .run import encode_splits, predict, train
from .splits import hold_out, whole_split
from .vector_cache import use_vector_cache
from .verdicts import reply_verdict

RECIPE, HELD_OUT = "mutual_small", 0.1


def train_on_candidates(records: Sequence[Record], name: str, folder: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """`flags` are those of `run_mutual.py`. The held-out records choose nothing, so their scores are fair."""
    flags = {"output_dir": folder, "eval_strategy": "no", "save_strategy": "no", **flags}
    words = [f"--{key}={value}" for key, value in flags.items() if value is not None]
    settings = parse_settings(find_recipe(RECIPE), words, MuTualArguments, IRRGNConfig, "")
    if len({record.read(dialogue_key) for record in records}) < 2:
        raise ValueError(f"{name} has only one dialogue, and some must be held out. Add more.")
    splits = dict(zip(("train", "dev"), hold_out(whole_split(name, records), HELD_OUT, dialogue_key), strict=True))
    move_right_answers(splits["train"].records, settings.training.seed)
    settings.script.validation_split = HELD_OUT
    release = Release(settings, splits, item_texts)
    model, processor = load_model(settings, IRRGNForMultipleChoice)
    data = encode_splits(splits, processor, "Give it 'label' (an index) or 'answers' (a letter).")
    data, collate = use_vector_cache(settings, model, processor, data)
    options = {"compute_metrics": compute_metrics, "optimizer_cls_and_kwargs": optimizer_for(model, settings)}
    trainer = Trainer(model, settings.training, collate, data["train"], processing_class=processor, **options)
    with redirect_stdout(sys.stderr):  # standard output is for the results
        before, _ = predict(trainer, data["dev"], "eval")
        results = train(trainer)
        after, metrics = predict(trainer, data["dev"], "eval")
        counts, scores = [len(mask) for mask in data["dev"]["option_mask"]], {}
        for system, logits in {"model": after, "untrained": before, "chance": np.zeros_like(after)}.items():
            rows = [row[:count] for row, count in zip(logits, counts, strict=True)]
            scores[system] = item_scores(rows, data["dev"]["labels"], (1, 3))
        table = mean_tables(scores, np.arange(len(counts)))
        results |= {key: systems["model"]["value"] for key, systems in table["measures"].items()}
        results |= {**metrics, "task": "replies", "targets": {"each record's candidates": table}}
        results["verdict"] = reply_verdict(results)
        release.finish(trainer, results)
    return results
