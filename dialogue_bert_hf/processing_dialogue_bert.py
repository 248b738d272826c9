"""From helpdesk dialogues to Dialogue-BERT's inputs."""

import importlib
from functools import cached_property
from typing import Any

from dialogue_common.common_processing import DialogueProcessor, Features, single_spaced

from .checks import Check, dialogue_features, turn_features
from .configuration_dialogue_bert import (
    DialogueBertChecksConfig,
    DialogueBertNuggetConfig,
    DialogueBertQualityConfig,
    DialogueBertSupportConfig,
)
from .dialogues import SENDERS, Dialogue, label_votes, rating_votes, read_dialogue


class DialogueBertProcessor(DialogueProcessor):
    """Encodes `{"turns": [...], "annotations": [...]}` for any task.

    Build one with `DialogueBertProcessor(tokenizer, model.config)`, or load a checkpoint's with `AutoProcessor`.
    """

    config_classes = (
        DialogueBertNuggetConfig,
        DialogueBertQualityConfig,
        DialogueBertChecksConfig,
        DialogueBertSupportConfig,
    )
    loss_inputs = ("labels", "nugget_labels", "quality_labels")
    padding = {"turn_ids": -1, "roles": -1} | dict.fromkeys(
        ("attention_mask", "token_type_ids", "check_scores", *loss_inputs), 0
    )

    @cached_property
    def judge(self) -> Any:
        """Maps checks and dialogues to findings, for a format 2 checkpoint whose head reads the scores of `checks`.

        No newer checkpoint has those. `dialogue_hf.load` sets this; otherwise it is that library's, on the CPU.
        """
        return importlib.import_module("dialogue_hf.judges.classifiers").CheckScorer()

    @property
    def checks(self) -> list[Check]:
        return [Check.from_dict(fields) for fields in self.config.checks or ()]

    @property
    def model_input_names(self) -> list[str]:
        return [name for name in super().model_input_names if self.config.checks or name != "check_scores"]

    def encode(self, record: Any, with_labels: bool = True) -> Features:
        config, dialogue = self.config, read_dialogue(record, with_labels)
        limit, cls, sep = config.sequence_limit, self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        summary_last = config.encoder_config.model_type == "xlnet"
        roles = [SENDERS.index(sender) for sender in dialogue.senders]
        texts = [single_spaced(text) for text in dialogue.texts]
        turns = self.tokenize([text[: self.character_limit] for text in texts])
        windows: Features = {"input_ids": [], "attention_mask": [], "token_type_ids": [], "turn_ids": []}
        for index, (role, text) in enumerate(zip(roles, turns, strict=True)):
            tokens = [*text[: limit - 2], sep, cls] if summary_last else [cls, *text[: limit - 2], sep]
            turn_ids = [index if config.turn_pooling == "mean" else -1] * len(tokens)
            turn_ids[-1 if summary_last else 0] = index
            if not index or config.encoding_level == "sentence" or len(windows["input_ids"][-1]) + len(tokens) > limit:
                for rows in windows.values():
                    rows.append([])
            windows["input_ids"][-1] += tokens
            windows["attention_mask"][-1] += [1] * len(tokens)
            windows["token_type_ids"][-1] += [role] * len(tokens)
            windows["turn_ids"][-1] += turn_ids
        features = {
            **windows,
            "roles": roles,
            "length": sum(map(len, windows["input_ids"])),
            "truncated": [
                len(ids) > limit - 2 or len(text) > self.character_limit for ids, text in zip(turns, texts, strict=True)
            ],
        }
        nuggets = config.model_type == DialogueBertNuggetConfig.model_type
        if checks := self.checks:
            (found,) = self.judge(checks, [dialogue])
            scores = turn_features(found, dialogue) if nuggets else dialogue_features(checks, found, dialogue)
            features["check_scores"] = scores
        if hasattr(config, "predicted_checks"):  # whose labels are no annotations, but a teacher's scores
            features["spoken"] = list(map(bool, texts))
            if dialogue.annotated and config.model_type == DialogueBertSupportConfig.model_type:
                features.update(
                    nugget_labels=self._nugget_votes(dialogue), quality_labels=self._quality_votes(dialogue)
                )
        elif dialogue.annotated:
            features["labels"] = self._nugget_votes(dialogue) if nuggets else self._quality_votes(dialogue)
        return features

    def _nugget_votes(self, dialogue: Dialogue) -> list[list[float]]:
        labels = self.config.role_labels
        rows = []
        for number, (sender, votes) in enumerate(zip(dialogue.senders, dialogue.nuggets, strict=True), 1):
            row = [0.0] * sum(map(len, labels.values()))
            remedy = f"Correct it, add training turns that have it, or list all labels in `{sender}_labels=`."
            row[self.config.role_columns(sender)] = label_votes(votes, labels[sender], f"turn {number}", remedy)
            rows.append(row)
        return rows

    def _quality_votes(self, dialogue: Dialogue) -> list[list[float]]:
        # Ratings of other criteria are not this model's concern: it may be trained on only some of a corpus's.
        scales = self.config.criterion_scales
        width = max(map(len, scales.values()))
        rows = []
        for criterion, scale in scales.items():
            row = rating_votes(
                dialogue.ratings(criterion), scale, criterion, "Correct it, or train with a wider `scale=(LOW, HIGH)`."
            )
            rows.append(row + [0.0] * (width - len(row)))
        return rows
