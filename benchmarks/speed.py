"""Run this package and its peers side by side on a CPU, and print ratios, accuracy and peak memory as Markdown.

Each contender runs alone in a fresh process, with the same threads and the same text.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from dialogue_hf.data.records import read_records
from dialogue_hf.inference.onnx_export import export
from dialogue_hf.inference.precision import BF16, VNNI, cpu_has
from hub_cards import BLEND, DEFAULT_RANKER
from irrgn_hf.items import read_answer, read_item, restore_spacing
from irrgn_hf.metrics.ranking import item_scores

from . import check_contenders
from . import contenders as c
from .corpora import read_maia

TURN_ENCODER, BASE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
TURN_SETTINGS = {"max_length": 128, "turn_pooling": "mean"}  # those of the CPU recipes
PEER_SCRIPT = """import json, sys
from sentence_transformers import CrossEncoder
item = json.load(sys.stdin)
print(CrossEncoder(sys.argv[1]).predict([(" ".join(item["dialogue"]), reply) for reply in item["candidates"]]))"""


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


def row(work: str, who: str, run: dict[str, Any], peer: Any = None, items: Any = None, note: str = "") -> None:
    """Print one contender, with how many times as fast as `peer` it is."""
    ratio = f"{peer['seconds'] / run['seconds']:.2f}×" if peer else ""
    recall = f"{item_scores(run['result'], [i['label'] for i in items])['recall_at_1'].mean():.3f}" if items else ""
    note = note or (f"batch {run['batch_size']}" if "batch_size" in run else "")
    print(f"| {work} | {who} | {run['seconds']:.4g} | {ratio} | {recall} | {run['peak_mb']} | {note} |", flush=True)


def cpu_name() -> str:
    """Return the CPU's name, and the flags that decide its speed."""
    found = torch.cpu.get_capabilities()
    flags = [flag for flag, has in found.items() if has is True and re.match("avx2|avx512_f$|.*(vnni|bf16|amx)", flag)]
    return f"{found.get('cpu_name')} ({', '.join(sorted(flags))})"


