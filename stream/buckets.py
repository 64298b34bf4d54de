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
from stream.bucket_cache import BucketCache
from stream.memo import Memo

_LOW_BITS = KEY_BITS - (64 - KEY_BITS)  # of a key; they are in the bucket's number, and need not be stored
_LOW_MASK, _VALUE_MASK = (1 << _LOW_BITS) - 1, (1 << KEY_BITS) - 1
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

    def __init__(self, shape: Shape, fetch: Callable[[Ints], Ragged], cache: BucketCache | None = None) -> None:
        self._shape, self.buckets = shape, Memo(fetch, np.int64, cache)

    def read(self, keys: Ints) -> Ragged:
        numbers, homes = distinct(self._shape.bucket_of(keys))
        buckets, rows = self.buckets.read(numbers)
        return _values_of(keys, buckets, rows[homes])

    def rewritten(self, keys: Ints, blocks: Ragged) -> Rewrite:
        """When these blocks are replaced. The view stays as it is."""
        old = self._shape
        added = np.arange(old.buckets, max(old.buckets, old.entries // ENTRIES_PER_BUCKET))
        splitting, _ = distinct(old.bucket_of(added))
        numbers, homes = distinct(np.concatenate([splitting, old.bucket_of(keys)]))
        buckets, rows = self.buckets.read(numbers)
        theirs = Ragged.grouped(homes[len(splitting) :], np.arange(len(keys)), len(numbers))
        after, before = _replaced(buckets, rows, theirs, keys, blocks), int(buckets.lengths[rows].sum())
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
        self._shape = rewrite.shape
        self.buckets.update(rewrite.numbers, rewrite.buckets)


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
