"""Rows of text cells under a header, from any format."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from matcher.errors import InvalidRecord
from stream.inputs.pages import Page, paged

SURVEYED_ROWS = 100
_LIKE_A_VALUE = re.compile(r"\S+@\S+\.\w+|[\W_]*\d[\W\d_]*")  # an email address, or a number or date

Row = list[str]


class Table:
    """`head` has the first rows that can be read, to find the header by. `pages` has all rows, those too."""

    def __init__(self, head: Sequence[Row], pages: Iterator[Page], headed: bool, note: Callable[[int, str], None]):
        self._pages, self._note = pages, note
        self.skipped_rows = self.blank_rows = 0
        head = [cells for cells in head if filled(cells)]
        self.header = self._header(_count_titles(head)) if headed else [""] * max(map(len, head), default=0)
        self.names = _distinct_names(self.header)
        self._named_width = _used_width(self.header)

    def _header(self, titles: int) -> Row:
        for page in self._pages:
            if page.error:
                raise InvalidRecord(f"line {page.places[0]}: the header cannot be read: {page.error}")
            for taken, (place, cells) in enumerate(zip(*page, strict=True), 1):
                if not filled(cells):
                    self.blank_rows += 1
                elif self.skipped_rows < titles:
                    self._skip(place, "a title above the header")
                else:
                    if taken < len(page.records):
                        self._pages = chain([Page(page.places[taken:], page.records[taken:])], self._pages)
                    if not _like_names(cells):
                        self._note(place, "taken as the header; if it is a record, pass --no-header")
                    return list(cells)
        return []

    def __iter__(self) -> Iterator[Page]:
        for page in self._pages:
            if page.error or self._is_even(page.records):
                yield page
            else:
                yield from paged(self._evened(page))

    def _is_even(self, rows: Sequence[Row]) -> bool:
        return set(map(len, rows)) <= {len(self.names)} and all(map(any, rows)) and self.header not in rows

    def _evened(self, page: Page) -> Iterator[tuple[int, Row | InvalidRecord]]:
        width = len(self.names)
        for place, cells in zip(*page, strict=True):
            if cells == self.header and filled(cells) > 1:
                self._skip(place, "a repeat of the header")
            elif len(cells) == width and any(cells):
                yield place, cells
            elif not filled(cells):
                self.blank_rows += 1
            elif len(cells) >= self._named_width and _used_width(cells) <= width:  # only trailing separators differ
                yield place, (cells + [""] * width)[:width]
            else:
                yield place, InvalidRecord(f"the row has {len(cells)} cells, and the header has {self._named_width}")

    def _skip(self, place: int, reason: str) -> None:
        self.skipped_rows += 1
        self._note(place, f"skipped as {reason}")


def filled(cells: Row) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _used_width(cells: Row) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _like_names(cells: Row) -> bool:
    return not any(_LIKE_A_VALUE.fullmatch(cell.strip()[:200]) for cell in cells)


def _count_titles(rows: Sequence[Row]) -> int:
    """A title fills at most half as many cells as the table's rows do, and a row of names follows it.

    Failing that, a row with one cell is a title all the same, unless it may be a header that lacks one name.
    """
    width = max(map(filled, rows), default=0)
    first_full = next((place for place, cells in enumerate(rows) if 2 * filled(cells) > width), 0)
    if first_full and _like_names(rows[first_full]):
        return first_full
    is_title = (filled(cells) == 1 and (width > 2 or len(cells) == 1) for cells in rows[:first_full])
    return next((place for place, title in enumerate(is_title) if not title), first_full)


def _distinct_names(header: Row) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell.strip() or f"column {place}"
        while name in names:
            name = f"{name} (column {place})"
        names[name] = None
    return tuple(names)
