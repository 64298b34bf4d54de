"""`--rows` and `--unique`: the input again, once every record's entity is settled."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from matcher.bodies import identities
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.events import entity_id
from matcher.graph import NO_ENTITY
from matcher.lookup import look_up
from matcher.membership import members_of
from matcher.ragged import Ragged
from stream.inputs.files import InputFile
from stream.outputs.formats import Rows, as_dicts, compressing, format_of, write_rows
from stream.outputs.spool import Spool


class _Page(NamedTuple):
    file: int
    places: list[int]
    records: list[Any]
    bodies: Ragged


class _Chosen(NamedTuple):
    file: InputFile
    places: list[int]
    records: list[Any]
    added: dict[str, list[str]]  # by column


class InputRows:
    def __init__(self, engine: Engine, files: Sequence[InputFile]) -> None:
        self._engine, self._files, self._spool = engine, files, Spool[_Page]()
        self._columns: dict[str, str] = {}

    def keep(self, file: InputFile, places: list[int], bodies: Ragged) -> None:
        records = [file.kept.pop(place) for place in places]
        names = file.names or dict.fromkeys(chain.from_iterable(as_dicts(Rows((), records))))
        for name, heading in zip(names, file.header or names, strict=True):
            self._columns.setdefault(name, heading)
        self._spool.add(_Page(self._files.index(file), places, records, bodies))

    def write_all(self, out: BinaryIO, path: str) -> None:
        """A row whose record has been deleted has no entity."""
        column = "entity_id"
        while column in map(str.casefold, self._columns):
            column = f"dupstream_{column}"

        def pages() -> Iterator[_Chosen]:
            for page in self._spool:
                entities = [entity for _, entity in self._engine.inspect(partial(_find, page.bodies))]
                added = {column: [entity_id(entity) if entity else "" for entity in entities]}
                yield _Chosen(self._files[page.file], page.places, page.records, added)

        self._write(out, path, [column], pages())

    def write_unique(self, out: BinaryIO, path: str) -> None:
        """Of the rows that share an id, it is the first that holds the stored version."""
        oldest: dict[int, int | None] = {}  # by entity; None once its row is written

        def firsts(bodies: Ragged, desk: Desk) -> list[int]:
            store, found = self._engine.store, _find(bodies, desk)
            unknown = np.array(list({entity for _, entity in found if entity and entity not in oldest}), np.int64)
            members = members_of(store, unknown)
            oldest.update(zip(unknown.tolist(), members.values[members.starts[:-1]].tolist(), strict=True))
            numbers = list({number for number, entity in found if entity and oldest[entity] == number})
            stored = set(store.read_records(np.array(numbers, np.int64)).bodies.to_bytes())
            return [entity * (body in stored) for body, (_, entity) in zip(bodies.to_bytes(), found, strict=True)]

        def pages() -> Iterator[_Chosen]:
            for page in self._spool:
                chosen = []
                for entity in self._engine.inspect(partial(firsts, page.bodies)):
                    chosen.append(oldest.get(entity) is not None)
                    oldest[entity] = None
                places, records = (list(compress(column, chosen)) for column in (page.places, page.records))
                yield _Chosen(self._files[page.file], places, records, {})

        self._write(out, path, [], pages())

    def _write(self, out: BinaryIO, path: str, added: list[str], pages: Iterator[_Chosen]) -> None:
        first = self._files[0]
        if {format_of(path, first.style), *(file.style.suffix for file in self._files)} == {".parquet"}:
            from stream.outputs.parquet import copy_rows, have_one_schema

            if have_one_schema(file.binary for file in self._files):
                with compressing(out, path) as plain:
                    copy_rows(plain, first.binary, added, ((it.file.binary, it.places, it.added) for it in pages))
                return
        columns = self._columns or dict(zip(first.names, first.header, strict=True))
        headed = any(columns.values()) or not columns
        write_rows(out, path, columns | {name: name * headed for name in added}, map(_as_rows, pages), first.style)


def _find(bodies: Ragged, desk: Desk) -> list[tuple[int, int]]:
    """The number and the entity of each body's record."""
    names = list(zip(*identities(bodies, desk.names), strict=True))
    found = look_up(desk.stock(), names)
    return [found.get(name, (-1, NO_ENTITY)) for name in names]


def _as_rows(page: _Chosen) -> Rows:
    rows = Rows(page.file.names, page.records)
    for name, cells in page.added.items():
        if rows.names:
            rows = Rows((*rows.names, name), [[*row, cell] for row, cell in zip(rows.records, cells, strict=True)])
        else:
            rows = Rows((), [record | {name: cell} for record, cell in zip(as_dicts(rows), cells, strict=True)])
    return rows
