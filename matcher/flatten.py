"""Any JSON-like record as text values by field path."""

import numbers
from collections import defaultdict
from collections.abc import Mapping, Set
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from matcher.errors import InvalidRecord

MAX_NESTING = 64
_MAX_INTEGER_BITS = 14_000  # Python refuses to write more than 4,300 digits


def as_row(record: object) -> tuple[tuple[str, ...], list[str]]:
    """As `flatten`, but quick for a record that is flat text already."""
    if not isinstance(record, dict | Mapping):
        raise InvalidRecord(f"a record is an object of fields, not {type(record).__name__}")
    names, values = tuple(record), list(record.values())
    try:
        "".join(names), "".join(values)
    except TypeError:
        return flatten(record)
    return names, values


def flatten(record: Mapping[Any, Any]) -> tuple[tuple[str, ...], list[str]]:
    """Field paths and their values. An array is a set: its path repeats, once for each distinct value.

    >>> flatten({"name": {"given": "Ada"}, "phones": [2, "1", 1.0], "fax": None})
    (('name.given', 'phones', 'phones'), ['Ada', '1', '2'])
    """
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in record.items():
        _collect(str(name), value, fields, 1)
    names: list[str] = []
    values: list[str] = []
    for name, found in fields.items():
        distinct = found if len(found) == 1 else sorted(set(found))
        names += [name] * len(distinct)
        values += distinct
    return tuple(names), values


def _collect(path: str, value: object, fields: defaultdict[str, list[str]], depth: int) -> None:
    if isinstance(value, str):
        fields[path].append(value)
    elif value is None:
        return
    elif isinstance(value, bool):
        fields[path].append("true" if value else "false")
    elif isinstance(value, int):
        if value.bit_length() > _MAX_INTEGER_BITS:
            raise InvalidRecord(f"field {path!r} holds too long a number")
        fields[path].append(str(value))
    elif isinstance(value, float | Decimal | date | time | UUID | numbers.Real):
        if value == value:  # NaN and NaT are how data frames say null
            fields[path].append(str(value).removesuffix(".0"))
    elif depth > MAX_NESTING:
        raise InvalidRecord(f"the record is nested more than {MAX_NESTING} levels deep")
    elif isinstance(value, Mapping):
        for name, child in value.items():
            _collect(f"{path}.{name}", child, fields, depth + 1)
    elif isinstance(value, list | tuple | Set):
        for child in value:
            _collect(path, child, fields, depth + 1)
    else:
        raise InvalidRecord(f"field {path!r} holds a {type(value).__name__}, which has no text form")
