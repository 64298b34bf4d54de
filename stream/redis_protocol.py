"""Commands in Redis's protocol. Passing each argument through Python would take longer than Redis needs to serve it."""

from typing import Any, NamedTuple

import hiredis
import numpy as np

from matcher.compiled import Bytes, Ints, inner, integer, kernel
from matcher.ragged import Ragged, copy


class Items(NamedTuple):
    """Many arguments, as they are sent."""

    size: int
    data: Bytes

    @classmethod
    def of(cls, rows: Ints, *columns: Ragged) -> "Items":
        """For each of the `rows`, its bytes in each column."""
        return cls(len(rows) * len(columns), _bulk_strings(rows, columns))


Command = tuple[Any, ...]
"""A name and arguments. The last may be Items."""


def packed(command: Command) -> bytes:
    """
    >>> items = Items.of(np.array([1, 0]), Ragged.from_bytes([b"ab", b""]))
    >>> packed(("GET", 1, items)) == packed(("GET", 1, b"", b"ab"))
    True
    """
    name, *arguments = command
    if not (arguments and isinstance(items := arguments[-1], Items)):
        return bytes(hiredis.pack_command((*name.split(), *arguments)))
    start = packed(command[:-1]).partition(b"\n")[2]
    return b"".join([b"*%d\r\n" % (len(arguments) + items.size), start, items.data.data])


def spelled_out(command: Command) -> Command:
    """For the cluster client, which reads the arguments and packs them itself."""
    if not isinstance(items := command[-1], Items):
        return command
    reader = hiredis.Reader()
    reader.feed(b"*%d\r\n" % items.size + items.data.tobytes())
    return *command[:-1], *reader.gets()


class Packer:
    """Takes the place of redis-py's own."""

    def pack(self, *command: object) -> list[bytes]:
        return [packed(command)]


@inner
def _write_string(out: Bytes, at: int, column: Ragged, row: int) -> int:
    size = rest = column.starts[row + 1] - column.starts[row]
    digits = 1
    while rest >= 10:
        digits, rest = digits + 1, rest // 10
    out[at], rest = ord("$"), size
    for place in range(at + digits, at, -1):
        out[place], rest = ord("0") + rest % 10, rest // 10
    at += digits + 3
    copy(column.values, column.starts[row], out, at, size)
    out[at - 2] = out[at + size] = ord("\r")
    out[at - 1] = out[at + size + 1] = ord("\n")
    return int(at + size + 2)


@kernel
def _bulk_strings(rows: Ints, columns: tuple[Ragged, ...]) -> Bytes:
    room = 0
    for column in columns:
        for row in rows:
            room += column.starts[row + 1] - column.starts[row] + 16
    out, at = np.empty(room, np.uint8), integer(0)
    for row in rows:
        for column in columns:
            at = _write_string(out, at, column, row)
    return out[:at]
