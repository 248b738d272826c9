"""How well and how fast `train replies`, `ReplyBank` and `serve` work, beside the simplest baselines.

    python -m benchmarks.suggestions --only star
    python -m benchmarks.suggestions --only speed server

It reads data/star and data/wmt, and saves its models in runs/suggestions. `speed` and `server` use that of `star`; give
them a process of their own, whose peak memory is theirs.
"""

import argparse
import json
import random
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import torch

import dialogue_hf as dhf
from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.data.tickets import read_tickets
from dialogue_hf.training.bank_task import BankTask, ReplyOptions
from dialogue_hf.training.reply_logs import Texts, reply_places
from dialogue_hf.training.reply_scores import bank_table, confidence, measure_replies
from dialogue_hf.training.runner import run_quietly
from dialogue_hf.training.splits import whole_split
from dialogue_hf.training.verdicts import reply_verdict, result_lines

from .corpora import read_star, read_wmt

KEPT = Path("runs/suggestions")
GRAPH = {"scorer": True, "relational_reasoner": True, "comparator_before": True, "comparator_after": True}
VARIANTS: dict[str, dict[str, Any]] = {
    "dot product alone": {"num_turn_layers": 0},
    "a Transformer layer": {"num_turn_layers": 1},
    "IRRGN, one edge type": {"num_turn_layers": 0, **GRAPH, "num_edge_types": 1},
    "IRRGN, eight": {"num_turn_layers": 0, **GRAPH},
    "IRRGN, no comparators": {"num_turn_layers": 0, **GRAPH, "comparator_before": False, "comparator_after": False},
}
ABLATION_EPOCHS, REQUESTS, CLIENTS = 4, 800, 16


def dialogues(records: Sequence[Any]) -> list[Dialogue]:
    return [read_dialogue(record, False) for record in records]


def train_and_test(name: str, train: list[Any], dev: list[Any], bank: list[str] | None) -> None:
    start = time.perf_counter()
    print(*result_lines(dhf.train("replies", train, KEPT / name, bank=bank)), sep="\n")
    print(f"Training took {(time.perf_counter() - start) / 60:.1f} minutes. On dev:")
    saved, known, new = dhf.ReplyBank(model=KEPT / name), dialogues(train), dialogues(dev)
    model, texts = saved.pipe.model, Texts(saved.pipe, saved.replies, new)
    test = texts.examples(new, model.config.max_turns)
    tables = measure_replies(model, texts, texts.counts(known), test)
    results = {"task": "replies", "targets": tables, "confident": confidence(model, texts, test)}
    print(*result_lines(results | {"verdict": reply_verdict(results)}), json.dumps(results), sep="\n")


def star(args: argparse.Namespace) -> None:
    train_and_test("star", *read_star(args.data / "star"))


def wmt(args: argparse.Namespace, merge: bool = True) -> None:
    train, dev = (read_wmt(args.data / "wmt" / split, merge) for split in ("train", "valid"))
    train_and_test("wmt" if merge else "wmt_rows", train, dev, None)


def wmt_rows(args: argparse.Namespace) -> None:
    """Each row of the files, which is one sentence, as a turn of its own."""
    wmt(args, merge=False)


def ablation(args: argparse.Namespace) -> None:
    """Each head on the frozen encoder. The default is chosen by the held-out training chats, and not by dev."""
    train, dev, bank = read_star(args.data / "star")
    tickets, cpu = whole_split("star", read_tickets(train, TicketOptions())), torch.device("cpu")
    for name, config in VARIANTS.items():
        found = []
        for seed in args.seeds:
            options = ReplyOptions(bank, epochs=ABLATION_EPOCHS, seed=seed, config=config)
            run_quietly(task := BankTask(tickets, KEPT / "ablation", options, cpu), "suggest")
            tables = []
            for texts, chats in ((task.texts, task.parts[2]), (Texts(task.pipe, bank, dialogues(dev)), dialogues(dev))):
                test = texts.examples(chats, task.model.config.max_turns)
                tables.append(bank_table(task.model, texts, texts.counts(task.parts[0]), test))
            found.append([t["measures"][f"recall_at_{k}"]["model"]["value"] for t in tables for k in (1, 3)])
        cells = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(np.mean(found, 0), np.std(found, 0), strict=True))
        print("{:24}held out: R@1 {}, R@3 {}   dev: R@1 {}, R@3 {}".format(name, *cells), flush=True)


