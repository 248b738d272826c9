"""The two models in the package against their bare encoders, in each precision, and `analyze` on Ray."""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import dialogue_hf as dhf
from dialogue_hf.inference.loading import choose_device

from .check_contenders import stock
from .corpora import read_labelled_wmt
from .speed import PEER_SCRIPT, cpu_name, read_items, spread


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def labelled_chats(args: argparse.Namespace, count: int) -> tuple[list[Any], list[bool]]:
    records = spread(read_labelled_wmt(args.data), count)
    return [{"id": n, "turns": each["turns"]} for n, each in enumerate(records)], [
        r["labels"]["fail"] >= 50 for r in records
    ]


def analyze(args: argparse.Namespace) -> None:
    """From records to lines with a loaded model, against only encoding the same turns."""
    from sentence_transformers import SentenceTransformer

    (chats, failed), peer_seconds = labelled_chats(args, args.chats), 0.0
    for precision in args.precisions:
        model = dhf.load("support", precision=precision, task="analyze")
        dhf.analyze(chats[:2], model)
        if not peer_seconds:
            peer = SentenceTransformer(model.model.config.encoder_name, model_kwargs={"dtype": torch.float32})
            texts = [" ".join(turn["utterances"]) for chat in chats for turn in chat["turns"]]
            peer.encode(texts[:32])
            peer_seconds, _ = timed(lambda: peer.encode(texts))  # noqa: B023
            print(
                f"SentenceTransformer.encode, {len(texts):,} turns ({len(set(texts)):,} distinct): {peer_seconds:.1f} s"
            )
        seconds, lines = timed(lambda: dhf.analyze(chats, model))  # noqa: B023
        auc = roc_auc_score(failed, [line["risk"] for line in lines])
        print(
            f"{precision}: {len(chats) / seconds:.1f} chats a second, {peer_seconds / seconds:.2f}×, AUC {auc:.3f}",
            flush=True,
        )


def topics(args: argparse.Namespace) -> None:
    """What `topics=` adds to each ticket once its encoder is loaded, and once to a run by finding the topics."""
    from dialogue_hf.inference.topics import SAMPLE, _groups

    chats, model = labelled_chats(args, args.chats)[0], dhf.load("support", task="analyze")
    seconds = []
    for spec in (None, ["a topic"]):
        judge = dhf.BatchAnalyzer([model], topics=spec)
        judge._worker = judge.build(**judge.options)
        seconds.append(timed(lambda: judge({"turns": [chat["turns"] for chat in chats]}))[0] / len(chats))  # noqa: B023
    finding, _ = timed(lambda: _groups(np.random.default_rng(0).normal(size=(SAMPLE, 384)), None))
    print(f"{1000 * seconds[0]:.1f} ms a ticket, {1000 * seconds[1]:.1f} with topics; finding them: {finding:.1f} s")


def zero_shot(args: argparse.Namespace) -> None:
    """The stock pipelines of the zero-shot checks, against the support model on the same chats."""
    chats = labelled_chats(args, args.slow_chats)[0]
    (_, peer), model = stock(chats), dhf.load("support", task="analyze")
    dhf.analyze(chats[:1], model)
    seconds, _ = timed(lambda: dhf.analyze(chats, model))
    print(f"{len(chats)} chats: {peer['seconds']:.1f} s, {peer['seconds'] / seconds:.0f}×")


