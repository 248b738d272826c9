"""Writing files so that each is either whole or absent."""

import errno
import glob
import gzip
import io
import json
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet")
_MODEL_FILE = re.compile(
    r".*\.(safetensors|bin|onnx|data|model|py)|(.*config|.*index|tokenizer|vocab|export|.*tokens.*|all_results)\.json"
    r"|(vocab|merges|requirements)\.txt|README\.md"
)


@contextmanager
def writing_in(folder: str | Path) -> Iterator[None]:
    """Turn a permission error in the block into one that names the folder, and not a temporary file."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise PermissionError(f"The folder {folder} is read-only, or not yours to write in. Choose another.") from None


def _check_is_no_folder(path: str | Path) -> None:
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file to write.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path beside `path` to write to. It takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    _check_is_no_folder(path)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    with writing_in(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        for stale in target.parent.glob(f".{glob.escape(target.name)}.????????.partial"):  # of a run that was killed
            stale.unlink(missing_ok=True)
        draft.touch()
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        try:
            os.replace(draft, target)
        except PermissionError:  # Windows, while a program such as Excel has the file open
            kept = draft.rename(target.with_stem(f"{target.stem}-new-{uuid.uuid4().hex[:4]}"))
            raise PermissionError(f"{path} cannot be replaced. Close it, and put the finished {kept} there.") from None
    finally:
        draft.unlink(missing_ok=True)


def own_code(model: object) -> tuple[Path, str] | None:
    """Return the file and the class of a model that is named as `FILE.py:CLASS`."""
    found = re.fullmatch(r"(.+\.py):(\w+)", model) if isinstance(model, str) else None
    return (Path(found[1]), found[2]) if found else None


def model_files(models: Sequence[object]) -> list[Path]:
    """Return the files that make up those of these models that lie on this machine."""
    folders = [Path(model) for model in models if isinstance(model, str | os.PathLike) and Path(model).is_dir()]
    files = [path for folder in folders for path in folder.iterdir() if _MODEL_FILE.fullmatch(path.name)]
    return files + [code[0] for code in map(own_code, models) if code]


def check_not_an_input(path: str | Path, inputs: Iterable[str | Path]) -> None:
    """Refuse a path that is one of the inputs under any name: a link, an item of a folder, or standard input."""
    if not Path(path).is_file():
        return
    for source in inputs:
        same = False
        with suppress(OSError):  # an input that is missing, or is no real file, is not this one
            found = os.fstat(sys.stdin.fileno()) if str(source) == "-" else os.stat(source)
            is_item = Path(path).suffix.lower() in (".txt", ".json") and os.path.samestat(
                found, Path(path).parent.stat()
            )
            same = is_item or os.path.samestat(found, os.stat(path))
        if same:
            raise ValueError(f"{path} is an input of this run, and would be lost. Write to another file.")


def _nameless_file(path: Path) -> Any:
    """Open a file that nothing is left of, even if the process is killed, in the folder of `path`."""
    _check_is_no_folder(path)
    with writing_in(folder := path.resolve().parent):
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=folder)


@contextmanager
def open_output(path: str | Path | None, inputs: Iterable[str | Path] = (), binary: bool = False) -> Iterator[TextIO]:
    """Open UTF-8 text output: standard output for `None` or `-`, else a file that appears only when it is whole.

    With `binary`, the caller writes to its `buffer`.
    """
    if path is None or str(path) == "-":
        yield sys.stdout
    elif Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):  # a pipe or a device
        with open(path, "w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        check_not_an_input(path, inputs)
        if Path(path).suffix.lower() in BINARY_SUFFIXES and not binary:
            raise ValueError(f"This output is text, which {path} would not open as. Give it another ending.")
        with _nameless_file(Path(path)) as content, io.TextIOWrapper(content, "utf-8", newline="") as stream:
            yield stream
            stream.flush()
            content.seek(0)
            opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
            with replacing(path) as draft, opener(draft, "wb") as copy:
                shutil.copyfileobj(content, copy)


def write_json(path: str | Path | None, value: Any, indent: int | None = 2) -> None:
    with open_output(path) as stream:
        stream.write(json.dumps(value, indent=indent, ensure_ascii=False) + "\n")
