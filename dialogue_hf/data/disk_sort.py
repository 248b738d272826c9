"""Sorting and grouping on disk, so that a file of any length takes the same memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(f"A temporary file failed ({error}). Set TMPDIR to a folder with more room.") from None


class DiskSort(Generic[T]):
    """Holds (key, value) entries in SQLite's temporary database, which has no name and lasts as long as this object."""

    def __init__(self, entries: Iterable[tuple[int | bytes, T]]) -> None:
        self.database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.database.close)
        with _on_disk(), self.database:
            self.database.execute("CREATE TABLE entries (key, value)")
            self.database.executemany("INSERT INTO entries VALUES (?, ?)", ((k, pickle.dumps(v)) for k, v in entries))
            self.database.execute("CREATE INDEX keys ON entries (key)")

    def _select(self, order: str) -> Iterator[tuple[Any, T]]:
        with _on_disk():
            for key, value in self.database.execute(
                f"SELECT {order} AS place, value FROM entries ORDER BY place, rowid"
            ):
                yield key, pickle.loads(value)

    def __iter__(self) -> Iterator[T]:
        """Yield the values in the order of their keys."""
        return (value for _, value in self._select("key"))

    def groups(self) -> Iterator[list[T]]:
        """Yield each key's values, in the order in which the keys first came."""
        found = self._select("(SELECT min(rowid) FROM entries AS others WHERE others.key = entries.key)")
        return ([value for _, value in group] for _, group in groupby(found, itemgetter(0)))
