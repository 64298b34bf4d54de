"""Files are read a page of records at a time, so that little is done for each one alone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from matcher.errors import InvalidRecord


class Page(NamedTuple):
    """Never empty. In place of a record that cannot be read is the reason, on a page of its own."""

    places: Sequence[int]  # the number of each record's first line
    records: Sequence[Any]

    @property
    def error(self) -> InvalidRecord | None:
        return self.records[0] if isinstance(self.records[0], InvalidRecord) else None


def paged(records: Iterable[tuple[int, Any]]) -> Iterator[Page]:
    for _, run in groupby(records, lambda each: isinstance(each[1], InvalidRecord) and each[0]):
        yield Page(*zip(*run, strict=True))
