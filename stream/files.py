"""Records from a CSV, JSON Lines or JSON file, or from standard input."""

import hashlib
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

from matcher.batch import FULL_ROWS, Batch
from matcher.errors import DupstreamError, InvalidRecord
from matcher.layouts import id_name
from matcher.settings import Settings
from stream.csv_rows import Table
from stream.messages import parse_json
from stream.pages import Page, paged

STDIN = "-"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_BLOCK_CHARACTERS = 1 << 16  # of the lines that are parsed at once


@dataclass
class Reading:
    """What all the files of one command share. Every row ends up taken, rejected or blank."""

    encoding: str
    report: Callable[[str], None]
    taken: int = 0
    rejected: int = 0
    blank: int = 0

    def require_records(self) -> None:
        if self.rejected and not self.taken:
            raise DupstreamError(f"none of the {self.rejected:,} rows could be read")


def source_names(paths: Sequence[str]) -> list[str]:
    """Each file's name or, where two files share one, its path."""
    names = {path: "stdin" if path == STDIN else Path(path).name for path in paths}
    uses = Counter(names.values())
    return [names[path] if uses[names[path]] == 1 else path for path in paths]


class InputFile:
    def __init__(self, path: str, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self.label = "stdin" if path == STDIN else path
        self._unit = "line"
        self._regular = path != STDIN and Path(path).is_file()
        self._binary: BinaryIO = sys.stdin.buffer if path == STDIN else Path(path).open("rb")  # noqa: SIM115
        self.size = Path(path).stat().st_size if self._regular else None
        self.names: tuple[str, ...] = ()  # of a table's columns, once reading has begun

    @property
    def bytes_read(self) -> int:
        with suppress(ValueError):  # it has been read to its end, and closed
            return self._binary.tell() if self._regular else 0
        return self.size or 0

    def batches(self, settings: Settings, source: str) -> Iterator[Batch]:
        # A pipe cannot be read twice for a digest, so the store numbers its records that have no id.
        derive_id = (lambda place: f"{self._digest}:{place}") if self._regular else None
        batch = Batch(settings, source, derive_id)
        for places, records in self.pages(settings.id_field):
            if self.names:
                rejected = batch.add_rows(self.names, records, places)
            else:
                rejected = batch.add(zip(places, records, strict=True))
            for place, error in rejected:
                self.reject(place, error)
            if batch.full:
                yield batch
                batch = Batch(settings, source, derive_id)
        yield batch

    def records(self, id_field: str | None) -> Iterator[tuple[int, Any]]:
        """Each readable record with its line."""
        for page in self.pages(id_field):
            yield from zip(*page, strict=True)

    def pages(self, id_field: str | None) -> Iterator[Page]:
        """The readable records: lists of cells if the file has `names`, or else parsed JSON."""
        reading = self._reading
        encoding = "utf-8-sig" if reading.encoding == "utf-8" else reading.encoding
        # Undecodable bytes become surrogates, which spoil their own row and no other.
        with io.TextIOWrapper(self._binary, encoding, "surrogateescape", newline="") as text:
            try:
                for page in self._parse(iter(partial(text.readlines, _BLOCK_CHARACTERS), []), id_field):
                    reading.taken += len(page.places)
                    if page.error:
                        self.reject(page.places[0], page.error)
                    else:
                        yield page
            except InvalidRecord as error:
                raise DupstreamError(f"{self.label}: {error}") from None
            except UnicodeError:
                raise DupstreamError(f"{self.label}: {self._wrong_encoding}") from None

    def reject(self, place: int, error: Exception) -> None:
        """Take back a record that was given as readable."""
        self._reading.taken -= 1
        self._reading.rejected += 1
        reason = self._wrong_encoding if isinstance(error.__cause__, UnicodeError) else error
        self._reading.report(f"{self.label}: {self._unit} {place}: rejected: {reason}")

    @property
    def _wrong_encoding(self) -> str:
        return f"the text is not {self._reading.encoding}; name its encoding with --encoding, such as cp1252 or utf-16"

    @cached_property
    def _digest(self) -> str:
        with Path(self._path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]

    def _parse(self, blocks: Iterator[list[str]], id_field: str | None) -> Iterator[Page]:
        head: list[str] = []
        first_line = ""
        while not first_line and (block := next(blocks, None)):
            head += block
            first_line = next(filter(None, map(str.strip, block)), "")
        opening, blocks, suffix = first_line[:1], chain([head], blocks), Path(self._path).suffix.lower()
        if "\0" in first_line:
            raise UnicodeError
        if suffix in _TABLE_SUFFIXES or (suffix not in _JSON_SUFFIXES and opening not in ("{", "[")):
            return self._table(blocks, id_field)
        if opening == "[" and suffix not in _JSON_SUFFIXES[1:]:
            self._unit = "item"
            items = parse_json("".join(chain.from_iterable(blocks)).encode())
            starts = range(0, len(items), FULL_ROWS)
            return chain.from_iterable(paged(enumerate(items[at : at + FULL_ROWS], at + 1)) for at in starts)
        if suffix == ".json" and first_line == "{":
            raise InvalidRecord("this is one JSON object; give an array of records, or one record on each line")
        numbers = count(1)
        return chain.from_iterable(paged(self._json_lines(block, numbers)) for block in blocks)

    def _table(self, blocks: Iterator[list[str]], id_field: str | None) -> Iterator[Page]:
        table = Table(blocks)
        "".join(table.names).encode()  # raises UnicodeError if the header could not be decoded
        if table.names and id_field and not id_name(table.names, id_field):
            raise InvalidRecord(f"there is no column {id_field!r}, only {', '.join(map(repr, table.names))}")
        for line in table.title_lines:
            self._reading.report(f"{self.label}: line {line}: skipped as a title above the header")
        self.names = table.names
        yield from table
        self._reading.blank += table.blank_rows

    def _json_lines(self, lines: list[str], numbers: Iterator[int]) -> Iterator[tuple[int, Any]]:
        for line, number in zip(lines, numbers, strict=False):
            if line.isspace():
                self._reading.blank += 1
                continue
            try:
                yield number, parse_json(line.encode())
            except InvalidRecord as error:
                yield number, error
            except UnicodeError:
                yield number, InvalidRecord(self._wrong_encoding)
