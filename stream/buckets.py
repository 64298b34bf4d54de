"""The index's blocks, packed into numbered buckets, for the stores that persist.

A stored key for each block would cost more than its entries. Instead a block's key chooses a bucket by its low bits,
and each entry is 8 bytes: the key's high 24 bits above the 40-bit value. Buckets split one at a time (linear
hashing), so their size stays level as the data grows and no commit has to rewrite the whole index.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from matcher.compiled import Ints, inner, kernel
from matcher.processor import prefetch
from matcher.ragged import Ragged, copy, distinct
from matcher.store import KEY_BITS

_LOW_BITS = KEY_BITS - (64 - KEY_BITS)  # of a key; they are in the bucket's number, and need not be stored
_LOW_MASK, _VALUE_MASK = (1 << _LOW_BITS) - 1, (1 << KEY_BITS) - 1
_GROWTH = 3  # of the room for the buckets that have been read
ENTRIES_PER_BUCKET = 12  # on average; fewer cost more memory, and more cost more traffic


class Shape(NamedTuple):
    buckets: int = 1 << _LOW_BITS
    entries: int = 0

    def bucket_of(self, keys: Ints) -> Ints:
        span = 1 << self.buckets.bit_length()
        buckets = keys & (span - 1)
        return np.where(buckets < self.buckets, buckets, buckets - span // 2)


class Rewrite(NamedTuple):
    """What a commit does to the index."""

    shape: Shape
    numbers: Ints
    buckets: Ragged


class Index:
    """A view of the index at one commit. It keeps the buckets that it has read, as a write replaces whole buckets."""

    def __init__(self, shape: Shape, fetch: Callable[[Ints], Ragged]) -> None:
        self._shape, self._fetch = shape, fetch
        self._numbers: Ints = np.empty(0, np.int64)
        self._rows: Ints = np.empty(0, np.int64)  # of `_buckets`, for each number
        self._buckets = Ragged.empty()
        self._room = self._buckets.values  # their values, and space for more

    def read(self, keys: Ints) -> Ragged:
        rows = self._rows_of(self._shape.bucket_of(keys))
        return _values_of(keys, self._buckets, rows)

    def rewritten(self, keys: Ints, blocks: Ragged) -> Rewrite:
        """When these blocks are replaced. The view stays as it is."""
        old = self._shape
        added = np.arange(old.buckets, max(old.buckets, old.entries // ENTRIES_PER_BUCKET))
        splitting, _ = distinct(old.bucket_of(added))
        numbers, homes = distinct(np.concatenate([splitting, old.bucket_of(keys)]))
        rows = self._rows_of(numbers)
        theirs = Ragged.grouped(homes[len(splitting) :], np.arange(len(keys)), len(numbers))
        after, before = _replaced(self._buckets, rows, theirs, keys, blocks), int(self._buckets.lengths[rows].sum())
        shape = Shape(old.buckets + len(added), old.entries + len(after.values) - before)
        if not len(added):
            return Rewrite(shape, numbers, after)
        moving = after.between(0, len(splitting))
        moving_keys = moving.values >> KEY_BITS << _LOW_BITS & _VALUE_MASK | splitting[moving.owners] & _LOW_MASK
        parts, homes = distinct(np.concatenate([splitting, shape.bucket_of(moving_keys)]))
        moving.values[:], starts = Ragged.grouped(homes[len(splitting) :], moving.values, len(parts))
        starts = np.concatenate([starts[:-1], after.starts[len(splitting) :]])
        return Rewrite(shape, np.concatenate([parts, numbers[len(splitting) :]]), Ragged(after.values, starts))

    def apply(self, rewrite: Rewrite) -> None:
        """Move the view on to the next commit."""
        self._shape, known = rewrite.shape, len(self._numbers)
        places = distinct(np.concatenate([self._numbers, rewrite.numbers]))[1][known:]
        kept = (places < known).nonzero()[0]
        self._rows[places[kept]] = self._keep(rewrite.buckets.take(kept))

    @property
    def held(self) -> tuple[Ints, Ragged, Ints]:
        """The numbers of the buckets that have been read, the buckets, and each number's row among those."""
        return self._numbers, self._buckets, self._rows

    def _rows_of(self, numbers: Ints) -> Ints:
        """Any buckets that are missing are fetched first."""
        known = len(self._numbers)
        wanted, places = distinct(np.concatenate([self._numbers, numbers]))
        if len(wanted) > known:
            self._numbers, self._rows = wanted, np.concatenate([self._rows, self._keep(self._fetch(wanted[known:]))])
        return self._rows[places[known:]]

    def _keep(self, more: Ragged) -> Ints:
        values, starts = self._buckets
        used, end = len(values), len(values) + len(more.values)
        if end > len(self._room):
            self._room = np.empty(_GROWTH * end, np.int64)
            self._room[:used] = values
        self._room[used:end] = more.values
        self._buckets = Ragged(self._room[:end], np.concatenate([starts, more.starts[1:] + used]))
        return np.arange(len(starts) - 1, len(self._buckets.starts) - 1)


@inner
def _tag(key: int) -> int:
    """The part of an entry that names its key."""
    return key >> _LOW_BITS << KEY_BITS


@inner
def _fetch_ahead(buckets: Ragged, places: Ints, at: int) -> None:
    prefetch(buckets.starts, places[min(at + 16, len(places) - 1)])
    for line in range(3):
        prefetch(buckets.values, buckets.starts[places[min(at + 8, len(places) - 1)]] + 8 * line)


@kernel
def _values_of(keys: Ints, buckets: Ragged, places: Ints) -> Ragged:
    values, starts = np.empty(len(buckets.values) + 1, np.int64), np.zeros(len(keys) + 1, np.int64)
    count = 0
    for i in range(len(keys)):
        _fetch_ahead(buckets, places, i)
        for at in range(buckets.starts[places[i]], buckets.starts[places[i] + 1]):
            entry = buckets.values[np.uint64(at)]
            values[np.uint64(count)] = entry & _VALUE_MASK
            count += entry & ~_VALUE_MASK == _tag(keys[i])
        starts[i + 1] = count
    return Ragged(values[:count], starts)


@kernel
def _replaced(buckets: Ragged, places: Ints, theirs: Ragged, keys: Ints, blocks: Ragged) -> Ragged:
    """The buckets at these `places`. `theirs` says which of the keys fall in each."""
    entries, starts = np.empty(len(buckets.values) + len(blocks.values), np.int64), np.zeros(len(places) + 1, np.int64)
    for bucket in range(len(places)):
        _fetch_ahead(buckets, places, bucket)
        first, end = theirs.starts[bucket], theirs.starts[bucket + 1]
        size = buckets.starts[places[bucket] + 1] - buckets.starts[places[bucket]]
        copy(buckets.values, buckets.starts[places[bucket]], entries, starts[bucket], size)
        count = starts[bucket] + size
        for i in range(first, end):
            block = theirs.values[i]
            tag, count, old_end = _tag(keys[block]), starts[bucket], count
            for at in range(count, old_end):
                entries[np.uint64(count)] = entry = entries[np.uint64(at)]
                count += entry & ~_VALUE_MASK != tag
            for at in range(blocks.starts[block], blocks.starts[block + 1]):
                entries[count] = tag | blocks.values[at]
                count += 1
        starts[bucket + 1] = count
    return Ragged(entries[: starts[-1]], starts)
