"""One sheet of an xlsx workbook as rows of text."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import cache
from itertools import chain, islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils.escape import unescape

from matcher.errors import InvalidRecord
from stream.inputs.pages import Page, paged
from stream.inputs.tables import SURVEYED_ROWS, Row, filled

_PAGE_ROWS = 1_000
_DIGIT_PLACES = re.compile(r"0[0 -]*0")  # a number format that keeps leading zeros, as for postcodes

warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions that it would not save again


def sheet(file: BinaryIO, wanted: str | None, report: Callable[[str], None]) -> tuple[list[Row], Iterator[Page]]:
    """Its first rows, and all of them. By default it is the first visible one not much emptier than another."""
    book = _Workbook(file)
    if wanted is not None and wanted not in book.titles:
        raise InvalidRecord(f"there is no sheet {wanted!r}, only {', '.join(map(repr, book.titles))}")
    heads = {title: list(islice(book.rows(title), SURVEYED_ROWS)) for title in ([wanted] if wanted else book.visible)}
    sizes = {title: sum(map(filled, head)) for title, head in heads.items()}
    chosen = next((title for title, size in sizes.items() if 2 * size >= max(sizes.values())), None)
    if chosen is None:
        raise InvalidRecord("the workbook has no visible sheet; name one with --sheet")
    if others := [title for title, size in sizes.items() if size and title != chosen]:
        report(f"reading the sheet {chosen!r}, and not {', '.join(map(repr, others))}; --sheet chooses another")
    width = max(map(len, heads[chosen]), default=0)
    rows = enumerate((cells + [""] * (width - len(cells)) for cells in book.rows(chosen)), 1)
    head = list(islice(rows, SURVEYED_ROWS))
    pages = chain([head], iter(lambda: list(islice(rows, _PAGE_ROWS)), []))
    return [cells for _, cells in head], chain.from_iterable(map(paged, pages))


class _Workbook:
    def __init__(self, file: BinaryIO) -> None:
        self._load = cache(lambda results: openpyxl.load_workbook(file, True, data_only=results, keep_links=False))
        with _errors():
            sheets = self._load(False).worksheets
        self.titles = [each.title for each in sheets]
        self.visible = [each.title for each in sheets if each.sheet_state == "visible"]

    def rows(self, title: str) -> Iterator[Row]:
        """Without empty cells at their ends. A formula gives its saved result, or its own text if there is none."""
        results = enumerate(self._cells(title, results=True))  # a second pass, made only as far as formulas need it
        with _errors():
            for place, cells in enumerate(self._cells(title, results=False)):
                if any(cell.data_type == "f" for cell in cells):
                    saved = next(row for at, row in results if at == place)
                    cells = [b if b.value is not None or b.data_type != "n" else a for a, b in zip(cells, saved)]  # noqa: B905
                texts = list(map(_text, cells))
                while texts and not texts[-1]:
                    texts.pop()
                yield texts

    def _cells(self, title: str, results: bool) -> Iterator[Any]:
        worksheet = self._load(results)[title]
        worksheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
        yield from worksheet.iter_rows()


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets out whatever its zip and XML parsers raise
        raise InvalidRecord(f"this is no xlsx workbook, or it is damaged ({type(error).__name__})") from error


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return str(unescape(value)) if "_x" in value else value
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if not isinstance(value, int | float):
        return str(getattr(value, "text", value))  # an array formula has its text there
    if value % 1:
        return f"{value:.15g}"  # all that a spreadsheet shows of it
    digits, pattern = str(int(value)), cell.number_format.replace("\\", "")
    if value >= 0 and _DIGIT_PLACES.fullmatch(pattern) and len(digits) <= pattern.count("0"):
        return str(pattern).replace("0", "{}").format(*digits.zfill(pattern.count("0")))
    return digits
