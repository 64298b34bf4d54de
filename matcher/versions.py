"""The highest version seen of each record, so that an older one that comes late cannot win, even after a deletion."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import blake2b

import numpy as np
import orjson

from matcher.errors import InvalidRecord
from matcher.store import Store

_DELETED = b" deleted"
_LONGEST = 100  # characters


def parse_version(text: str) -> Decimal:
    """A number, or a time in ISO 8601 as its seconds since 1970. A time without a zone is in UTC.

    >>> parse_version("10") > parse_version("9"), parse_version("1970-01-01T01:00:02+01:00") == 2
    (True, True)
    """
    if len(text) <= _LONGEST:
        with suppress(ArithmeticError):
            if (number := Decimal(text)).is_finite():
                return number
        with suppress(ValueError):
            time = datetime.fromisoformat(text.strip())
            return Decimal(f"{time.replace(tzinfo=time.tzinfo or UTC).timestamp():.6f}")
    raise InvalidRecord("the version is missing, or is neither a number nor a time in ISO 8601")


def note_key(source: str, record_id: str) -> bytes:
    """A digest, as the note outlives the record and an id may be personal."""
    return blake2b(orjson.dumps([source, record_id]), digest_size=16).digest()


class VersionCheck:
    """Which of some rows are `outdated`. A deletion without a version always holds."""

    def __init__(
        self, store: Store, keys: Sequence[bytes], versions: Sequence[Decimal | None], deleted: Sequence[bool]
    ) -> None:
        wanted = list(dict.fromkeys(keys))
        held = dict(zip(wanted, store.read_notes(wanted), strict=True))
        self.outdated = np.zeros(len(keys), np.bool_)
        self._writes: list[tuple[int, bytes, bytes]] = []
        for row, (key, version, deleting) in enumerate(zip(keys, versions, deleted, strict=True)):
            note = held[key].removesuffix(_DELETED)
            if version is not None:
                highest = Decimal(note.decode() or "-Infinity")
                self.outdated[row] = version < highest or (version == highest and is_tombstone(held[key]))
                note = str(version).encode()
            if note and not self.outdated[row]:
                held[key] = note + _DELETED * deleting
                self._writes.append((row, key, held[key]))

    def notes(self, rows_used: int) -> dict[bytes, bytes]:
        return {key: note for row, key, note in self._writes if row < rows_used}


def is_tombstone(note: bytes) -> bool:
    return note.endswith(_DELETED)
