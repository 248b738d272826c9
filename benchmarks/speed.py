"""Run this package and its peers side by side on a CPU, and print ratios, accuracy and peak memory as Markdown.

Each contender runs alone in a fresh process, with the same threads and the same text.
"""

import argparse
import importlib.util
import json
import multiprocessing
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from dialogue_hf.data.records import read_records
from dialogue_hf.inference.loading import MODELS
from dialogue_hf.inference.onnx_export import export
from hub_cards import DEFAULT_RANKER
from irrgn_hf.items import read_answer, read_item, restore_spacing
from irrgn_hf.metrics.ranking import item_scores

from . import contenders as c

TURN_ENCODER, BASE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
TURN_SETTINGS = {"max_length": 128, "turn_pooling": "mean"}  # those of the CPU recipes


def spread(items: Sequence[Any], count: int) -> list[Any]:
    """Take `count` items at even steps."""
    count = min(count, len(items))
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def read_items(folder: Path) -> list[dict[str, Any]]:
    items = []
    for record in read_records(folder):
        item = record.read(read_item)
        dialogue, candidates = ([restore_spacing(text) for text in texts] for texts in (item.turns, item.candidates))
        items.append(
            {"dialogue": dialogue, "candidates": candidates, "label": read_answer(record.data, len(candidates))}
        )
    return items


def row(work: str, who: str, run: dict[str, Any], ours: Any = None, items: Any = None, note: str = "") -> None:
    """Print one contender. A peer's ratio is its time over that of `ours`."""
    ratio = f"{run['seconds'] / ours['seconds']:.2f}×" if ours else ""
    recall = f"{item_scores(run['result'], [i['label'] for i in items])['recall_at_1'].mean():.3f}" if items else ""
    note = note or (f"batch {run['batch_size']}" if "batch_size" in run else "")
    print(f"| {work} | {who} | {run['seconds']:.4g} | {ratio} | {recall} | {run['peak_mb']} | {note} |", flush=True)


