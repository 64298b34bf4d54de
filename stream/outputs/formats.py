"""Records in the format that an output's name asks for. No cell can act as a formula."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, compress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

from stream.messages import dump_json, parse_json

_OPENERS = ("=", "+", "-", "@", "\t", "\r")
_MAY_OPEN = re.compile(r'[=+\-@\t\r](?<![^\n,;|\t"].)')  # a quick test on rows as they are written
_PLAIN = re.compile(r"[+-]?[\d.,]*(?:(?<=\d)[eE][+-]?\d+)?|\+\d[\d ().-]*")  # a number, or a telephone's
_GZIP_LEVEL = 6


class Style(NamedTuple):
    """How an input was saved, so that an output can be saved alike."""

    suffix: str = ".csv"
    separator: str = ","
    line_end: str = "\r\n"
    marked: bool = False  # with a byte-order mark


class Rows(NamedTuple):
    """Lists of cells under `names`. If there are no names: dicts, or the JSON texts of dicts."""

    names: Sequence[str]
    records: Sequence[Any]


def suffix_of(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def format_of(path: str, like: Style) -> str:
    """A name that says nothing gets the input's format, or the nearest one that is text."""
    suffix = suffix_of(path)
    if suffix in (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet"):
        return suffix
    return {".xlsx": ".csv", ".parquet": ".jsonl"}.get(like.suffix, like.suffix)


def compressing(file: BinaryIO, path: str) -> Any:
    return gzip.GzipFile("", "wb", _GZIP_LEVEL, file, 0) if path.lower().endswith(".gz") else nullcontext(file)


def write_rows(file: BinaryIO, path: str, columns: Mapping[str, str], pages: Iterable[Rows], like: Style) -> None:
    """`columns` has every name that the rows use, with its heading."""
    suffix, cells = format_of(path, like), (_cells(list(columns), rows) for rows in pages)
    with compressing(file, path) as out:
        if suffix in (".csv", ".tsv"):
            separator = {".tsv": "\t", ".csv": like.separator.replace("\t", ",")}.get(suffix_of(path), like.separator)
            out.write("\ufeff".encode() * like.marked)
            for rows in chain([[list(columns.values())]] * any(columns.values()), cells):
                out.write(_delimited(rows, separator, like.line_end).encode())
        elif suffix == ".xlsx":
            from stream.outputs.sheets import write_sheet

            write_sheet(out, path, list(columns.values()), chain.from_iterable(cells))
        elif suffix == ".parquet":
            from stream.outputs.parquet import write_text_columns

            write_text_columns(out, list(columns), cells)
        else:
            _write_json(out, chain.from_iterable(map(_json_texts, pages)), as_array=suffix == ".json")
    file.flush()


def as_text(cell: str) -> str:
    """A cell that a spreadsheet would run as a formula, with the apostrophe that stops it.

    >>> [as_text(cell) for cell in ("=1+1", "-1+1", "-12", "+44 20 7946 0000", "a=b")]
    ["'=1+1", "'-1+1", '-12', '+44 20 7946 0000', 'a=b']
    """
    return f"'{cell}" if cell.startswith(_OPENERS) and not _PLAIN.fullmatch(cell) else cell


def _delimited(rows: Sequence[Sequence[str]], separator: str, line_end: str) -> str:
    lines: list[str] = []
    # The writer quotes only the characters of its own line end, so that must hold both.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
    writer.writerows(rows)
    if _MAY_OPEN.search("".join(lines)):
        for place in compress(range(len(rows)), map(_MAY_OPEN.search, lines)):
            writer.writerow(map(as_text, rows[place]))
            lines[place] = lines.pop()
    return "".join(lines if line_end == "\r\n" else (line[:-2] + line_end for line in lines))


def _cells(columns: list[str], rows: Rows) -> Sequence[Sequence[str]]:
    if rows.names and list(rows.names) == columns:
        return rows.records
    return [[it if isinstance(it, str) else _cell(it) for it in map(record.get, columns)] for record in as_dicts(rows)]


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    return dump_json(value).decode() if isinstance(value, dict | list | bool) else str(value)


def as_dicts(rows: Rows) -> Iterator[dict[str, Any]]:
    for record in rows.records:
        if rows.names:
            yield dict(zip(rows.names, record, strict=True))
        else:
            yield parse_json(record.encode()) if isinstance(record, str) else record


def _json_texts(rows: Rows) -> Iterator[bytes]:
    records = as_dicts(rows) if rows.names else rows.records
    return (record.encode() if isinstance(record, str) else dump_json(record) for record in records)


def _write_json(file: BinaryIO, texts: Iterator[bytes], as_array: bool) -> None:
    if as_array:
        file.write(b"[\n" + next(texts, b""))
        file.writelines(b",\n" + text for text in texts)
        file.write(b"\n]\n")
    else:
        file.writelines(text + b"\n" for text in texts)
