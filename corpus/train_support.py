"""Train the support model on the corpus, and write its adapter.

python -m corpus.train_support
"""

import argparse
import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit, softmax
from transformers import AutoTokenizer, Trainer, set_seed

from dialogue_bert_hf import DialogueBertForSupport, DialogueBertProcessor
from dialogue_bert_hf.dialogues import DCH2_SCALE
from dialogue_common.common_processing import Features
from dialogue_hf.data.records import Record
from dialogue_hf.inference.loading import choose_device
from dialogue_hf.inference.precision import fastest
from dialogue_hf.judges.built_in import CHECKS
from dialogue_hf.pretrained.adapters import FOLDERS, SUPPORT, pin_encoder, save_adapter
from dialogue_hf.training.arguments import ScriptArguments
from dialogue_hf.training.calibration import platt
from dialogue_hf.training.dialeval import dialogue_texts
from dialogue_hf.training.lora import add_lora
from dialogue_hf.training.release import Release
from dialogue_hf.training.runner import Results, Task, fixed_settings, run
from dialogue_hf.training.splits import whole_split
from dialogue_hf.training.students import labels_of

from .augmentation import Augmenter
from .chat_files import Chat, read_chats, read_remarks

ENCODER, REVISION = "ibm-granite/granite-embedding-107m-multilingual", "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
ARCHITECTURE = {
    "encoding_level": "sentence",
    "turn_positions": "learned",
    "dialogue_pooling": "recent",
    "turn_heads": 4,
    "turn_intermediate_size": 768,
    "encoder_dropout": 0.0,
    "head_dropout": 0.2,
}
LORA_RANK, LEARNING_RATE, WEIGHT_DECAY, BATCH, EPOCHS = 16, 5e-4, 0.05, 8, 2
ORDINARY_REPEATS = 3  # how often an epoch has each ordinary chat
CALIBRATION_SHARE = 0.15  # of the ordinary chats
CALIBRATION_COPIES = 4
RATING_SHARPNESS = 1.5  # a rating's label leaks to its neighbours, as several annotators' would
RARE_LOG_ODDS = -3.0  # where a turn's check starts


def features_of(chat: Chat, processor: DialogueBertProcessor) -> Features:
    results: Any = {
        name: {
            "score": score,
            "turn_scores": None if name == "unresolved" else [float(name in t.marks) for t in chat.turns],
        }
        for name, score in chat.checks.items()
    }
    distances = np.array(list(chat.ratings.values()))[:, None] - np.array(DCH2_SCALE)
    return processor.encode(chat.record) | {
        "labels": labels_of(CHECKS, results, [turn.text for turn in chat.turns]),
        "quality_labels": softmax(-RATING_SHARPNESS * distances**2, axis=1).tolist(),
    }


def new_model(encoder: str, revision: str | None, turn_layers: int) -> DialogueBertForSupport:
    fields = {"taught": list(map(dataclasses.asdict, CHECKS)), "num_turn_layers": turn_layers, **ARCHITECTURE}
    model = DialogueBertForSupport.from_encoder_pretrained(encoder, revision=revision, **fields)
    pin_encoder(model.config, encoder, revision)
    add_lora(model.encoder, LORA_RANK)
    with torch.no_grad():
        segments = model.encoder.embeddings.token_type_embeddings.weight.requires_grad_()
        segments[1] = segments[0]  # the helpdesk's segment, which a sentence encoder has never used
        for layer in model.head.transformer.layers:  # so that each starts as the identity
            layer.output.weight.zero_()
            layer.feed_forward[-1].weight.zero_()
        for dense in (model.head.nuggets, model.head.quality):
            dense.weight.zero_()
        model.head.dense.bias.view(-1, len(CHECKS))[:, 1:] = RARE_LOG_ODDS
    return model


def log_odds_of(labels: np.ndarray) -> float:
    return float(logit((labels.sum() + 1) / (len(labels) + 2)))


