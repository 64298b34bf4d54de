"""Output files. One that is replaced appears whole or not at all."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO, Literal

from matcher.errors import DupstreamError

STDOUT = "-"

Mode = Literal["replace", "overwrite", "append"]  # only the first hides the output until it is whole


def check_distinct(inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Refuse to write over an input, or two outputs to one place."""
    taken = {_identity(path, 0) for path in inputs} - {STDOUT}
    for output in outputs:
        if (place := _identity(output, 1)) in taken:
            raise DupstreamError(f"{output} is given twice: an output cannot be an input or another output")
        taken.add(place)


def _identity(path: str, standard_stream: int) -> object:
    """The same for all names of a file, and for a standard stream that leads to it."""
    with suppress(OSError):
        if S_ISREG((found := os.stat(standard_stream if path == STDOUT else path)).st_mode):  # noqa: PTH116
            return found.st_dev, found.st_ino
    return path if path == STDOUT else Path(path).resolve()


@contextmanager
def open_output(path: str, mode: Mode = "replace") -> Iterator[BinaryIO]:
    target = Path(path)
    if path == STDOUT:
        yield sys.stdout.buffer
    elif mode != "replace" or (target.exists() and not target.is_file()):
        with target.open("wb" if mode == "overwrite" else "ab") as file:
            yield file
    else:
        target = target.resolve()
        if not target.parent.is_dir():
            raise DupstreamError(f"{path}: its folder does not exist")
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
