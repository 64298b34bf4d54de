"""What follows from a record's field names alone, worked out once for all records like it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from matcher.errors import InvalidRecord

DELETED_FIELD = "_deleted"
MAX_VALUES = 10_000
MAX_NAME_LENGTH = 1_000  # of an id or a field path

Names = tuple[str, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    id_at: int | None
    deleted_at: int | None
    version_at: int | None
    fields: list[str | None]  # of each value that is stored
    stored: list[str]  # those fields, sorted


def id_name(names: Sequence[str], id_field: str | None) -> str | None:
    """Which of a record's fields holds its id, if any. Of several spellings, `id` comes first."""
    if id_field is not None:
        return id_field if id_field in names else None
    return max((name for name in names if name.lower() == "id"), default=None)


@lru_cache(maxsize=256)
def layout_of(names: Names, id_field: str | None, version_field: str | None, ignored: Names) -> Layout:
    if len(names) > MAX_VALUES:
        raise InvalidRecord(f"the record holds more than {MAX_VALUES:,} values")
    try:
        "".join(names).encode()
    except UnicodeEncodeError as error:
        raise InvalidRecord("a field name is not valid Unicode") from error
    if max(map(len, names), default=0) > MAX_NAME_LENGTH:
        raise InvalidRecord(f"a field name is longer than {MAX_NAME_LENGTH:,} characters")
    id_field = id_name(names, id_field)
    if names.count(id_field) > 1:
        raise InvalidRecord(f"the id field {id_field!r} holds several values")
    if names.count(version_field) > 1:
        raise InvalidRecord(f"the version field {version_field!r} holds several values")
    stored = set(names).difference((id_field, version_field, DELETED_FIELD), ignored)
    if prefixes := tuple(f"{name}." for name in ignored):
        stored = {name for name in stored if not name.startswith(prefixes)}
    return Layout(
        None if id_field is None else names.index(id_field),
        names.index(DELETED_FIELD) if DELETED_FIELD in names else None,
        names.index(version_field) if version_field in names else None,
        [name if name in stored else None for name in names],
        sorted(stored),
    )
