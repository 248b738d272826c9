"""The `dialogue-hf` command. Nothing here imports a heavy library, so that `--help` answers at once."""

import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from dialogue_hf.notices import as_flag, naming_options
from dialogue_hf.terminal import printable

from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if argv is None:  # the process is ours, and the collector would spend seconds on what torch imports
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    # A terminated run unwinds as an interrupted one does, and so removes its partial output.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with naming_options(as_flag):
            status = importlib.import_module(f".commands.{args.command}", __package__).run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("dialogue-hf: interrupted.", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:
        if not hasattr(args, "extra"):
            raise
        remedy = f'In the project\'s folder, run: pip install ".[{"ray" if error.name == "ray" else args.extra}]"'
        print(f"dialogue-hf: error: {error}. {remedy}", file=sys.stderr)
        return 1
    except (ValueError, OSError) as error:
        print(f"dialogue-hf: error: {printable(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return status or 0
