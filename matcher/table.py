"""A fixed table from hashes to positive integers, which kernels can read."""

import numpy as np

from matcher.compiled import Ints, inner, kernel, table_size


@inner
def _slot(table: Ints, key: int) -> int:
    at = np.uint64((key >> 8) & (len(table) - 1))
    while table[at, 1] and table[at, 0] != key:
        at = (at + np.uint64(1)) & np.uint64(len(table) - 1)
    return int(at)


@inner
def look_up(table: Ints, key: int) -> int:
    """0 for a key that is not there."""
    return int(table[_slot(table, key), 1])


@kernel
def new_table(keys: Ints, values: Ints) -> Ints:
    """A key that is given several times gets the bits of all its values."""
    # Most searches are for a key that is not there. In a nearly empty table, the processor predicts where they end.
    table = np.zeros((table_size(max(len(keys), min(16 * len(keys), 2_000))), 2), np.int64)
    for i in range(len(keys)):
        at = _slot(table, keys[i])
        table[at, 0] = keys[i]
        table[at, 1] |= values[i]
    return table
