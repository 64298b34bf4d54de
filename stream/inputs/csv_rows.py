"""Delimited text as rows. Every cell stays text."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from matcher.batch import MAX_RECORD_BYTES
from matcher.errors import InvalidRecord
from stream.inputs.lines import Blocks
from stream.inputs.pages import PAUSE, Page
from stream.inputs.tables import SURVEYED_ROWS, Row, filled

SEPARATORS = ",\t;|"
_LINES_OF_ONE_COLUMN = 5  # after which a pipe with no separator is taken to have none


class Delimited(NamedTuple):
    separator: str
    head: list[Row]  # the first rows, but for any that are wider than most
    pages: Iterator[Page]


def delimited(blocks: Blocks) -> Delimited:
    """The separator is found in the first lines, or in as few as show it if a pipe pauses."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    taken: list[list[str]] = []
    lines: list[str] = []
    for block in blocks:
        taken.append(block)
        lines += block
        if len(lines) >= SURVEYED_ROWS or not (block or _needs_more(lines)):
            break
    _, width, separator = _layout(lines := lines[:SURVEYED_ROWS])
    head = [cells for cells in _rows(lines, separator) if filled(cells) <= width]
    return Delimited(separator, head, _parse(chain(taken, blocks), separator, _is_padded(lines, separator)))


def _needs_more(lines: list[str]) -> bool:
    return _layout(lines)[0] < 2 and filled(lines) < _LINES_OF_ONE_COLUMN


def _rows(lines: list[str], separator: str) -> list[Row]:
    pages = _parse(iter([lines]), separator, _is_padded(lines, separator))
    return [cells for page in pages if not page.error for cells in page.records if any(cells)]


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether spaces after a separator are layout. Otherwise they belong to the value."""
    parted = [line for line in lines if separator in line]
    return any(f'{separator} "' in line for line in parted) or all(f"{separator} " in line for line in parted[:2])


def _layout(lines: list[str]) -> tuple[int, int, str]:
    """The most rows that a separator gives one width, that width, and that separator.

    A separator that splits none of the first rows into that width is only punctuation within a single column.
    """
    best = 0, 1, SEPARATORS[0]
    for separator in SEPARATORS:
        rows = _rows(lines, separator)
        for width, count in Counter(len(cells) for cells in reversed(rows) if len(cells) > 1).most_common(1):
            first = next(place for place, cells in enumerate(rows) if len(cells) > 1)
            is_table = first == 0 or count >= 0.75 * (len(rows) - first) > 1
            if is_table and (count, width) > best[:2]:
                best = count, width, separator
    return best


def _parse(blocks: Blocks, separator: str, padded: bool) -> Iterator[Page]:
    """A quote that is never closed would swallow the rows after it, so those are read again."""
    number = 1  # of the first of `lines`
    for lines in blocks:
        if not lines:
            yield PAUSE
        while lines:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
            rows, starts, failure = [], [number], None
            try:
                for cells in reader:
                    rows.append(cells)
                    starts.append(number + reader.line_num)
            except csv.Error as error:
                failure = InvalidRecord(f"a quote is unbalanced or a cell is too long ({error})")
            cut_short = reader.line_num == len(lines)
            lines, number = lines[starts[-1] - number :], starts.pop()
            if rows:
                yield Page(starts, rows)
            held = len(lines)
            for block in blocks if failure and cut_short else ():
                lines += block  # the row may end in them
                if not block:
                    yield PAUSE
                if len(lines) > held + held // 4:  # so that a long cell is not parsed again for each block
                    break
            if failure and len(lines) == held:
                yield Page([number], [failure])
                lines, number = lines[1:], number + 1