class Benchmark:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch, self.encoder = args, scratch, args.encoder
        self.dev = read_items(args.data / "mutual" / "dev")
        self.dialogues = [record.data for record in read_records(args.data / "sgd" / "dev.json")]
        self.untrained, self.int8 = str(scratch / "untrained"), str(scratch / "int8")
        self.alone(c.save_untrained, self.encoder, self.untrained)
        self.ranker = args.ranker or self.untrained

    def alone(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, fork, torch.set_num_threads, (self.args.threads,)) as pool:
            return pool.submit(function, *arguments, **options).result()

    def onnx_peer(self, **job: Any) -> Any:
        job.update(encoder=self.encoder, folder=str(self.scratch / "peer"), threads=self.args.threads)
        command = [self.args.onnx_peer_python, "-m", "benchmarks.onnx_peer"]
        done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"The ONNX peer failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def export_int8(self) -> None:
        if not Path(self.int8).exists():
            self.alone(export, self.ranker, self.int8, int8=True, layout="shared")

    def four(self) -> None:
        items = spread(self.dev, self.args.items)
        work = f"Rank 4 candidates, {len(items)} items"
        ours, peer = self.alone(c.ours, self.ranker, items), self.alone(c.cross_encoder, self.encoder, items)
        row(work, "ours, `shared`, fp32", ours, None, items)
        row("", "`CrossEncoder`", peer, ours, items)
        row("", "`AutoModelForMultipleChoice`", self.alone(c.multiple_choice, self.encoder, items), ours, items)
        self.export_int8()
        fastest = self.alone(c.ours, self.int8, items, onnx=True)
        row(work, "ours, `shared`, ONNX int8", fastest, None, items)
        row("", "`CrossEncoder`", peer, fastest, items)
        if self.args.onnx_peer_python:
            self.onnx_peer()
            row("", "`CrossEncoder`, ONNX int8", self.onnx_peer(items=items), fastest, items)
        else:
            print("| | `CrossEncoder`, ONNX int8 | | | | | not run: give --onnx-peer-python |")

    def accuracy(self) -> None:
        self.export_int8()
        work = f"Rank all {len(self.dev)} dev items"
        row(work, "ours, `shared`, fp32", self.alone(c.ours, self.ranker, self.dev), None, self.dev)
        row("", "ours, `shared`, ONNX int8", self.alone(c.ours, self.int8, self.dev, onnx=True), None, self.dev)

    def many(self) -> None:
        dialogues = spread(sorted(self.dev, key=lambda item: sum(map(len, item["dialogue"]))), 4)
        pool = [candidate for item in self.dev for candidate in item["candidates"]]
        for count in (32, 256):
            items = [{"dialogue": item["dialogue"], "candidates": spread(pool, count)} for item in dialogues]
            ours = self.alone(c.ours, self.ranker, items, one_at_a_time=True)
            each = f"{1000 * ours['seconds'] / count / len(items):.1f} ms a candidate"
            row(f"Rank {count} candidates, {len(items)} dialogues", "ours, `shared`", ours, note=each)
            row("", "`CrossEncoder.rank`", self.alone(c.cross_encoder_rank, self.encoder, items), ours)

    def pairs(self) -> None:
        items = spread(self.dev, self.args.items // 3)
        ours = self.alone(c.ours, self.untrained, items, "pairs", one_at_a_time=True)
        peer = self.alone(c.cross_encoder, self.encoder, items, one_at_a_time=True)
        gap = f"logits differ by at most {np.abs(np.subtract(ours['result'], peer['result'])).max():.0e}"
        row(f"One request at a time, {len(items)} items", "ours, `pairs`, untrained", ours, None, items, gap)
        row("", "`CrossEncoder`", peer, ours, items)

    def training(self) -> None:
        ordered = sorted(self.dev, key=lambda item: sum(map(len, item["dialogue"])))
        batches = spread([ordered[start : start + 8] for start in range(0, len(ordered), 8)], 3)
        ours, peer = (self.alone(c.training_steps, self.encoder, batches, stock) for stock in (False, True))
        row(f"{len(batches)} training steps of 8 items", "ours, `shared`", ours)
        row("", "`AutoModelForMultipleChoice`", peer, ours)

    def share(self) -> None:
        for model_type in MODELS:
            records = spread(self.dev if model_type == "irrgn" else self.dialogues, 16)
            run = self.alone(c.head_share, BASE_ENCODER, model_type, records)
            note = f"{1 - run['encoder_seconds'] / run['seconds']:.1%} outside the encoder"
            row(f"Forward, BERT-base, {len(records)} records", f"`{model_type}`", run, note=note)

    def turns(self) -> None:
        ours = self.alone(c.label_turns, TURN_ENCODER, self.dialogues, **TURN_SETTINGS)
        row(f"Label {ours['result']} turns", "ours", ours)
        row("", "`text-classification`", self.alone(c.classify_turns, TURN_ENCODER, self.dialogues), ours)

    def length(self) -> None:
        turns = [turn for dialogue in self.dialogues for turn in dialogue["turns"]][:100]
        for count in (1, 10):
            run = self.alone(c.label_turns, TURN_ENCODER, [{"turns": turns * count}], **TURN_SETTINGS)
            row(f"One dialogue of {run['result']} turns", "ours", run)

    def graph(self) -> None:
        for utterances, options in ((6, 4), (20, 80), (20, 980)):
            dense = self.alone(c.graph_layer, "dense", utterances, options)
            row(f"R-GCN layer, {utterances + options} nodes", "`dense`", dense, note=f"{utterances} are utterances")
            if importlib.util.find_spec("torch_scatter"):
                row("", "`scatter`", self.alone(c.graph_layer, "scatter", utterances, options), dense)
            else:
                print("| | `scatter` | | | | | not run: torch-scatter is absent |")


PARTS = ("four", "accuracy", "many", "pairs", "training", "share", "turns", "length", "graph")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds mutual and sgd")
    parser.add_argument("--encoder", default=DEFAULT_RANKER, help="an NLI classifier, for both sides")
    parser.add_argument("--ranker", help="a checkpoint trained from --encoder, for our side (default: untrained)")
    parser.add_argument("--items", type=int, default=100, help="how many dev items are timed")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--onnx-peer-python", help='a Python that has "sentence-transformers[onnx]==5.1.2"')
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    print(f"torch {torch.__version__}, {args.threads} threads\n")
    print("| Work | Who | Seconds | Time over ours | R@1 | Peak MB | Note |\n|---|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(args, Path(scratch))
        for part in args.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
