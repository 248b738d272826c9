"""Folders and globs of files, on this machine or at a URL such as `s3://`, and the marks of a run's folder."""

import fnmatch
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyarrow import fs

from .file_formats import READ_SUFFIXES

FINISHED, UNFINISHED = "_SUCCESS", "_UNFINISHED"  # Spark writes the first too


def is_url(path: object) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", str(path)))


def resolve(path: str) -> tuple[Any, str]:
    """Return the file system, and the path within it."""
    return (
        fs.FileSystem.from_uri(path) if is_url(path) else (fs.LocalFileSystem(), Path(os.path.abspath(path)).as_posix())
    )


def _is_data(name: str) -> bool:
    is_hidden = any(part.startswith((".", "_")) for part in name.split("/"))
    return not is_hidden and name.lower().removesuffix(".gz").endswith(READ_SUFFIXES)


def _check_finished(system: Any, folder: str, name: str) -> None:
    if system.get_file_info(f"{folder}/{UNFINISHED}").is_file:
        raise ValueError(f"The run that wrote {name} did not finish, so tickets are missing. Run it again.")


def list_files(path: str) -> dict[str, int]:
    """Return the size of a file, or of each data file in a folder or a glob, by its name. Refuse an unfinished run."""
    found = re.search(r"\?\w+=.*", path) if is_url(path) else None  # a store's options, such as its region
    bare, query = (path[: found.start()], found[0]) if found else (path, "")
    is_glob = re.search(r"[*?\[]", bare) and not Path(bare).exists()
    root = re.sub(r"/?[^/]*[*?\[].*", "", bare) if is_glob else bare
    system, inner = resolve((root or ".") + query)
    if (info := system.get_file_info(inner)).is_file:
        _check_finished(system, inner.rpartition("/")[0], path)
        return {path: info.size}
    entries = system.get_file_info(fs.FileSelector(inner, recursive=True, allow_not_found=True))
    sizes = {each.path.removeprefix(inner).lstrip("/"): each.size for each in entries if each.is_file}
    pattern, prefix = bare[len(root) :].lstrip("/"), f"{root.rstrip('/')}/" * bool(root)
    names = sorted(name for name in sizes if _is_data(name) and (not is_glob or _matches(name, pattern)))
    marked = (name for name in sizes if name.endswith(UNFINISHED) and not is_glob)
    for folder in {name.rpartition("/")[0] for name in (*names, *marked)}:
        _check_finished(system, f"{inner}/{folder}".rstrip("/"), (prefix + folder).rstrip("/"))
    if not names and FINISHED not in sizes:
        raise FileNotFoundError(f"{path} does not exist, or holds no Parquet, CSV or JSON file. Check the path.")
    return {prefix + name + query: sizes[name] for name in names}


def _matches(name: str, pattern: str) -> bool:
    is_as_deep = "**" in pattern or name.count("/") == pattern.count("/")
    return is_as_deep and fnmatch.fnmatchcase(name, pattern.replace("**/", "*"))


@contextmanager
def local_file(path: str) -> Iterator[str]:
    """Yield a local file as it is, and any other as a temporary copy."""
    if not is_url(path):
        yield path
        return
    system, inner = resolve(path)
    with tempfile.TemporaryDirectory() as folder:
        with (
            system.open_input_stream(inner, None) as stream,
            open(copy := Path(folder, Path(inner).name), "wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        yield str(copy)