def rank(args: argparse.Namespace) -> None:
    """Four candidates, against `CrossEncoder` on the same encoder. Then each from a cold start, for one item."""
    from sentence_transformers import CrossEncoder

    items, model = spread(read_items(args.data / "mutual" / "dev"), args.items), dhf.load("replies")
    pairs = [(" ".join(item["dialogue"]), reply) for item in items for reply in item["candidates"]]
    (peer := CrossEncoder(name := model.model.config.encoder_name)).predict(pairs[:8])
    peer_seconds, _ = timed(lambda: peer.predict(pairs, batch_size=16))
    for precision in args.precisions:
        dhf.rank(items[:2], model := dhf.load("replies", precision=precision))
        seconds, lines = timed(lambda: dhf.rank(items, model))
        recall = dhf.score(lines, items)["recall_at_1"]
        print(
            f"{precision}: {len(items) / seconds:.1f} items a second, {peer_seconds / seconds:.2f}×, R@1 {recall:.3f}",
            flush=True,
        )
    for who, command in {
        "rank": ["-m", "dialogue_cli", "rank", "-"],
        "CrossEncoder": ["-c", PEER_SCRIPT, name],
    }.items():
        options: Any = {"input": json.dumps(items[0]), "text": True, "check": True, "capture_output": True}
        print(f"Start, {who}: {timed(lambda: subprocess.run([sys.executable, *command], **options))[0]:.1f} s")  # noqa: B023


def ray(args: argparse.Namespace) -> None:
    """Two one-thread actors against one process on one thread. The time for a few chats is taken off as start-up."""
    chats, rates = labelled_chats(args, 640)[0], []
    with tempfile.TemporaryDirectory() as folder:
        for flags in ([], ["--ray"]):
            seconds = []
            for count in (2, args.ray_chats):
                with (path := Path(folder, "in.jsonl")).open("w", encoding="utf-8") as stream:
                    for n in range(count):  # a copy's turns differ, so that none is remembered
                        turns = [
                            {**t, "utterances": [*t["utterances"], "." * (n // 640)]} for t in chats[n % 640]["turns"]
                        ]
                        stream.write(json.dumps({"id": n, "turns": turns}) + "\n")
                output = f"{folder}/{len(flags)}-{count}"
                command = [sys.executable, "-m", "dialogue_cli", "analyze", str(path), *flags, "-o", output]
                environment = os.environ | {"OMP_NUM_THREADS": "1"}
                seconds.append(timed(lambda: subprocess.run(command, check=True, env=environment))[0])  # noqa: B023
            rates.append((args.ray_chats - 2) / (seconds[1] - seconds[0]))
            print(
                f"{flags or 'One thread'}: start-up {seconds[0]:.0f} s, then {rates[-1]:.1f} chats a second", flush=True
            )
    print(f"{rates[1] / rates[0]:.2f}×, and {2e6 / rates[1] / 3600:.1f} core-hours for a million chats")


def report(args: argparse.Namespace) -> None:
    """The report of many tickets: the lines that `benchmarks.decisions` kept, under new ids, dates and risks."""
    lines, draw = json.loads(Path("runs/decisions/wmt.json").read_bytes()), random.Random(0)
    rests = [
        json.dumps({k: v for k, v in line.items() if k not in ("id", "risk", "date", "fields")})[1:] for line in lines
    ]
    command = [sys.executable, "-m", "dialogue_cli", "report", "-", "--output", "runs/large_report.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        assert process.stdin
        for n in range(args.tickets):
            own = {
                "id": n,
                "risk": draw.random(),
                "date": f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}",
                "fields": {"agent": f"A{n % 97}"},
            }
            process.stdin.write(f"{json.dumps(own)[:-1]}, {rests[n % len(rests)]}\n")
    usage, size = resource.getrusage(resource.RUSAGE_CHILDREN), Path(command[-1]).stat().st_size
    print(f"{args.tickets:,}: {usage.ru_utime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB, {size / 1e6:.1f} MB")


PARTS = {each.__name__: each for each in (analyze, topics, zero_shot, rank, ray, report)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--precisions", nargs="+", default=["fp32", "bf16", "int8"])
    for name, default in {"chats": 320, "slow-chats": 8, "ray-chats": 1280, "items": 200, "tickets": 1_000_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args(argv)
    print(f"{cpu_name()}, {torch.get_num_threads()} thread(s), on {choose_device(None)}")
    for name in args.only:
        print(f"\n# {name}")
        PARTS[name](args)


if __name__ == "__main__":
    main()
