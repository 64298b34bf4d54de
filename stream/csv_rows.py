"""Delimited text as rows under a header. Every cell stays text."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from matcher.batch import MAX_RECORD_BYTES
from matcher.errors import InvalidRecord

SEPARATORS = ",\t;|"
_SURVEYED_LINES = 100

Row = tuple[int, list[str] | InvalidRecord]
"""A row's first line number, and its cells or why it cannot be read."""


class Table:
    """Finds the separator and the header in the first lines. Rows above the header are a title."""

    def __init__(self, lines: Iterator[str]) -> None:
        csv.field_size_limit(MAX_RECORD_BYTES)
        head = list(islice(lines, _SURVEYED_LINES))
        separator, width = _layout(head)
        self._rows = _parse(chain(head, lines), separator)
        self.title_lines: list[int] = []
        self.blank_rows = 0
        header: list[str] = []
        for line, cells in self._rows:
            if isinstance(cells, InvalidRecord):
                raise InvalidRecord(f"line {line}: the header cannot be read: {cells}")
            if _filled(cells) > width // 2 and not _is_separator_hint(cells):
                header = [cell.strip() for cell in cells]
                break
            if _filled(cells):
                self.title_lines.append(line)
        self.names = _distinct_names(header)
        self._named_width = _used_width(header)

    def __iter__(self) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in self._rows:
            if isinstance(cells, InvalidRecord) or (len(cells) == width and any(cells)):
                yield line, cells
            elif not _filled(cells):
                self.blank_rows += 1
            elif len(cells) >= self._named_width and _used_width(cells) <= width:  # only trailing separators differ
                yield line, (cells + [""] * width)[:width]
            else:
                yield line, InvalidRecord(f"the row has {len(cells)} cells, and the header has {self._named_width}")


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _used_width(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _is_separator_hint(cells: list[str]) -> bool:
    return cells[0].lower() == "sep=" and _filled(cells) == 1


def _layout(head: list[str]) -> tuple[str, int]:
    """The separator that gives the most rows one width, and the most cells that one of those rows fills.

    A separator that splits none of the first rows into that width is only punctuation within a single column.
    """
    best, best_rank = (SEPARATORS[0], 1), (0, 0)
    for separator in SEPARATORS:
        rows = [cells for _, cells in _parse(head, separator) if isinstance(cells, list) and any(cells)]
        for width, count in Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1):
            first = next(place for place, cells in enumerate(rows) if len(cells) > 1)
            is_table = first == 0 or count >= 0.9 * (len(rows) - first) > 1
            if is_table and (count, width) > best_rank:
                filled = max(_filled(cells) for cells in rows if len(cells) == width)
                best, best_rank = (separator, min(filled, 3)), (count, width)
    return best


def _distinct_names(header: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for place, name in enumerate(header, 1):
        name = name or f"column {place}"
        while name in names:
            name = f"{name} (column {place})"
        names[name] = None
    return tuple(names)


def _parse(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """A quote that is never closed would swallow the rows after it, so those are read again."""
    lines = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def source() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(source(), delimiter=separator, skipinitialspace=True, strict=True):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            yield number, InvalidRecord(f"a quote is unbalanced or a cell is too long ({error})")
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
