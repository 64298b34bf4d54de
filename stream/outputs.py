"""Output files. One that is replaced appears whole or not at all."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

from matcher.errors import DupstreamError

STDOUT = "-"
_FORMULA_OPENERS = ("=", "+", "-", "@", "\t", "\r")
_FIRST = itemgetter(slice(1))
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def check_distinct(inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Refuse to write over an input, or two outputs to one place."""
    taken = {Path(path).resolve() for path in inputs if path != STDOUT}
    for output in outputs:
        if (place := Path(output).resolve()) in taken:
            raise DupstreamError(f"{output} is given twice: an output cannot be an input or another output")
        taken.add(place)


@contextmanager
def open_output(path: str, append: bool = False) -> Iterator[BinaryIO]:
    target = Path(path)
    if path == STDOUT:
        yield sys.stdout.buffer
    elif append or (target.exists() and not target.is_file()):
        with target.open("ab") as file:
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


def as_text(cell: str) -> str:
    """A cell that a spreadsheet would run as a formula, with the apostrophe that stops it.

    >>> as_text("=1+1"), as_text("-12"), as_text("a=b")
    ("'=1+1", '-12', 'a=b')
    """
    return f"'{cell}" if cell.startswith(_FORMULA_OPENERS) and not _NUMBER.fullmatch(cell) else cell


def _as_texts(cells: list[str]) -> Iterable[str]:
    return cells if set(map(_FIRST, cells)).isdisjoint(_FORMULA_OPENERS) else map(as_text, cells)


def write_clusters(file: BinaryIO, pages: Iterable[tuple[list[str], list[str], list[str]]]) -> None:
    file.write(b"id,entity_id,source\r\n")
    for sources, ids, entities in pages:
        text = io.StringIO()
        csv.writer(text).writerows(zip(_as_texts(ids), entities, _as_texts(sources), strict=True))
        file.write(text.getvalue().encode())
    file.flush()
