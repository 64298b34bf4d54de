"""Rows as an xlsx workbook. Every cell is stored as text, so none is a formula and none loses a leading zero."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

from xlsxwriter import Workbook

from matcher.errors import DupstreamError


def write_sheet(file: BinaryIO, path: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(int(any(header)), 0)
        for row, cells in enumerate(chain([header] * any(header), rows)):
            for column, cell in enumerate(cells):
                if cell and sheet.write_string(row, column, cell):
                    limits = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"
                    raise DupstreamError(f"{path}: row {row + 1:,} is past a sheet's {limits}; write CSV instead")
