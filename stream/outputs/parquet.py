"""Rows as a Parquet file."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq


def write_text_columns(file: BinaryIO, columns: Sequence[str], pages: Iterable[Sequence[Sequence[str]]]) -> None:
    schema = pa.schema([(name, pa.string()) for name in columns])
    with pq.ParquetWriter(file, schema) as writer:
        for rows in filter(None, pages):
            writer.write(pa.table([[cell or None for cell in column] for column in zip(*rows, strict=True)], schema))


def have_one_schema(sources: Iterable[BinaryIO]) -> bool:
    first, *others = map(pq.read_schema, sources)
    return all(first.equals(other) for other in others)


def copy_rows(
    file: BinaryIO,
    first: BinaryIO,
    added: Sequence[str],
    pages: Iterable[tuple[BinaryIO, Sequence[int], Mapping[str, Sequence[str]]]],
) -> None:
    """Rows of Parquet files, with their types. A page has a file, rising row numbers from 1, and the added columns."""
    schema = pa.schema([*(own := pq.read_schema(first)), *((name, pa.string()) for name in added)], own.metadata)
    table_of = lru_cache(1)(lambda source: pq.ParquetFile(source).read())
    with pq.ParquetWriter(file, schema) as writer:
        for source, places, more in pages:
            if places:
                span = table_of(source).slice(places[0] - 1, places[-1] - places[0] + 1)
                rows = span.take([place - places[0] for place in places])
                writer.write(pa.table([*rows.columns, *(more[name] for name in added)], schema))
