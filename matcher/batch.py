"""Records from one source, checked and gathered for the engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from matcher.arrivals import identity_keys
from matcher.blocking import foresee
from matcher.bodies import NOT_STORED, encoded, pack
from matcher.compiled import Flags, Ints
from matcher.errors import InvalidRecord
from matcher.flatten import as_row
from matcher.keys import FirstKeys, first_keys
from matcher.layouts import DELETED_FIELD, MAX_NAME_LENGTH, Layout, Names, layout_of
from matcher.ragged import Ragged, distinct
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.store import BlockReader, Store
from matcher.versions import VersionCheck, note_key, parse_version

MAX_RECORD_BYTES = 1 << 20
# More than this in one step would cost memory without gaining speed.
FULL_ROWS = 10_000
FULL_BYTES = 4 << 20
_MOST_ROWS = 12_000  # of a step; a batch is filled a page at a time, and so is often a little over full
_CHECKED_AT_ONCE = 500
_WORTH_READING_AHEAD = 1_000  # rows

Rejection = tuple[int, InvalidRecord]  # a record's position, and why it was left out


class Prepared(NamedTuple):
    """All rows of a batch, as they are if the store has these names."""

    names: Sequence[str]
    bodies: Ragged
    keys: FirstKeys


class Batch:
    """Each record is taken whole or not at all. Add them all before the engine sees the batch.

    `derive_id` names a record that has no id, given its position. Without it the store numbers such records.
    """

    def __init__(self, settings: Settings, source: str, derive_id: Callable[[int], str] | None = None) -> None:
        self.source = source
        self.names: dict[str, int] = {}  # field paths, in an order that the order within a record does not affect
        self.ids: list[str] = []  # empty where the store is to number the record
        self.positions: list[int] = []
        self.prepared: Prepared | None = None
        self.offer_reads: Callable[[], None] = lambda: None  # those that were made ahead, to the store's turn
        self._settings = settings
        self._naming = settings.id_field, settings.version_field, tuple(settings.ignore_field)
        self._derive_id = derive_id
        self._deleted = bytearray()
        self._versions: list[Decimal | None] = []  # only with a version field
        self._places: dict[Layout, bytes] = {}  # of each value's field in `names`, or NOT_STORED
        self._values: list[Ragged] = []
        self._fields: list[Ragged] = []  # a row for each record, with the places of its values
        self._size = 0

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def full(self) -> bool:
        return len(self.ids) >= FULL_ROWS or self._size >= FULL_BYTES

    def add(self, records: Iterable[tuple[int, object]]) -> list[Rejection]:
        """Add records, each given after its position."""
        records, rejected = iter(records), []
        while True:
            layouts, rows, positions = [], [], []
            for position, record in records:
                try:
                    names, values = as_row(record)
                    layouts.append(layout_of(names, *self._naming))
                except InvalidRecord as error:
                    rejected.append((position, error))
                    continue
                rows.append(values)
                positions.append(position)
                if len(rows) == _CHECKED_AT_ONCE:
                    break
            if not rows:
                return sorted(rejected, key=lambda rejection: rejection[0])
            rejected += self._take_valid(layouts, rows, positions)

    def add_rows(self, names: Names, rows: Sequence[list[str]], positions: Sequence[int]) -> list[Rejection]:
        """Add records that are flat text already."""
        try:
            layout = layout_of(names, *self._naming)
        except InvalidRecord as error:
            return [(position, error) for position in positions]
        return self._take_valid([layout] * len(rows), rows, positions)

    def _take_valid(
        self, layouts: Sequence[Layout], rows: Sequence[list[str]], positions: Sequence[int]
    ) -> list[Rejection]:
        """Records are checked many at a time, and those at fault are found by halving."""
        try:
            if rows:
                self._take(layouts, rows, positions)
        except InvalidRecord as error:
            if len(rows) == 1:
                return [(positions[0], error)]
            halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
            return [each for half in halves for each in self._take_valid(layouts[half], rows[half], positions[half])]
        return []

    def _take(self, layouts: Sequence[Layout], rows: Sequence[list[str]], positions: Sequence[int]) -> None:
        try:
            values = encoded(list(chain.from_iterable(rows)))
        except UnicodeEncodeError as error:
            raise InvalidRecord("a value is not valid Unicode") from error
        widths = np.fromiter(map(len, rows), np.int64, len(rows))
        if len(values.values) > MAX_RECORD_BYTES:
            ends = values.starts[widths.cumsum()]
            if np.diff(ends, prepend=0).max() > MAX_RECORD_BYTES:
                raise InvalidRecord(f"the record holds more than {MAX_RECORD_BYTES:,} bytes of text")
        kinds, deleted = dict.fromkeys(layouts), [False] * len(rows)
        if any(layout.deleted_at is not None for layout in kinds):
            deleted = [mark.lower() == "true" for mark in _column(rows, [each.deleted_at for each in layouts])]
        ids = self._checked_ids(_column(rows, [each.id_at for each in layouts]), deleted, positions)
        if self._settings.version_field:
            versions = zip(_column(rows, [each.version_at for each in layouts]), deleted, strict=True)
            self._versions += [None if gone and not version else parse_version(version) for version, gone in versions]

        for layout in kinds:
            if layout not in self._places:
                self._place(layout)
        places = np.frombuffer(b"".join(map(self._places.__getitem__, layouts)), np.int64)
        self.ids += ids
        self.positions += positions
        self._deleted.extend(deleted)
        self._values.append(values)
        self._fields.append(Ragged.from_lengths(places, widths))
        self._size += len(values.values)

    def _checked_ids(self, ids: list[str], deleted: Sequence[bool], positions: Sequence[int]) -> list[str]:
        if max(map(len, ids)) > MAX_NAME_LENGTH:
            raise InvalidRecord(f"the id is longer than {MAX_NAME_LENGTH:,} characters")
        if not all(map(str.strip, ids)):
            for row, record_id in enumerate(ids):
                if not record_id.strip():
                    if deleted[row]:
                        raise InvalidRecord(f"a record with {DELETED_FIELD} needs an id")
                    ids[row] = self._derive_id(positions[row]) if self._derive_id else ""
        return ids

    def _place(self, layout: Layout) -> None:
        for name in layout.stored:
            self.names.setdefault(name, len(self.names))
        places = [NOT_STORED if name is None else self.names[name] for name in layout.fields]
        self._places[layout] = np.array(places, np.int64).tobytes()

    @cached_property
    def _gathered(self) -> tuple[Ragged, Ragged, Ints]:
        """All values, all records' fields, and where each record's text starts."""
        values = Ragged.stacked(self._values or [Ragged.empty(np.uint8)])
        fields = Ragged.stacked(self._fields or [Ragged.empty()])
        return values, fields, values.starts[fields.starts]

    def rows_from(self, start: int, most: int) -> slice:
        """As many rows as one step should take, up to `most`."""
        text_starts = self._gathered[2]
        filling = int(text_starts.searchsorted(text_starts[start] + FULL_BYTES))
        return slice(start, min(len(self), start + most, start + _MOST_ROWS, filling))

    def check_versions(self, rows: slice, store: Store) -> VersionCheck:
        """A record that the store is to number has no other version."""
        ids = self.ids[rows]
        versions = [
            version if record_id else None for record_id, version in zip(ids, self._versions[rows], strict=True)
        ]
        return VersionCheck(
            store, [note_key(self.source, record_id) for record_id in ids], versions, self.deleted(rows).tolist()
        )

    def prepare(self, names: Sequence[str]) -> None:
        """Do ahead what needs nothing of the store but its names."""
        numbers = {name: number for number, name in enumerate(names)}
        if self.ids and "" not in self.ids and numbers.keys() >= {self.source, *self.names}:
            bodies = self.packed(slice(0, len(self)), numbers, 0)
            self.prepared = Prepared(names, bodies, first_keys(bodies, Rules(self._settings, names)))

    def read_ahead(self, store: Store, arrivals: int) -> None:
        """Read what a prepared batch will likely need. A few rows are as soon read in their turn."""
        if self.prepared and len(self) >= _WORTH_READING_AHEAD:
            arrivals += 2 * _MOST_ROWS  # the store goes on meanwhile
            self.offer_reads = store.read_ahead(partial(_read_ahead, self.prepared, arrivals))

    def deleted(self, rows: slice) -> Flags:
        return np.frombuffer(self._deleted[rows], np.bool_)

    def packed(self, rows: slice, name_numbers: Mapping[str, int], unnamed: int) -> Ragged:
        """The bodies of some rows. `unnamed` records were numbered before them."""
        ids = self.ids[rows]
        if "" in ids:
            ids = [record_id or f"#{(unnamed := unnamed + 1)}" for record_id in ids]
        values, fields, _ = self._gathered
        values = values.between(fields.starts[rows.start], fields.starts[rows.stop])
        places, starts = fields.between(rows.start, rows.stop)
        numbers = np.array([*(name_numbers[name] for name in self.names), NOT_STORED], np.int64)
        return pack(name_numbers[self.source], encoded(ids), values, Ragged(numbers[places], starts))


def _read_ahead(batch: Prepared, arrivals: int, read_blocks: BlockReader) -> Ints:
    """Rows with a known id may be replays, which need no other blocks."""
    identities, _ = distinct(identity_keys(batch.bodies))
    if 2 * len(read_blocks(identities).values) < len(identities):
        return foresee(read_blocks, batch.keys, arrivals)
    return np.empty(0, np.int64)


def _column(rows: Sequence[list[str]], places: Sequence[int | None]) -> list[str]:
    return ["" if place is None else row[place] for row, place in zip(rows, places, strict=True)]
