"""Debezium's change events, as Kafka Connect's JSON converter writes them."""

from contextlib import suppress
from typing import Any

from matcher.errors import InvalidRecord
from matcher.layouts import DELETED_FIELD, id_name
from matcher.settings import Settings
from stream.messages import dump_json, parse_json

_WRITES, _DELETE = ("c", "r", "u"), "d"  # create, read in a snapshot, update


def payload_of(value: Any) -> Any:
    """The converter wraps each value with its schema, unless it is told not to."""
    return value["payload"] if isinstance(value, dict) and value.keys() == {"schema", "payload"} else value


def is_envelope(value: Any) -> bool:
    if not (isinstance(value, dict) and "op" in value and isinstance(source := value.get("source"), dict)):
        return False
    return "before" in value or "after" in value or "connector" in source


def key_columns(key: bytes | None) -> dict[str, Any]:
    """Debezium's key is the row's primary key. Empty for any other."""
    with suppress(InvalidRecord):
        if isinstance(columns := payload_of(parse_json(key or b"")), dict):
            return columns
    return {}


def changed_row(envelope: dict[str, Any], key: bytes | None, settings: Settings) -> dict[str, Any]:
    """The row after the change, or its deletion."""
    if (operation := envelope["op"]) not in (*_WRITES, _DELETE):
        raise InvalidRecord("the Debezium event changes no single row, as for a truncate")
    columns, row = key_columns(key), envelope.get("before" if operation == _DELETE else "after")
    if isinstance(row, str):  # a MongoDB document
        row = parse_json(row.encode())
    if operation == _DELETE:
        row = row or columns
    if not row or not isinstance(row, dict):
        raise InvalidRecord("the Debezium event holds no row")
    row = _with_id(row, columns, settings)
    if operation != _DELETE:
        return row
    # Unless the table logs whole rows, the other columns hold dummies, which must not pass for a version.
    return {name: row[name] for name in row if name == id_name(list(row), settings.id_field)} | {DELETED_FIELD: True}


def _with_id(row: dict[str, Any], columns: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """The primary key takes the place of its columns, unless the row has an id that is no part of it."""
    own = id_name(list(row), None)
    if settings.id_field or not columns or (own and own not in columns):
        return row
    (first, *others), dropped = columns.values(), {*columns, "_id"} - {settings.scope_field}
    record_id = dump_json([first, *others]).decode() if others or isinstance(first, dict | list) else first
    return {name: value for name, value in row.items() if name not in dropped} | {"id": record_id}
