"""Records from a file in any format, or from standard input."""

import codecs
import gzip
import hashlib
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

from matcher.batch import FULL_ROWS, Batch
from matcher.errors import DupstreamError, InvalidRecord
from matcher.layouts import id_name
from matcher.settings import Settings
from stream.inputs.csv_rows import delimited
from stream.inputs.lines import Blocks, blocks_of_file, blocks_of_pipe
from stream.inputs.pages import PAUSE, Page, paged
from stream.inputs.reading import STDIN, Reading
from stream.inputs.tables import Row, Table
from stream.messages import parse_json
from stream.outputs.formats import Style, suffix_of

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_GZIP, _ZIP, _PARQUET, _OLD_WORKBOOK = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"


class InputFile:
    """`names`, `header` and `style` are known once reading has begun. With `keep`, it fills `kept`."""

    def __init__(self, path: str, reading: Reading, keep: bool = False) -> None:
        self._path, self._reading, self._keep = path, reading, keep
        self.label = "stdin" if path == STDIN else path
        self._unit = "line"
        self.size = Path(path).stat().st_size if path != STDIN and Path(path).is_file() else None  # None for a pipe
        # Not sys.stdin itself: Python could not exit while a thread waits on that.
        self._file = open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN)  # noqa: SIM115
        self.binary: Any = self._file  # without any compression
        self.names: tuple[str, ...] = ()  # of a table's columns
        self.header: Row = []  # as the file has them
        self.style = Style()
        self.kept: dict[int, Any] = {}  # each record that was taken, by its place; of JSON Lines, its text

    @property
    def bytes_read(self) -> int:
        with suppress(ValueError):  # it has been read to its end, and closed
            return self._file.tell() if self.size else 0
        return self.size or 0

    def batches(self, settings: Settings, source: str) -> Iterator[Batch]:
        # A pipe cannot be read twice for a digest, so the store numbers its records that have no id.
        derive_id = None if self.size is None else lambda place: f"{self._digest}:{place}"
        batch = Batch(settings, source, derive_id)
        for places, records in self.pages(settings.id_field):
            if self.names:
                rejected = batch.add_rows(self.names, records, places)
            else:
                rejected = batch.add(zip(places, records, strict=True))
            for place, error in rejected:
                self.reject(place, error)
            if batch.full or (batch and not places):
                yield batch
                batch = Batch(settings, source, derive_id)
        yield batch

    def pages(self, id_field: str | None) -> Iterator[Page]:
        """The readable records: lists of cells if the file has `names`, or else parsed JSON."""
        try:
            for page in self._parse(id_field):
                self._reading.taken += len(page.places)
                if page.error:
                    self.reject(page.places[0], page.error)
                    continue
                for place, record in zip(*page, strict=True) if self._keep else ():
                    self.kept.setdefault(place, record)
                yield page
        except InvalidRecord as error:
            raise DupstreamError(f"{self.label}: {error}") from None
        except UnicodeError:
            raise DupstreamError(f"{self.label}: {self._wrong_encoding}") from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DupstreamError(f"{self.label}: the gzip data is cut short or damaged: {error}") from None

    def reject(self, place: int, error: Exception) -> None:
        """Take back a record that was given as readable."""
        undecodable = isinstance(error.__cause__, UnicodeError)
        if undecodable and self.names:  # to go on would drop every row with an accent
            raise DupstreamError(f"{self.where(place)}: {self._wrong_encoding}")
        self._reading.taken -= 1
        self._reading.rejected += 1
        self.kept.pop(place, None)
        self._note(place, f"rejected: {self._wrong_encoding if undecodable else error}")

    def where(self, place: int) -> str:
        return f"{self.label}: {self._unit} {place}"

    def _note(self, place: int, message: str) -> None:
        self._reading.report(f"{self.where(place)}: {message}")

    @property
    def _wrong_encoding(self) -> str:
        return f"the text is not {self._reading.encoding}; name its encoding with --encoding, such as cp1252 or utf-16"

    @cached_property
    def _digest(self) -> str:
        with Path(self._path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]

    def _parse(self, id_field: str | None) -> Iterator[Page]:
        """A binary format is known by its first bytes. Its libraries take a while to import."""
        if self.binary.peek(2).startswith(_GZIP):
            self.binary = gzip.GzipFile(fileobj=self._file)
        start = self.binary.peek(len(_PARQUET))
        if start.startswith(_OLD_WORKBOOK):
            raise InvalidRecord("this workbook is an old .xls, or has a password; save it as plain xlsx or CSV")
        if not start.startswith((_ZIP, _PARQUET)):
            return self._parse_text(start.startswith(codecs.BOM_UTF8), id_field)
        if self.size is None or self.binary is not self._file:  # both formats are read from their end
            self.binary = io.BytesIO(self.binary.read())
        self._unit, self.style = "row", Style(".xlsx" if start.startswith(_ZIP) else ".parquet")
        if start.startswith(_PARQUET):
            from stream.inputs.parquet import parquet_pages

            return parquet_pages(self.binary)
        from stream.inputs.sheets import sheet

        report = self._reading.report
        return self._table(*sheet(self.binary, self._reading.sheet, lambda it: report(f"{self.label}: {it}")), id_field)

    def _parse_text(self, marked: bool, id_field: str | None) -> Iterator[Page]:
        encoding = "utf-8-sig" if self._reading.encoding == "utf-8" else self._reading.encoding
        # Undecodable bytes become surrogates, so that their line can be named.
        text = io.TextIOWrapper(self.binary, encoding, "surrogateescape", newline="")
        blocks, head, first_line = blocks_of_pipe(text) if self.size is None else blocks_of_file(text), [], ""
        for block in blocks:
            head += block
            if first_line := next((line for line in block if not line.isspace()), ""):
                break
        opening, blocks, suffix = first_line.lstrip()[:1], chain([head], blocks), suffix_of(self._path)
        if "\0" in first_line:
            raise UnicodeError
        if suffix in _TABLE_SUFFIXES or (suffix not in _JSON_SUFFIXES and opening not in ("{", "[")):
            separator, rows, pages = delimited(blocks)
            self.style = Style(".csv", separator, "\r\n" if first_line.endswith("\r\n") else "\n", marked)
            return self._table(rows, pages, id_field)
        if opening == "[" and (suffix not in _JSON_SUFFIXES[1:] or first_line.lstrip("[ \t\r\n")[:1] in ("", "{")):
            self._unit, self.style = "item", Style(".json")
            items = parse_json("".join(chain.from_iterable(blocks)).encode())
            starts = range(0, len(items), FULL_ROWS)
            return chain.from_iterable(paged(enumerate(items[at : at + FULL_ROWS], at + 1)) for at in starts)
        if suffix == ".json" and first_line.strip() == "{":
            raise InvalidRecord("this is one JSON object; give an array of records, or one record on each line")
        self.style = Style(".jsonl")
        return self._json_pages(blocks)

    def _table(self, head: list[Row], pages: Iterator[Page], id_field: str | None) -> Iterator[Page]:
        reading = self._reading
        table = Table(head, pages, not reading.no_header, self._note)
        "".join(table.names).encode()  # raises UnicodeError if the header could not be decoded
        self.names, self.header = reading.respelled(table.names), table.header
        if self.names and id_field and not id_name(self.names, id_field):
            raise InvalidRecord(f"there is no column {id_field!r}, only {', '.join(map(repr, self.names))}")
        yield from table
        reading.blank += table.blank_rows
        reading.skipped += table.skipped_rows

    def _json_pages(self, blocks: Blocks) -> Iterator[Page]:
        numbers = count(1)
        for lines in blocks:
            yield from paged(self._json_lines(lines, numbers)) if lines else [PAUSE]

    def _json_lines(self, lines: list[str], numbers: Iterator[int]) -> Iterator[tuple[int, Any]]:
        for line, number in zip(lines, numbers, strict=False):
            if line.isspace():
                self._reading.blank += 1
                continue
            if self._keep:
                self.kept[number] = line.rstrip("\r\n")
            try:
                yield number, parse_json(line.encode())
            except InvalidRecord as error:
                yield number, error
            except UnicodeError:
                yield number, InvalidRecord(self._wrong_encoding)
