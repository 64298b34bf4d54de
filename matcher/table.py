"""A fixed table from hashes to positive integers, which kernels can read.

It has slots of a key and a value, then a ninth part with a bit for each key. Most searches are for a key that is not
there, and end at that bit, which stays in the processor's cache.
"""

import numpy as np

from matcher.compiled import Ints, inner, kernel, table_size


@inner
def _bit(table: Ints, key: int) -> tuple[int, int]:
    words = len(table) // 9
    return 8 * words + (key >> 38 & words - 1), 1 << (key >> 32 & 63)


@inner
def _slot(table: Ints, key: int) -> int:
    mask = len(table) // 9 * 8 - 2
    at = key >> 8 & mask
    while table[np.uint64(at + 1)] and table[np.uint64(at)] != key:
        at = at + 2 & mask
    return at


@inner
def look_up(table: Ints, key: int) -> int:
    """0 for a key that is not there."""
    word, bit = _bit(table, key)
    return int(table[_slot(table, key) + 1]) if table[np.uint64(word)] & bit else 0


@kernel
def new_table(keys: Ints, values: Ints) -> Ints:
    """A key that is given several times gets the bits of all its values."""
    table = np.zeros(table_size(max(len(keys), 512)) // 4 * 9, np.int64)
    for i in range(len(keys)):
        at, (word, bit) = _slot(table, keys[i]), _bit(table, keys[i])
        table[at] = keys[i]
        table[at + 1] |= values[i]
        table[word] |= bit
    return table
