"""The store in one SQLite file. docs/storage.md describes its tables."""

import re
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from matcher.compiled import Ints
from matcher.errors import StoreError, StoreUnavailable
from matcher.ragged import Ragged
from matcher.store import FORMAT, OUTBOX_PAGE, Changes, Records, State, Store, check_namespace
from stream.buckets import Index, Shape

_APPLICATION_ID = int.from_bytes(b"dups")
_TABLES = {
    "head": "(key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "names": "(number INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    "records": "(number INTEGER PRIMARY KEY, entity INTEGER NOT NULL, arrival INTEGER NOT NULL, body BLOB NOT NULL)",
    "buckets": "(number INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
    "links": "(number INTEGER PRIMARY KEY, pairs BLOB NOT NULL)",
    "notes": "(key BLOB PRIMARY KEY, value BLOB NOT NULL)",
    "outbox": "(destination TEXT, receipt INTEGER, message BLOB NOT NULL, PRIMARY KEY (destination, receipt))",
}
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # events are published after the commit, so a power cut must not undo it
    "secure_delete = ON",  # an erased record leaves no trace in free pages
    "cache_size = -131072",  # KiB
)


class FileStore(Store):
    """Threads and processes of one machine may share it. A turn keeps other writers out, so none meets a Conflict."""

    def __init__(self, path: str | Path, namespace: str = "default") -> None:
        check_namespace(namespace)
        self._path, self._lock = path, threading.RLock()
        self._turn_index: Index | None = None
        prefix = re.sub("[A-Z]", r"^\g<0>", namespace)  # SQLite's names ignore letter case
        self._tables = {name: f'"{prefix}:{name}"' for name in _TABLES}
        with self._errors():
            self._database = sqlite3.connect(Path(path).absolute(), 0.5, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._database.close)  # which folds the log into the file
        self._check_format()
        for pragma in _PRAGMAS:
            self._run(f"PRAGMA {pragma}")
        if not self._run("SELECT 1 FROM sqlite_master WHERE name = ?", f"{prefix}:head"):
            with self._transaction():
                self._run(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._run(f"PRAGMA user_version = {FORMAT}")
                for name, columns in _TABLES.items():
                    self._run(f"CREATE TABLE IF NOT EXISTS {{{name}}} {columns}")
                self._run("COMMIT")

    def _check_format(self) -> None:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ((application, version, tables),) = self._run(query)
        if application != _APPLICATION_ID and (application or tables):
            raise StoreError(f"{self._path} is not a dupstream store")
        if tables and version != FORMAT:
            raise StoreError(f"the store at {self._path} has format {version}, and this version reads format {FORMAT}")

    @contextmanager
    def turn(self) -> Iterator[State]:
        with self._transaction():
            self._turn_index = self._index()
            try:
                yield self.read_state()
            finally:
                self._turn_index = None

    def commit(self, changes: Changes) -> None:
        assert self._turn_index
        shape, buckets, entries = self._turn_index.rewritten(changes.block_keys, changes.blocks)
        records, notes = changes.records, changes.notes
        self._put("buckets", buckets, entries)
        self._put("records", changes.record_numbers, records.bodies, records.entities, records.arrivals)
        self._each("DELETE FROM {links} WHERE number = ?", zip(changes.cleared_entities.tolist()))
        self._each(
            "INSERT INTO {links} VALUES (?, ?) ON CONFLICT (number) DO UPDATE SET pairs = CAST(pairs || ? AS BLOB)",
            zip(changes.linked_entities.tolist(), links := changes.links.to_bytes(), links, strict=True),
        )
        self._each("INSERT INTO {names} (name) VALUES (?)", zip(changes.names))
        self._each("REPLACE INTO {notes} VALUES (?, ?)", (note for note in notes.items() if note[1]))
        self._each("DELETE FROM {notes} WHERE key = ?", ((key,) for key, note in notes.items() if not note))
        commits = int(self._head("commits") or 0) + 1  # as a receipt, it is never used again
        self._each("INSERT INTO {outbox} VALUES (?, ?, ?)", ((to, commits, it) for to, it in changes.outbox.items()))
        head = {"commits": b"%d" % commits, "state": changes.state.to_bytes(), "index": orjson.dumps(tuple(shape))}
        if changes.profile is not None:
            head["profile"] = changes.profile
        self._each("REPLACE INTO {head} VALUES (?, ?)", head.items())
        self._run("COMMIT")

    def read_state(self) -> State:
        return State.from_bytes(state) if (state := self._head("state")) else State()

    def read_names(self, start: int) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM {names} WHERE number > ? ORDER BY number", start)]

    def read_profile(self) -> bytes:
        return self._head("profile")

    def read_records(self, numbers: Ints) -> Records:
        if not len(numbers):
            return Records.empty()
        rows, places = self._numbered("records", "ifnull(entity, 0), ifnull(arrival, 0), ifnull(body, x'')", numbers)
        entities, arrivals, bodies = zip(*rows, strict=True)
        return Records(np.array(entities), np.array(arrivals), Ragged.from_bytes(bodies)).take(places)

    def read_blocks(self, keys: Ints) -> Ragged:
        with self._lock:
            return (self._turn_index or self._index()).read(keys)

    def read_links(self, entities: Ints) -> Ragged:
        return self._integers("links", "pairs", entities)

    def read_notes(self, keys: Sequence[bytes]) -> list[bytes]:
        return [self._run("SELECT ifnull(max(value), x'') FROM {notes} WHERE key = ?", key)[0][0] for key in keys]

    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        query = "SELECT CAST(receipt AS BLOB), message FROM {outbox} WHERE destination = ? ORDER BY receipt LIMIT ?"
        return dict(self._run(query, destination, OUTBOX_PAGE))

    def outbox_depth(self, destination: str) -> int:
        return int(self._run("SELECT count(*) FROM {outbox} WHERE destination = ?", destination)[0][0])

    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        with self._transaction():
            delivered = ((destination, int(receipt)) for receipt in receipts)
            self._each("DELETE FROM {outbox} WHERE destination = ? AND receipt = ?", delivered)
            self._run("COMMIT")

    def _head(self, key: str) -> bytes:
        return next((value for (value,) in self._run("SELECT value FROM {head} WHERE key = ?", key)), b"")

    def _index(self) -> Index:
        shape = Shape(*orjson.loads(self._head("index") or b"[]"))
        return Index(shape, lambda numbers: self._integers("buckets", "entries", numbers))

    def _integers(self, table: str, column: str, numbers: Ints) -> Ragged:
        rows, places = self._numbered(table, column, numbers)
        return Ragged.from_bytes([value or b"" for (value,) in rows], "<i8").take(places)

    def _numbered(self, table: str, columns: str, numbers: Ints) -> tuple[list[Any], Ints]:
        """Rows in rising order, which keeps SQLite on one page for longer, and each number's place among them."""
        rising, places = np.unique(numbers, return_inverse=True)
        query = f"SELECT {columns} FROM json_each(?) LEFT JOIN {{{table}}} ON number = value"
        return self._run(query, orjson.dumps(rising, option=orjson.OPT_SERIALIZE_NUMPY).decode()), places

    def _put(self, table: str, numbers: Ints, values: Ragged, *others: Ints) -> None:
        """The `others` are the columns before the value. An empty value erases its row."""
        order, filled = numbers.argsort(), values.lengths > 0
        kept = order[filled[order]]
        rows = zip(*(column[kept].tolist() for column in (numbers, *others)), values.take(kept).to_bytes(), strict=True)
        self._each(f"REPLACE INTO {{{table}}} VALUES (?, ?{', ?' * len(others)})", rows)
        self._each(f"DELETE FROM {{{table}}} WHERE number = ?", zip(numbers[~filled].tolist()))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """What has not been committed by its end is undone."""
        with self._lock:
            self._run("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                self._database.rollback()

    def _run(self, statement: str, *values: object) -> list[Any]:
        """Waits for other processes for as long as they take, in spells that let Ctrl-C through."""
        with self._lock, self._errors():
            while True:
                try:
                    return self._database.execute(statement.format_map(self._tables), values).fetchall()
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                        raise

    def _each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._errors():
            self._database.executemany(statement.format_map(self._tables), rows)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind == "SQLITE_NOTADB":
                raise StoreError(f"{self._path} is not a dupstream store") from None
            failure = StoreUnavailable if kind == "SQLITE_FULL" else StoreError
            raise failure(f"the store at {self._path} failed: {error}") from None
