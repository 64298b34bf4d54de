"""The index's blocks, packed into the buckets of one Redis hash.

A Redis key for each block would cost more than its entries. Instead a block's key chooses a bucket by its low bits,
and each entry is 8 bytes: the key's high 24 bits above the 40-bit value. Buckets split one at a time (linear
hashing), so their size stays level as the data grows and no commit has to rewrite the whole index.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from matcher.compiled import Ints
from matcher.ragged import Ragged, distinct
from matcher.store import KEY_BITS
from matcher.table import look_up_all, new_table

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

    def __init__(self, shape: Shape, fetch: Callable[[Ints], Sequence[bytes]]) -> None:
        self._shape, self._fetch = shape, fetch
        self._numbers: Ints = np.empty(0, np.int64)
        self._buckets = Ragged.empty()

    def read(self, keys: Ints) -> Ragged:
        entry_keys, values = self._entries(distinct(self._shape.bucket_of(keys))[0])
        places = _places(entry_keys, keys)
        wanted = places >= 0
        return Ragged.grouped(places[wanted], values[wanted], len(keys))

    def rewritten(self, keys: Ints, blocks: Ragged) -> tuple[Shape, Ints, Ragged]:
        """The shape, and the numbers and contents of the buckets that change, when these blocks are replaced."""
        old = self._shape
        added = np.arange(old.buckets, max(old.buckets, old.entries // ENTRIES_PER_BUCKET))
        numbers, _ = distinct(old.bucket_of(np.concatenate([keys, added])))
        entry_keys, values = self._entries(numbers)
        kept = _places(entry_keys, keys) < 0
        shape = Shape(old.buckets + len(added), old.entries + len(blocks.values) - int(np.count_nonzero(~kept)))
        entry_keys = np.concatenate([entry_keys[kept], keys[blocks.owners]])
        entries = entry_keys >> _LOW_BITS << KEY_BITS | np.concatenate([values[kept], blocks.values])
        changed, places = distinct(np.concatenate([numbers, shape.bucket_of(entry_keys)]))
        return shape, changed, Ragged.grouped(places[len(numbers) :], entries, len(changed))

    def _entries(self, numbers: Ints) -> tuple[Ints, Ints]:
        """The key and the value of every entry in these distinct buckets."""
        known = len(self._numbers)
        self._numbers, places = distinct(np.concatenate([self._numbers, numbers]))
        if len(self._numbers) > known:
            fetched = Ragged.from_bytes(self._fetch(self._numbers[known:]), "<i8")
            self._buckets = Ragged.stacked([self._buckets, fetched])
        buckets = self._buckets.take(places[known:])
        high_bits = buckets.values >> (KEY_BITS - _LOW_BITS) & (_VALUE_MASK ^ _LOW_MASK)
        return high_bits | (numbers & _LOW_MASK).repeat(buckets.lengths), buckets.values & _VALUE_MASK


def _places(values: Ints, among: Ints) -> Ints:
    """Each value's place among some distinct ones, or -1."""
    return look_up_all(new_table(among, np.arange(1, len(among) + 1)), values) - 1
