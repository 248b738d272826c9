"""How reading grows with an export's size, and `analyze` with its processes.

python -m benchmarks.scale
"""

import argparse
import csv
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from dialogue_hf.data.options import TicketOptions
from dialogue_hf.data.tickets import read_tickets

from .corpora import read_wmt
from .timing import measure


def write_export(path: Path, chats: list[Any], messages: int) -> None:
    """Repeat the chats under new ids."""
    turns = ((number, turn) for number, chat in zip(count(), cycle(chats)) for turn in chat["turns"])
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["ticket_id", "created_at", "sender", "text"])
        for row, (number, turn) in enumerate(islice(turns, messages)):
            sent = datetime(2025, 1, 1) + timedelta(seconds=row)
            writer.writerow([number, sent.isoformat(), turn["sender"], " ".join(turn["utterances"])])


def read_export(path: Path) -> dict[str, Any]:
    return measure(lambda: sum(len(ticket.messages) for ticket in read_tickets(path, TicketOptions())), runs=1)


def reading(args: argparse.Namespace, chats: list[Any], scratch: Path) -> None:
    for messages in (1, 100_000, 1_000_000):
        write_export(path := scratch / "export.csv", chats, messages)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            run = pool.submit(read_export, path).result()
        print(f"Read {run['result']:,} messages: {run['seconds']:.1f} s, {run['peak_mb']} MB", flush=True)


def processes(args: argparse.Namespace, chats: list[Any], scratch: Path) -> None:
    """From start to exit, with one thread in each process."""
    path, outputs = scratch / "chats.jsonl", []
    path.write_text("".join(json.dumps(chat) + "\n" for chat in chats[: args.chats]), encoding="utf-8")
    for number in (1, 2):
        launcher = ["-m", "torch.distributed.run", "--nproc_per_node", str(number), "--master_addr", "127.0.0.1"]
        command = [sys.executable, *launcher, "-m", "dialogue_cli", "analyze", str(path), "--device", "cpu"]
        command += ["--model", args.judge]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        start = time.perf_counter()
        outputs.append(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        print(
            f"{len(chats[: args.chats])} chats, {number} process(es): {time.perf_counter() - start:.0f} s", flush=True
        )
    print("The outputs are", "the same." if outputs[0] == outputs[1] else "different.")


PARTS = {"reading": reading, "processes": processes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds wmt")
    parser.add_argument("--judge", "--taught", default="support", help="a model for `analyze`")
    parser.add_argument("--chats", type=int, default=384, help="how many are analysed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only:
            PARTS[name](args, read_wmt(args.data / "wmt" / "train"), Path(scratch))


if __name__ == "__main__":
    main()