@torch.no_grad()
def calibrate(model: Any, processor: DialogueBertProcessor, held_out: Sequence[Chat], augmented: Augmenter) -> None:
    """Fold Platt scaling into each check's rows. A maximum over turns and a weighted sum both commute with it.

    The risk is fitted to the chats' own probabilities. The other checks are rare, and either shown by a turn or not, so
    they are fitted to yes or no, on augmented copies too.
    """
    chats = [*held_out, *map(augmented, CALIBRATION_COPIES * [*held_out])]
    batches = (processor({"turns": chat.record["turns"]}).to(model.device) for chat in chats)
    logits = torch.cat([model(**batch).logits[:, 0] for batch in batches]).double().cpu().numpy()
    dense, ending = model.head.dense, model.head.ending
    weight, bias = dense.weight.unflatten(0, (-1, len(CHECKS))), dense.bias.view(-1, len(CHECKS))
    for place, check in enumerate(CHECKS):
        labels = np.array([chat.checks[check.name] for chat in chats])
        labels = labels[: len(held_out)] if check.is_about_the_end else 1.0 * (labels >= 0.5)
        scale, shift = platt(logits[: len(labels), place], labels, np.ones(len(labels)))
        shift += log_odds_of(labels[: len(held_out)]) - log_odds_of(labels)  # augmenting makes a check commoner
        for rows in (weight[:, place], bias[:, place], ending.weight[place], ending.bias[place]):
            rows *= scale
        (ending.bias[place] if check.is_about_the_end else bias[:, place]).add_(shift)


class SupportTask(Task):
    """Trains adapters and the head, calibrates each check on chats that it held out, and writes the adapter."""

    def __init__(self, args: argparse.Namespace) -> None:
        chats, device = read_chats(args.chats), choose_device(None)
        random.Random(0).shuffle(chats)
        chats.sort(key=lambda chat: not chat.is_ordinary)
        held = max(2, round(CALIBRATION_SHARE * sum(chat.is_ordinary for chat in chats)))
        self.calibration, training, self.adapter_dir = chats[:held], chats[held:], args.adapter_dir
        script = ScriptArguments(license="apache-2.0", language="multilingual", lora_rank=LORA_RANK)
        script.data_name, script.data_terms = "the dialogue-hf corpus", "Model-written and model-labelled; Apache-2.0."
        rates = {"learning_rate": LEARNING_RATE, "weight_decay": WEIGHT_DECAY, "per_device_train_batch_size": BATCH}
        options = {"num_train_epochs": args.epochs, "bf16": fastest(device) == "bf16", "logging_steps": 50, **rates}
        self.settings = fixed_settings(args.output_dir, device, script, seed=args.seed, **options)
        records = [Record(chat.id, place, chat.record) for place, chat in enumerate(training)]
        self.release = Release(self.settings, {"train": whole_split(str(args.chats), records)}, dialogue_texts)
        set_seed(args.seed)
        revision = REVISION if args.encoder == ENCODER else None
        self.model = new_model(args.encoder, revision, args.turn_layers)
        self.processor = DialogueBertProcessor(
            AutoTokenizer.from_pretrained(args.encoder, revision=revision), self.model.config
        )
        self.train_data = [chat for chat in training for _ in range(ORDINARY_REPEATS if chat.is_ordinary else 1)]
        self.augmented = augmented = Augmenter(training, read_remarks(), args.seed)
        self.collate = lambda batch: self.processor.collate([features_of(augmented(c), self.processor) for c in batch])

    def fit(self, trainer: Trainer) -> Results:
        results = super().fit(trainer)
        calibrate(self.model.eval(), self.processor, self.calibration, self.augmented)
        save_adapter(self.model, self.adapter_dir)
        return results | {"calibration_samples": len(self.calibration)}


def main(argv: Sequence[str] | None = None) -> Results:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--adapter-dir", type=Path, default=FOLDERS[SUPPORT], help="default: the package's")
    parser.add_argument("--output-dir", type=Path, default=Path("runs/support_model"), help="for the whole checkpoint")
    parser.add_argument("--chats", type=Path, default=Path(__file__).with_name("chats"))
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--turn-layers", type=int, default=1, help="0 leaves out the Transformer over the turns")
    parser.add_argument("--epochs", type=float, default=EPOCHS)
    parser.add_argument("--seed", type=int, default=0)
    return run(SupportTask(parser.parse_args(argv)))


if __name__ == "__main__":
    main()
