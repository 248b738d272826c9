"""Train the ranker that comes with the package, and write its adapter.

python -m corpus.train_replies --data data
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from transformers import AutoTokenizer, Trainer, set_seed

from dialogue_hf.data.records import Record
from dialogue_hf.inference.loading import PLAIN_HEAD, choose_device
from dialogue_hf.inference.precision import fastest
from dialogue_hf.pretrained.adapters import FOLDERS, REPLIES, pin_encoder, save_adapter
from dialogue_hf.training.arguments import ScriptArguments
from dialogue_hf.training.calibration import calibrate
from dialogue_hf.training.lora import add_lora
from dialogue_hf.training.release import Release
from dialogue_hf.training.runner import Results, Task, fixed_settings, run
from dialogue_hf.training.splits import whole_split
from irrgn_hf import IRRGNForMultipleChoice, IRRGNProcessor, ResponseSelectionPipeline
from irrgn_hf.mutual import item_texts

from .chat_files import HERE
from .reply_examples import Examples
from .reply_sources import Sources, public_sources, written_sources

ENCODER, REVISION = "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
ARCHITECTURE = {
    "layout": "shared",
    "fit_weight": 1.0,
    "system_as_context": True,
    "centre_edge_inputs": True,
    "graph_hidden_size": 64,
    "comparator_intermediate_size": 128,
    "encoder_dropout": 0.0,
}
# Each source's share of the training records, in percent.
SHARES = {
    "policies": 18, "limits": 8, "facts": 10, "items": 8, "item_turns": 4, "talks": 20, "support": 11,
    "topical": 14, "star": 4, "taskmaster": 1, "dbdc3": 2,
}  # fmt: skip
LORA_RANK, BATCH, RECORDS, LEARNING_RATE = 32, 16, 42_000, 4e-4
HELD_OUT_ONE_IN, HELD_OUT_RECORDS = 16, 1200


def is_held_out(chat: str) -> bool:
    return zlib.crc32(chat.encode()) % HELD_OUT_ONE_IN == 0


def part_of(sources: Sources, held_out: bool) -> Sources:
    return {name: [case for case in cases if is_held_out(case.chat) == held_out] for name, cases in sources.items()}


def scores_by_source(records: Sequence[Any], rankings: Sequence[Any]) -> Results:
    """Return R@1, and the AUC of `fit`. A written item's reply stands against its own rivals alone."""
    hits, pooled = defaultdict[str, list[float]](list), defaultdict[str, list[Any]](list)
    for record, ranking in zip(records, rankings, strict=True):
        is_written = record.is_synthetic.count(False) > 1
        rivals = [each for each in ranking if not (is_written and record.is_synthetic[each["index"]])]
        grades = [record["grades"][each["index"]] for each in rivals]
        hits[record["id"]] += grades[:1] * (min(grades) < max(grades))
        pooled[record["id"]] += zip(grades, (each["fit"] for each in rivals), strict=True)
    recalls = {f"{name}_recall_at_1": float(np.mean(rows)) for name, rows in hits.items() if rows}
    return recalls | {f"{name}_auc": roc_auc_score(*zip(*pooled[name], strict=True)) for name in hits if hits[name]}


class RepliesTask(Task):
    """Trains adapters and IRRGN's layers, calibrates `fit` on chats that it held out, and writes the adapter."""

    def __init__(self, args: argparse.Namespace) -> None:
        sources, device = written_sources(args.corpus), choose_device(None)
        sources |= public_sources(args.data) if args.data else {}
        self.train_data = Examples(part_of(sources, False), SHARES, args.records, args.seed)
        held_out = Examples(part_of(sources, True), SHARES, min(args.records, HELD_OUT_RECORDS), 0)
        self.held_out = [held_out[place] for place in range(len(held_out))]
        self.adapter_dir = args.adapter_dir
        script = ScriptArguments(license="apache-2.0", language="en", lora_rank=LORA_RANK)
        script.data_name = "the dialogue-hf corpus" + ", Topical-Chat, STAR, Taskmaster-4 and DBDC3" * bool(args.data)
        script.data_terms = "Ours is model-written and model-labelled; Apache-2.0."
        options = {"learning_rate": args.learning_rate, "per_device_train_batch_size": BATCH, "num_train_epochs": 1}
        options |= {"bf16": fastest(device) == "bf16", "dataloader_num_workers": 3 * (device.type != "cpu")}
        self.settings = fixed_settings(args.output_dir, device, script, seed=args.seed, logging_steps=100, **options)
        first = Record("the corpus", 0, self.train_data[0])
        self.release = Release(self.settings, {"train": whole_split("the corpus", [first])}, item_texts)
        set_seed(args.seed)
        revision, fields = REVISION if args.encoder == ENCODER else None, PLAIN_HEAD if args.plain_head else {}
        self.model = IRRGNForMultipleChoice.from_encoder_pretrained(
            args.encoder, revision=revision, **ARCHITECTURE, **fields
        )
        self.model.config.max_context_length = self.model.config.sequence_limit // 2
        pin_encoder(self.model.config, args.encoder, revision)
        add_lora(self.model.encoder, LORA_RANK)
        tokenizer = AutoTokenizer.from_pretrained(args.encoder, revision=revision)
        self.processor = processor = IRRGNProcessor(tokenizer, self.model.config)
        self.collate = lambda batch: processor.collate(list(map(processor.encode, batch)))

    def fit(self, trainer: Trainer) -> Results:
        results = super().fit(trainer)
        trainer.data_collator = self.processor.collate
        records = [Record("held out", place, data) for place, data in enumerate(self.held_out)]
        results |= calibrate(trainer, list(map(self.processor.encode, self.held_out)), records)
        save_adapter(self.model, self.adapter_dir)
        return results

    def evaluate(self, trainer: Trainer) -> Results:
        pipe = ResponseSelectionPipeline(self.model, tokenizer=self.processor.tokenizer, device=self.model.device)
        return scores_by_source(self.held_out, pipe(self.held_out))


def main(argv: Sequence[str] | None = None) -> Results:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder that holds topical, taskmaster, star and dbdc3")
    parser.add_argument("--corpus", type=Path, default=HERE, help="the folder that holds items, talks and chats")
    parser.add_argument("--adapter-dir", type=Path, default=FOLDERS[REPLIES], help="default: the package's")
    parser.add_argument("--output-dir", type=Path, default=Path("runs/replies_model"), help="for the whole checkpoint")
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--plain-head", action="store_true", help="leave out the comparators and the graph")
    parser.add_argument("--records", type=int, default=RECORDS)
    parser.add_argument("--learning-rate", type=float, default=LEARNING_RATE)
    parser.add_argument("--seed", type=int, default=0)
    return run(RepliesTask(parser.parse_args(argv)))


if __name__ == "__main__":
    main()
