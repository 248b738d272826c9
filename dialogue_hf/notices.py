"""The library's logger, and how a message names an option. This module imports nothing heavy.

A message names an option as Python does, in backticks and with an equals sign: `keep="notes"`, or `id_column=` where
the value is the reader's to choose. A command or a page respells those for its own users, within `naming_options`.
"""

import ast
import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .terminal import printable

# Maps an option's name and its value, as Python source that may be empty, to the words that a message uses for them.
Spelling = Callable[[str, str], str]

_OPTION = re.compile(r"`([a-z][a-z0-9_]*)=([^`\n]*)`")
_FLAGS = {"models": "model", "record_id": "id", "output_dir": "output"}  # where the two names differ
_spelling: ContextVar[Spelling | None] = ContextVar("spelling", default=None)
_capture: ContextVar[tuple[list[str], bool]] = ContextVar("capture")

logger = logging.getLogger("dialogue_hf")


def _value_words(source: str) -> list[str]:
    try:
        value = ast.literal_eval(source)
    except (ValueError, SyntaxError):  # nothing, or placeholders such as (LOW, HIGH)
        return re.findall(r"[^\s(),]+", source)
    values = value if isinstance(value, list | tuple) else [] if value is True else [value]
    return [shlex.quote(str(each)) for each in values]


def as_flag(name: str, value: str) -> str:
    """Spell an option as `dialogue-hf` takes it."""
    return " ".join([f"--{_FLAGS.get(name, name).replace('_', '-')}", *_value_words(value)])


def as_script_flag(name: str, value: str) -> str:
    """Spell an option as the training scripts take it."""
    return " ".join([f"--{name}", *_value_words(value)])


def respell(message: object, spelling: Spelling | None = None) -> str:
    """Return the message with its options in this spelling, or in that of the enclosing `naming_options`."""
    chosen = spelling or _spelling.get()
    return _OPTION.sub(lambda found: chosen(found[1], found[2]), str(message)) if chosen else str(message)


@contextmanager
def naming_options(spelling: Spelling) -> Iterator[None]:
    """Respell the options in what the block logs, and in a `ValueError` or `OSError` that it raises."""
    token = _spelling.set(spelling)
    try:
        yield
    except (ValueError, OSError) as error:
        error.args = tuple(respell(part) if isinstance(part, str) else part for part in error.args)
        raise
    finally:
        _spelling.reset(token)


@contextmanager
def capturing_notices(silently: bool = False) -> Iterator[list[str]]:
    """Yield a list of what the block logs, for a page to repeat. With `silently`, no handler gets it."""
    notices: list[str] = []
    token = _capture.set((notices, silently))
    try:
        yield notices
    finally:
        _capture.reset(token)


def _respell_and_capture(record: logging.LogRecord) -> bool:
    record.msg, record.args = respell(record.getMessage()), None
    notices, silently = _capture.get(([], False))
    notices.append(record.msg)
    return not silently and os.environ.get("RANK", "0") == "0"  # one of a launcher's processes is enough


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # which keeps a progress bar below the line

        tqdm.write("Warning: " * (record.levelno == logging.WARNING) + printable(record.getMessage()), file=sys.stderr)


# As in transformers, notices reach standard error without any set-up, and `logging` can change that.
logger.addFilter(_respell_and_capture)
logger.addHandler(_StandardError())
logger.setLevel(logging.INFO)
logger.propagate = False
