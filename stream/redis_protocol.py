"""Commands in Redis's protocol. Passing each argument through Python would take longer than Redis needs to serve it."""

from typing import Any

import hiredis
import numpy as np

from matcher.compiled import Bytes, kernel
from matcher.ragged import Ragged, copy

Command = tuple[Any, ...]
"""A name and arguments. The last may be a Ragged of bytes, whose rows are then the remaining arguments."""


def packed(command: Command) -> bytes:
    """
    >>> packed(("GET", 1, Ragged.from_bytes([b"ab", b""]))) == packed(("GET", 1, b"ab", b""))
    True
    """
    name, *arguments = command
    if not (arguments and isinstance(rows := arguments[-1], Ragged)):
        return bytes(hiredis.pack_command((*name.split(), *arguments)))
    start = packed(command[:-1]).partition(b"\n")[2]
    return b"".join([b"*%d\r\n" % (len(arguments) + len(rows.starts) - 1), start, _bulk_strings(rows).data])


def spelled_out(command: Command) -> Command:
    """For the cluster client, which reads the arguments and packs them itself."""
    return (*command[:-1], *command[-1].to_bytes()) if isinstance(command[-1], Ragged) else command


class Packer:
    """Takes the place of redis-py's own."""

    def pack(self, *command: object) -> list[bytes]:
        return [packed(command)]


@kernel
def _bulk_strings(rows: Ragged) -> Bytes:
    out, at = np.empty(len(rows.values) + 16 * len(rows.starts), np.uint8), 0
    for row in range(len(rows.starts) - 1):
        size = rest = rows.starts[row + 1] - rows.starts[row]
        digits = 1
        while rest >= 10:
            digits, rest = digits + 1, rest // 10
        out[at], rest = ord("$"), size
        for place in range(at + digits, at, -1):
            out[place], rest = ord("0") + rest % 10, rest // 10
        at += digits + 3
        copy(rows.values, rows.starts[row], out, at, size)
        out[at - 2] = out[at + size] = ord("\r")
        out[at - 1] = out[at + size + 1] = ord("\n")
        at += size + 2
    return out[:at]
