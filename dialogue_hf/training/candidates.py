"""`train replies` for a reranker, on records with answers and on logs: the steps of `run_mutual.py`, with a verdict."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer

from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice
from irrgn_hf.items import read_grades, read_item
from irrgn_hf.metrics import compute_metrics
from irrgn_hf.metrics.ranking import graded_item_scores
from irrgn_hf.mutual import item_texts

from ..data.records import Record
from ..evaluation.agreement import mean_tables
from .arguments import Settings, parse_settings
from .calibration import calibrate
from .mixing import chat_key, is_log
from .models import load_model, optimizer_for
from .mutual import MuTualArguments, draw_training, move_right_answers, prepare_fit
from .plain_head import layer_fields
from .recipes import find_recipe
from .release import Release
from .run import encode_splits, predict, train
from .splits import Split, hold_out, together, whole_split
from .vector_cache import use_vector_cache
from .verdicts import reply_verdict

RECIPE, MIXED_RECIPE = "mutual_small", "chat_cpu"
HELD_OUT, MOST_HELD_OUT = 0.1, 300  # the second counts records, where the training records are a sample too


def train_on_candidates(records: Sequence[Record], name: str, folder: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """As `train_reranker`, on one source's records."""
    return train_reranker([whole_split(name, records)], name, folder, flags)


def _settings(recipe: str, flags: dict[str, Any]) -> Settings:
    flags = {"eval_strategy": "no", "save_strategy": "no", **flags}
    words = [
        word
        for key, value in flags.items()
        if value is not None
        for word in ([f"--{key}", *value] if isinstance(value, list | tuple) else [f"--{key}={value}"])
    ]
    return parse_settings(find_recipe(recipe), words, MuTualArguments, IRRGNConfig, "")


def train_reranker(
    sources: Sequence[Split], name: str, folder: Path, flags: dict[str, Any], recipe: str = RECIPE
) -> dict[str, Any]:
    """`flags` are those of `run_mutual.py`. The held-out records choose nothing, so their scores are fair."""
    settings, whole = _settings(recipe, {"output_dir": folder, **flags}), together(sources)
    if len({record.read(chat_key) for record in whole.records}) < 2:
        raise ValueError(f"{name} has only one dialogue, and some must be held out. Add more.")
    is_sampled = settings.script.max_train_samples or settings.script.max_log_samples
    share = min(HELD_OUT, MOST_HELD_OUT / len(whole.records)) if is_sampled else HELD_OUT
    splits = dict(zip(("train", "dev"), hold_out(whole, share, chat_key), strict=True))
    move_right_answers([record for record in splits["train"].records if not is_log(record)], settings.training.seed)
    settings.script.validation_split = share
    release = Release(settings, splits, item_texts)
    draw_training(splits, settings)
    learns_fit = settings.config.get("layout") not in ("joint", "separate") and "fit_weight" not in settings.config
    model, processor = load_model(
        settings, IRRGNForMultipleChoice, **layer_fields(settings), **({"fit_weight": 1.0} if learns_fit else {})
    )
    prepare_fit(splits, model.config)
    data = encode_splits(splits, processor, "Give it 'label' (an index) or 'answers' (a letter).")
    grades: list[Any] = [
        record.read(lambda data: read_grades(data, len(read_item(data).candidates))) for record in splits["dev"].records
    ]
    if not any(map(any, grades)):
        raise ValueError(f"No held-out record of {name} has a right reply, so nothing could be measured. Add some.")
    data, collate = use_vector_cache(settings, model, processor, data)
    options = {"compute_metrics": compute_metrics, "optimizer_cls_and_kwargs": optimizer_for(model, settings)}
    trainer = Trainer(model, settings.training, collate, data["train"], processing_class=processor, **options)
    with redirect_stdout(sys.stderr):  # standard output is for the results
        before, _ = predict(trainer, data["dev"], "eval")
        results = train(trainer)
        if "calibration" in data:
            results |= calibrate(trainer, data["calibration"], splits["calibration"].records)
        after, metrics = predict(trainer, data["dev"], "eval")
        counts, scores = [len(mask) for mask in data["dev"]["option_mask"]], {}
        for system, logits in {"model": after, "untrained": before, "chance": np.zeros_like(after)}.items():
            rows = [row[:count] for row, count in zip(logits, counts, strict=True)]
            scores[system] = graded_item_scores(rows, grades, (1, 3))
            del scores[system]["map"], scores[system]["ndcg"]  # `metrics` has them, and the table stays narrow
        table = mean_tables(scores, np.arange(len(scores["model"]["mrr"])))
        results |= {key: systems["model"]["value"] for key, systems in table["measures"].items()}
        results |= {**metrics, "task": "replies", "targets": {"each record's candidates": table}}
        results["verdict"] = reply_verdict(results)
        release.finish(trainer, results)
    return results