class Benchmark:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch, self.encoder = args, scratch, args.encoder
        self.dev = read_items(args.data / "mutual" / "dev")
        self.dialogues = [record.data for record in read_records(args.data / "sgd" / "dev.json")]
        self.untrained, self.int8 = str(scratch / "untrained"), str(scratch / "int8")
        if not Path(self.untrained).exists():
            self.alone(c.save_untrained, self.encoder, self.untrained)
        self.ranker, self.precisions = args.ranker or self.untrained, args.precisions

    def alone(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, fork, torch.set_num_threads, (self.args.threads,)) as pool:
            return pool.submit(function, *arguments, **options).result()

    def onnx_peer(self, **job: Any) -> Any:
        job.update(encoder=self.encoder, folder=str(self.scratch / "peer"), threads=self.args.threads)
        job["instructions"] = "avx512_vnni" if cpu_has(VNNI) else "avx512" if cpu_has(("avx512_f",)) else "avx2"
        command = [self.args.onnx_peer_python, "-m", "benchmarks.onnx_peer"]
        done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"The ONNX peer failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def exports(self) -> None:
        if not Path(self.int8).exists():
            self.alone(export, self.ranker, self.int8, int8=True, layout="shared")
        if self.args.onnx_peer_python and not (self.scratch / "peer").exists():
            self.onnx_peer()

    def rankers(self, items: Any) -> Iterator[tuple[str, Any]]:
        for precision in self.precisions:
            yield f"ours, {precision}", self.alone(c.ours, self.ranker, items, precision=precision)
        yield "ours, ONNX int8", self.alone(c.ours, self.int8, items, precision="int8")

    def four(self) -> None:
        self.exports()
        items = spread(self.dev, self.args.items)
        peer = self.alone(c.cross_encoder, self.encoder, items)
        row(f"Rank 4 candidates, {len(items)} items", "`CrossEncoder`, fp32", peer, None, items)
        if cpu_has(BF16):
            row(
                "",
                "`CrossEncoder`, bf16",
                self.alone(c.cross_encoder, self.encoder, items, False, "bfloat16"),
                peer,
                items,
            )
        if self.args.onnx_peer_python:
            row("", "`CrossEncoder`, ONNX int8", self.onnx_peer(items=items), peer, items)
        else:
            print("| | `CrossEncoder`, ONNX int8 | | | | | not run: give --onnx-peer-python |")
        for who, run in self.rankers(items):
            row("", who, run, peer, items)

    def default(self) -> None:
        items = spread(self.dev, self.args.items)
        peer = self.alone(c.cross_encoder, self.encoder, items)
        row(f"Rank 4 candidates untrained, {len(items)} items", "`CrossEncoder`", peer, None, items)
        for name in (self.encoder, BLEND):
            row("", name, self.alone(c.ours, name, items, "pairs"), peer, items)

    def accuracy(self) -> None:
        self.exports()
        choices = []
        for who, run in self.rankers(self.dev):
            choices.append(np.argmax(run["result"], axis=1))
            note = f"{(choices[-1] != choices[0]).sum()} choices differ from the first row's"
            row(f"Rank all {len(self.dev)} dev items", who, run, None, self.dev, note)

    def checks(self) -> None:
        chats = spread(read_maia(self.args.data / "maia"), self.args.chats)
        peer, screened = self.alone(check_contenders.stock, chats)
        row(f"The built-in checks, {len(chats)} chats", "stock pipelines, every question", peer)
        row("", "stock pipelines, only the questions that ours asks", screened, peer)
        contenders: dict[str, Any] = {"ours": check_contenders.ours}
        contenders["Dialogue-BERT"] = partial(check_contenders.dialogue_bert, self.args.judge)
        for (who, contender), precision in product(contenders.items(), self.precisions):
            gaps = np.abs(np.subtract((run := self.alone(contender, chats, precision))["result"], peer["result"]))
            row(
                "",
                f"{who}, {precision}",
                run,
                peer,
                note=f"risk differs by {gaps.mean():.3f}, at most {gaps.max():.3f}",
            )

    def turns(self) -> None:
        dialogues = spread(self.dialogues, self.args.items)
        peer = self.alone(c.classify_turns, TURN_ENCODER, dialogues)
        row(f"Label {peer['result']} turns", "`text-classification`", peer)
        for precision in self.precisions:
            row(
                "",
                f"ours, {precision}",
                self.alone(c.label_turns, TURN_ENCODER, dialogues, precision, **TURN_SETTINGS),
                peer,
            )

    def start(self) -> None:
        os.environ["OMP_NUM_THREADS"], item = str(self.args.threads), json.dumps(self.dev[0])
        peer = self.alone(c.from_start_to_exit, ["-c", PEER_SCRIPT, self.encoder], item)
        row("Rank one record, from start to exit", "a `CrossEncoder` script", peer)
        command = ["-m", "dialogue_cli", "rank", "-"]
        row("", "`dialogue-hf rank`", self.alone(c.from_start_to_exit, command, item), peer)

    def many(self) -> None:
        dialogues = spread(sorted(self.dev, key=lambda item: sum(map(len, item["dialogue"]))), 4)
        pool = [candidate for item in self.dev for candidate in item["candidates"]]
        for count in (32, 256):
            items = [{"dialogue": item["dialogue"], "candidates": spread(pool, count)} for item in dialogues]
            peer = self.alone(c.cross_encoder_rank, self.encoder, items)
            row(f"Rank {count} candidates, {len(items)} dialogues", "`CrossEncoder.rank`", peer)
            ours = self.alone(c.ours, self.ranker, items, one_at_a_time=True)
            row("", "ours", ours, peer, note=f"{1000 * ours['seconds'] / count / len(items):.1f} ms a candidate")

    def pairs(self) -> None:
        items = spread(self.dev, self.args.items // 3)
        ours = self.alone(c.ours, self.untrained, items, "pairs", one_at_a_time=True)
        peer = self.alone(c.cross_encoder, self.encoder, items, one_at_a_time=True)
        gap = f"logits differ by at most {np.abs(np.subtract(ours['result'], peer['result'])).max():.0e}"
        row(f"One request at a time, {len(items)} items", "`CrossEncoder`", peer, None, items)
        row(
            "",
            "`AutoModelForMultipleChoice`, in batches",
            self.alone(c.multiple_choice, self.encoder, items),
            peer,
            items,
        )
        row("", "ours, `pairs`, untrained", ours, peer, items, gap)

    def training(self) -> None:
        ordered = sorted(self.dev, key=lambda item: sum(map(len, item["dialogue"])))
        batches = spread([ordered[start : start + 8] for start in range(0, len(ordered), 8)], 3)
        ours, peer = (self.alone(c.training_steps, self.encoder, batches, stock) for stock in (False, True))
        row(f"{len(batches)} training steps of 8 items", "`AutoModelForMultipleChoice`", peer)
        row("", "ours", ours, peer)

    def share(self) -> None:
        for model_type in ("irrgn", "dialogue-bert-nugget", "dialogue-bert-quality"):
            records = spread(self.dev if model_type == "irrgn" else self.dialogues, 16)
            run = self.alone(c.head_share, BASE_ENCODER, model_type, records)
            note = f"{1 - run['encoder_seconds'] / run['seconds']:.1%} outside the encoder"
            row(f"Forward, BERT-base, {len(records)} records", f"`{model_type}`", run, note=note)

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


HEADLINE = ("four", "default", "checks", "turns", "start")
PARTS = (*HEADLINE, "accuracy", "exports", "many", "pairs", "training", "share", "length", "graph")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds mutual, sgd and maia")
    parser.add_argument("--encoder", default=DEFAULT_RANKER, help="an NLI classifier, for both sides")
    parser.add_argument("--ranker", help="a checkpoint trained from --encoder, for our side (default: untrained)")
    parser.add_argument("--items", type=int, default=60, help="how many dev items or dialogues are timed")
    parser.add_argument("--chats", type=int, default=12, help="how many chats the checks are timed on")
    parser.add_argument("--judge", "--taught", default="support", help="or what `train checks` wrote")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "int8", *["bf16"] * cpu_has(BF16)])
    parser.add_argument("--keep", help="a folder in which the exports stay, for the next run with the same models")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--onnx-peer-python", help='a Python that has "sentence-transformers[onnx]==5.1.2"')
    parser.add_argument("--only", nargs="+", choices=PARTS, default=HEADLINE)
    args = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    print(f"{cpu_name()}, torch {torch.__version__}, {args.threads} threads\n")
    print("| Work | Who | Seconds | Times as fast | R@1 | Peak MB | Note |\n|---|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(args, Path(args.keep or scratch))
        for part in args.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
