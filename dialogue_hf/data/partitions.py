"""Many files read in parallel: each record or row on its own, and then an export's rows gathered into tickets."""

import pickle
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .columns import ExportColumns
from .disk_sort import batched
from .exports import ExportReader
from .options import TicketOptions
from .records import Record, id_key
from .replies import read_replies
from .storage import local_file
from .tables import Row, Table, column_key
from .ticket import Ticket
from .tickets import read_source

FILE_ROWS = 2**40  # a row's number in a partition is its file's place times this, plus its line
ENTRIES_AT_ONCE = 2000


@dataclass
class PartitionTable(Table):
    """Rows of several files."""

    files: Sequence[str] = ()

    def file_of(self, row: Row) -> str:
        return self.files[row.line // FILE_ROWS]

    def place(self, row: Row) -> str:
        return f"{self.file_of(row)}, {self.unit} {row.line % FILE_ROWS}"


@dataclass
class PartitionReader:
    """Makes entries of a `partition` and a pickled `payload`. A whole record's partition is -1."""

    files: list[str]
    partitions: int
    options: TicketOptions
    is_ranking: bool

    def _named(self, record: Record, path: str, name: str) -> Record:
        record.where = record.where.replace(path, name)
        if isinstance(record, Ticket):
            record.source = name
        if record.own_id is None and len(self.files) > 1 and isinstance(record.data, dict):
            record.data["id"] = f"{name}#{record.position}"  # a place among all files is not known here
        return record

    def _rows(self, table: Table, file: int) -> Iterator[tuple[int, Any]]:
        at = ExportColumns.find(table, self.options).id
        for rows in batched(table.rows, ENTRIES_AT_ONCE * 10):
            by_partition: dict[int, list[Row]] = {}
            for row in rows:
                key = str(row.line) if at is None else id_key(row.cells[at])
                partition = zlib.crc32(key.encode(errors="replace")) % self.partitions
                by_partition.setdefault(partition, []).append(replace(row, line=file * FILE_ROWS + row.line))
            yield from ((partition, (table.titles, table.unit, some)) for partition, some in by_partition.items())

    def _payloads(self, file: int) -> Iterator[tuple[int, Any]]:
        with local_file(name := self.files[file]) as path:
            read: Iterator[Any] = read_source(path, self.options, partial(self._rows, file=file), allow_empty=True)
            for position, found in enumerate(read_replies(path, self.options.encoding) if self.is_ranking else read):
                if isinstance(found, Record):
                    found.position = position
                yield (-1, self._named(found, path, name)) if isinstance(found, Record) else found

    def entries(self, file: int) -> Iterator[dict[str, list[Any]]]:
        for batch in batched(self._payloads(file), ENTRIES_AT_ONCE):
            yield {"partition": [key for key, _ in batch], "payload": [pickle.dumps(value) for _, value in batch]}

    def _check_same_columns(self, parts: Sequence[Any]) -> None:
        files: dict[Any, str] = {}
        for titles, _, rows in parts:
            table = Table(self.files[rows[0].line // FILE_ROWS], list(map(column_key, titles)), iter(()), titles)
            columns = ExportColumns.find(table, self.options)
            files.setdefault(
                tuple(table.header[at] for at in (columns.id, columns.texts[0]) if at is not None), table.name
            )
        if len(files) > 1:
            found = " and ".join(f"{name} has {' and '.join(key)}" for key, name in list(files.items())[:2])
            raise ValueError(f"The files name their columns differently: {found}. Give each kind a run of its own.")

    def tickets(self, payloads: Sequence[bytes]) -> Iterator[Ticket]:
        """Yield the tickets of one partition's rows, which are first put in the order of their files and lines."""
        parts = sorted(map(pickle.loads, payloads), key=lambda part: part[2][0].line)
        self._check_same_columns(parts)
        titles = {key: title for titles, _, _ in parts[::-1] for key, title in zip(_keys(titles), titles, strict=True)}
        order = list(dict.fromkeys(key for each, _, _ in parts for key in _keys(each)))

        def rows() -> Iterator[Row]:
            for own, _, some in parts:
                places = {key: place for place, key in enumerate(_keys(own))}
                for row in some:
                    yield replace(row, cells=[row.cells[places[key]] if key in places else "" for key in order])

        name, header = self.files[parts[0][2][0].line // FILE_ROWS], [key for key, _ in order]
        table = PartitionTable(name, header, rows(), [titles[key] for key in order], parts[0][1], self.files)
        for ticket in ExportReader(table, self.options).tickets():
            if ticket.own_id is None and (self.partitions > 1 or len(self.files) > 1):
                ticket.data["id"] = ticket.where
            yield ticket


def _keys(titles: Sequence[str]) -> list[tuple[str, int]]:
    """Return each column's name, and how often that came before, by which files' columns are matched."""
    names = list(map(column_key, titles))
    return [(name, names[:place].count(name)) for place, name in enumerate(names)]
