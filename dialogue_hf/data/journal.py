"""The results that a run has so far, on disk, so that a killed run goes on where it stopped."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any


class Journal:
    """Results by a hash of their input and of `stamp`, so that any change misses. The inputs are not stored."""

    def __init__(self, path: Path | None, stamp: Any) -> None:
        self.path, self.stamp = path, json.dumps(stamp, default=str)
        self.earlier: dict[str, Any] = {}
        if path and path.exists():
            with path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, TypeError):  # the kill may have cut the last line short
                        self.earlier.update(json.loads(line))

    def key(self, given: Any) -> str:
        return hashlib.sha256(json.dumps([self.stamp, given]).encode()).hexdigest()[:32]

    def add(self, results: dict[str, Any]) -> None:
        if self.path and results:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)  # a language model's reasons may quote a customer
            with self.path.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps(results))


def journal_beside(output: str | Path | None) -> Path | None:
    """Return where a run with this output keeps its journal. Standard output, a pipe and a device have none."""
    if output is None or str(output) == "-" or (Path(output).exists() and not Path(output).is_file()):
        return None
    return Path(output).with_name(f".{Path(output).name}.resume")
