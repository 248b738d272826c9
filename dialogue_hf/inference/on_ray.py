"""`analyze` and `rank` on Ray Data. Ray schedules, shuffles and retries; this only says what each step does."""

import os
import re
from typing import Any

from pyarrow import fs

from ..data.options import TicketOptions
from ..data.partitions import PartitionReader
from ..data.records import Source, paths_of
from ..data.storage import FINISHED, UNFINISHED, is_url, list_files, resolve
from ..notices import logger
from .batches import BatchAnalyzer, BatchRanker

LOCAL = "local"  # the address of a Ray that is started for the run
PARTITION_BYTES = 8 * 2**20  # of an export's files, for the rows that one task gathers into tickets
PACKED_BYTES = 5  # of text, roughly, in each byte of Parquet or gzip
FORMATS = ("parquet", "jsonl")
_OURS = re.compile(rf"(part|_skipped)-[-0-9]+\.(parquet|jsonl|txt)|{UNFINISHED}")


def _absolute(path: Any) -> Any:
    """Workers have another working folder."""
    if isinstance(path, list | tuple):
        return list(map(_absolute, path))
    is_local = isinstance(path, str | os.PathLike) and os.path.lexists(re.sub(r"(?<=\.py):\w+$", "", str(path)))
    return os.path.abspath(path) if is_local and str(path) not in ("support", "replies", "default") else path


def _begin(folder: str) -> tuple[Any, str]:
    """Mark the folder as unfinished. It must be new, empty, or that of a run which did not finish."""
    system, inner = resolve(folder)
    if system.get_file_info(inner).is_file:
        raise ValueError(f"{folder} is a file, and `ray=` writes a folder. Give a new one as `output=`.")
    present = system.get_file_info(fs.FileSelector(inner, allow_not_found=True))
    names = [each.base_name for each in present]
    if names and not (UNFINISHED in names and all(map(_OURS.fullmatch, names))):
        what = "a finished run" if FINISHED in names else "other files"
        raise ValueError(f"{folder} holds {what}. Give a new folder as `output=`, or remove that one.")
    for each in present:
        if each.base_name != UNFINISHED:
            system.delete_file(each.path)
    system.create_dir(inner)
    system.open_output_stream(f"{inner}/{UNFINISHED}").close()
    return system, inner


def run_on_ray(task: str, source: Source, folder: Any, ray: str, format: str | None = None, **options: Any) -> int:
    """Write the lines of `analyze` or `rank` to a folder, and return how many records could not be judged.

    `ray` is the cluster's address. `options` are those of `BatchAnalyzer` or `BatchRanker`.
    """
    kind = format or "parquet"
    if kind not in FORMATS or folder in (None, "-") or "-" in paths_of(source):
        raise ValueError(
            "`ray=` reads files, and writes Parquet or `format='jsonl'` to a folder. Give it as `output=`."
        )
    from . import ray_steps  # it needs the extra

    names = [path if is_url(path) else os.path.abspath(path) for path in paths_of(source)]
    files = {name: size for path in names for name, size in list_files(path).items()}
    size = sum(
        size * (PACKED_BYTES if name.endswith((".gz", ".parquet", ".xlsx")) else 1) for name, size in files.items()
    )
    options |= {
        name: _absolute(options[name]) for name in ("model", "models", "checks", "topics", "policy") if name in options
    }
    encoding = options.pop("encoding") if task == "rank" and "encoding" in options else "utf-8-sig"
    work = BatchRanker(**options) if task == "rank" else BatchAnalyzer(**options)
    reading = getattr(work, "reading", None) or TicketOptions(encoding=encoding)
    reader = PartitionReader(list(files), size // PARTITION_BYTES + 1, reading, task == "rank")
    system, inner = _begin(str(folder))
    with ray_steps.connected(ray):
        counts = ray_steps.run(reader, work, ray_steps.FolderSink(system, inner, kind))
    for each in system.get_file_info(fs.FileSelector(inner)) if counts["skipped"] else ():
        if each.base_name.startswith("_skipped"):
            with system.open_input_stream(each.path) as stream:
                for line in stream.read().decode().splitlines():
                    logger.info(f"Skipped {line}")
    if not counts["written"] and (counts["skipped"] or not options.get("allow_empty")):
        raise ValueError(f"{', '.join(paths_of(source))} holds no usable records, so {folder} is marked as unfinished.")
    system.open_output_stream(f"{inner}/{FINISHED}").close()
    system.delete_file(f"{inner}/{UNFINISHED}")
    logger.info(f"Wrote {counts['written']:,} lines to {folder}, and skipped {counts['skipped']:,} bad record(s).")
    return counts["not_judged"]
