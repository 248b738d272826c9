"""Output that is either whole or absent."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path beside `path` to write to. It takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    if target.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def open_output(path: str | Path | None, inputs: Iterable[str] = ()) -> Iterator[TextIO]:
    """Open UTF-8 text output: standard output for `None` or `-`, else a file that appears only when it is whole."""
    if path is None or str(path) == "-":
        yield sys.stdout
    elif Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):  # a pipe or a device
        with open(path, "w", encoding="utf-8", newline="") as stream:
            yield stream
    elif any(Path(path).resolve() == Path(source).resolve() for source in inputs):
        raise ValueError(f"{path} is an input of this run, and would be lost. Write to another file.")
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream


def write_json(path: str | Path | None, value: Any, indent: int | None = 2) -> None:
    with open_output(path) as stream:
        stream.write(json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def tell(message: str) -> None:
    """Say something to the user, apart from the results."""
    print(message, file=sys.stderr)
