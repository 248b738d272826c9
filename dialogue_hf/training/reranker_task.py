"""Training a ranker on records with candidates, and on logs: for `run_mutual.py` and for `train replies`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer

from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice
from irrgn_hf.items import read_grades
from irrgn_hf.metrics import compute_metrics
from irrgn_hf.metrics.ranking import graded_item_scores
from irrgn_hf.mutual import item_texts, leaderboard_line

from ..data.submitted import for_leaderboard
from ..evaluation.agreement import mean_tables
from ..output import open_output
from .arguments import Settings, parse_settings
from .calibration import calibrate
from .mixing import chat_key, is_log
from .models import load_model
from .mutual import MuTualArguments, draw_training, move_right_answers, prepare_fit, safe_reply_scores
from .plain_head import layer_fields
from .recipes import find_recipe
from .release import Release
from .run import encode_splits, predict, prediction_files
from .runner import Results, Task
from .splits import Split, hold_out, skip_evaluation_without_data, together
from .vector_cache import use_vector_cache
from .verdicts import reply_verdict

HELD_OUT, MOST_HELD_OUT = 0.1, 300  # the second counts records, where the training records are a sample too


class RerankerTask(Task):
    """Trains IRRGN, calibrates its `fit`, and writes a leaderboard file for each split that it predicts."""

    unlabelled_remedy = "Give it 'answers' (a letter) or 'label' (an index), or use --test_file."

    def __init__(self, settings: Settings, splits: dict[str, Split], **new_config: Any) -> None:
        self.settings, self.splits, self.compute_metrics = settings, splits, compute_metrics
        self.release = Release(settings, splits, item_texts)
        draw_training(splits, settings)
        skip_evaluation_without_data(splits, settings.training)
        self.outputs = self.prediction_files()
        for name in self.outputs:  # a bad id must stop the run now, not after hours of training
            splits[name].records = list(for_leaderboard(splits[name].records))
        self.model, self.processor = load_model(
            settings, IRRGNForMultipleChoice, **layer_fields(settings), **new_config
        )
        prepare_fit(splits, self.model.config)
        encoded = encode_splits(splits, self.processor, self.unlabelled_remedy)
        self.data, self.collate = use_vector_cache(settings, self.model, self.processor, encoded)
        self.train_data, self.eval_data = self.data.get("train"), self.data.get("dev")

    def prediction_files(self) -> dict[str, list[Path]]:
        return prediction_files(self.splits, self.settings.training.output_dir, ".tsv")

    def fit(self, trainer: Trainer) -> Results:
        results = super().fit(trainer)
        if "calibration" in self.data:
            results |= calibrate(trainer, self.data["calibration"], self.splits["calibration"].records)
        return results

    def evaluate(self, trainer: Trainer) -> Results:
        results: Results = {}
        for name, paths in self.outputs.items():
            prefix, records = "eval" if name == "dev" else name, self.splits[name].records
            logits, metrics = predict(trainer, self.data[name], prefix)
            results |= metrics | safe_reply_scores(records, logits, self.model.config.safe_reply_pattern, prefix)
            rows = zip(records, logits, self.data[name]["option_mask"], strict=True)
            lines = [leaderboard_line(record.id, scores[: len(options)]) for record, scores, options in rows]
            for path in paths if trainer.is_world_process_zero() else ():
                with open_output(path) as stream:
                    stream.writelines(lines)
        return results


def _recipe_settings(recipe: str, flags: dict[str, Any]) -> Settings:
    flags = {"eval_strategy": "no", "save_strategy": "no", **flags}
    words = [
        word
        for key, value in flags.items()
        if value is not None
        for word in ([f"--{key}", *value] if isinstance(value, list | tuple) else [f"--{key}={value}"])
    ]
    return parse_settings(find_recipe(recipe), words, MuTualArguments, IRRGNConfig, "")


class HeldOutRerankerTask(RerankerTask):
    """Holds out some chats, and compares the model on them with its untrained self. `flags` are the script's."""

    unlabelled_remedy = "Give it 'label' (an index) or 'answers' (a letter)."

    def __init__(self, sources: Sequence[Split], name: str, recipe: str, flags: dict[str, Any]) -> None:
        settings, whole = _recipe_settings(recipe, flags), together(sources)
        if len({record.read(chat_key) for record in whole.records}) < 2:
            raise ValueError(f"{name} has only one dialogue, and some must be held out. Add more.")
        is_sampled = settings.script.max_train_samples or settings.script.max_log_samples
        share = min(HELD_OUT, MOST_HELD_OUT / len(whole.records)) if is_sampled else HELD_OUT
        settings.script.validation_split, (train, dev) = share, hold_out(whole, share, chat_key)
        move_right_answers([record for record in train.records if not is_log(record)], settings.training.seed)
        learns_fit = settings.config.get("layout") not in ("joint", "separate") and "fit_weight" not in settings.config
        super().__init__(settings, {"train": train, "dev": dev}, **({"fit_weight": 1.0} if learns_fit else {}))
        self.grades: list[Any] = [record.read(read_grades) for record in dev.records]
        if not any(map(any, self.grades)):
            raise ValueError(f"No held-out record of {name} has a right reply, so nothing could be measured. Add some.")

    def prediction_files(self) -> dict[str, list[Path]]:
        return {}

    def fit(self, trainer: Trainer) -> Results:
        self.untrained, _ = predict(trainer, self.eval_data, "eval")
        return super().fit(trainer)

    def evaluate(self, trainer: Trainer) -> Results:
        trained, metrics = predict(trainer, self.eval_data, "eval")
        scores = {}
        for system, logits in {"model": trained, "untrained": self.untrained, "chance": np.zeros_like(trained)}.items():
            rows = [row[: len(grades)] for row, grades in zip(logits, self.grades, strict=True)]
            scores[system] = graded_item_scores(rows, self.grades, (1, 3))
            del scores[system]["map"], scores[system]["ndcg"]  # `metrics` has them, and the table stays narrow
        table = mean_tables(scores, np.arange(len(scores["model"]["mrr"])))
        results = {key: systems["model"]["value"] for key, systems in table["measures"].items()}
        results |= {**metrics, "task": "replies", "targets": {"each record's candidates": table}}
        return results | {"verdict": reply_verdict(results)}
