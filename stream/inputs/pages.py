"""Files are read a page of records at a time, so that little is done for each one alone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from matcher.errors import InvalidRecord


class Page(NamedTuple):
    """In place of a record that cannot be read is the reason, on a page of its own. Only PAUSE is empty."""

    places: Sequence[int]  # the number of each record's first line
    records: Sequence[Any]

    @property
    def error(self) -> InvalidRecord | None:
        return self.records[0] if self.records and isinstance(self.records[0], InvalidRecord) else None


PAUSE = Page((), ())  # a pipe has nothing more for now, so what came before should not wait


def paged(records: Iterable[tuple[int, Any]]) -> Iterator[Page]:
    for _, run in groupby(records, lambda each: isinstance(each[1], InvalidRecord) and each[0]):
        yield Page(*zip(*run, strict=True))
