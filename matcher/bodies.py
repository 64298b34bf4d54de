"""A record's body: the bytes that are stored, with its source values unchanged.

A body is a run of cells: a name's number and a length, both as LEB128 varints, then that many bytes of UTF-8.
The first cell is the identity (the source's name, the id). The values follow in order of their field's number.
Empty values are left out, so equal records have equal bodies.
"""

from collections.abc import Sequence

import numpy as np

from matcher.compiled import Bytes, Ints, inner, kernel
from matcher.ragged import Ragged, copy, gather

NOT_STORED = -1
_MAX_HEADER_BYTES = 10


@inner
def _write_varint(out: Bytes, at: int, value: int) -> int:
    while value >= 0x80:
        out[at] = (value & 0x7F) | 0x80
        value >>= 7
        at += 1
    out[at] = value
    return at + 1


@inner
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[np.uint64(at)] >= 0x80:
        value |= (data[np.uint64(at)] & 0x7F) << shift
        shift += 7
        at += 1
    return value | (data[np.uint64(at)] << shift), at + 1


@inner
def _write_cell(out: Bytes, at: int, name: int, text: Bytes, start: int, end: int) -> int:
    at = _write_varint(out, _write_varint(out, at, name), end - start)
    copy(text, start, out, at, end - start)
    return at + end - start


@inner
def read_cell(data: Bytes, at: int) -> tuple[int, int, int]:
    """The cell's name number, and where its text starts and ends. The next cell starts at that end."""
    name, at = _read_varint(data, at)
    length, at = _read_varint(data, at)
    return name, at, at + length


@kernel
def cut(text: Bytes, lengths: Ints) -> Ragged:
    """UTF-8 `text` in pieces of so many characters."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    plain = lengths.sum() == len(text)
    for piece in range(len(lengths)):
        at = starts[piece] + plain * lengths[piece]
        for _ in range(0 if plain else lengths[piece]):
            at += 1 if text[at] < 0x80 else 2 if text[at] < 0xE0 else 3 if text[at] < 0xF0 else 4
        starts[piece + 1] = at
    return Ragged(text, starts)


def encoded(strings: Sequence[str]) -> Ragged:
    """Raises TypeError unless all are text, and UnicodeEncodeError if one is not valid."""
    text = np.frombuffer(bytearray("".join(strings), "utf-8"), np.uint8)
    return cut(text, np.fromiter(map(len, strings), np.int64, len(strings)))


@kernel
def pack(source: int, ids: Ragged, values: Ragged, fields: Ragged) -> Ragged:
    """A body for each of the `ids`. Its row of `fields` has the field of each of its `values`."""
    rows, cells, text, bounds = len(ids.starts) - 1, len(fields.values), values.values, values.starts
    out = np.empty(len(text) + len(ids.values) + _MAX_HEADER_BYTES * (rows + cells), np.uint8)
    starts = np.zeros(rows + 1, np.int64)
    order = np.empty(cells, np.int64)
    for row in range(rows):
        count = 0
        for cell in range(fields.starts[row], fields.starts[row + 1]):
            if fields.values[cell] != NOT_STORED and bounds[cell] < bounds[cell + 1]:
                place = count
                while place and fields.values[order[place - 1]] > fields.values[cell]:
                    order[place] = order[place - 1]
                    place -= 1
                order[place] = cell
                count += 1
        at = _write_cell(out, starts[row], source, ids.values, ids.starts[row], ids.starts[row + 1])
        for place in range(count):
            cell = order[place]
            at = _write_cell(out, at, fields.values[cell], text, bounds[cell], bounds[cell + 1])
        starts[row + 1] = at
    return Ragged(out[: starts[rows]], starts)


def lone_values(strings: Sequence[str]) -> Ragged:
    """Each string as a body with one field."""
    count = len(strings)
    return pack(0, encoded([""] * count), encoded(strings), Ragged(np.zeros(count, np.int64), np.arange(count + 1)))


@kernel
def _cells(bodies: Ragged, most: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each body's first `most` cells: their body, name number, and the start and end of their text."""
    cells = np.empty((4, min(most * len(bodies.starts), len(bodies.values))), np.int64)
    count = 0
    for row in range(len(bodies.starts) - 1):
        at, stop = bodies.starts[row], count + most
        while at < bodies.starts[row + 1] and count < stop:
            cells[0, count] = row
            cells[1, count], cells[2, count], at = read_cell(bodies.values, at)
            cells[3, count] = at
            count += 1
    return cells[0, :count], cells[1, :count], cells[2, :count], cells[3, :count]


def names_used(bodies: Ragged) -> tuple[Ints, Ints]:
    """Each cell's body and name number."""
    return _cells(bodies, len(bodies.values))[:2]


def renamed(bodies: Ragged, numbers: Ints) -> Ragged:
    """The bodies with each value in the field that `numbers` has for its own. They may lose their identities."""
    if (numbers == np.arange(len(numbers))).all():
        return bodies
    rows, fields, begins, ends = _cells(bodies, len(bodies.values))
    fields = np.where(np.diff(rows, prepend=-1), NOT_STORED, numbers[fields])
    count, values = len(bodies.starts) - 1, Ragged(*gather(bodies.values, begins, ends))
    return pack(0, encoded([""] * count), values, Ragged.grouped(rows, fields, count))


def _decoded(bodies: Ragged, names: Sequence[str], most: int) -> tuple[Ints, list[str], list[str]]:
    rows, numbers, begins, ends = _cells(bodies, most)
    parted, starts = gather(bodies.values, begins - 1, ends)
    parted[starts[:-1]] = 0xFF  # no UTF-8 holds this byte, so one call can decode them all
    texts = parted.tobytes().decode(errors="surrogateescape").split("\udcff")[1:]
    return rows, [names[number] for number in numbers.tolist()], texts


def identities(bodies: Ragged, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The source and the id of each body that is not empty."""
    return _decoded(bodies, names, 1)[1:]


def source_values(bodies: Ragged, names: Sequence[str]) -> list[dict[str, list[str]]]:
    """Each body's values by field."""
    records: dict[int, dict[str, list[str]]] = {}
    rows, fields, texts = _decoded(bodies, names, len(bodies.values))
    for row, field, text in zip(rows.tolist(), fields, texts, strict=True):
        if row in records:
            records[row].setdefault(field, []).append(text)
        else:  # the identity cell
            records[row] = {}
    return list(records.values())
