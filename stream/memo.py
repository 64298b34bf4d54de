"""Stored values that have been read at one commit, so that none is read twice."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from matcher.compiled import Ints
from matcher.memory_tables import BlockTable
from matcher.ragged import Ragged
from stream.bucket_cache import BucketCache

_MOST_BYTES = 128 << 20  # beyond that it starts afresh, as one turn may read the whole store
_BYTES_PER_ROW = 40  # beside its value
_GROWTH = 3


class Memo:
    """Numbers are distinct in each call. One thread at a time may use it."""

    def __init__(self, fetch: Callable[[Ints], Ragged], dtype: DTypeLike, cache: BucketCache | None = None) -> None:
        self._fetch, self._cache = fetch, cache
        self._values, self._starts, self._numbers = np.empty(0, dtype), np.zeros(1, np.int64), np.empty(0, np.int64)
        self._rows, self._count = BlockTable(), 0

    @property
    def numbers(self) -> Ints:
        """Of each row. If one occurs twice, the later row holds."""
        return self._numbers[: self._count]

    @property
    def values(self) -> Ragged:
        return Ragged(self._values[: self._starts[self._count]], self._starts[: self._count + 1])

    def read(self, numbers: Ints) -> tuple[Ragged, Ints]:
        """All values that are held, and each number's row among them."""
        if self.values.values.nbytes + _BYTES_PER_ROW * self._count > _MOST_BYTES:
            self._rows, self._count = BlockTable(), 0
        rows, known = np.empty(len(numbers), np.int64), self._rows.read(numbers)
        is_known = known.lengths > 0
        rows[is_known], missing = known.values, (~is_known).nonzero()[0]
        if len(missing) and self._cache:
            found, values = self._cache.get(numbers[missing])
            rows[missing[found]], missing = self._keep(numbers[missing[found]], values), missing[~found]
        if len(missing):
            rows[missing] = self._keep(numbers[missing], self._fetch(numbers[missing]))
        return self.values, rows

    def update(self, numbers: Ints, values: Ragged) -> None:
        """Move on to a commit that wrote these."""
        held = self._rows.read(numbers).lengths.nonzero()[0]
        self._keep(numbers[held], values.take(held))

    def _keep(self, numbers: Ints, values: Ragged) -> Ints:
        first, used = self._count, self._starts[self._count]
        self._values = _extended(self._values, used, values.values)
        self._starts = _extended(self._starts, first + 1, values.starts[1:] + used)
        self._numbers = _extended(self._numbers, first, numbers)
        self._count += len(numbers)
        self._rows.write(numbers, Ragged(rows := np.arange(first, self._count), np.arange(len(numbers) + 1)))
        return rows


def _extended(array: NDArray[Any], used: int, more: NDArray[Any]) -> NDArray[Any]:
    if (end := used + len(more)) > len(array):
        array, old = np.empty(_GROWTH * end, array.dtype), array
        array[:used] = old[:used]
    array[used:end] = more
    return array
