"""The index's blocks, packed into numbered buckets, for the stores that persist.

A stored key for each block would cost more than its entries. Instead a block's key chooses a bucket by its low bits,
and each entry is 8 bytes: the key's high 24 bits above the 40-bit value. Buckets split one at a time (linear
hashing), so their size stays level as the data grows and no commit has to rewrite the whole index.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from matcher.compiled import Ints, inner, kernel
from matcher.ragged import Ragged, distinct
from matcher.store import KEY_BITS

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


class Index:
    """A view of the index at one commit. It keeps the buckets that it has read, as a write replaces whole buckets."""

    def __init__(self, shape: Shape, fetch: Callable[[Ints], Ragged]) -> None:
        self._shape, self._fetch = shape, fetch
        self._numbers: Ints = np.empty(0, np.int64)
        self._buckets = Ragged.empty()

    def read(self, keys: Ints) -> Ragged:
        places = self._places(self._shape.bucket_of(keys))
        return _values_of(keys, self._buckets, places)

    def rewritten(self, keys: Ints, blocks: Ragged) -> tuple[Shape, Ints, Ragged]:
        """The shape, and the numbers and contents of the buckets that change, when these blocks are replaced."""
        old = self._shape
        added = np.arange(old.buckets, max(old.buckets, old.entries // ENTRIES_PER_BUCKET))
        splitting, _ = distinct(old.bucket_of(added))
        numbers, homes = distinct(np.concatenate([splitting, old.bucket_of(keys)]))
        places = self._places(numbers)
        before = self._buckets.take(places)
        after = _replaced(
            before, Ragged.grouped(homes[len(splitting) :], np.arange(len(keys)), len(numbers)), keys, blocks
        )
        shape = Shape(old.buckets + len(added), old.entries + len(after.values) - len(before.values))
        if not len(added):
            return shape, numbers, after
        moving, staying = after.between(0, len(splitting)), after.between(len(splitting), len(numbers))
        moving_keys = moving.values >> KEY_BITS << _LOW_BITS & _VALUE_MASK | splitting[moving.owners] & _LOW_MASK
        parts, homes = distinct(np.concatenate([splitting, shape.bucket_of(moving_keys)]))
        parted = Ragged.grouped(homes[len(splitting) :], moving.values, len(parts))
        return shape, np.concatenate([parts, numbers[len(splitting) :]]), Ragged.stacked([parted, staying])

    def _places(self, numbers: Ints) -> Ints:
        """Where these buckets are among those kept, once any that were missing have been fetched."""
        known = len(self._numbers)
        self._numbers, places = distinct(np.concatenate([self._numbers, numbers]))
        if len(self._numbers) > known:
            self._buckets = Ragged.stacked([self._buckets, self._fetch(self._numbers[known:])])
        return places[known:]


@inner
def _tag(key: int) -> int:
    """The part of an entry that names its key."""
    return key >> _LOW_BITS << KEY_BITS


@kernel
def _values_of(keys: Ints, buckets: Ragged, places: Ints) -> Ragged:
    values, starts = np.empty(len(buckets.values), np.int64), np.zeros(len(keys) + 1, np.int64)
    count = 0
    for i in range(len(keys)):
        for at in range(buckets.starts[places[i]], buckets.starts[places[i] + 1]):
            entry = buckets.values[np.uint64(at)]
            if entry & ~_VALUE_MASK == _tag(keys[i]):
                values[count] = entry & _VALUE_MASK
                count += 1
        starts[i + 1] = count
    return Ragged(values[:count], starts)


@kernel
def _replaced(buckets: Ragged, theirs: Ragged, keys: Ints, blocks: Ragged) -> Ragged:
    """`theirs` says which of the keys fall in each bucket."""
    entries, starts = (
        np.empty(len(buckets.values) + len(blocks.values), np.int64),
        np.zeros(len(buckets.starts), np.int64),
    )
    count = 0
    for bucket in range(len(starts) - 1):
        first, end = theirs.starts[bucket], theirs.starts[bucket + 1]
        for at in range(buckets.starts[bucket], buckets.starts[bucket + 1]):
            entry, kept = buckets.values[np.uint64(at)], True
            for i in range(first, end):
                kept &= entry & ~_VALUE_MASK != _tag(keys[theirs.values[i]])
            entries[count] = entry
            count += kept
        for i in range(first, end):
            block = theirs.values[i]
            for at in range(blocks.starts[block], blocks.starts[block + 1]):
                entries[count] = _tag(keys[block]) | blocks.values[at]
                count += 1
        starts[bucket + 1] = count
    return Ragged(entries[:count], starts)
