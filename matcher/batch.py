"""Records from one source, checked and gathered for the engine."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from matcher.bodies import NOT_STORED, pack
from matcher.compiled import Flags
from matcher.errors import InvalidRecord
from matcher.flatten import flatten
from matcher.ragged import Ragged
from matcher.settings import Settings
from matcher.store import Store
from matcher.versions import VersionCheck, note_key, parse_version

DELETED_FIELD = "_deleted"
MAX_RECORD_BYTES = 1 << 20
MAX_VALUES = 10_000
MAX_NAME_LENGTH = 1_000  # of an id or a field path
FULL_ROWS = 5_000
FULL_BYTES = 4 << 20


def id_name(names: Sequence[str], id_field: str | None) -> str | None:
    """Which of a record's fields holds its id, if any. Of several spellings, `id` comes first."""
    if id_field is not None:
        return id_field if id_field in names else None
    return max((name for name in names if name.lower() == "id"), default=None)


class _Layout(NamedTuple):
    """What follows from a record's field names alone, so that it is worked out once for all records like it."""

    id_at: int | None
    deleted_at: int | None
    version_at: int | None
    fields: "array[int]"  # each value's place in `Batch.names`, or NOT_STORED


class Batch:
    """Adding a record either takes it whole or raises InvalidRecord and leaves the batch as it was.

    `derive_id` names a record that has no id, given its `position`. Without it the store numbers such records.
    """

    def __init__(self, settings: Settings, source: str, derive_id: Callable[[int], str] | None = None) -> None:
        self.source = source
        self.names: dict[str, int] = {}  # field paths, in an order that the order within a record does not affect
        self.ids: list[str] = []  # empty where the store is to number the record
        self.positions: list[int] = []
        self._settings = settings
        self._derive_id = derive_id
        self._ignored_prefixes = tuple(f"{name}." for name in settings.ignore_field)
        self._layouts: dict[tuple[Any, ...], _Layout] = {}
        self._deleted: list[bool] = []
        self._versions: list[Decimal | None] = []  # only with a version field
        self._texts: list[bytes] = []  # a record's values, run together
        self._size = 0
        self._fields = array("q")
        self._lengths = array("q")  # of each value, in characters
        self._starts = array("q", [0])  # of each record, in `_fields` and `_lengths`

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def full(self) -> bool:
        """Whether more records would cost memory without gaining speed."""
        return len(self.ids) >= FULL_ROWS or self._size >= FULL_BYTES

    def add(self, record: object, position: int = 0) -> None:
        if not isinstance(record, dict | Mapping):
            raise InvalidRecord(f"a record is an object of fields, not {type(record).__name__}")
        try:
            self.add_row(tuple(record), list(record.values()), position)
        except TypeError:  # not all text, so it takes the slower way
            self.add_row(*flatten(record), position)

    def add_row(self, names: tuple[str, ...], values: list[str], position: int = 0) -> None:
        """Add a record that is flat text already."""
        try:
            text = "".join(values).encode()
        except UnicodeEncodeError as error:
            raise InvalidRecord("a value is not valid Unicode") from error
        if len(text) > MAX_RECORD_BYTES:
            raise InvalidRecord(f"the record holds more than {MAX_RECORD_BYTES:,} bytes of text")
        id_at, deleted_at, version_at, fields = self._layouts.get(names) or self._learn_layout(names)
        record_id = "" if id_at is None else values[id_at]
        deleted = deleted_at is not None and values[deleted_at].lower() == "true"
        if not record_id.strip():
            if deleted:
                raise InvalidRecord(f"a record with {DELETED_FIELD} needs an id")
            record_id = self._derive_id(position) if self._derive_id else ""
        elif len(record_id) > MAX_NAME_LENGTH:
            raise InvalidRecord(f"the id is longer than {MAX_NAME_LENGTH:,} characters")
        if self._settings.version_field:
            version = "" if version_at is None else values[version_at]
            self._versions.append(None if deleted and not version else parse_version(version))
        self.ids.append(record_id)
        self.positions.append(position)
        self._deleted.append(deleted)
        self._texts.append(text)
        self._size += len(text)
        self._fields += fields
        self._lengths.fromlist(list(map(len, values)))
        self._starts.append(len(self._fields))

    def _learn_layout(self, names: tuple[str, ...]) -> _Layout:
        if len(names) > MAX_VALUES:
            raise InvalidRecord(f"the record holds more than {MAX_VALUES:,} values")
        try:
            "".join(names).encode()
        except UnicodeEncodeError as error:
            raise InvalidRecord("a field name is not valid Unicode") from error
        if any(len(name) > MAX_NAME_LENGTH for name in names):
            raise InvalidRecord(f"a field name is longer than {MAX_NAME_LENGTH:,} characters")
        id_field = id_name(names, self._settings.id_field)
        if names.count(id_field) > 1:
            raise InvalidRecord(f"the id field {id_field!r} holds several values")
        if names.count(version_field := self._settings.version_field) > 1:
            raise InvalidRecord(f"the version field {version_field!r} holds several values")
        skipped = {id_field, version_field, DELETED_FIELD, *self._settings.ignore_field}
        kept = {name for name in names if name not in skipped and not name.startswith(self._ignored_prefixes)}
        for name in sorted(kept):
            self.names.setdefault(name, len(self.names))
        layout = self._layouts[names] = _Layout(
            None if id_field is None else names.index(id_field),
            names.index(DELETED_FIELD) if DELETED_FIELD in names else None,
            names.index(version_field) if version_field in names else None,
            array("q", [self.names[name] if name in kept else NOT_STORED for name in names]),
        )
        return layout

    def check_versions(self, rows: slice, store: Store) -> VersionCheck:
        """A record that the store is to number has no other version."""
        ids = self.ids[rows]
        versions = [
            version if record_id else None for record_id, version in zip(ids, self._versions[rows], strict=True)
        ]
        return VersionCheck(
            store, [note_key(self.source, record_id) for record_id in ids], versions, self._deleted[rows]
        )

    def packed(self, rows: slice, name_numbers: Mapping[str, int], unnamed: int) -> tuple[Ragged, Flags]:
        """The bodies of some rows, and which of them are deletions. `unnamed` records were numbered before them."""
        ids = self.ids[rows]
        if "" in ids:
            ids = [record_id or f"#{(unnamed := unnamed + 1)}" for record_id in ids]
        starts = np.array(self._starts[rows.start : rows.stop + 1], np.int64)
        cells = slice(int(starts[0]), int(starts[-1]))
        numbers = np.array([*(name_numbers[name] for name in self.names), NOT_STORED], np.int64)
        bodies = pack(
            name_numbers[self.source],
            Ragged.from_bytes([record_id.encode() for record_id in ids]),
            np.frombuffer(bytearray(b"".join(self._texts[rows])), np.uint8),
            Ragged(numbers[np.frombuffer(self._fields[cells], np.int64)], starts - starts[0]),
            np.frombuffer(self._lengths[cells], np.int64),
        )
        return Ragged(*bodies), np.array(self._deleted[rows], np.bool_)
