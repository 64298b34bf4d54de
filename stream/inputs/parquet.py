"""A Parquet file's rows as records."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from matcher.errors import InvalidRecord
from stream.inputs.pages import Page

_PAGE_ROWS = 1_000


def parquet_pages(file: BinaryIO) -> Iterator[Page]:
    first = 1
    try:
        for batch in pq.ParquetFile(file).iter_batches(_PAGE_ROWS):
            if len(set(names := batch.schema.names)) < len(names):
                raise InvalidRecord("two columns have the same name")
            rows = zip(*map(_values, batch.columns), strict=True)
            yield Page(range(first, first + len(batch)), [dict(zip(names, row, strict=True)) for row in rows])
            first += len(batch)
    except (pa.ArrowException, OSError, OverflowError) as error:
        raise InvalidRecord(f"this Parquet file cannot be read: {error}") from None


def _values(column: Any) -> list[Any]:
    values: list[Any] = column.cast(_readable(column.type)).to_pylist(maps_as_pydicts="lossy")
    return list(map(_plain, values)) if "binary" in str(column.type) else values


def _readable(kind: Any) -> Any:
    """Python has no type for nanoseconds, and would give a 32-bit float digits that it never had."""
    if pa.types.is_temporal(kind) or pa.types.is_float32(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type)) for field in kind])
    return pa.large_list(_readable(kind.value_type)) if pa.types.is_list(kind) or pa.types.is_large_list(kind) else kind


def _plain(value: Any) -> Any:
    """Some writers store text as bytes. Bytes that are not text are spelled as escapes."""
    if isinstance(value, dict):
        return {_plain(name): _plain(child) for name, child in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
