"""Delimited text as rows under a header. Every cell stays text."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from matcher.batch import MAX_RECORD_BYTES
from matcher.errors import InvalidRecord
from stream.pages import Page, paged

SEPARATORS = ",\t;|"
_SURVEYED_LINES = 100


class Table:
    """Finds the separator and the header in the first lines. Rows above the header are a title."""

    def __init__(self, blocks: Iterator[list[str]]) -> None:
        csv.field_size_limit(MAX_RECORD_BYTES)
        head: list[str] = []
        while len(head) < _SURVEYED_LINES and (block := next(blocks, None)):
            head += block
        separator, width = _layout(head[:_SURVEYED_LINES])
        self._pages = _parse(chain([head], blocks), separator)
        self.title_lines: list[int] = []
        self.blank_rows = 0
        header = self._header(width)
        self.names = _distinct_names(header)
        self._named_width = _used_width(header)

    def _header(self, width: int) -> list[str]:
        for page in self._pages:
            if page.error:
                raise InvalidRecord(f"line {page.places[0]}: the header cannot be read: {page.error}")
            for taken, (line, cells) in enumerate(zip(*page, strict=True), 1):
                if _filled(cells) > width // 2 and not _is_separator_hint(cells):
                    if taken < len(page.records):
                        self._pages = chain([Page(page.places[taken:], page.records[taken:])], self._pages)
                    return [cell.strip() for cell in cells]
                if _filled(cells):
                    self.title_lines.append(line)
        return []

    def __iter__(self) -> Iterator[Page]:
        for page in self._pages:
            if page.error or (set(map(len, page.records)) == {len(self.names)} and all(map(any, page.records))):
                yield page
            else:
                yield from paged(self._evened(page))

    def _evened(self, page: Page) -> Iterator[tuple[int, list[str] | InvalidRecord]]:
        width = len(self.names)
        for line, cells in zip(*page, strict=True):
            if len(cells) == width and any(cells):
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
        rows = [
            cells for page in _parse(iter([head]), separator) if not page.error for cells in page.records if any(cells)
        ]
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


def _parse(blocks: Iterator[list[str]], separator: str) -> Iterator[Page]:
    """A quote that is never closed would swallow the rows after it, so those are read again."""
    lines: list[str] = []
    number = 1  # of the first of `lines`
    while lines or (lines := next(blocks, [])):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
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
        while failure and cut_short and len(lines) < 2 * held and (block := next(blocks, None)):
            lines += block  # the row may end in them
        if failure and len(lines) == held:
            yield Page([number], [failure])
            lines, number = lines[1:], number + 1
