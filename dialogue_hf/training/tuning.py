"""The slice of the training dialogues on which `run_dialeval.py` chooses its checkpoint and its temperature."""

from typing import Any

import datasets
from transformers import Trainer

from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from dialogue_bert_hf.scoring import Scorer
from dialogue_bert_hf.submissions import from_logits
from dialogue_bert_hf.temperature import fit_temperature, temper

from ..notices import logger
from .arguments import Settings
from .dialeval import dialogue_texts, has_labels
from .run import predict
from .splits import Split, hold_out

# Fewer dialogues would give a temperature that is mostly noise.
MIN_DIALOGUES = 20


def hold_out_tuning(splits: dict[str, Split], settings: Settings) -> None:
    """Move `--tuning_split` of the training dialogues to `tuning`, if that makes enough of them."""
    share, task = settings.script.tuning_split, settings.script.task
    if not share or "train" not in splits:
        return
    if not 0 < share < 1:
        raise ValueError(f"--tuning_split is {share}. Use a share between 0 and 1, or 0 for none.")
    if len({record.read(dialogue_texts) for record in splits["train"].records}) > 1:
        train, tuning = hold_out(splits["train"], share, dialogue_texts)
        if sum(has_labels(record.read(read_dialogue), task) for record in tuning.records) >= MIN_DIALOGUES:
            splits.update(train=train, tuning=tuning)
            logger.info(
                f"{len(tuning.records)} training dialogues are held out to choose the checkpoint and the temperature."
            )
            return
    logger.info(
        f"--tuning_split {share} makes fewer than {MIN_DIALOGUES} labelled dialogues, so no temperature is fitted."
    )


def set_temperature(
    trainer: Trainer, settings: Settings, data: datasets.Dataset, gold: list[Dialogue], scorer: Scorer
) -> dict[str, Any]:
    """Fit the trained model's temperature, unless the settings give one, and return the slice's scores."""
    config, measure = trainer.model.config, scorer.measures[0]
    logits, _ = predict(trainer, data, "tuning")
    run = [from_logits(config, row, dialogue.senders) for row, dialogue in zip(logits, gold, strict=True)]
    results: dict[str, Any] = {"tuning_samples": len(gold)}
    if "temperature" not in settings.config:
        config.temperature = fit_temperature(scorer, gold, run)
        results[f"tuning_untempered_{measure}"] = scorer.score(gold, run)[measure]
        run = temper(run, config.temperature)
    return {**results, "temperature": config.temperature, f"tuning_{measure}": scorer.score(gold, run)[measure]}