def live_chats(data: Path) -> Iterator[dict[str, Any]]:
    """Yield STAR's dev chats as a chatbot meets them, each time with one more exchange."""
    for record in read_star(data / "star")[1]:
        yield from ({"turns": record["turns"][:at]} for at in reply_places(read_dialogue(record, False)))


def speed(args: argparse.Namespace) -> None:
    """The banks are runs of three random words, which are quick to encode and no quicker to search."""
    own, chats, draw = dhf.ReplyBank(model=KEPT / "star"), live_chats(args.data), random.Random(0)
    words = sorted({word for reply in own.replies for word in re.findall("[a-z]+", reply)})
    for size in (1000, 100_000):
        texts = [" ".join(draw.sample(words, 3)) for _ in range(size)]
        start, times = time.perf_counter(), []
        bank = dhf.ReplyBank(texts, own.pipe)
        encoding = time.perf_counter() - start
        for _ in range(200):
            chat, start = next(chats), time.perf_counter()
            bank.suggest(chat)
            times.append(1000 * (time.perf_counter() - start))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        median, slow = np.percentile(times, [50, 95])
        print(f"{size:,} replies: {median:.0f} ms (95%: {slow:.0f}), {peak:.2f} GiB, after {encoding:.0f} s to encode")


def _ask(port: int, chats: Sequence[Any]) -> list[Any]:
    connection, answers = HTTPConnection("127.0.0.1", port), []
    for chat in chats:
        connection.request("POST", "/suggest", json.dumps(chat).encode())
        answers.append(json.load(connection.getresponse()))
    return answers


def server(args: argparse.Namespace) -> None:
    """Each run has a new server, so that none remembers another's turns. The clients share its cores."""
    chats = [{"id": number, **chat} for number, chat in zip(range(REQUESTS), live_chats(args.data), strict=False)]
    expected = list(map(dhf.ReplyBank(model=KEPT / "star").suggest, chats))
    command = [sys.executable, "-m", "dialogue_cli", "serve", "--model", str(KEPT / "star"), "--port", "0"]
    for clients in (1, CLIENTS):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            port = next(int(found[1]) for line in process.stderr if (found := re.search(r"0\.1:(\d+)", line)))
            _ask(port, [["Hello"]])
            share, start = REQUESTS // clients, time.perf_counter()
            with ThreadPoolExecutor(clients) as pool:
                parts = list(
                    pool.map(_ask, [port] * clients, [chats[n : n + share] for n in range(0, REQUESTS, share)])
                )
            rate = REQUESTS / (time.perf_counter() - start)
            process.terminate()
        right = sum(map(_agree, [answer for part in parts for answer in part], expected))
        print(f"{clients} client(s): {rate:.0f} requests a second, {right} of {REQUESTS} answers as the library's")


def _agree(answer: dict[str, Any], expected: dict[str, Any]) -> bool:
    given, right = ([[e["index"], e["score"]] for e in each.get("suggestions", ())] for each in (answer, expected))
    return answer.get("id") == expected["id"] and bool(np.allclose(given, right, atol=1e-4))


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    f.__name__: f for f in (speed, server, star, wmt, wmt_rows, ablation)
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=["star", "wmt", "wmt_rows", "ablation"])
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="Those of the ablation.")
    args = parser.parse_args(argv)
    for name in args.only:
        print(f"\n# {name}")
        PARTS[name](args)


if __name__ == "__main__":
    main()
